"""What speaks against an image's labels. Only what the model is sure of counts, since hard is not wrong."""

from collections.abc import Sequence

import numpy as np

from surefit.data.pose import Objects, Skeleton
from surefit.data.pose.instance import Instance
from surefit.data.pose.mirror import listed
from surefit.metrics.keypoints import PCK_RADIUS, box_overlaps, keypoint_errors
from surefit.task import Doubt

_SURELY_AN_ANIMAL = 0.3
_SAME_BOX = 0.2


def pose_doubt(truth: Objects, found: Sequence[Instance], skeleton: Skeleton) -> Doubt:
    boxes = np.array([each["box"] for each in found]).reshape(-1, 4)
    overlaps = box_overlaps(boxes, truth.boxes).max(axis=1, initial=0)
    unmatched = [each["score"] for each, overlap in zip(found, overlaps, strict=True) if overlap < _SAME_BOX]
    matched = [each for each, overlap in zip(found, overlaps, strict=True) if overlap >= _SAME_BOX]
    errors = keypoint_errors(truth, matched)
    faults = [(0.0, "the model disagrees a little, or this is only a hard frame")]
    if (score := max(unmatched, default=0)) > _SURELY_AN_ANIMAL:
        faults.append(
            (min((score - _SURELY_AN_ANIMAL) / _SURELY_AN_ANIMAL, 1), "an animal seems to have no labels")
        )
    worst: float = 2 * score * (score > _SURELY_AN_ANIMAL)  # As if all of its keypoints were far off.
    for points, length, pixels, scores, partner in zip(
        errors.truth.points, errors.truth.lengths, errors.pixels, errors.scores, errors.partners, strict=True
    ):
        if partner < 0 or matched[partner]["score"] < _SURELY_AN_ANIMAL / 3:
            faults.append((0.5, "an animal is labelled where the model sees none"))
            continue
        misses = np.nan_to_num(scores * (pixels / (PCK_RADIUS * length)).clip(max=2))
        worst = max(worst, float(np.sqrt(np.mean(misses**2))))
        theirs = np.array(matched[partner]["keypoints"])
        faults.append(_exchanged(points, theirs, length, skeleton))
        if len(far := np.flatnonzero(misses > 1)):
            names = listed([skeleton.keypoints[place] for place in far])
            faults.append(
                (min(0.15 * float(misses[far].sum()), 0.7), f"the model is sure of another place for {names}")
            )
    evidence, reason = max(faults, key=lambda fault: fault[0])
    return Doubt({"misses": float(np.log(worst + 0.05))}, reason, evidence)


def _exchanged(ours: np.ndarray, theirs: np.ndarray, length: float, skeleton: Skeleton) -> tuple[float, str]:
    """Pairs of keypoints of which each is labelled where the model has the other."""
    gaps = np.linalg.norm(ours[:, None, :2] - theirs[:, :2], axis=2) / length
    gaps[ours[:, 2] <= 0] = np.nan
    own, crossed = gaps.diagonal(), gaps + gaps.T
    gains = (own[:, None] + own - crossed) / (own[:, None] + own + PCK_RADIUS / 2)
    sureness = np.sqrt(theirs[:, None, 2] * theirs[:, 2])
    weights = np.triu(np.nan_to_num(gains * (gains > 0.4) * (crossed < 2 * PCK_RADIUS)) * sureness, 1)
    pairs = np.argwhere(weights).tolist()
    are_sides = any(skeleton.mirror[one] == other for one, other in pairs) if skeleton.mirror else False
    names = listed([f"{skeleton.keypoints[one]} with {skeleton.keypoints[other]}" for one, other in pairs])
    what = "left and right seem" if are_sides else "keypoints seem"
    # Among many keypoints, some pair of neighbours will look exchanged by chance.
    return min(1.5 * float(weights.sum()) / max(len(ours) / 10, 1), 1), f"{what} to be exchanged: {names}"
