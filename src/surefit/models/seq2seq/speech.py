"""What Whisper and the speech transformer share: an encoder hears a clip, and a decoder writes its text."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from surefit.decoding import Search
from surefit.decoding.beam import Hypothesis, search
from surefit.decoding.steps import TreeSteps
from surefit.decoding.word_times import attention_for, token_times
from surefit.kernels.upload import to_device
from surefit.media.audio import Samples
from surefit.models import Batch
from surefit.models.seq2seq.length_stats import LengthStats

Features = NDArray[np.float32]
"""Frames by bins."""


class SpeechInput(NamedTuple):
    samples: Samples
    language: str | None
    """The model's code for it, if it is known."""
    padding: float
    """The seconds of Whisper's padding that stand for all of it."""
    ends_loops: bool
    """Whether a decoder that repeats itself is stopped before its limit."""


class Transcription(NamedTuple):
    outputs: list[Hypothesis]
    align: Callable[[list[int]], tuple[NDArray[np.float64], float]]
    """For the best output or its first tokens: when each starts and the last ends, and the mean chance."""


class SpeechSeq2Seq(ABC):
    rate = 16_000
    usual_beam: ClassVar[int]
    prompt: list[int]
    """The tokens that start every output."""
    window = np.inf
    """The most seconds that the encoder can take."""
    seconds_per_state: float

    def __init__(self, network: Any, tokenizer: Any, extractor: Any, lengths: LengthStats) -> None:
        self.network, self.tokenizer, self.extractor, self.lengths = network, tokenizer, extractor, lengths
        self.end: int = tokenizer.eos_token_id
        self._tokenizer_lock = threading.Lock()

    @abstractmethod
    def log_mel(self, samples: Samples) -> Features: ...

    def normalise(self, features: Features) -> Features:
        return features

    @abstractmethod
    def collate(self, clips: Sequence[Features]) -> Batch: ...

    @abstractmethod
    def encode(self, batch: Batch) -> tuple[torch.Tensor, Any]:
        """The encoder's states, and whatever the decoder needs to attend to them."""

    @abstractmethod
    def save(self, folder: Path, decode: Search) -> None: ...

    def prompt_for(self, language: str | None) -> list[int]:
        """For a clip whose own language is known, as the model's code for it."""
        return self.prompt

    def prompts(self, steps: TreeSteps, languages: Sequence[str | None]) -> torch.Tensor:
        return torch.tensor(list(map(self.prompt_for, languages)), device=self.network.device)

    def generate(
        self, frames: Sequence[int], steps: TreeSteps, prompts: torch.Tensor, decode: Search, **options: Any
    ) -> list[list[Hypothesis]]:
        limits = [self.limit(own, prompts.shape[1], decode) for own in frames]
        return search(steps, prompts, limits, decode, end=self.end, **options)

    def limit(self, frames: int, prompt_length: int, decode: Search) -> int:
        room = self.network.config.max_target_positions - prompt_length
        return min(decode.max_tokens or self.lengths.most_tokens(frames / 100), room)

    def state_count(self, clip: SpeechInput) -> int:
        return round(len(clip.samples) / self.rate / self.seconds_per_state)

    def encode_clips(
        self, features: Sequence[Features], clips: Sequence[SpeechInput]
    ) -> tuple[torch.Tensor, Any]:
        return self.encode(to_device(self.collate(features), self.network.device))

    def transcribe(self, clips: Sequence[SpeechInput], decode: Search) -> list[Transcription]:
        """As one batch."""
        features = [self.normalise(self.log_mel(clip.samples)) for clip in clips]
        steps = TreeSteps(self.network, *self.encode_clips(features, clips))
        prompts = self.prompts(steps, [clip.language for clip in clips])

        def align(row: int, tokens: list[int]) -> tuple[NDArray[np.float64], float]:
            attention = attention_for(steps.only(slice(row, row + 1)), prompts[row], tokens)
            seconds = len(clips[row].samples) / self.rate
            heard = max(round(seconds / self.seconds_per_state), 1)
            return token_times(attention[:, :heard], seconds), fmean(found[row][0].chances[: len(tokens)])

        found = self.generate(
            list(map(len, features)), steps, prompts, decode, ends_loops=[clip.ends_loops for clip in clips]
        )
        return [Transcription(outputs, partial(align, row)) for row, outputs in enumerate(found)]

    @property
    def room(self) -> int:
        """The most tokens that may follow the prompt, the end token among them."""
        return self.network.config.max_target_positions - len(self.prompt)

    def tokens(self, texts: list[str]) -> list[list[int]]:
        """A text that spells out a special token stays text."""
        with self._tokenizer_lock:
            return self.tokenizer(texts, add_special_tokens=False, split_special_tokens=True).input_ids

    def spell(self, tokens: list[int]) -> str:
        with self._tokenizer_lock:
            text = self.tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return " ".join(text.split())
