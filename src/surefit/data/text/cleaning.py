"""Finding the pairs that would teach nothing, or the wrong thing. Limits are learnt from the corpus."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import regex
from numpy.typing import NDArray

from surefit.core.cache import cache_key, cached_folder
from surefit.core.reporter import Reporter
from surefit.data.corpus import row_hash
from surefit.data.text.corpus import REASONS, Part, TextCorpus
from surefit.data.text.spelling import Spelling, letters_of
from surefit.media.scripts import script_name

_FORMAT = 1
DUPLICATE, COPY, SCRIPT, LANGUAGE, LENGTH = 1, 2, 3, 5, 7
"""Places in `REASONS`. The target's script and language follow the source's."""
_SAMPLE, _QUICK_SAMPLE, _BLOCK = 10_000, 2000, 2000
_FEWEST_FOR_LIMITS = 50
_LONGEST_JUDGED = 2000
_LEAST_OWN_SCRIPT = 0.3
_USUAL_SCRIPT = 0.25
"""A script that leads in no more than this share of the lines is not the language's own."""
_FOREIGN_SPREADS, _LENGTH_SPREADS = 4.0, 4.0
_NOT_WORDS = regex.compile(r"[^\p{L}\p{M}\p{N}]+")
Floats = NDArray[np.float64]
Reasons = NDArray[np.uint8]
Pairs = Sequence[tuple[str, str]]


def find_bad_pairs(corpus: TextCorpus, reporter: Reporter) -> Reasons:
    """For each row, its place in `REASONS`."""
    reasons, hashes = map(
        np.concatenate, zip(*(_judged(part, reporter) for part in corpus.parts), strict=True)
    )
    reasons[list(corpus.faults)] = 0
    for direction in {part.direction for part in corpus.parts}:
        is_own = np.repeat([part.direction == direction for part in corpus.parts], np.diff(corpus.starts))
        is_own[list(corpus.faults)] = False
        rows = np.flatnonzero(is_own & (reasons == 0))
        reasons[np.delete(rows, np.unique(hashes[rows], return_index=True)[1])] = DUPLICATE
    return reasons


def estimate_bad_pairs(corpus: TextCorpus) -> Counter[str]:
    """From a sample, which is quick."""
    found = Counter({REASONS[DUPLICATE]: 0})
    for part, start in zip(corpus.parts, corpus.starts, strict=False):
        pairs = [pair for pair in _sample(part, _QUICK_SAMPLE) if all(pair)]
        reasons = _PairFilter(part, pairs).reasons(pairs, np.ones(len(pairs), bool))
        found.update(
            {
                REASONS[n]: round(count * len(part) / len(pairs))
                for n, count in Counter(reasons.tolist()).items()
                if n
            }
        )
        keys = np.sort(corpus.keys[start : start + len(part)])
        found[REASONS[DUPLICATE]] += int((keys[1:] == keys[:-1]).sum())
    return +found


def _judged(part: Part, reporter: Reporter) -> tuple[Reasons, NDArray[np.uint64]]:
    """Each row's reason, and a hash that ignores case and punctuation."""

    def fill(folder: Path) -> None:
        reporter.phase(f"cleaning {part.source.path.name}", len(part))
        pair_filter, step = _PairFilter(part, _sample(part, _SAMPLE)), _step(part, _SAMPLE)
        with (folder / "reasons").open("wb") as reasons, (folder / "hashes").open("wb") as hashes:
            for first in range(0, len(part), _BLOCK):
                rows = np.arange(first, min(first + _BLOCK, len(part)))
                pairs = list(_pairs(part, rows))
                reasons.write(pair_filter.reasons(pairs, rows % step == 0).tobytes())
                hashes.write(np.array([row_hash(*map(_folded, pair)) for pair in pairs], "<u8").tobytes())
                reporter.advance(len(rows))

    key = cache_key(_FORMAT, part.source.digest, part.target.digest, str(part.direction))
    folder = cached_folder("cleaning", key, fill)
    return np.fromfile(folder / "reasons", np.uint8), np.fromfile(folder / "hashes", "<u8")


def _step(part: Part, count: int) -> int:
    return len(part) // count + 1


def _sample(part: Part, count: int) -> Pairs:
    return list(_pairs(part, np.arange(0, len(part), _step(part, count))))


def _pairs(part: Part, rows: NDArray[np.integer]) -> Iterator[tuple[str, str]]:
    return ((part.source[line], part.target[line]) for line in part.lines(rows).tolist())


def _folded(text: str) -> str:
    return _NOT_WORDS.sub("", text.casefold()) or text


class _PairFilter:
    def __init__(self, part: Part, sample: Pairs) -> None:
        self._is_translation = (
            part.direction.source != part.direction.target or part.direction.source.code == "und"
        )
        sides = [[pair[side][:_LONGEST_JUDGED] for pair in sample] for side in (0, 1)]
        self._scripts = list(map(_usual_scripts, sides))
        self._has_limits = len(sample) >= _FEWEST_FOR_LIMITS
        if self._has_limits:
            self._languages = _Languages(sides)
            ratios, sizes = _ratios(sample)
            self._ratio = float(np.median(ratios))
            self._size = float(np.median(sizes))
            self._spread = max(spread_of((ratios - self._ratio) / self._slack(sizes)), 0.05)

    def reasons(self, pairs: Pairs, were_sampled: NDArray[np.bool_]) -> Reasons:
        """Where several apply, the plainest."""
        reasons = np.zeros(len(pairs), np.uint8)
        sides = [[pair[side][:_LONGEST_JUDGED] for pair in pairs] for side in (0, 1)]
        if self._has_limits and pairs:
            ratios, sizes = _ratios(pairs)
            reasons[np.abs(ratios - self._ratio) > _LENGTH_SPREADS * self._spread * self._slack(sizes)] = (
                LENGTH
            )
            for side in (0, 1):
                reasons[self._languages.is_foreign(side, sides[side], were_sampled)] = LANGUAGE + side
        for side in (0, 1):
            reasons[[_is_in_another_script(text, self._scripts[side]) for text in sides[side]]] = (
                SCRIPT + side
            )
        if self._is_translation:
            reasons[[_folded(source) == _folded(target) for source, target in pairs]] = COPY
        return reasons

    def _slack(self, sizes: Floats) -> Floats:
        """The lengths of short pairs agree less well."""
        return np.sqrt(0.5 + 0.5 * self._size / sizes)


class _Languages:
    """How well each line is spelt like the rest of its side, and whether it is more like the other side."""

    def __init__(self, sides: list[list[str]]) -> None:
        self._models = list(map(Spelling, sides))
        self._limits = []
        for side, texts in enumerate(sides):
            scores, leads, sizes = self._scored(side, texts, np.ones(len(texts), bool))
            usual, size = float(np.median(scores)), float(np.median(sizes))
            spread = max(spread_of((scores - usual) / _looseness(sizes, size)), 0.05)
            self._limits.append((usual, spread, size, float(np.median(leads))))

    def is_foreign(self, side: int, texts: list[str], were_sampled: NDArray[np.bool_]) -> NDArray[np.bool_]:
        scores, leads, sizes = self._scored(side, texts, were_sampled)
        usual, spread, size, lead = self._limits[side]
        looseness = _looseness(sizes, size)
        is_odd = usual - scores > _FOREIGN_SPREADS * spread * looseness
        # Close relatives, or summaries, are too alike for the second test.
        return (sizes >= 10) & (is_odd | ((lead > 2 * spread) & (leads < -0.1 * lead * looseness)))

    def _scored(
        self, side: int, texts: list[str], were_sampled: NDArray[np.bool_]
    ) -> tuple[Floats, Floats, Floats]:
        own, sizes = self._models[side].scores(texts, were_sampled)
        return own, own - self._models[1 - side].scores(texts, np.zeros(len(texts), bool))[0], sizes


def _looseness(sizes: Floats, usual: float) -> Floats:
    return np.sqrt(0.4 + 0.6 * usual / sizes.clip(1))


def spread_of(values: Floats) -> float:
    """The standard deviation, as the middle half has it, so that the bad pairs do not widen it."""
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))


def _ratios(pairs: Pairs) -> tuple[Floats, Floats]:
    """The logarithm of each target's length over its source's, and their mean length."""
    lengths = np.array([(len(source), len(target)) for source, target in pairs], float).reshape(-1, 2) + 2
    return np.log(lengths[:, 1] / lengths[:, 0]), np.sqrt(lengths.prod(axis=1))


@cache
def _script_of(letter: str) -> str:
    name = script_name(letter)
    return "Han" if name in ("Hiragana", "Katakana", "Katakana-Hiragana", "Ideographic") else name


def _scripts(text: str) -> Counter[str]:
    """A character of Chinese says as much as a few letters."""
    if text.isascii():
        return Counter({"Latin": len(letters_of(text).strip())})
    found = Counter[str]()
    for letter, count in Counter(filter(str.isalpha, text)).items():
        script = _script_of(letter)
        found[script] += count * (3 if script in ("Han", "Hangul") else 1)
    return found


def _usual_scripts(texts: list[str]) -> set[str]:
    """More than one only if the language is often written in each, as Serbian is."""
    leading = Counter(found.most_common(1)[0][0] for text in texts if (found := +_scripts(text)))
    return {script for script, count in leading.items() if count > _USUAL_SCRIPT * leading.total()}


def _is_in_another_script(text: str, usual: set[str]) -> bool:
    found = _scripts(text)
    return sum(found[script] for script in usual) < _LEAST_OWN_SCRIPT * found.total()
