"""From what was found in each image to the scores of a corpus, and to a row for each image."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from surefit.core.units import counted
from surefit.data.pose import PoseCorpus
from surefit.data.pose.instance import Instance
from surefit.metrics.ap import average_precisions
from surefit.metrics.breakdown import Breakdown, ExampleRow, Tally
from surefit.metrics.keypoints import (
    error_metrics,
    errors_by_keypoint,
    keypoint_errors,
    measured,
    score_auroc,
)
from surefit.task import Scores

_WORST_LISTED = 12


def pose_scores(
    corpus: PoseCorpus, ids: Sequence[int], outputs: Sequence[list[Instance]], sigmas: tuple[float, ...]
) -> tuple[Scores, list[tuple[int, list[Instance]]]]:
    """The scores, and each image with what was found in it, the worst first."""
    truths = [corpus.objects[id] for id in ids]
    errors = list(map(keypoint_errors, truths, outputs))
    details: dict[str, Any] = {"keypoint_errors": errors_by_keypoint(errors, corpus.skeleton.keypoints)}
    if (auroc := score_auroc(*measured(errors))) is not None:
        details["score_auroc"] = auroc
    rows = zip(errors, ids, outputs, strict=True)
    ranked = sorted(rows, key=lambda row: (row[0].correct - row[0].labelled, -np.nansum(row[0].pixels)))
    in_place = "keypoints in place: {}".format
    worst = [
        {"where": corpus.where(id), "truth": in_place(each.labelled), "output": in_place(each.correct)}
        for each, id, _ in ranked[:_WORST_LISTED]
        if each.correct < each.labelled
    ]
    metrics = average_precisions(truths, outputs, sigmas) | error_metrics(errors)
    return Scores(metrics, details=details, worst=worst), [(id, found) for _, id, found in ranked]


def pose_breakdown(
    corpus: PoseCorpus,
    ids: Sequence[int],
    outputs: Sequence[list[Instance]],
    shown: Sequence[list[Instance]],
    picture: Callable[[int, list[Instance]], Image.Image],
    error_first: bool,
) -> Breakdown:
    """All of `outputs` are scored. `shown` has those that `predict` would give."""
    errors = [keypoint_errors(corpus.objects[id], found) for id, found in zip(ids, outputs, strict=True)]
    rows = [
        ExampleRow(
            corpus.where(id),
            str(corpus.images[id]),
            f"{counted(len(each.truth), 'animal')}, {counted(each.labelled, 'keypoint')}",
            f"{counted(len(found), 'animal')}, {counted(each.correct, 'keypoint')} in place",
            {"recording": video} if (video := corpus.videos[id]) else {},
            picture=partial(picture, id, found),
        )
        for id, found, each in zip(ids, shown, errors, strict=True)
    ]
    pck = Tally.of_ratios([(each.correct, each.labelled) for each in errors])
    error = Tally.of_ratios([(np.nansum(each.pixels), np.isfinite(each.pixels).sum()) for each in errors])
    tallies = {"error": error, "pck": pck} if error_first else {"pck": pck, "error": error}
    means = errors_by_keypoint(errors, corpus.skeleton.keypoints)
    return Breakdown(rows, tallies, {"keypoint": {name: {"error": mean} for name, mean in means.items()}})
