"""A text model as a whole: its network, its processor, and what training knew about it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import torch
import transformers
from pydantic import BaseModel, Field, ValidationError

from surefit.core.files import write_json
from surefit.core.model_folder import read_config
from surefit.core.problems import refuse
from surefit.data.text.languages import Direction
from surefit.decoding import Search
from surefit.decoding.beam import Hypothesis, generation_options, search
from surefit.decoding.steps import steps_of
from surefit.kernels.upload import to_device, upload
from surefit.models.lora import save_network
from surefit.models.pretrained import load_network, with_dropout
from surefit.models.seq2seq.loss import pad
from surefit.models.text.processor import TextProcessor
from surefit.models.text.scratch import new_network

# T5's positions are relative, so it has no limit but the length that it was trained on.
_T5_LONGEST, _BYT5_LONGEST = 512, 1024
_LEAST_SAVED_LIMIT = 100
_METADATA_FILE = "surefit_text.json"


class ModelMetadata(BaseModel):
    """What training knew about a text model that transformers' own files have no place for."""

    format: Literal[1] = 1
    from_scratch: bool = False
    """Whether the model began as one of the built-in sizes."""
    devanagari: bool | None = None
    directions: dict[str, str] = {}
    """Those it was trained to translate, each with the prefix that its sources had."""
    output_ratio: float = Field(default=3.0, ge=0, le=1e6)
    output_extra: int = Field(default=10, ge=2)
    """An output may have `output_ratio` tokens for each of its input's, and this many more."""
    longest_target: int | None = Field(default=None, ge=1)
    """In tokens, in a sample of its training data."""
    takes_paragraphs: bool | None = None
    """Whether many of its sources had several sentences."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate(read_config(folder, _METADATA_FILE))
        except ValidationError as error:
            cause = "this file is damaged, or a newer version of surefit wrote it"
            fix = "Copy it again, or upgrade."
            raise refuse("model-unreadable", folder / _METADATA_FILE, cause, fix) from error


@dataclass
class TextModel:
    network: Any
    processor: TextProcessor
    metadata: ModelMetadata
    max_tokens: int | None

    def __post_init__(self) -> None:
        self.processor.config = self.network.config  # transformers builds from a copy.
        self.network.overflows_fp16 = "t5" in self.network.config.model_type

    @classmethod
    def new(cls, processor: TextProcessor, dropout_scale: float, max_tokens: int | None) -> Self:
        network = with_dropout(new_network, processor.config, dropout_scale)
        return cls(network, processor, ModelMetadata(from_scratch=True), max_tokens)

    @classmethod
    def load(
        cls, folder: Path, processor: TextProcessor, dropout_scale: float, max_tokens: int | None
    ) -> Self:
        if (max_tokens or 0) > (positions := getattr(processor.config, "max_position_embeddings", math.inf)):
            cause = f"the model takes {positions} tokens at most"
            raise refuse("setting-invalid", "data.max_tokens", cause, "Lower it, or leave it out.")
        network = load_network(transformers.AutoModelForSeq2SeqLM, folder, processor.config, dropout_scale)
        return cls(network, processor, ModelMetadata.read(folder), max_tokens)

    @property
    def longest(self) -> int:
        """The most tokens on either side."""
        trained_on = _BYT5_LONGEST if self.processor.reads_bytes else _T5_LONGEST
        return self.max_tokens or getattr(self.processor.config, "max_position_embeddings", trained_on)

    def _longest_output(self, decode: Search) -> int:
        return min(decode.max_tokens or self.longest, self.longest - 1)

    def pad_sources(self, sources: Sequence[list[int]]) -> dict[str, torch.Tensor]:
        mask = pad([[1] * len(row) for row in sources], 0)
        return {"tokens": pad(sources, self.processor.pad), "mask": mask}

    def encode(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.network.get_encoder()(input_ids=tokens, attention_mask=mask).last_hidden_state

    def limits(self, lengths: Sequence[int], decode: Search) -> list[int]:
        """The most tokens that may be written for sources of these lengths."""
        most, ratio, extra = (
            self._longest_output(decode),
            self.metadata.output_ratio,
            self.metadata.output_extra,
        )
        return [most if decode.max_tokens else min(int(ratio * n) + extra, most) for n in lengths]

    def search(
        self, sources: Sequence[list[int]], prompt: list[int], limits: Sequence[int], decode: Search
    ) -> list[list[Hypothesis]]:
        tokens, mask = to_device(self.pad_sources(sources), self.network.device).values()
        prompts = upload(torch.tensor([prompt] * len(sources)), tokens.device)
        return self.generate(self.encode(tokens, mask), mask, prompts, limits, decode)

    def generate(
        self,
        states: torch.Tensor,
        mask: torch.Tensor,
        prompts: torch.Tensor,
        limits: Sequence[int],
        decode: Search,
    ) -> list[list[Hypothesis]]:
        """A prompt's second token is forced, not given: plain `generate` does so, and counts it as output."""
        forced = prompts[:, 1] if prompts.shape[1] > 1 else None
        options: dict[str, Any] = {"end": self.processor.end, "suppress_tokens": [self.processor.pad]}
        steps = steps_of(self.network, states, mask)
        return search(steps, prompts[:, :1], limits, decode, forced=forced, **options)

    def save(self, folder: Path, direction: Direction, decode: Search) -> None:
        """Plain transformers, given no arguments, will search much as `generate` does, in this direction."""
        start, *forced = self.processor.frames(direction)[1].before
        tokens = {
            "decoder_start_token_id": start,
            "eos_token_id": self.processor.end,
            "pad_token_id": self.processor.pad,
        }
        self.network.config.update(tokens)
        # In `generate`, a beam that loops holds up its whole batch until the limit.
        most, seen = self._longest_output(decode), self.metadata.longest_target
        most = min(most, max(2 * seen, _LEAST_SAVED_LIMIT)) if seen and not decode.max_tokens else most
        self.network.generation_config = transformers.GenerationConfig(
            **generation_options(decode) | ({"early_stopping": True} if decode.beam > 1 else {}),
            **tokens,
            max_length=1 + most,
            forced_bos_token_id=forced[0] if forced else None,
            forced_eos_token_id=self.processor.end,
            suppress_tokens=[self.processor.pad],
        )
        save_network(self.network, folder)
        self.processor.save(folder, direction)
        self.metadata.devanagari = self.processor.devanagari
        write_json(folder / _METADATA_FILE, self.metadata.model_dump(), durable=False)
