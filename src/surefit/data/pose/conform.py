"""Fitting a data set's classes and keypoints to a model's, or to another data set's."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from surefit.core.problems import refuse, warning
from surefit.data.pose.skeleton import Skeleton, is_named

if TYPE_CHECKING:
    from surefit.data.pose.corpus import PoseCorpus

_SAME_LABELS = "Label all the data alike. To learn new labels, train on them with this model as --model."


def conform(corpus: "PoseCorpus", ours: Skeleton) -> None:
    """Renumber the corpus's labels as the model numbers them: by name where both have names."""
    theirs = corpus.skeleton
    count, names = len(theirs.keypoints), set(ours.keypoints)
    by_name = len(set(theirs.keypoints) & names) == count and len(names) == len(ours.keypoints)
    # Where names come from the labels themselves, a keypoint that nobody placed has none.
    if count != len(ours.keypoints) and not (by_name and is_named(theirs.keypoints)):
        cause = f"it has {count} keypoints, but the model has {len(ours.keypoints)}"
        raise refuse("pose-keypoint-count", corpus.name, cause, _SAME_LABELS)
    own = {name: place for place, name in enumerate(theirs.keypoints)}
    order = [own.get(name, count) for name in ours.keypoints] if by_name else list(range(count))
    if not by_name and is_named(theirs.keypoints) and is_named(ours.keypoints):
        pairs = [f"{a} for {b}" for a, b in zip(theirs.keypoints, ours.keypoints, strict=True) if a != b]
        cause = f"its keypoints have other names, so they are matched by their order: {', '.join(pairs[:10])}"
        fix = "If those are not the same points, give them the same names in all the data."
        corpus.guesses += [warning("pose-keypoint-names", corpus.name, cause, fix)] if pairs else []
    numbers = np.arange(len(theirs.classes))
    lone = len(theirs.classes) == len(ours.classes) == 1
    if is_named(theirs.classes) and is_named(ours.classes) and theirs.classes != ours.classes and not lone:
        places = {name: place for place, name in enumerate(ours.classes)}
        numbers = np.array([places.get(name, len(ours.classes)) for name in theirs.classes])
    for row, objects in enumerate(corpus.objects):
        classes = numbers[objects.classes]
        if (unknown := classes >= len(ours.classes)).any():
            cause = f"the model has no class {theirs.classes[objects.classes[unknown][0]]}"
            corpus.reject(row, "pose-label-invalid", cause, _SAME_LABELS)
        points = np.pad(objects.points, ((0, 0), (0, 1), (0, 0)))[:, order]
        corpus.objects[row] = replace(objects, classes=classes, points=points)
    sigmas = tuple(theirs.sigmas[k] for k in order) if theirs.sigmas and count not in order else ours.sigmas
    corpus.skeleton = replace(ours, sigmas=sigmas)
