"""Speech recognition with a CTC model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCTC

from surefit.core.cache import cache_key, file_digest
from surefit.core.problems import refuse, warning
from surefit.core.textfile import reading
from surefit.data.corpus import Ids
from surefit.data.speech import SpeechCorpus, check_pace
from surefit.models import EXAMPLE_LOSSES, Batch, LossSums
from surefit.models.ctc import CTC_MODEL_TYPES, TINY
from surefit.models.ctc.footprint import ctc_footprint, trained_beside_lora
from surefit.models.ctc.front_end_cache import FrontEndCache
from surefit.models.ctc.loading import (
    Recogniser,
    build_recogniser,
    language_adapter,
    open_recogniser,
    save_language_adapter,
    save_recogniser,
)
from surefit.models.ctc.model import AudioInput
from surefit.models.ctc_loss import ctc_losses, frames_needed
from surefit.models.footprint import Footprint
from surefit.models.lora import add_lora
from surefit.models.pretrained import outline_of, rescale_dropout
from surefit.models.published_sizes import published_models
from surefit.task import Calibration, TrainDefaults
from surefit.tasks.speech_to_text.augment import at_another_speed, distort, time_mask
from surefit.tasks.speech_to_text.language_model import CtcDecoder, is_arpa
from surefit.tasks.speech_to_text.lm_tuning import fit_language_model
from surefit.tasks.speech_to_text.predictor import UTTERANCE_SECONDS
from surefit.tasks.speech_to_text.settings import UNUSED_BY_CTC
from surefit.tasks.speech_to_text.task import SpeechTrainTask
from surefit.tasks.speech_to_text.transcripts import survey

_TIME_MASK = 0.05
_MOST_DISTORTED, _HEARINGS = 0.9, (10, 100)
_ROWS_SAMPLED = 2000
_CHECK_THE_PAIR = "Check that the transcript belongs to this clip and that the clip is whole."


@dataclass(frozen=True)
class Example:
    heard: AudioInput
    labels: list[int]
    hidden_frames: torch.Tensor | None


class CtcTask(SpeechTrainTask[Example]):
    metrics = {"wer": "min", "cer": "min"}  # noqa: RUF012
    blank_output_id = "ctc-all-blank"
    _time_mask, _distorted = _TIME_MASK, 0.0

    def outline(self) -> torch.nn.Module | None:
        name, options = self.settings.model.name or TINY, self.settings.model
        network = None if name == TINY else outline_of(name, AutoModelForCTC, self.reporter, CTC_MODEL_TYPES)
        if network and hasattr(network, "freeze_feature_encoder") and not options.train_front_end:
            network.freeze_feature_encoder()
        if network and options.language_adapter:
            self._train_only_the_adapter(network)
        return network

    def smaller_models(self) -> Iterable[tuple[str, torch.nn.Module]]:
        for name, network in published_models("ctc", AutoModelForCTC):
            network.freeze_feature_encoder()
            yield name, network

    def footprint(self, network: torch.nn.Module) -> Footprint:
        epochs, scale = self.settings.train.epochs, self.settings.model.dropout_scale
        return ctc_footprint(network, bool(scale) if scale is not None else not epochs or epochs > 1)

    def add_lora(self, rank: int) -> None:
        add_lora(self.model, rank, self.settings.model.name or "", trained_beside_lora(self.model))

    def build(self, train: SpeechCorpus) -> None:
        characters = survey(train, self.settings, self.reporter).characters
        self.reporter.phase(f"loading the model {self.settings.model.name}")
        options, data = self.settings.model, self.settings.data
        self.choices.explain("decode.segment_seconds", UTTERANCE_SECONDS, "as long as suits correcting")
        if data.text:
            # So that a wrong file is refused now, not after training.
            is_arpa(Path(data.text), self.settings)
            self.choices.explain("decode.lm_weight", "tuned", "on the validation data, after training")
        name, language = options.name or TINY, self.settings.language
        front_end = self.auto("model.train_front_end", name == TINY, "only a new front end needs training")
        keeps = not (self.choices.record and self.choices.record.first_format == 1)  # That dropped them.
        # An automatic scale waits for the run's length.
        dropout = 1.0 if options.dropout_scale is None else options.dropout_scale
        self._adopt(
            build_recogniser(
                name, language, characters, dropout, front_end, keeps, options.language_adapter, self.reporter
            )
        )
        if options.language_adapter:
            self._train_only_the_adapter(self.model)
        if not (data.augment and data.speed):  # At a changed speed, no clip would be heard twice.
            self._network.front_end_cache = FrontEndCache(data.cache_gb * 1e9)

    def _train_only_the_adapter(self, network: Any) -> None:
        if not getattr(network.config, "adapter_attn_dim", None) or not self.settings.language:
            cause = "it needs a model with language adapters, and the language's code in --langs"
            fix = "Give --model facebook/mms-1b-all and --langs CODE, or use model.lora."
            raise refuse("setting-conflict", "model.language_adapter", cause, fix)
        adapter = language_adapter(network)
        for name, weight in network.named_parameters():
            weight.requires_grad_(weight.requires_grad and (name in adapter or ".feature_extractor." in name))
        self.has_adapters = True

    def will_train_on(self, corpus: SpeechCorpus, ids: Ids) -> None:
        super().will_train_on(corpus, ids)
        self._training = corpus, ids
        sample = ids[:: max(len(ids) // _ROWS_SAMPLED, 1)].tolist()
        words = [word for row in sample for word in self.transcript(corpus.clip(row)).split()]
        self._word_repeats = len(words) / max(len(set(words)), 1)

    def will_train_for(self, epochs: float, steps: int) -> None:
        # Until it has heard each word a few times, a model is learning the words. Then it learns the voices.
        few, many = _HEARINGS
        hearings = epochs * self._word_repeats
        share = round(_MOST_DISTORTED * min(max((hearings - few) / (many - few), 0), 1), 2)
        reason = f"the run hears each word about {hearings:.3g} times; none up to {few}, and most from {many}"
        if self.settings.model.name == TINY:
            share, reason = 0.0, "usual for a model trained from scratch"
        self._distorted = self.choices.added("data.distort", share, reason, before=0.0)

        def strength(key: str, full: float) -> float:
            if self.settings.model.name == TINY:
                return self.auto(key, full, "usual for a model trained from scratch")
            return self.choices.regularisation(key, full, epochs, none_up_to=1)

        self._time_mask = strength("data.time_mask", _TIME_MASK)
        if self.settings.model.dropout_scale is None:
            rescale_dropout(self.model, strength("model.dropout_scale", 1.0))

    def load_model(self, folder: Path) -> None:
        self._adopt(open_recogniser(folder, self.settings.language, self.reporter))
        self._decoder = CtcDecoder.open(self.recogniser, folder, self.settings, self.reporter)

    def _adopt(self, recogniser: Recogniser) -> None:
        self.recogniser, self._network = recogniser, recogniser.network
        self.model, self.rate = self._network.model, self._network.rate
        self._decoder = CtcDecoder(recogniser)

    def prepare(self, corpus: SpeechCorpus) -> None:
        transcripts = survey(corpus, self.settings, self.reporter)
        seconds, needed = corpus.sizes, transcripts.frames_needed
        frames = self._network.frames(np.rint(np.nan_to_num(seconds.astype(np.float64)) * self._network.rate))
        self._reject_empty_texts(corpus, needed)
        self._reject_long_clips(corpus)
        for row in np.flatnonzero(frames < needed).tolist():
            if row in corpus.faults:
                continue
            clip = f"{corpus.clip(row).path.name} ({seconds[row]:.2f} s)"
            if not frames[row]:
                cause = f"{clip} is too short for the model to hear"
                corpus.reject(row, "audio-too-short", cause, _CHECK_THE_PAIR)
            else:
                need = f"it needs {needed[row]} frames of {frames[row]}"
                cause = f"the transcript is too long for {clip}: {need}"
                corpus.reject(row, "ctc-input-too-short", cause, _CHECK_THE_PAIR)
        vocabulary = self.recogniser.vocabulary
        if strangers := sorted(c for c in transcripts.characters if vocabulary.find(c) is None):
            cause = f"the model cannot write {' '.join(strangers[:60])}, so these will count as errors"
            fix = (
                "Check that they are not typing mistakes. A model learns the characters of its training data."
            )
            self.reporter.problem(warning("characters-unknown", corpus.name, cause, fix))
        check_pace(corpus, self.reporter)

    def defaults(self, examples: int, total_size: float) -> TrainDefaults:
        from_scratch, familiar = self.settings.model.name == TINY, self.recogniser.familiar > 0.5
        large = sum(weight.numel() for weight in self.model.parameters()) > 200e6
        wanted_updates = 400 if familiar or from_scratch else 1500
        smallest_batch = 6.0
        known = "knows these letters" if familiar else "must learn new letters"
        return TrainDefaults(
            basis="a CTC model from scratch" if from_scratch else f"a pretrained CTC model that {known}",
            pretrained=not from_scratch,
            lr=2e-3 if from_scratch else 1e-3 if self.settings.model.language_adapter else 1e-4,
            epochs=min(max(round(wanted_updates * smallest_batch / total_size), 3), 30),
            smallest_batch=smallest_batch,
            largest_batch=200.0,
            wanted_updates=wanted_updates,
            fewest_updates=40 if familiar else 300,
            micro_batch=12.0 if large else 24.0,
        )

    def load_example(
        self, corpus: SpeechCorpus, example: int, rng: np.random.Generator, training: bool
    ) -> Example:
        network, data = self._network, self.settings.data
        samples = corpus.audio(example, network.rate)
        labels = self.recogniser.vocabulary.encode(self.transcript(corpus.clip(example)))
        needed = max(frames_needed(labels), 1)
        if network.frames(len(samples)) < needed:
            cause = "the clip is too short for its transcript"
            raise refuse("ctc-input-too-short", corpus.where(example), cause, _CHECK_THE_PAIR)
        if not (training and data.augment):
            return Example(network.prepare_input(samples), labels, None)
        changed = at_another_speed(samples, network.rate, data.speed, rng) if data.speed else samples
        if self._distorted and rng.random() < self._distorted:
            changed = distort(changed, network.rate, int(corpus.rates[example]), rng)
        changed = changed if network.frames(len(changed)) >= needed else samples
        mask = time_mask(int(network.frames(len(changed), before_adapter=True)), self._time_mask, rng)
        heard = replace(network.prepare_input(changed), recurs=changed is samples)
        return Example(heard, labels, torch.from_numpy(mask))

    def counts(self, example: Example) -> dict[str, float]:
        return {"ctc": max(len(example.labels), 1)}

    def collate(self, examples: Sequence[Example]) -> Batch:
        hidden = [example.hidden_frames for example in examples if example.hidden_frames is not None]
        heard = self._network.collate([example.heard for example in examples], hidden)
        counts = torch.tensor([self.counts(example)["ctc"] for example in examples])
        return heard | {"labels": [example.labels for example in examples], "label_counts": counts}

    def loss(self, batch: Batch) -> LossSums:
        return self._loss(batch, *self._network.logits(batch))

    def evaluate(self, batch: Batch) -> tuple[LossSums, list[Any]]:
        logits, frames = self._network.logits(batch)
        clips = zip(logits.log_softmax(2).cpu().numpy(), frames, strict=True)
        texts = [
            self._decoder.text(scores[:count], self.settings.decode.lm_weight) for scores, count in clips
        ]
        return self._loss(batch, logits, frames), texts

    def _loss(self, batch: Batch, logits: torch.Tensor, frames: list[int]) -> LossSums:
        losses = ctc_losses(logits.transpose(0, 1), frames, batch["labels"], self.recogniser.vocabulary.blank)
        batch[EXAMPLE_LOSSES] = losses.detach() / batch["label_counts"]
        return {"ctc": losses.sum()}

    def describe(self, corpus: SpeechCorpus, example: int) -> str:
        clip, alphabet = corpus.clip(example), "".join(self.recogniser.spellings[3:])
        shown = " ".join(alphabet[:80]) + (" ..." if alphabet[80:] else "")
        return f"{clip.path.name}: {self.transcript(clip)[:120]}\n{len(alphabet)} characters: {shown}"

    def save(self, folder: Path) -> None:
        save_recogniser(self.recogniser, folder)
        if self.settings.model.language_adapter:
            save_language_adapter(self.model, self.settings.language or "", folder)

    def calibration_source(self) -> str | None:
        if not (text := self.settings.data.text):
            return None
        with reading(Path(text)):
            return cache_key(file_digest(text).hex(), self.settings.decode.lm_weight)

    def calibrate(self, model: Path, corpus: SpeechCorpus, ids: Ids) -> Calibration:
        return fit_language_model(
            model, self._training, (corpus, ids), self.device, self.settings, self.reporter
        )

    def unused_keys(self) -> dict[str, str]:
        unused = UNUSED_BY_CTC | ({} if self.settings.data.text else self._decoder.unused_keys())
        if not self._network.reads_waveform:
            unused |= dict.fromkeys(("model.train_front_end", "data.cache_gb"), "this model has no front end")
        elif self._network.front_end_learns:
            unused["data.cache_gb"] = "only a frozen front end's outputs are kept"
        if not any((self.recogniser.dropout or {}).values()):
            unused["model.dropout_scale"] = "this model has no dropout"
        return super().unused_keys() | unused
