"""Whisper as a whole: its network, its tokenizer and its prompt."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

from surefit.core.model_folder import reading_model
from surefit.decoding import Search
from surefit.decoding.beam import Hypothesis, generation_options
from surefit.decoding.steps import TreeSteps
from surefit.kernels.upload import to_device, upload
from surefit.media.audio import Samples
from surefit.models import Batch
from surefit.models.lora import save_network
from surefit.models.pretrained import LOCAL_ONLY, load_config, load_network
from surefit.models.seq2seq.length_stats import LengthStats
from surefit.models.seq2seq.speech import Features, SpeechInput, SpeechSeq2Seq
from surefit.models.whisper.network import collate_places, encode, log_mel, sample_places
from surefit.models.whisper.prompt import Prompt, PromptTokens

# Frames of padding after which the two convolutions no longer see the clip.
_REACH = 8
_SUPPRESSION = ("suppress_tokens", "begin_suppress_tokens")


class Whisper(SpeechSeq2Seq):
    usual_beam = 1
    seconds_per_state = 0.02
    choice: Prompt
    previous: Sequence[int] = ()
    """Tokens to put before every prompt, as what was said before."""
    expects: object = (None, None)
    """What they were made from."""

    def __init__(self, folder: Path, dropout_scale: float) -> None:
        config = load_config(folder)
        network = load_network(transformers.WhisperForConditionalGeneration, folder, config, dropout_scale)
        network.get_encoder().embed_positions.requires_grad_(False)
        with reading_model(folder):
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **LOCAL_ONLY)
            extractor = transformers.WhisperFeatureExtractor.from_pretrained(folder, **LOCAL_ONLY)
            self.vocabulary = PromptTokens(network, tokenizer)
        super().__init__(network, tokenizer, extractor, LengthStats.of(config, folder, LengthStats()))
        self.positions: int = config.max_source_positions
        self.window = extractor.n_samples / self.rate

    def steer(self, choice: Prompt) -> None:
        self.choice, self.prompt = choice, self.vocabulary.tokens(choice)

    def expect(self, text: str) -> bool:
        """Whether all of it has room."""
        [tokens], most = self.tokens([f" {text}"]), self.network.config.max_target_positions // 2 - 1
        start = self.vocabulary.previous
        self.previous = [start, *tokens[-most:]] if text and start is not None else ()
        return len(tokens) <= most

    def allow_any_text(self) -> None:
        """Whisper forbids quotes, brackets and more, which a user's texts may well have."""
        generation = self.network.generation_config
        generation.suppress_tokens = [token for token in generation.suppress_tokens or [] if token > self.end]
        generation.begin_suppress_tokens = None

    def log_mel(self, samples: Samples) -> Features:
        return log_mel(samples, self.extractor)

    def collate(self, clips: Sequence[Features]) -> Batch:
        frames = list(map(len, clips))
        width = min(2 * self.positions, 2 * ((max(frames) + _REACH) // 2))
        padded = np.stack([np.pad(clip, ((0, width - len(clip)), (0, 0)), mode="edge") for clip in clips])
        return {"features": torch.from_numpy(padded).transpose(1, 2), "frames": frames}

    def encode(self, batch: Batch) -> tuple[torch.Tensor, torch.Tensor | None]:
        return encode(self.network, batch)

    def state_count(self, clip: SpeechInput) -> int:
        return min(super().state_count(clip) + round(clip.padding / self.seconds_per_state), self.positions)

    def encode_clips(
        self, features: Sequence[Features], clips: Sequence[SpeechInput]
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        places = [
            sample_places(len(own), self.positions, round(clip.padding / self.seconds_per_state), None)
            for own, clip in zip(features, clips, strict=True)
        ]
        if all(len(own.positions) == self.positions for own in places):
            return super().encode_clips(features, clips)
        # One clip fills a CPU, and alone it is not padded to its batch-mates.
        device, states = self.network.device, list[torch.Tensor]()
        size = 1 if device.type == "cpu" else len(clips)
        for rows in (slice(first, first + size) for first in range(0, len(clips), size)):
            batch = self.collate(features[rows]) | collate_places(places[rows])
            states += self.encode(to_device(batch, device))[0]
        return pad_sequence(states, batch_first=True), upload(collate_places(places)["weights"].log(), device)

    def prompt_for(self, language: str | None) -> list[int]:
        return self.vocabulary.tokens(Prompt(language, self.choice.task)) if language else self.prompt

    def prompts(self, steps: TreeSteps, languages: Sequence[str | None]) -> torch.Tensor:
        prompts, tokens = super().prompts(steps, languages), list(self.vocabulary.languages.values())
        if self.detects_language and (rows := [row for row, own in enumerate(languages) if not own]):
            likeliest = self.vocabulary.likelihoods(steps, len(languages))[rows].argmax(1)
            prompts[rows, 1] = prompts.new_tensor(tokens)[likeliest]
        return prompts

    def language_likelihoods(self, samples: Samples) -> torch.Tensor:
        batch = to_device(self.collate([self.log_mel(samples)]), self.network.device)
        return self.vocabulary.likelihoods(TreeSteps(self.network, *self.encode(batch)), 1)[0]

    def likeliest_language(self, samples: Samples) -> str:
        return list(self.vocabulary.languages)[int(self.language_likelihoods(samples).argmax())]

    @property
    def detects_language(self) -> bool:
        """Whether it tells the language from the speech, for a clip that names none."""
        return bool(self.vocabulary.languages) and not self.choice.language

    def generate(
        self, frames: Sequence[int], steps: TreeSteps, prompts: torch.Tensor, decode: Search, **options: Any
    ) -> list[list[Hypothesis]]:
        if self.previous:
            prompts = torch.cat([prompts.new_tensor(self.previous).expand(len(prompts), -1), prompts], 1)
        options |= {key: getattr(self.network.generation_config, key) or None for key in _SUPPRESSION}
        return super().generate(frames, steps, prompts, decode, **options)

    def save(self, folder: Path, decode: Search) -> None:
        model, vocabulary = self.network, self.vocabulary
        self.lengths.store(model.config)
        options = {
            **generation_options(decode),
            "forced_decoder_ids": None,
            "is_multilingual": bool(vocabulary.languages),
            "no_timestamps_token_id": vocabulary.no_timestamps,
        }
        if vocabulary.languages:
            options |= {
                "language": self.choice.language,
                "task": self.choice.task,
                "lang_to_id": {f"<|{code}|>": id for code, id in vocabulary.languages.items()},
                "task_to_id": vocabulary.tasks,
            }
        for name, value in options.items():
            setattr(model.generation_config, name, value)
        model.generation_config._from_model_config = False
        for name in ("forced_decoder_ids", *_SUPPRESSION):
            setattr(model.config, name, None)
        save_network(model, folder)
        for part in (self.tokenizer, self.extractor):
            part.save_pretrained(folder)
