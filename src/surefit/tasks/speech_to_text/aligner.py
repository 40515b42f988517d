"""Times for the lines of an untimed text, with any CTC model."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from anyascii import anyascii
from numpy.typing import NDArray

from surefit.data.speech import Recording
from surefit.decoding.forced_alignment import ANY_SOUND, Span, align_lines
from surefit.media.audio import Samples, stream_audio
from surefit.media.decoders import open_decoder
from surefit.media.subtitles import Timed, padded
from surefit.predictor import groups_of
from surefit.tasks.speech_to_text.ctc_predictor import CtcPredictor
from surefit.tasks.speech_to_text.utterance import Utterance

_WINDOW_SECONDS, _CONTEXT_SECONDS = 14, 1
_MARGIN = 0.3
"""Seconds around a line, since CTC writes each letter at one instant of its sound."""


class Aligner:
    def __init__(self, predictor: CtcPredictor) -> None:
        self._predictor, self._reporter = predictor, predictor.reporter
        self._network, self._vocabulary = predictor.network, predictor.vocabulary

    def align(self, recording: Recording, lines: Sequence[str]) -> tuple[list[Utterance | None], float]:
        """Each line's place in the file, or None if it was not spoken, and when the recording ends."""
        strangers: Counter[str] = Counter()
        words = [[(word, self._labels(word, strangers)) for word in line.split()] for line in lines]
        if strangers:
            letters = " ".join(letter for letter, _ in strangers.most_common(40))
            self._reporter.note(
                f"The model cannot write {letters}. Letters that sound alike, or any sound, stand in."
            )
        space, hop = self._vocabulary.find(" "), self._network.frame_seconds
        gap = [] if space is None else [space]
        spelt = [[label for _, own in line if own for label in (*gap, *own)][len(gap) :] for line in words]
        # A vocabulary may be huge, so only the text's own labels are kept, and the best of the others.
        used = sorted(
            {self._vocabulary.blank, *gap, *(label for line in spelt for label in line)} - {ANY_SOUND}
        )
        place = {label: number for number, label in enumerate(used)} | {ANY_SOUND: ANY_SOUND}
        scores = self._scores(recording, used)
        self._reporter.phase(f"aligning the text of {recording.path.name}", len(scores) / 1000)
        renumbered = [[place[label] for label in line] for line in spelt]
        blank, between_words = place[self._vocabulary.blank], None if space is None else place[space]
        spans = align_lines(scores, renumbered, blank, between_words, self._reporter.advance)

        found = {
            n: _utterance(lines[n], words[n], len(gap), span, hop) for n, span in enumerate(spans) if span
        }
        places = padded([each.words for each in found.values()], 0, len(scores) * hop, _MARGIN)
        for (number, each), (_, start, end) in zip(found.items(), places, strict=True):
            found[number] = each._replace(start=start, end=end).later_by(recording.offset)
        return [found.get(number) for number in range(len(lines))], recording.offset + len(scores) * hop

    def _labels(self, word: str, strangers: Counter[str]) -> list[int]:
        labels, find = [], self._vocabulary.find
        for letter in self._predictor.settings.normalise(word).replace(" ", ""):
            if (label := find(letter)) is None:
                strangers[letter] += 1
                alike = [
                    found for each in anyascii(letter) if each.isalpha() and (found := find(each)) is not None
                ]
                labels += alike or [ANY_SOUND] * letter.isalnum()
            else:
                labels.append(label)
        return labels

    def _scores(self, recording: Recording, used: list[int]) -> NDArray[np.float16]:
        rate, hop = self._network.rate, self._network.frame_seconds
        with open_decoder(recording.path) as decoder:
            self._reporter.phase(f"listening to {recording.path.name}", recording.duration or decoder.seconds)
        window, context = round(_WINDOW_SECONDS / hop), round(_CONTEXT_SECONDS / hop)
        blocks = stream_audio(
            recording.path,
            rate,
            recording.offset,
            recording.duration,
            recording.channel,
            self._reporter.problem,
        )
        windows = _windows(blocks, *(frames * round(hop * rate) for frames in (window, context)))
        parts: list[NDArray[np.float16]] = []
        for group in groups_of(windows, self._predictor.batch_scale):
            for scores in self._network.log_probabilities(group):
                scores = scores[context if parts else 0 :][:window]
                others = np.delete(scores, used, 1).max(1, initial=-1e4)
                parts.append(np.column_stack([scores[:, used], others]).astype(np.float16))
                self._reporter.advance(len(scores) * hop)
        return np.concatenate(parts)


def _windows(blocks: Iterable[Samples], length: int, context: int) -> Iterator[Samples]:
    """Each has `context` on either side of its own `length`, but for the first's start and the last's end."""
    held, lead = np.zeros(0, np.float32), 0
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) > lead + length + context:
            yield held[: lead + length + context]
            held, lead = held[lead + length - context :], context
    if len(held) > lead + length:
        yield held
        held = held[lead + length - context :]
    yield held


def _utterance(
    line: str, words: Sequence[tuple[str, list[int]]], gap: int, span: Span, hop: float
) -> Utterance:
    """A word with nothing to hear, such as a dash, goes with its neighbour."""
    timed: list[Timed] = []
    at, waiting = 0, ""
    for word, labels in words:
        if labels:
            timed.append(
                Timed(
                    waiting + word, float(span.starts[at] * hop), float(span.ends[at + len(labels) - 1] * hop)
                )
            )
            at, waiting = at + len(labels) + gap, ""
        elif timed:
            timed[-1] = timed[-1]._replace(text=f"{timed[-1].text} {word}")
        else:
            waiting += f"{word} "
    return Utterance(line, timed[0].start, timed[-1].end, timed, span.score)
