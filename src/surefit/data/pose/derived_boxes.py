"""Boxes for animals that were labelled with keypoints alone."""

from dataclasses import replace

import numpy as np

from surefit.core.problems import warning
from surefit.core.reporter import Reporter
from surefit.core.units import counted
from surefit.data.pose.corpus import PoseCorpus
from surefit.data.pose.objects import ABSENT, Objects

_MARGIN, _NARROWEST, _SHORTEST = 0.05, 0.25, 0.5
"""As shares of the usual length."""
_LONE_POINT_SHARE = 1 / 30
"""Of the frame: the most that an animal with one keypoint is taken to measure."""
_FEWEST_PIXELS = 8.0
_PAST_THE_EDGE = 1.0


def derive_boxes(corpus: PoseCorpus, reporter: Reporter) -> None:
    rows = [row for row in corpus.usable().tolist() if np.isnan(corpus.objects[row].boxes).any()]
    _forget_strays(corpus, rows, reporter)
    for number, name in enumerate(corpus.skeleton.classes) if rows else ():
        own = {row: corpus.objects[row][corpus.objects[row].classes == number] for row in rows}
        boxless = Objects.joined([each[np.isnan(each.boxes[:, 0])] for each in own.values()])
        if not len(boxless):
            continue
        if len(spans := (lengths := replace(boxless, boxes=boxless.hulls).lengths)[lengths > 0]):
            usual = max(float(np.median(spans)), _FEWEST_PIXELS)
            least, how = (_NARROWEST * usual, _SHORTEST * usual), "around its keypoints"
        else:
            usual = _room_around_points(list(own.values()), max(max(corpus.image_sizes[r]) for r in rows))
            least, how = (usual, usual), f"of {usual:.0f} pixels, guessed from the frame and the spacing"
        for row in rows:
            _fill(corpus.objects[row], number, _MARGIN * usual, *least)
        reporter.note(f"In {corpus.name}, each {name} gets a box {how}.")


def _forget_strays(corpus: PoseCorpus, rows: list[int], reporter: Reporter) -> None:
    strays = []
    for row in rows:
        objects, size = corpus.objects[row], np.array(corpus.image_sizes[row])
        places = objects.points[..., :2]
        is_past = (places < -_PAST_THE_EDGE) | (places > size + _PAST_THE_EDGE)
        outside = objects.labelled & is_past.any(axis=2)
        objects.points[..., :2] = places.clip(0, size)
        objects.points[outside] = 0, 0, ABSENT
        strays += [row] * int(outside.sum())
        corpus.objects[row] = objects[objects.labelled.any(axis=1) | ~np.isnan(objects.boxes[:, 0])]
    if strays:
        cause = (
            f"{counted(len(strays), 'keypoint')} outside the image, the first of them here, cannot be learnt"
        )
        fix = "Nothing to do, unless the images were cropped or resized after they were labelled."
        reporter.problem(warning("pose-coords-out-of-range", corpus.where(strays[0]), cause, fix))


def _room_around_points(frames: list[Objects], frame_side: int) -> float:
    """Animals seldom overlap, so they are not much longer than the way to a neighbour."""
    gaps = []
    for objects in frames:
        places = objects.hulls[objects.labelled.any(axis=1), :2]
        if len(places) > 1:
            gaps += np.sort(np.linalg.norm(places[:, None] - places, axis=2))[:, 1].tolist()
    return max(min(float(np.median(gaps or [np.inf])), _LONE_POINT_SHARE * frame_side), _FEWEST_PIXELS)


def _fill(objects: Objects, number: int, margin: float, narrowest: float, shortest: float) -> None:
    chosen = (objects.classes == number) & np.isnan(objects.boxes[:, 0])
    low, high = np.hsplit(objects[chosen].hulls, 2)
    is_mostly_unlabelled = (high - low).max(axis=1, keepdims=True) < shortest
    halves = np.maximum(high - low + 2 * margin, np.where(is_mostly_unlabelled, shortest, narrowest)) / 2
    objects.boxes[chosen] = np.hstack([(low + high) / 2 - halves, (low + high) / 2 + halves])
