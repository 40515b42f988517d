"""Marking where an output departs from the truth, without cutting through what a script draws as one."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

import regex
from rapidfuzz.distance import Indel

_LONGEST_TEXT = 1500
_ALIKE = 0.6

_UNSPACED = "".join(
    rf"\p{{Script_Extensions={script}}}"
    for script in ("Han", "Hiragana", "Katakana", "Lao", "Khmer", "Tibetan", "Javanese", "Balinese", "Yi")
)
_UNSPACED = rf"[[{_UNSPACED}\p{{Thai}}\p{{Myanmar}}]--[\p{{M}}\p{{Script_Extensions=Latin}}]]"
# A letter with its marks, and with any letters that a virama stacks under it.
_CLUSTER = r"\X(?:(?<=\p{ccc=9})(?=\p{L})\X)*"
_UNIT = regex.compile(
    rf"(?V1) ?(?:(?={_UNSPACED}|\p{{P}}){_CLUSTER}|\X(?:(?! |{_UNSPACED}|\p{{P}}(?!\w))\X)*)"
)
# Some browsers shape each marked piece alone, which would undo Arabic joins and Indic conjuncts.
_SHAPED = regex.compile(
    r"(?V1)[\p{L}--[\p{Latin}\p{Greek}\p{Cyrillic}\p{Armenian}\p{Georgian}\p{Hangul}\p{Common}]]"
)

Mark = Literal["same", "near", "wrong"]
"""`near` is the right part of a word that is wrong elsewhere."""


class Marked(NamedTuple):
    pieces: list[tuple[Mark, str]]
    direction: str
    cut: bool


def compare(truth: str, output: str) -> tuple[Marked, Marked]:
    """Words are compared, or single letters in scripts that are written without spaces."""
    composed = (unicodedata.normalize("NFC", text[: 2 * _LONGEST_TEXT]) for text in (truth, output))
    texts = [" ".join(text.split()) for text in composed]
    units = [_UNIT.findall(text[:_LONGEST_TEXT]) for text in texts]
    sides: tuple[list[tuple[Mark, str]], ...] = ([], [])
    for same, wanted, given in _stretches(*units):
        for side, text, marked in zip(sides, (wanted, given), _letters(wanted, given, same), strict=True):
            side += [("same", " "), *marked] if text.startswith(" ") else marked
    first = Marked(_merged(sides[0]), _direction(texts[0], "ltr"), len(texts[0]) > _LONGEST_TEXT)
    second = Marked(_merged(sides[1]), _direction(texts[1], first.direction), len(texts[1]) > _LONGEST_TEXT)
    return first, second


def _stretches(truth: Sequence[str], output: Sequence[str]) -> Iterator[tuple[bool, str, str]]:
    """Both texts from start to end, in parts that are the same and parts that are not."""
    keys = ([unit.strip() or unit for unit in units] for units in (truth, output))
    for same, group in groupby(Indel.opcodes(*keys), lambda edit: edit.tag == "equal"):
        edits = list(group)
        wanted = truth[edits[0].src_start : edits[-1].src_end]
        given = output[edits[0].dest_start : edits[-1].dest_end]
        yield same, "".join(wanted), "".join(given)


def _letters(truth: str, output: str, same: bool) -> tuple[list[tuple[Mark, str]], list[tuple[Mark, str]]]:
    truth, output = truth.lstrip(), output.lstrip()
    if same or _SHAPED.search(truth + output) or Indel.normalized_similarity(truth, output) < _ALIKE:
        mark: Mark = "same" if same else "wrong"
        return [(mark, truth)], [(mark, output)]
    parts = list(_stretches(regex.findall(r"\X", truth), regex.findall(r"\X", output)))
    return (
        [("near" if alike else "wrong", text) for alike, text, _ in parts],
        [("near" if alike else "wrong", text) for alike, _, text in parts],
    )


def _merged(pieces: list[tuple[Mark, str]]) -> list[tuple[Mark, str]]:
    groups = groupby((piece for piece in pieces if piece[1]), lambda piece: piece[0])
    return [(mark, "".join(text for _, text in group)) for mark, group in groups]


def _direction(text: str, default: str) -> str:
    """By most of the letters. A browser goes by the first, so a Latin name would reverse a Persian line."""
    kinds = [unicodedata.bidirectional(letter) for letter in text]
    balance = kinds.count("R") + kinds.count("AL") - kinds.count("L")
    return "rtl" if balance > 0 else "ltr" if balance < 0 else default
