"""Training and scoring Glow-TTS."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from surefit.data.corpus import Ids
from surefit.data.speech import SpeechCorpus
from surefit.media.mel import Frames
from surefit.metrics.mcd import cepstral_distortion
from surefit.models import Batch, LossSums
from surefit.models.footprint import Footprint, Pass, measure_kept
from surefit.models.glow_tts.model import Fit, GlowTTS
from surefit.models.glow_tts.voice import GlowVoice
from surefit.task import TrainDefaults
from surefit.tasks.tts.task import Recording, TextToSpeech, text_batch

_LEAST_FROM_SCRATCH = 3600
_FEW_WORDS = 50


@dataclass(frozen=True)
class Example:
    recording: Recording
    frames: Frames


class GlowTask(TextToSpeech[Example]):
    model: GlowTTS
    voice: GlowVoice
    scores = ("mcd",)

    def build(self, train: SpeechCorpus) -> None:
        super().build(train)
        self._note_choice("decode.contrast", self.voice.delivery.contrast)
        # A flow can gain without limit from bands that never change. More noise than is needed to stop
        # that also hides fine detail, on which a small model would spend itself.
        noise = 0.4 if self.voice.sizes.is_small else 0.02
        self._noise = self.auto("data.feature_noise", noise, "by the model's size")

    def unused_keys(self) -> dict[str, str]:
        unused = super().unused_keys()
        if not self.settings.data.augment:
            unused["data.feature_noise"] = "data.augment is false"
        return unused

    def will_train_on(self, corpus: SpeechCorpus, ids: Ids) -> None:
        """A small model can learn a closed set of a few words from little. Open text takes hours."""
        seconds = float(corpus.true_sizes[ids].sum())
        self._say_what_it_is_enough_for(corpus, ids)
        if not self._from_scratch or self.settings.model.name == "tiny" or seconds >= _LEAST_FROM_SCRATCH:
            return
        words = {word for row in ids.tolist() for word in corpus.clip(row).transcript.lower().split()}
        if not self.voice.sizes.is_small or len(words) > _FEW_WORDS:
            self._warn_of_too_little_speech(corpus, seconds)

    def defaults(self, examples: int, total_size: float) -> TrainDefaults:
        small, typical = self.voice.sizes.is_small, total_size / examples
        wanted = 2000 if small or not self._from_scratch else 100_000
        smallest = max(4.0, 2 * typical)
        length = self.settings.train
        updates = length.steps or (length.epochs or wanted) * max(examples / 4, 1)
        # A deep flow is thrown far off by a high rate that it reaches within a few updates.
        peak = 3e-3 if small else 1e-3 * min(max(updates / 2000, 0.01), 1) ** 0.5
        return TrainDefaults(
            basis=f"a {'new' if self._from_scratch else 'trained'}, {'small' if small else 'large'} voice",
            pretrained=not self._from_scratch,
            lr=peak if self._from_scratch else min(peak, 6e-4 if small else 2e-4),
            epochs=min(max(20, round(wanted * 16 / examples)), 1000),
            smallest_batch=smallest,
            largest_batch=max(smallest, 32 * typical),
            wanted_updates=wanted,
            fewest_updates=(1000 if small else 5000) if self._from_scratch else 100,
            micro_batch=240 if small else 40,
            warmup=min(max(10 / updates, 0.05), 0.3),
            eval_cost=1.0,
            # The flow spends nothing on padding, so batches can be well mixed.
            size_jitter=0.2,
        )

    def load_example(
        self, corpus: SpeechCorpus, example: int, rng: np.random.Generator, training: bool
    ) -> Example:
        recording, mel = self._recording(corpus, example), self.voice.mel
        frames = mel.spectrogram(recording.samples)[: self.voice.frames_in(len(recording.samples))]
        if training and self.settings.data.augment:
            frames += self._noise * mel.gain * rng.standard_normal(frames.shape, dtype=np.float32)
        return Example(recording, frames)

    def counts(self, example: Example) -> dict[str, float]:
        return {"likelihood": len(example.frames), "duration": len(example.recording.ids)}

    def collate(self, examples: Sequence[Example]) -> Batch:
        return text_batch([example.recording for example in examples]) | {
            "frames": pad_sequence([torch.from_numpy(each.frames) for each in examples], batch_first=True),
            "lengths": [len(example.frames) for example in examples],
        }

    def initialise(self, batch: Batch) -> None:
        if self._from_scratch:
            self.model.initialise(batch["frames"], batch["lengths"], batch["speakers"])

    def loss(self, batch: Batch) -> LossSums:
        fit = self._fit(batch)
        return {"likelihood": fit.likelihood_loss, "duration": fit.duration_loss}

    def _fit(self, batch: Batch) -> Fit:
        return self.model(
            *(batch[name] for name in ("symbols", "symbol_counts", "frames", "lengths", "speakers"))
        )

    def _path(self, batch: Batch) -> torch.Tensor:
        return self._fit(batch).path

    def evaluate(self, batch: Batch) -> tuple[LossSums, list[Any]]:
        """Making the sound is slow, so training does that only for a recogniser."""
        mel, outputs = self.voice.mel, []
        spoken = self.model.generate(batch["symbols"], batch["symbol_counts"], batch["speakers"])
        for ours, recording in zip(spoken, batch["recordings"], strict=True):
            real = mel.spectrogram(recording.samples)[: self.voice.frames_in(len(recording.samples))]
            output = {"mcd": cepstral_distortion(mel.to_log(ours.cpu().numpy()), mel.to_log(real))}
            if self._asr or not self._training:
                output |= self._listen(self.synthesiser.sound(recording.ids, recording.speaker), recording)
            outputs.append(output)
        return self.loss(batch), outputs

    def enable_gradient_checkpointing(self) -> None:
        self.model.decoder.recompute = True

    def footprint(self, network: torch.nn.Module) -> Footprint:
        mel, blocks = self.voice.mel, len(self.model.decoder.blocks)
        frames = self.voice.frames_in(mel.rate)
        a_second = Example(self._a_second(), np.zeros((frames, mel.bands), np.float32))
        kept, twice = (
            measure_kept(network, partial(self._fit, self.collate([a_second] * n))) for n in (1, 2)
        )
        # Some of it, such as matrices made from the weights, does not grow with the batch.
        each = twice - kept

        def training(run: Pass) -> float:
            return kept + each * run.examples * run.length * (2 / blocks + 0.2 if run.recompute else 1)

        return Footprint(training, lambda run: each * run.examples * run.length / blocks, can_recompute=True)

    def save(self, folder: Path) -> None:
        self.voice.save(folder, self.model)
