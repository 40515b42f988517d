"""Carrying a sentence's marks into its translation, with a model that knows nothing of them.

A placeholder is sent as a number, which most models copy and which keeps the grammar whole. If that does not
come back, the sentence is sent again without it. Tags are never sent. They go around the translation of the
words that they enclosed, if that can be found, and else to the same share of the sentence's length.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, groupby, pairwise

import numpy as np
import regex
from rapidfuzz import fuzz

from surefit.data.text.placeholders import is_known_by_place
from surefit.data.text.segments import Mark, Piece
from surefit.media.scripts import UNSPACED

_FIRST_STAND_IN = 7
_ALIKE = 70
"""How well a phrase's own translation must match a part of the sentence's, from 0 to 100."""
_WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*|(?:(?![{UNSPACED}])[\w'’-])+")
_UNSPACED_LETTER = regex.compile(rf"(?=[{UNSPACED}])")


@dataclass
class _Cluster:
    """Marks that stand together, with the spaces among them."""

    pieces: list[Piece]
    at: int
    """In the text that is sent."""
    joins: str
    """`gap` if it takes the place of a space, else the `start` or the `end` of a word."""


class Sentence:
    def __init__(
        self, pieces: Sequence[Piece], with_stand_ins: bool = True, number: int | None = None
    ) -> None:
        self.pieces, self.text = list(pieces), ""
        self._stand_ins: dict[str, list[Mark]] = {}
        self._clusters: list[_Cluster] = []
        own = "".join(piece for piece in pieces if isinstance(piece, str))
        numbers = (str(n) for n in count(_FIRST_STAND_IN) if str(n) not in own and n != number)

        def kind(atom: Piece) -> str:
            if isinstance(atom, Mark):
                return "stand-in" if with_stand_ins and atom.role == "word" else "between"
            return "between" if atom.isspace() else "text"

        atoms = [
            atom
            for each in pieces
            for atom in ([each] if isinstance(each, Mark) else re.split(r"(\s+)", each))
        ]
        runs = [(name, list(run)) for name, run in groupby(filter(None, atoms), kind)]
        runs.append(("text", [""]))
        for (name, run), (following, after) in pairwise(runs):
            marks = [atom for atom in run if isinstance(atom, Mark)]
            if name == "stand-in":
                stand_in = str(number) if number is not None and not self._stand_ins else next(numbers)
                self._stand_ins[stand_in] = marks
                self.text += stand_in
            elif name == "text" or not marks:
                self.text += "".join(map(str, run)) if name == "text" else " "
            else:
                before_word = following != "text" or not re.fullmatch(r"[.,;:!?)\]]*", str(after[0]))
                joins = "gap" if len(marks) < len(run) and before_word and self.text else "end"
                if (
                    joins == "end"
                    and before_word
                    and (marks[0].role == "open" or not self.text[-1:].isalnum())
                ):
                    joins = "start"
                self._clusters.append(_Cluster(run, len(self.text), joins))
                self.text += " " * (joins == "gap")

    @property
    def phrases(self) -> dict[int, str]:
        """The words between an opening tag and a closing one, by the first one's cluster."""
        return {
            number: self.text[first.at : second.at].strip()
            for number, (first, second) in enumerate(pairwise(self._clusters))
            if _has(first, "open") and _has(second, "close")
        }

    def keeps_stand_ins(self, output: str) -> bool:
        return all(len(_digits(number).findall(output)) == 1 for number in self._stand_ins)

    def restored(self, output: str, phrases: dict[int, str]) -> list[Piece]:
        """`phrases` are the translations of this sentence's."""
        found = sorted(
            (match.span(), number) for number in self._stand_ins if (match := _digits(number).search(output))
        )
        groups = [self._stand_ins[number] for _, number in found]
        if sum(any(map(is_known_by_place, group)) for group in groups) > 1:
            groups = list(self._stand_ins.values())
        changes: list[tuple[int, int, Sequence[Piece]]] = [
            (*span, group) for (span, _), group in zip(found, groups, strict=True)
        ]
        changes += self._placed(output, phrases)
        pieces, done = list[Piece](), 0
        for start, end, new in sorted(changes, key=lambda change: (change[0], change[2] in groups)):
            pieces += [output[done:start], *new]
            done = max(done, end)
        return list(filter(None, [*pieces, output[done:]]))

    def _placed(self, output: str, phrases: dict[int, str]) -> list[tuple[int, int, Sequence[Piece]]]:
        if not self._clusters:
            return []
        words = [match.span() for match in _WORD.finditer(output)] or [(0, len(output))]
        gaps = [(match.start(), match.end()) for match in re.finditer(" ", output)]
        unspaced = [(match.start(),) * 2 for match in _UNSPACED_LETTER.finditer(output, 1)]
        slots = {
            "gap": sorted(gaps + unspaced),
            "start": [(start, start) for start, _ in words],
            "end": [(end, end) for _, end in words],
        }
        placed: list[tuple[int, int, Sequence[Piece]]] = []
        wanted, end_of_all = self._wanted(output, phrases), (len(output), len(output))
        for number, cluster in enumerate(self._clusters):
            own = (
                [(0, 0)] * _only(cluster, "open")
                + slots[cluster.joins]
                + [end_of_all] * _only(cluster, "close")
            )
            # Each leaves a word for the one before it, and for those that follow, while there are enough.
            first = bisect_left(own, (placed[-1][1] + 1,)) if placed else 0
            later = [each for each in self._clusters[number + 1 :] if each.joins == cluster.joins]
            last = max(len(own) - len(later) + (bool(later) and _only(later[-1], "close")), first + 1)
            start, end = min(
                own[first:last], key=lambda slot: abs(slot[0] - wanted[number]), default=end_of_all
            )
            pieces = cluster.pieces
            if start == end and cluster.joins == "gap" and not _has(cluster, "word"):
                pieces = [each for each in pieces if isinstance(each, Mark)]
            placed.append((start, end, pieces))
        return placed

    def _wanted(self, output: str, phrases: dict[int, str]) -> list[float]:
        anchors = {0: 0, len(self.text): len(output)}
        done = 0
        for number, phrase in phrases.items():
            match = fuzz.partial_ratio_alignment(
                phrase.strip(" .!?。").lower(), output[done:].lower(), score_cutoff=_ALIKE
            )
            if match and match.dest_end > match.dest_start:
                first, second = self._clusters[number : number + 2]
                anchors |= {first.at: done + match.dest_start, second.at: done + match.dest_end}
                done += match.dest_end
        sources = sorted(anchors)
        return np.interp(
            [each.at for each in self._clusters], sources, [anchors[at] for at in sources]
        ).tolist()


def _has(cluster: _Cluster, role: str) -> bool:
    return any(isinstance(piece, Mark) and piece.role == role for piece in cluster.pieces)


def _only(cluster: _Cluster, role: str) -> bool:
    return all(piece.role == role for piece in cluster.pieces if isinstance(piece, Mark))


def _digits(number: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![0-9]){number}(?![0-9])")
