"""Translating text of any length, with marks in it, by a model that takes one sentence at a time."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import regex

from surefit.data.text.lines import clean
from surefit.data.text.placeholders import protected, without_placeholders
from surefit.data.text.segments import Mark, Piece, Segment
from surefit.media.scripts import UNSPACED
from surefit.media.sentences import sentence_starts
from surefit.predictor import Result
from surefit.tasks.text.inline import Sentence

_MOST_MARKS = 60
"""In one sentence. More are seldom prose, and would be slow to place."""
_CLAUSE_END = regex.compile(r"[,;:،؛，、；：)—–]\s*")
_WITHOUT_SPACES = regex.compile(rf"[{UNSPACED}\u3000-\u303f\uff00-\uff65]")
Search = Callable[[Sequence[str]], list[list[Result]]]
"""For each text, its outputs, best first."""


@dataclass(frozen=True)
class Translation:
    pieces: list[Piece]
    score: float | None
    truncated: bool
    has_gap: bool
    """Whether the model wrote nothing for a sentence."""


@dataclass(frozen=True)
class Paragraphs:
    search: Search
    fits: Callable[[str], bool]
    by_sentence: bool

    def translate(self, segments: Sequence[Segment], keep: bool = True) -> list[list[Translation]]:
        """For each, its translations, best first. With `keep`, an empty output leaves the source."""
        parts = [list(self._parts(segment)) for segment in segments]
        sentences = [each for own in parts for each in own if isinstance(each, Sentence)]
        outputs = self._outputs([text for each in sentences for text in (each.text, *each.phrases.values())])
        retries = {
            each: Sentence(each.pieces, with_stand_ins=False)
            for each in sentences
            if not all(each.keeps_stand_ins(output["text"]) for output in outputs[each.text])
        }
        again = (text for each in retries.values() for text in (each.text, *each.phrases.values()))
        outputs |= self._outputs([text for text in again if text not in outputs])
        settled = (
            [retries.get(each, each) if isinstance(each, Sentence) else each for each in own] for own in parts
        )
        return [
            list(_assembled(segment, own, outputs, keep))
            for segment, own in zip(segments, settled, strict=True)
        ]

    def _outputs(self, texts: Sequence[str]) -> dict[str, list[Result]]:
        wordless = {text: [{"text": text, "score": 0.0}] for text in texts if not _has_letters(text)}
        asked = [text for text in dict.fromkeys(texts) if text not in wordless]
        found = zip(asked, self.search(asked), strict=True)
        return wordless | {
            text: [each | {"text": without_placeholders(each["text"], text)} for each in own]
            for text, own in found
        }

    def _parts(self, segment: Segment) -> Iterator[Piece | Sentence]:
        """Sentences, and what stands between them."""
        atoms = [
            atom
            for each in protected(segment.pieces)
            for atom in ([each] if isinstance(each, Mark) else each)
        ]
        number = segment.count
        for is_break, run in groupby(atoms, lambda atom: isinstance(atom, Mark) and atom.role == "break"):
            for own in [list(run)] if is_break else self._cut(list(run)):
                inside = [at for at, atom in enumerate(own) if _shown(atom).strip()]
                if not any(isinstance(atom, str) and atom.isalpha() for atom in own):
                    yield from _joined(own)
                    continue
                first, last = _balanced(own, inside[0], inside[-1] + 1)
                yield from _joined(own[:first])
                yield Sentence(_joined(own[first:last]), number=number)
                yield from _joined(own[last:])

    def _cut(self, atoms: list[Piece]) -> Iterator[list[Piece]]:
        places = [at for at, atom in enumerate(atoms) if _shown(atom)]
        text = "".join(map(_shown, atoms))
        starts = sentence_starts(text)

        def fits(start: int, end: int) -> bool:
            marks = sum(isinstance(atom, Mark) for atom in atoms[places[start] : places[end - 1]])
            return end - start == 1 or (marks <= _MOST_MARKS and self.fits(text[start:end]))

        def halved(start: int, end: int) -> Iterator[int]:
            """The starts of parts that fit, cut at the strongest boundaries near the middle."""
            if fits(start, end):
                yield start
                return
            low, high, middle = start + (end - start) // 5, end - (end - start) // 5, (start + end) // 2
            clauses = [found.end() for found in _CLAUSE_END.finditer(text, low, high)]
            spaces = [low + found.end() for found in re.finditer(r"\s+", text[low:high])]
            kinds = ([at for at in cuts if start < at < end] for cuts in (starts, clauses, spaces, [middle]))
            cut = min(next(filter(None, kinds)), key=lambda at: abs(at - middle))
            yield from halved(start, cut)
            yield from halved(cut, end)

        spans = pairwise([0, *(starts if self.by_sentence else ()), len(text)]) if text else iter(())
        cuts = [_before_tags(atoms, places[at]) for span in spans for at in halved(*span)][1:]
        return (atoms[start:end] for start, end in pairwise([0, *cuts, len(atoms)]))


def _shown(atom: Piece) -> str:
    """As the sentence splitter should see it. A placeholder may open a sentence."""
    return atom if isinstance(atom, str) else "0" * (atom.role == "word")


def _before_tags(atoms: list[Piece], at: int) -> int:
    while at and isinstance(mark := atoms[at - 1], Mark) and mark.role == "open":
        at -= 1
    return at


def _balanced(atoms: list[Piece], first: int, last: int) -> tuple[int, int]:
    """Tags at a sentence's edge stay there, unless their other halves are inside it and they may move."""
    roles = [
        atom.role for atom in atoms[first:last] if isinstance(atom, Mark) and atom.role in ("open", "close")
    ]
    after = atoms[last] if last < len(atoms) else None
    if roles[-1:] == ["open"] and isinstance(after, Mark) and after.role == "close":
        last += 1
    return _before_tags(atoms, first) if roles[:1] == ["close"] else first, last


def _joined(atoms: Sequence[Piece]) -> list[Piece]:
    runs = groupby(atoms, lambda atom: isinstance(atom, str))
    return [piece for is_text, run in runs for piece in (["".join(map(str, run))] if is_text else run)]


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def _assembled(
    segment: Segment, parts: list[Piece | Sentence], outputs: dict[str, list[Result]], keep: bool
) -> Iterator[Translation]:
    sentences = [each for each in parts if isinstance(each, Sentence)]
    for rank in range(min((len(outputs[each.text]) for each in sentences), default=1)):
        found = {each: outputs[each.text][rank] for each in sentences}
        changed = {each for each, output in found.items() if output["text"] != clean(each.text)}
        changed = {each for each in changed if found[each]["text"] or not keep}
        pieces: list[Piece] = []
        for before, part in pairwise(["", *parts]):
            if not isinstance(part, Sentence):
                pieces.append(part)
                continue
            phrases = {number: outputs[text][0]["text"] for number, text in part.phrases.items()}
            # Chinese has no space between sentences, and English needs one.
            if (
                isinstance(before, Sentence)
                and part in changed
                and not _WITHOUT_SPACES.search(found[before]["text"][-1:])
            ):
                pieces.append(" ")
            pieces += part.restored(found[part]["text"], phrases) if part in changed else part.pieces
        scores = [output["score"] for output in found.values()]
        yield Translation(
            _joined(pieces) if changed else segment.pieces,
            None if None in scores or not scores else sum(scores) / len(scores),
            any(output.get("truncated") for output in found.values()),
            any(not output["text"] for output in found.values()),
        )
