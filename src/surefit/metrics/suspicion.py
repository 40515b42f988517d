"""One measure of how doubtful a label is, from signs of many kinds."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from surefit.metrics.breakdown import Floats

_LOSS_FLOOR = 0.05
_LEAST_SPREAD = 0.1
_MOST_SPREADS = 8.0
_EVIDENCE_WEIGHT = 4.0
_FEWEST_ALIKE = 20


def suspicion(
    signs: Mapping[str, Floats], losses: Floats, history: Floats, evidence: Floats
) -> tuple[Floats, NDArray[np.bool_]]:
    """In spreads above the usual example, and whether only training speaks against each. NaN is unknown."""
    seen = np.isfinite(history)
    measures = [*signs.values(), np.log(losses.clip(0) + _LOSS_FLOOR)]
    # A model does better on what it was trained on, so that is judged apart.
    groups = [seen, ~seen] if min(seen.sum(), (~seen).sum()) >= _FEWEST_ALIKE else [np.ones(len(seen), bool)]
    now = np.zeros(len(seen))
    for group in groups:
        spreads = np.array([_spreads(each[group]) for each in measures])
        now[group] = np.nansum(spreads, axis=0) / np.isfinite(spreads).sum(axis=0).clip(1)
    then = _spreads(history)
    return np.where(seen, (now + then) / 2, now) + _EVIDENCE_WEIGHT * evidence, seen & (then > 2) & (now < 1)


def _spreads(values: Floats) -> Floats:
    if not len(known := values[np.isfinite(values)]):
        return values
    # By the upper side, since many examples may be perfect.
    middle, high = np.quantile(known, [0.5, 0.84])
    # A very low loss acquits nothing: an image whose labels were forgotten has hardly any.
    return ((values - middle) / max(high - middle, _LEAST_SPREAD)).clip(-1, _MOST_SPREADS)
