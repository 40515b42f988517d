"""How sure a score is, and a difference between two, by the paired bootstrap (Koehn, 2004)."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from surefit.metrics.breakdown import Floats, Tally

_NORMAL = NormalDist()


class Bootstrap:
    """Every model is scored on the same draws of whole units, such as speakers.

    From few units a plain bootstrap is too sure, so its tails are widened (Hesterberg, 2015).
    """

    def __init__(
        self, tallies: Sequence[Tally], units: Sequence[Sequence[int]], seed: int = 0, draws: int = 2000
    ) -> None:
        self._count, rng = len(units), np.random.default_rng(seed)
        by_unit = [np.array([tally.counts[list(rows)].sum(axis=0) for rows in units]) for tally in tallies]
        self.scores = np.array(
            [tally.score(own.sum(axis=0)) for tally, own in zip(tallies, by_unit, strict=True)]
        )
        self.draws = np.empty((len(tallies), draws))
        for draw in range(draws):
            times = np.bincount(rng.integers(self._count, size=self._count), minlength=self._count)
            self.draws[:, draw] = [
                tally.score(times @ own) for tally, own in zip(tallies, by_unit, strict=True)
            ]

    def interval(self, draws: Floats) -> tuple[float, float]:
        """At 95%."""
        tails = np.geomspace(1e-5, 0.025, 200)
        tail = float(np.interp(0.025, list(map(self._widened, tails)), tails))
        low, high = np.nanquantile(draws, [tail, 1 - tail]).tolist()
        return low, high

    def p_value(self, differences: Floats) -> float:
        tail = (min((differences <= 0).sum(), (differences >= 0).sum()) + 0.5) / (len(differences) + 1)
        return 1.0 if tail >= 0.5 else 2 * self._widened(float(tail))

    def _widened(self, tail: float) -> float:
        if self._count < 2:
            return 0.5
        freedom = self._count - 1
        t = -_NORMAL.inv_cdf(tail) * (freedom / self._count) ** 0.5
        # Student's density, over the angle whose tangent is t over the root of the degrees of freedom.
        angles = (np.arange(4000) + 0.5) * np.pi / 8000
        mass = np.cumsum((np.cos(angles) ** (freedom - 1))[::-1])[::-1]
        return float(np.interp(np.arctan(t / freedom**0.5), angles - angles[0], mass) / mass[0] / 2)
