"""Using a CTC model on utterances."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from surefit.core.exports import Export
from surefit.core.model_folder import read_card
from surefit.decoding.ctc import text_of, words_of
from surefit.decoding.segments import Segment
from surefit.media.subtitles import Timed, padded, word_groups
from surefit.models.ctc.loading import open_recogniser
from surefit.models.ctc.model import CtcModel
from surefit.predictor import Graph
from surefit.tasks.speech_to_text.ctc_graph import ctc_graph
from surefit.tasks.speech_to_text.language_model import CtcDecoder, Scores, Speller
from surefit.tasks.speech_to_text.predictor import ONE_LANGUAGE, UTTERANCE_SECONDS, SpeechPredictor
from surefit.tasks.speech_to_text.settings import UNUSED_BY_CTC
from surefit.tasks.speech_to_text.utterance import Utterance

if TYPE_CHECKING:
    from surefit.runtimes.onnx_ctc import ExportedRecogniser

_LONGEST_CLIP, _CONTEXT = 30.0, 20.0
_MARGIN = 0.4
"""Seconds around the words, since CTC writes each letter at one instant of its sound."""


class CtcPredictor(SpeechPredictor):
    fixed_by_export = ("data.langs",)
    network: "CtcModel | ExportedRecogniser"

    def load(self, folder: Path) -> None:
        recogniser = open_recogniser(folder, self.settings.language, self.reporter)
        self.network, self.model = recogniser.network, recogniser.network.model
        self._has_adapters = bool(getattr(self.model.config, "adapter_attn_dim", None))
        self._learnt_on_clips = bool(read_card(folder))
        self._spell_with(recogniser, folder)

    def load_export(self, export: Export) -> None:
        from surefit.runtimes.onnx_ctc import ExportedRecogniser

        self.network, self._has_adapters = ExportedRecogniser(export), False
        self._learnt_on_clips = export.card["learnt_on_clips"]
        self._spell_with(self.network, export.path)

    def _spell_with(self, recogniser: Speller, folder: Path) -> None:
        self.vocabulary, self._spellings, self.rate = (
            recogniser.vocabulary,
            recogniser.spellings,
            self.network.rate,
        )
        self._decoder = CtcDecoder.open(recogniser, folder, self.settings, self.reporter)

    def unused_keys(self) -> dict[str, str]:
        return UNUSED_BY_CTC | self._decoder.unused_keys() | ({} if self._has_adapters else ONE_LANGUAGE)

    def segment_lengths(self) -> tuple[float, float]:
        asked = self.settings.decode.segment_seconds
        return asked or UTTERANCE_SECONDS, asked or _LONGEST_CLIP

    @property
    def context_seconds(self) -> float:
        """A model that surefit trained is used as it learnt, on clips."""
        return 0 if self._learnt_on_clips or self.settings.decode.segment_seconds else _CONTEXT

    def hear(self, segments: Sequence[Segment], languages: Sequence[str]) -> list[list[Utterance]]:
        found = self.network.log_probabilities([segment.samples for segment in segments])
        return [list(self._of_parts(*each)) for each in zip(segments, found, strict=True)]

    def _of_parts(self, segment: Segment, scores: Scores) -> Iterator[Utterance]:
        parts, frame = segment.joins or [segment], self.network.frame_seconds * self.rate
        ends = np.rint(np.cumsum([len(each.samples) for each in parts[:-1]]) / frame).astype(int)
        for part, own in zip(parts, np.split(scores, ends), strict=True):
            yield from self._utterances(part, own)

    def _utterances(self, segment: Segment, scores: Scores) -> Iterator[Utterance]:
        """One, but for a clip that is heard whole and is longer than suits correcting."""
        labels, hop = (
            self._decoder.frame_labels(scores, self.settings.decode.lm_weight),
            self.network.frame_seconds,
        )
        words = [Timed(*word.values()) for word in words_of(labels, self._spellings, hop)]
        chances = np.exp(scores[np.arange(len(labels)), labels])
        is_written = labels != self.vocabulary.blank
        seconds, usual = len(segment.samples) / self.rate, self.segment_lengths()[0]
        phrases = word_groups(words, usual) if seconds > usual + 1 else [words] if words else []
        for phrase, (text, start, end) in zip(phrases, padded(phrases, 0, seconds, _MARGIN), strict=True):
            frames = slice(int(start / hop), math.ceil(end / hop))
            confidence = float(chances[frames][is_written[frames]].mean())
            text = text if phrases[1:] else text_of(labels, self._spellings)
            yield Utterance(text, start, end, phrase, confidence).later_by(segment.start)

    def graph(self) -> Graph:
        if kept := self._decoder.kept_in:
            self.reporter.note(
                f"The language model is not in the export. To predict with both, give decode.lm={kept}"
            )
        return ctc_graph(cast(CtcModel, self.network), self._spellings, self._learnt_on_clips)
