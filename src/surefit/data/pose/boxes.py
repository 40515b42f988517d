"""Noticing boxes in another convention than their format's, from the keypoints and the image's edges."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefit.core.problems import Problem, warning
from surefit.data.pose.objects import Floats

FROM_CORNER = "left, top, width and height"
FROM_CENTRE = "centre x, centre y, width and height"
_CORNERS_OF: dict[str, Callable[[Floats, Floats], tuple[Floats, Floats]]] = {
    FROM_CORNER: lambda first, second: (first, first + second),
    FROM_CENTRE: lambda first, second: (first - second / 2, first + second / 2),
    "left, top, right and bottom": lambda first, second: (first, second),
    "top, left, bottom and right": lambda first, second: (first[:, ::-1], second[:, ::-1]),
}
_SLACK = 0.1
"""The share of its size by which a keypoint may stick out of a box, and the box out of the image."""
_FEWEST = 3


class Convention(NamedTuple):
    order: str
    in_pixels: bool

    def __str__(self) -> str:
        return f"{self.order}, {'in pixels' if self.in_pixels else 'as shares of the image'}"


class Evidence(NamedTuple):
    """A row for each object that has a box and a labelled keypoint."""

    written: Floats
    """The box's four numbers."""
    hulls: Floats
    """The left, top, right and bottom of its keypoints, in pixels."""
    images: Floats
    """Width and height."""


def misread_boxes(evidence: Evidence, stated: Convention, where: Callable[[int], str]) -> Problem | None:
    """A warning, if the boxes fit their keypoints and images much better when read in another way."""
    count = len(evidence.written)
    is_varied = len(np.unique(evidence.written[:1000], axis=0)) > _FEWEST
    fits, tightness = _judged(evidence, stated)
    best: tuple[tuple[float, ...], Convention, NDArray[np.bool_]] | None = None
    for other in (Convention(order, unit) for order in _CORNERS_OF for unit in (True, False)):
        others_fit, others_tightness = _judged(evidence, other)
        better = others_fit & ~fits
        is_clear = better.sum() >= max(min(_FEWEST, count / 2), count / 10, 2)
        # A small object near the top left fits in several ways, but its true box hugs it.
        if not is_clear and is_varied and others_fit.mean() > 0.9:
            better = others_fit & (others_tightness > 2 * tightness)
            is_clear = better.mean() > 0.5
        merit = (others_fit.sum(), others_tightness[others_fit].sum())
        if is_clear and (best is None or merit > best[0]):
            best = merit, other, better
    fix = f"Write each box as {stated}."
    if best:
        _, other, better = best
        cause = (
            f"{better.sum():,} of {count:,} boxes fit their keypoints and the image better as {other}; "
            f"they are read as {stated}"
        )
        return warning("pose-box-convention", where(int(better.argmax())), cause, fix)
    low, high = _corners(evidence, stated)
    middles = (evidence.hulls[:, :2] + evidence.hulls[:, 2:]) / 2
    apart = ((middles < low - 1) | (middles > high + 1)).any(axis=1)
    if count < _FEWEST or apart.mean() <= 0.5:
        return None
    cause = f"{apart.sum():,} of {count:,} boxes lie away from their own keypoints"
    return warning("pose-box-convention", where(int(apart.argmax())), cause, fix)


def _corners(evidence: Evidence, convention: Convention) -> tuple[Floats, Floats]:
    low, high = _CORNERS_OF[convention.order](evidence.written[:, :2], evidence.written[:, 2:])
    return (low, high) if convention.in_pixels else (low * evidence.images, high * evidence.images)


def _judged(evidence: Evidence, convention: Convention) -> tuple[NDArray[np.bool_], Floats]:
    """Whether each box holds its keypoints and lies in its image, and the share of it that they span."""
    low, high = _corners(evidence, convention)
    first, last = evidence.hulls[:, :2], evidence.hulls[:, 2:]
    slack = _SLACK * np.minimum(high - low, evidence.images) + 1
    holds = (high > low) & (first >= low - slack) & (last <= high + slack)
    within = (low >= -slack) & (high <= evidence.images + slack)
    tightness = (last - first + 1).prod(axis=1) / (np.abs(high - low) + 1).prod(axis=1)
    return np.asarray((holds & within).all(axis=1)), tightness
