"""What every task that turns speech into text shares: its data and its scores."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from surefit.core.cache import SPARE_DISK, cache_root, has_spare_disk
from surefit.core.problems import SurefitError
from surefit.core.units import show_bytes
from surefit.data.corpus import Ids
from surefit.data.speech import Clip, SpeechCorpus, SpeechReader
from surefit.decoding.voice_activity import RATE, has_speech
from surefit.metrics.bleu import translation_scores, translation_tallies
from surefit.metrics.breakdown import Breakdown
from surefit.metrics.error_rates import error_rates, error_tallies
from surefit.models.pretrained import recompute_activations
from surefit.task import Doubt, Scores, Split, Task, TrainTask
from surefit.tasks.examples import clip_row, text_scores
from surefit.tasks.speech_to_text.languages import languages_of
from surefit.tasks.speech_to_text.settings import AsrSettings
from surefit.tasks.text_doubts import TextDoubts

ExampleT = TypeVar("ExampleT")
_CLIPS_LISTENED_TO = 8


class SpeechTask(Task[AsrSettings, SpeechCorpus, ExampleT]):
    unit = "seconds"
    reads_languages = False
    rate: int
    """The sample rate that the model hears."""
    window = math.inf
    """The most seconds that the model can take at once."""

    @property
    def translating(self) -> bool:
        return self.settings.task == "st"

    @property
    def column(self) -> str:
        return self.settings.column

    def transcript(self, clip: Clip) -> str:
        """Normalised, as the `text.*` settings ask."""
        return self.settings.normalise(clip.transcript)

    def _labels(self, corpus: SpeechCorpus, ids: Sequence[int]) -> list[str]:
        return [getattr(corpus.clip(id), self.column) for id in ids]

    def _normalised(self, texts: Sequence[str]) -> list[str]:
        return list(map(self.settings.normalise, texts))

    def _written_code(self, corpus: SpeechCorpus) -> str | None:
        written = languages_of(self.settings, corpus.langs).written
        return written.code if written else None

    def read(self, source: Path, split: Split) -> SpeechCorpus:
        corpus = self._reader.read(source, split)
        if not self.reads_languages:
            corpus.note_unused_languages(self.reporter)
        return corpus

    @cached_property
    def _reader(self) -> SpeechReader:
        normalise = None if self.translating else self.settings.normalise
        return SpeechReader(self.settings.data, self.reporter, (self.column,), normalise)

    def for_eval(self) -> Task[Any, Any, Any]:
        from surefit.tasks.speech_to_text.long_recordings import WithLongRecordings

        return WithLongRecordings(self)

    def score(self, corpus: SpeechCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> Scores:
        """BLEU and chrF are on the text as written. The error rates ignore case and punctuation."""

        def locate(n: int) -> dict[str, Any]:
            clip = corpus.clip(ids[n])
            audio = {"path": str(clip.path), "offset": clip.offset, "seconds": clip.duration}
            return {"where": corpus.where(ids[n]), "audio": audio}

        truths = self._labels(corpus, ids)
        said, heard = self._normalised(truths), self._normalised(outputs)
        errors = error_rates(said, heard)
        if not self.translating:
            return text_scores(errors, said, heard, locate)
        scores, signatures = translation_scores(truths, outputs, self._written_code(corpus))
        return text_scores(scores | errors, truths, outputs, locate, {"signatures": signatures})

    def breakdown(self, corpus: SpeechCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> Breakdown:
        truths = self._labels(corpus, ids)
        tallies = error_tallies(self._normalised(truths), self._normalised(outputs))
        if self.translating:
            translated = translation_tallies(truths, outputs, self._written_code(corpus))
            tallies = {"chrf": translated["chrf"]} | translated | tallies
        return Breakdown(
            [clip_row(corpus, *each) for each in zip(ids, truths, outputs, strict=True)], tallies
        )

    def doubts(self, corpus: SpeechCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> list[Doubt]:
        labels, heard = self._normalised(self._labels(corpus, ids)), self._normalised(outputs)
        seconds = corpus.true_sizes[list(ids)].tolist()
        return TextDoubts(list(map(corpus.where, ids)), labels, heard, seconds, self.column).find()

    def unused_keys(self) -> dict[str, str]:
        unused = {"text.keep": "text.punctuation keeps every mark"} if self.settings.text.punctuation else {}
        if not self.settings.data.augment:
            keys = "data.speed", "data.distort", "data.time_mask", "data.spec_augment"
            unused |= dict.fromkeys(keys, "data.augment is false")
        elif self.settings.data.speed:
            unused["data.cache_gb"] = "with data.speed, no clip is heard twice"
        if not has_spare_disk():
            free = f"under {show_bytes(SPARE_DISK)} free"
            unused["data.cache_gb"] = f"the cache, {cache_root()}, has {free} (SUREFIT_CACHE can move it)"
        return unused | self._reader.unused_keys()


class SpeechTrainTask(SpeechTask[ExampleT], TrainTask[AsrSettings, SpeechCorpus, ExampleT]):
    _is_training = False

    def enable_gradient_checkpointing(self) -> None:
        recompute_activations(self.model)

    def own_validation(self, source: Path) -> SpeechCorpus | None:
        return self._reader.own_validation(source)

    def _reject_long_clips(self, corpus: SpeechCorpus) -> None:
        longest = min(self.settings.data.max_seconds, self.window)
        whose = ", the most that this model hears at once" if longest == self.window else ""
        for row in np.flatnonzero(corpus.sizes > longest).tolist():
            cause = f"{corpus.clip(row).path.name} ({corpus.sizes[row]:.2f} s) is longer than {longest:g} s"
            fix = corpus.how_to_cut(row) + ("" if whose else " Or raise data.max_seconds.")
            corpus.reject(row, "audio-too-long", cause + whose, fix)

    def _reject_empty_texts(self, corpus: SpeechCorpus, lengths: NDArray[np.int32]) -> None:
        for row in np.flatnonzero(lengths == 0).tolist():
            cause = "the transcript is empty once punctuation is removed"
            corpus.reject(row, "transcript-empty", cause, "Write what is said, or remove the row.")

    def will_train_on(self, corpus: SpeechCorpus, ids: Ids) -> None:
        """A model of song or of whistled speech would write nothing behind a detector of speech."""
        if self.settings.decode.find_speech is not None:
            return
        found = []
        for row in ids[:: max(len(ids) // _CLIPS_LISTENED_TO, 1)][:_CLIPS_LISTENED_TO].tolist():
            with suppress(SurefitError):  # Training will name the clip.
                found.append(has_speech(corpus.audio(row, RATE)))
            if sum(found) > _CLIPS_LISTENED_TO // 4:
                break
        is_speech = 4 * sum(found) > len(found) or not found
        self.choices.explain(
            "decode.find_speech",
            is_speech,
            f"the detector finds {'' if is_speech else 'no '}speech in the training clips",
        )
        self.learnt_settings |= {} if is_speech else {"decode.find_speech": False}

    def unused_keys(self) -> dict[str, str]:
        unused = {"decode.lm": "in training, data.text gives the language model"} if self._is_training else {}
        return super().unused_keys() | unused

    def trainable(self) -> Self:
        self._is_training = True
        return self
