"""What speaks against a transcript or a translation, given what a model wrote for the same input."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from surefit.data.text.cleaning import spread_of
from surefit.data.text.spelling import Spelling
from surefit.task import Doubt

_NEIGHBOURS = (1, -1, 2, -2)
_CLEARLY_BETTER = 0.15
_FEWEST_FOR_SPELLING = 30
_FEW_END_OPENLY = 0.2
"""Where nearly all labels end in a mark, a short one without it is more surely cut."""


@dataclass(frozen=True)
class TextDoubts:
    wheres: Sequence[str]
    labels: Sequence[str]
    outputs: Sequence[str]
    input_sizes: Sequence[float]
    """Seconds, or characters."""
    noun: str
    """Such as `transcript`."""
    sources: Sequence[str] | None = None

    def find(self) -> list[Doubt]:
        fits = np.array(list(map(_likeness, self.labels, self.outputs)))
        lengths, oddness = self._length_spreads(), self._spelling_spreads()
        usual = max(float(np.median(fits)), 0.05)
        is_open = np.array([label[-1:].isalnum() for label in self.labels])
        lengths[is_open & (lengths < 0) & (is_open.mean() < _FEW_END_OPENLY)] *= 2
        doubts = []
        for row, (fit, length, odd) in enumerate(
            zip(fits.tolist(), lengths.tolist(), oddness.tolist(), strict=True)
        ):
            unlike = min(max(1 - fit / usual, 0) * 2, 1)
            faults = [
                (
                    0.0,
                    f"the {self.noun} has little in common with the model's"
                    if fit < usual / 2
                    else f"the {self.noun} differs from the model's, or this is only a hard example",
                ),
                self._misplaced(row, fit, usual),
                (_ramp(-length, 2.5, 5), f"the {self.noun} seems cut short: the model's is longer"),
                (_ramp(length, 2.5, 5) * 0.9, f"the {self.noun} seems to have more than the input does"),
                (_ramp(odd, 4, 7) * unlike, f"the {self.noun} seems to be in another language"),
            ]
            if self.sources and self.labels[row] == self.sources[row] != self.outputs[row]:
                faults.append((1.01, f"the {self.noun} is a copy of the source"))
            evidence, reason = max(faults, key=lambda fault: fault[0])
            doubts.append(Doubt({"unlike": -np.log(fit + 0.1)}, reason, min(evidence, 1)))
        return doubts

    def _misplaced(self, row: int, fit: float, usual: float) -> tuple[float, str]:
        near = [row + step for step in _NEIGHBOURS if 0 <= row + step < len(self.labels)]
        gains = [_likeness(self.labels[row], self.outputs[other]) - fit for other in near]
        if not gains or (gain := max(gains)) <= _CLEARLY_BETTER * usual:
            return 0.0, ""
        other = near[gains.index(gain)]
        place = self.wheres[other].replace("\\", "/").rpartition("/")[2]
        is_mutual = _likeness(self.labels[other], self.outputs[row]) > _likeness(
            self.labels[other], self.outputs[other]
        )
        how = f"swapped with that of {place}" if is_mutual else f"shifted: it belongs to {place}"
        return 1.005 * _ramp(gain / usual, _CLEARLY_BETTER, 0.6), f"the {self.noun} seems to be {how}"

    def _length_spreads(self) -> np.ndarray:
        """How far each label is too long or too short. The input and the output must both say so."""
        lengths = np.log([len(label) + 3 for label in self.labels])
        ratios = (
            lengths - np.log([len(each) + 3 for each in self.outputs]),
            lengths - np.log(np.add(self.input_sizes, 0.3)),
        )
        by_output, by_input = ((each - np.median(each)) / max(spread_of(each), 0.08) for each in ratios)
        agreed = np.minimum(
            np.abs(by_output + by_input) / 2**0.5, 3 * np.minimum(abs(by_output), abs(by_input))
        )
        return np.where(by_output * by_input > 0, np.sign(by_output) * agreed, 0)

    def _spelling_spreads(self) -> np.ndarray:
        if len(self.labels) < _FEWEST_FOR_SPELLING:
            return np.zeros(len(self.labels))
        sample = self.labels[:: len(self.labels) // 10_000 + 1]
        scores, _ = Spelling(sample).scores(self.labels, np.ones(len(self.labels), bool))
        return (np.median(scores) - scores) / max(spread_of(scores), 0.1)


def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0), 1)


def _likeness(one: str, other: str) -> float:
    """From 0 to 1, by shared runs of letters, as in chrF."""
    ours, theirs = _runs(one), _runs(other)
    return 2 * (ours & theirs).total() / max(ours.total() + theirs.total(), 1)


@lru_cache(maxsize=64)
def _runs(text: str) -> Counter[str]:
    text = f" {text.casefold()} "
    return Counter(text[at : at + size] for size in (2, 3, 4) for at in range(len(text) - size + 1))
