"""Using Whisper or a speech transformer on utterances."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from surefit.core.exports import Export
from surefit.core.hub import without_weights
from surefit.data.plan import micro_batches
from surefit.decoding.repeats import before_the_loop, find_loop
from surefit.decoding.segments import Segment, sounding
from surefit.decoding.word_times import word_spans
from surefit.media.audio import Samples
from surefit.media.subtitles import Timed
from surefit.models.seq2seq.speech import SpeechInput, Transcription
from surefit.models.whisper.model import Whisper
from surefit.tasks.seq2seq_settings import unused_by_search
from surefit.tasks.speech_to_text.predictor import ONE_LANGUAGE, UTTERANCE_SECONDS, SpeechPredictor
from surefit.tasks.speech_to_text.prompts import (
    open_seq2seq,
    row_language,
    set_expected_text,
    unheeded_language,
    unused_by_prompt,
)
from surefit.tasks.speech_to_text.settings import WHISPER_PADDING
from surefit.tasks.speech_to_text.utterance import Utterance

_CACHE_BYTES = 600_000_000
"""For the keys and values of a batch's clips, which every step of the search reads."""


class Seq2SeqPredictor(SpeechPredictor):
    segments_at_once = 48

    def load(self, folder: Path) -> None:
        self.seq2seq = open_seq2seq(folder, self.settings, self.reporter)
        self.model, self.rate = self.seq2seq.network, self.seq2seq.rate
        self._unheeded: set[str] = set()
        self._runner: Any = self.seq2seq
        self._detected: tuple[Samples | None, str] = None, ""

    def load_export(self, export: Export) -> None:
        from surefit.runtimes.ct2_whisper import ExportedWhisper

        with without_weights():
            self.load(export.original)
        self._runner = ExportedWhisper(export.path, cast(Whisper, self.seq2seq))

    def unused_keys(self) -> dict[str, str]:
        decode = self.settings.decode.search(self.seq2seq.usual_beam)
        has_tags = len(self.seq2seq.prompt) > 1
        unused = {"data.whisper_padding": "CTranslate2 takes all of it"} if self.export else {}
        unused |= {} if has_tags else ONE_LANGUAGE
        return unused_by_search(decode) | unused_by_prompt(self.seq2seq) | unused

    @property
    def needs_opening(self) -> bool:
        """A published Whisper would change its mind between utterances, so a recording's opening decides."""
        model = self.seq2seq
        is_published = not hasattr(model.network.config, "surefit")
        return isinstance(model, Whisper) and is_published and model.detects_language

    def segment_lengths(self) -> tuple[float, float]:
        model, asked = self.seq2seq, self.settings.decode.segment_seconds
        usual, longest = min(model.lengths.usual_seconds, UTTERANCE_SECONDS), model.lengths.longest_seconds
        return min(asked or usual, model.window), min(asked or longest, model.window)

    def hear(self, segments: Sequence[Segment], languages: Sequence[str]) -> list[list[Utterance]]:
        model, decode = self.seq2seq, self.settings.decode.search(self.seq2seq.usual_beam)
        for language in set(languages) - self._unheeded - {""}:
            self._unheeded.add(language)
            if problem := unheeded_language(model, self.settings, language, "the table"):
                self.reporter.problem(problem)
        set_expected_text(model, self.settings, self.reporter)
        clips = [
            SpeechInput(
                each.samples,
                self._language(each, language),
                self._padding(each),
                self._was_found(each) and not decode.max_tokens,
            )
            for each, language in zip(segments, languages, strict=True)
        ]
        order, heard = sorted(range(len(clips)), key=lambda at: -len(clips[at].samples)), {}
        for part in micro_batches([model.state_count(clips[at]) for at in order], self._states_at_once):
            for at, found in zip(
                order[part], self._runner.transcribe([clips[at] for at in order[part]], decode), strict=True
            ):
                heard[at] = list(self._utterances(segments[at], found))
                self.reporter.advance(0)
            del found  # It holds the batch's keys and values.
        return [heard[at] for at in range(len(clips))]

    def _language(self, segment: Segment, named: str) -> str | None:
        code = row_language(self.seq2seq, self.settings, named)
        if code or segment.opening is None:
            return code
        if self._detected[0] is not segment.opening:
            self._detected = segment.opening, self._runner.likeliest_language(segment.opening)
            self.reporter.note(
                f"The recording is taken to be in `{self._detected[1]}`; --langs sets another."
            )
        return self._detected[1]

    def _was_found(self, segment: Segment) -> bool:
        """In an utterance that the detector found, a loop that does not end is cut to its first round."""
        return segment.is_part and self.settings.decode.find_speech is not False

    def _padding(self, segment: Segment) -> float:
        """A clip that is heard whole gets what any other program would give for it."""
        if segment.is_part or "data.whisper_padding" in self.settings.given:
            return self.settings.data.whisper_padding or WHISPER_PADDING
        return self.seq2seq.window

    @property
    def _states_at_once(self) -> float:
        """Each step reads the weights too, so a large model needs as large a batch to repay that."""
        config, weights = self.seq2seq.network.config, self.seq2seq.network.num_parameters()
        return max(_CACHE_BYTES * self.batch_scale, 2 * weights) / (
            8 * config.decoder_layers * config.d_model
        )

    def _utterances(self, segment: Segment, found: Transcription) -> Iterator[Utterance]:
        model, outputs, best = self.seq2seq, found.outputs, found.outputs[0]
        tokens = before_the_loop(best.tokens) if best.truncated and self._was_found(segment) else best.tokens
        if not (text := model.spell(tokens)):
            yield from [Utterance("", *segment.speech, [], 0.0, True)] if best.truncated else ()
            return
        times, confidence = found.align(tokens)
        words = [] if self.settings.task == "st" else self._timed_words(segment, times, tokens)
        loop = find_loop(model.spell(best.tokens)) or (model.spell(best.tokens[len(tokens) :])[:40] or None)
        more = (
            {"nbest": [each.to_json(model.spell(each.tokens)) for each in outputs]}
            if self.settings.decode.nbest > 1
            else {}
        )
        yield Utterance(text, *segment.speech, words, confidence, best.truncated, loop, more)

    def _timed_words(self, segment: Segment, times: NDArray[np.float64], tokens: list[int]) -> list[Timed]:
        model = self.seq2seq
        spans = word_spans(model.tokenizer.convert_ids_to_tokens(tokens))
        timed = sounding(segment, self.rate, [(times[first], times[stop]) for first, stop in spans])
        texts = (model.spell(tokens[first:stop]) for first, stop in spans)
        return [Timed(text, *time) for text, time in zip(texts, timed, strict=True) if text]
