"""How far keypoints are from their labels, and whether their scores say so."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surefit.data.pose.instance import Instance
from surefit.data.pose.objects import Floats, Objects

PCK_RADIUS = 0.1
"""As a share of the longer side of the true box."""
_WORST_SHARE = 0.1
_NEWTON_STEPS = 30
_PRIOR_WEIGHT = 2.0
"""Pulls a calibration towards changing nothing, so that a few points cannot make every score 0 or 1."""


class Errors(NamedTuple):
    """For one image, by labelled object and keypoint. NaN where there is no label, or nothing was found."""

    pixels: Floats
    scores: Floats
    truth: Objects
    partners: np.ndarray
    """The instance that each object is paired with, or -1."""

    @property
    def correct(self) -> int:
        return int((self.pixels <= PCK_RADIUS * self.truth.lengths[:, None]).sum())

    @property
    def labelled(self) -> int:
        return int(self.truth.labelled.sum())


def keypoint_errors(truth: Objects, found: Sequence[Instance]) -> Errors:
    """An image of n objects is judged by its n best detections outside crowds, paired by their boxes."""
    objects, crowds = truth[~truth.crowds], truth.boxes[truth.crowds]
    boxes = np.array([each["box"] for each in found]).reshape(-1, 4)
    overlaps = box_overlaps(boxes, objects.boxes)
    in_crowd = (_common_areas(boxes, crowds) > box_areas(boxes)[:, None] / 2).any(axis=1)
    judged = np.flatnonzero(~in_crowd | (overlaps >= 0.5).any(axis=1))[: len(objects)]
    overlaps, partners = overlaps[judged], np.full(len(objects), -1)
    points = np.full(objects.points.shape, np.nan)
    for _ in judged:
        ours, theirs = np.unravel_index(overlaps.argmax(), overlaps.shape)
        overlaps[ours], overlaps[:, theirs] = -1, -1
        partners[theirs], points[theirs] = judged[ours], found[judged[ours]]["keypoints"]
    points[~objects.labelled] = np.nan
    return Errors(
        np.linalg.norm(points[..., :2] - objects.points[..., :2], axis=2), points[..., 2], objects, partners
    )


def error_metrics(images: Sequence[Errors]) -> dict[str, float]:
    pixels, _ = measured(images)
    pck = sum(each.correct for each in images) / max(sum(each.labelled for each in images), 1)
    mean, median = (float(take(pixels)) if len(pixels) else np.nan for take in (np.mean, np.median))
    return {"pck": pck, "error": mean, "median_error": median}


def errors_by_keypoint(images: Sequence[Errors], names: Sequence[str]) -> dict[str, float]:
    columns = zip(names, np.concatenate([each.pixels for each in images]).T, strict=True)
    return {name: round(float(np.nanmean(own)), 2) for name, own in columns if np.isfinite(own).any()}


def measured(images: Sequence[Errors]) -> tuple[Floats, Floats]:
    """The error and the score of every keypoint that has both."""
    pixels, scores = (
        np.concatenate([getattr(each, name).ravel() for each in images]) for name in ("pixels", "scores")
    )
    return pixels[np.isfinite(pixels)], scores[np.isfinite(pixels)]


def score_auroc(pixels: Floats, scores: Floats) -> float | None:
    """The chance that a point of the worst tenth has a lower score than one of the rest."""
    if not (count := int(_WORST_SHARE * len(pixels))):
        return None
    rest, worst = np.split(scores[np.argsort(pixels)], [-count])
    below, up_to = (np.searchsorted(np.sort(worst), rest, side) for side in ("left", "right"))
    return float((below + up_to).mean() / 2 / count)


def platt_scaling(logits: Floats, is_near: np.ndarray) -> tuple[float, float]:
    """The slope and offset that make the logits into chances (Platt, 1999)."""
    inputs, unchanged = np.column_stack([logits, np.ones(len(logits))]), np.array([1.0, 0.0])
    hits = int(is_near.sum())
    wanted, fit = np.where(is_near, (hits + 1) / (hits + 2), 1 / (len(logits) - hits + 2)), np.zeros(2)
    for _ in range(_NEWTON_STEPS):
        chances = (1 + np.tanh(inputs @ fit / 2)) / 2
        slope = inputs.T @ (chances - wanted) + _PRIOR_WEIGHT * (fit - unchanged)
        curvature = (inputs.T * chances * (1 - chances)) @ inputs + _PRIOR_WEIGHT * np.eye(2)
        fit = fit - np.linalg.solve(curvature, slope)
    return max(float(fit[0]), 0.1), float(fit[1])


def box_areas(boxes: Floats) -> Floats:
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)


def box_overlaps(ours: Floats, theirs: Floats) -> Floats:
    common = _common_areas(ours, theirs)
    return common / (box_areas(ours)[:, None] + box_areas(theirs) - common)


def _common_areas(ours: Floats, theirs: Floats) -> Floats:
    sides = np.minimum(ours[:, None, 2:], theirs[:, 2:]) - np.maximum(ours[:, None, :2], theirs[:, :2])
    return sides.clip(0).prod(axis=2)
