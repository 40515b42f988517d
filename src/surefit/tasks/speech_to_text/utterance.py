"""What a model heard in a stretch of a recording, and the JSON that `predict` gives for it."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from surefit.media.subtitles import Timed, spread
from surefit.predictor import Result


class Utterance(NamedTuple):
    text: str
    start: float
    end: float
    words: Sequence[Timed]
    """Empty for a translation, whose words are not said in order."""
    confidence: float
    """The mean probability of what was written."""
    truncated: bool = False
    loop: str | None = None
    """What the decoder kept repeating."""
    more: Mapping[str, Any] = {}
    """Further fields of its JSON."""
    source: str | None = None
    """In a cascade, the transcript that was translated."""

    @property
    def timed_words(self) -> Sequence[Timed]:
        return self.words or spread(Timed(self.text, self.start, self.end))

    def later_by(self, seconds: float) -> "Utterance":
        words = [Timed(text, start + seconds, end + seconds) for text, start, end in self.words]
        return self._replace(start=self.start + seconds, end=self.end + seconds, words=words)

    def to_json(self) -> dict[str, Any]:
        marks = ({"truncated": True} if self.truncated else {}) | (
            {"repeats": self.loop} if self.loop else {}
        )
        timed = _timed_json(Timed(self.text, self.start, self.end), "text")
        source = {} if self.source is None else {"transcript": self.source}
        return {**timed, "confidence": round(self.confidence, 3), **marks, **source, **self.more}


def joined(parts: Sequence[Utterance]) -> Utterance:
    return Utterance(
        " ".join(each.text for each in parts if each.text),
        parts[0].start,
        parts[-1].end,
        [word for each in parts for word in each.words],
        confidence=fmean([each.confidence for each in parts], [len(each.text) + 1 for each in parts]),
        truncated=any(each.truncated for each in parts),
        loop=next((each.loop for each in parts if each.loop), None),
        more={} if parts[1:] else parts[0].more,
        source=" ".join(each.source for each in parts if each.source) or None,
    )


def transcript_json(utterances: Sequence[Utterance], has_words: bool) -> Result:
    result: Result = {"text": " ".join(each.text for each in utterances if each.text)}
    result["segments"] = [each.to_json() for each in utterances]
    result |= {"truncated": True} if any(each.truncated for each in utterances) else {}
    words = [_timed_json(word, "word") for each in utterances for word in each.words]
    return result | {"words": words} if has_words else result


def _timed_json(timed: Timed, key: str) -> dict[str, Any]:
    return {key: timed.text, "start": round(timed.start, 2), "end": round(timed.end, 2)}
