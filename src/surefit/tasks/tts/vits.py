"""Training and scoring VITS."""

import copy
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from surefit.core.problems import SurefitError
from surefit.data.corpus import Ids
from surefit.data.speech import SpeechCorpus
from surefit.metrics.mcd import cepstral_distortion
from surefit.models import Batch, LossSums
from surefit.models.footprint import Footprint, Pass, measure_kept
from surefit.models.hifigan.discriminators import PAPER_WIDTH, Discriminators
from surefit.models.loss_module import LossModule
from surefit.models.vits import losses
from surefit.models.vits.model import ONLY_FOR_TRAINING, Vits
from surefit.models.vits.storage import save_voice, stored_discriminators
from surefit.models.vits.voice import VitsVoice
from surefit.task import Objective, Scores, TrainDefaults
from surefit.tasks.tts.task import Recording, TextToSpeech
from surefit.tasks.tts.vits_adaptation import match_pace_and_pitch
from surefit.tasks.tts.vits_batches import Example, collate, counts_of, example_of

_LEAST_FROM_SCRATCH = 5 * 3600
_ENOUGH_TO_ADAPT_TEXT = 20 * 60
_NARROW_DISCRIMINATORS = 128
_MOST_PRIMING = 1000
_STEPS_FOR_A_GAN = 10_000
"""With fewer, new discriminators cannot make up for what the mel loss does to a voice's harmonics."""
_DISCRIMINATORS_LEAD = 500
_CLIPS_FOR_A_PITCH, _MOST_SHIFTED_SPEAKERS = 30, 20
_CER_IN_DISTANCE = 10
_NEW_PARTS_RATE = 5.0


class VitsTask(TextToSpeech[Example]):
    model: Vits
    voice: VitsVoice
    scores = ("distance", "mcd", "pitch")
    _priming_steps = 0
    _adapts_text = True
    _anchored_steps: float = 0

    def build(self, train: SpeechCorpus) -> None:
        super().build(train)
        model, voice = self.model, self.voice
        self._note_choice("decode.rhythm", voice.delivery.rhythm)
        model.has_posterior.fill_(voice.has_posterior)
        model.discriminators = self._discriminators()
        if not self._from_scratch:
            model.anchor = copy.deepcopy(model.decoder).requires_grad_(False)
            model.register_buffer("is_shifted", torch.tensor(False))
            # Until the length is known. The dry run must try the costlier stage, if the run may reach it.
            self._anchored_steps = (
                0 if self.on_gpu or self.settings.train.anchored_steps is not None else math.inf
            )
            self._adapts_text = self.auto("train.adapt_text", *self._should_adapt_text(train))

    def _should_adapt_text(self, train: SpeechCorpus) -> tuple[bool, str]:
        """A rough posterior encoder is a poor teacher: it makes a voice harder to understand."""
        if self._has_new_symbols:
            return True, "the voice has new symbols to learn"
        if not (self.on_gpu or self.voice.sizes.is_original):
            return False, "with the updates that a CPU makes, a Piper voice only loses clarity by it"
        is_much = bool(np.nansum(train.true_sizes) >= _ENOUGH_TO_ADAPT_TEXT)
        return is_much or self._has_new_language, "for another language, or from 20 minutes of speech"

    def _discriminators(self) -> Discriminators:
        stored = {} if self._from_scratch else stored_discriminators(self.settings.model.name or "")
        if "0.layers.5.bias" in stored:
            width, reason = len(stored["0.layers.5.bias"]), "as in the run that made this voice"
        elif self.voice.sizes.decoder.width < _NARROW_DISCRIMINATORS:
            width, reason = 64, "to suit a tiny decoder"
        else:
            width, reason = (
                (PAPER_WIDTH, "the paper's") if self.on_gpu else (_NARROW_DISCRIMINATORS, "narrow, for a CPU")
            )
        discriminators = Discriminators(self.auto("model.discriminator_width", width, reason))
        if {name: each.shape for name, each in discriminators.state_dict().items()} == {
            name: each.shape for name, each in stored.items()
        }:
            discriminators.load_state_dict(stored)
        return discriminators

    def unused_keys(self) -> dict[str, str]:
        unused = super().unused_keys() | {"data.augment": "VITS has no augmentation"}
        if self._from_scratch:
            unused |= dict.fromkeys(
                ("train.priming_steps", "train.anchored_steps", "train.adapt_text"),
                "it is for a trained voice",
            )
        return unused

    def will_train_on(self, corpus: SpeechCorpus, ids: Ids) -> None:
        self._corpus, self._rows = corpus, ids
        self._say_what_it_is_enough_for(corpus, ids)
        seconds = float(corpus.sizes[ids].sum())
        if self._from_scratch and self.settings.model.name != "vits-tiny" and seconds < _LEAST_FROM_SCRATCH:
            self._warn_of_too_little_speech(corpus, seconds)

    def will_train_for(self, epochs: float, steps: int) -> None:
        if self._from_scratch:
            return
        # By the clock, `steps` counts whole updates, and one of priming takes a third as long.
        priming, reason = (
            min(steps // (2 if self.settings.train.time else 3), _MOST_PRIMING),
            "the voice lacks a posterior encoder, which is fitted first",
        )
        if self.voice.has_posterior:
            priming, reason = 0, "the voice has its posterior encoder"
        self._priming_steps = self.auto("train.priming_steps", priming, reason)
        if self.on_gpu and (self.voice.sizes.is_original or steps >= _STEPS_FOR_A_GAN):
            anchored = min(
                steps // 5, _DISCRIMINATORS_LEAD if self.voice.has_posterior else 2 * _MOST_PRIMING
            )
            reason = "then the discriminators are ready, and all of the voice learns"
        else:
            anchored, reason = (
                10**9,
                f"all of them: discriminators need a GPU and {_STEPS_FOR_A_GAN:,} updates to help",
            )
        self._anchored_steps = self._priming_steps + self.auto("train.anchored_steps", anchored, reason)

    def defaults(self, examples: int, total_size: float) -> TrainDefaults:
        typical, is_new = total_size / examples, self._from_scratch
        wanted = 200_000 if is_new else 2 * _STEPS_FOR_A_GAN if self.on_gpu else 2000
        smallest = max(6.0, typical)
        largest = (32 if is_new else 16) * typical if self.on_gpu or is_new else smallest
        return TrainDefaults(
            basis="a new VITS" if is_new else "a trained VITS",
            pretrained=not is_new,
            lr=2e-4,
            epochs=min(max(round(wanted * largest / total_size), 1), 5000),
            smallest_batch=smallest,
            largest_batch=max(smallest, largest),
            wanted_updates=wanted,
            fewest_updates=20_000 if is_new else 300,
            micro_batch=20,
            warmup=0.01,
            # The losses are large by design, and Adam does not mind. This only tames a spike.
            clip=500.0,
            eval_cost=1.0,
            size_jitter=0.2,
        )

    def objectives(self) -> list[Objective]:
        def weights(wanted: bool) -> dict[str, torch.nn.Parameter]:
            named = self.model.named_parameters()
            return {name: each for name, each in named if name.startswith("discriminators.") == wanted}

        return [
            Objective("generator", LossModule(self.model, self.loss), weights(False), 1, self._part_scales()),
            Objective("discriminators", LossModule(self.model, self._discriminator_loss), weights(True)),
        ]

    def _part_scales(self) -> dict[str, float]:
        """What is new learns faster than what was published."""
        if self._from_scratch:
            return {}
        fresh = () if self.voice.sizes.is_original else ONLY_FOR_TRAINING
        return dict.fromkeys((*fresh, "encoder.embedding", "speakers", "decoder.cond"), _NEW_PARTS_RATE)

    def load_example(
        self, corpus: SpeechCorpus, example: int, rng: np.random.Generator, training: bool
    ) -> Example:
        return example_of(self._recording(corpus, example), self.voice, rng)

    def counts(self, example: Example) -> dict[str, float]:
        return counts_of(example)

    def collate(self, examples: Sequence[Example]) -> Batch:
        return collate(examples, self.voice.mel.hop)

    def initialise(self, batch: Batch) -> None:
        model = self.model
        if self._from_scratch or model.get_buffer("is_shifted"):
            return
        self.reporter.phase("moving the voice to the speaker's pace and pitch")
        model.get_buffer("is_shifted").fill_(True)
        match_pace_and_pitch(model.eval(), self.voice, self._some_recordings(), self.reporter)

    def _some_recordings(self) -> dict[int, list[Recording]]:
        """By speaker, unless the model cannot shift them one by one."""
        found: dict[int, list[Recording]] = {}
        rows = np.random.default_rng(0).permutation(self._rows)
        for row in rows[: _CLIPS_FOR_A_PITCH * _MOST_SHIFTED_SPEAKERS].tolist():
            name = self._speaker_name(self._corpus.clip(row))
            speaker = (
                self.voice.delivery.speaker if self.model.speaker_shifts is None else self._speaker_ids[name]
            )
            if len(found.get(speaker, ())) < _CLIPS_FOR_A_PITCH and (
                speaker in found or len(found) < _MOST_SHIFTED_SPEAKERS
            ):
                with suppress(SurefitError):  # Training will name it.
                    recording = self._recording(self._corpus, row)
                    found.setdefault(speaker, []).append(recording)
                self.reporter.advance(0)
        return found

    def loss(self, batch: Batch) -> LossSums:
        if 0 < self.step <= self._priming_steps:
            return losses.priming_losses(self.model, batch)
        self.model.has_posterior.fill_(True)
        if self._anchored_steps and self.step <= self._anchored_steps:
            return losses.anchored_losses(self.model, batch, self._adapts_text)
        return losses.paper_losses(self.model, batch, self._from_scratch)

    def _discriminator_loss(self, batch: Batch) -> LossSums:
        """They begin shortly before they are needed."""
        is_idle = (
            0 < self.step <= self._priming_steps or self.step <= self._anchored_steps - _DISCRIMINATORS_LEAD
        )
        return {} if is_idle else losses.discriminator_losses(self.model, batch)

    def _path(self, batch: Batch) -> torch.Tensor:
        return losses.fit_text(self.model, batch).path[:, : batch["lengths"][0]]

    def evaluate(self, batch: Batch) -> tuple[LossSums, list[Any]]:
        mel, outputs = self.voice.mel, []
        for recording in batch["recordings"]:
            sound = self.synthesiser.sound(recording.ids, recording.speaker)
            # At one loudness, so that the floor under the quiet parts is the same.
            level = replace(self.voice.preparation, trim_db=0)(sound, mel)
            spectra = (mel.spectrogram(each) for each in (level if len(level) else sound, recording.samples))
            outputs.append({"mcd": cepstral_distortion(*spectra)} | self._listen(sound, recording))
        can_fit = self._training or self.voice.has_posterior
        return losses.paper_losses(self.model, batch, adversarial=False) if can_fit else {}, outputs

    def score(self, corpus: SpeechCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> Scores:
        scores = super().score(corpus, ids, outputs)
        metrics = scores.metrics
        distance = metrics["mcd"] + metrics["pitch"] + _CER_IN_DISTANCE * min(metrics.get("cer", 0), 1)
        return replace(scores, metrics={"distance": distance, **metrics})

    def footprint(self, network: torch.nn.Module) -> Footprint:
        def kept(clips: int, seconds: int) -> int:
            second = self._a_second()
            recording = Recording(second.ids * seconds, np.tile(second.samples, seconds), 0)
            batch = self.collate([example_of(recording, self.voice, np.random.default_rng(0))] * clips)
            anchored = partial(losses.anchored_losses, adapts_text=self._adapts_text)
            return measure_kept(
                network,
                partial(
                    anchored if self._anchored_steps == math.inf else losses.paper_losses, self.model, batch
                ),
            )

        one, two, longer = kept(1, 1), kept(2, 1), kept(1, 3)
        a_second = (longer - one) / 2
        a_clip, always = max(two - one - a_second, 0), max(2 * one - two, 0)
        decoder, mel = self.voice.sizes.decoder, self.voice.mel
        speaking = 6 * 4 * mel.rate * (decoder.width >> len(decoder.upsampling))

        def training(run: Pass) -> float:
            return always + 1.3 * run.examples * (a_clip + a_second * run.length)

        return Footprint(training, lambda run: run.length * (speaking + run.examples * a_second / 8))

    def save(self, folder: Path) -> None:
        save_voice(folder, self.voice, self.model)
