"""What the labels show of the animals and the rig, and which augmentation is true to that."""

import numpy as np
from numpy.typing import NDArray

from surefit.core.choices import Choices
from surefit.data.corpus import Ids
from surefit.data.pose import Objects, PoseCorpus
from surefit.data.pose.skeleton import SINGLE
from surefit.models.pose.loading import PoseConfig
from surefit.models.pose.springs import Body, Spring
from surefit.tasks.pose.augment import Strengths

_FEWEST_POSES, _MOST_IMAGES = 5, 2000
_UPRIGHT_DEGREES, _HALF_TURN = 15.0, 180.0
_ONE_AXIS = 0.5
"""The agreement of the animals' axes, from 0 to 1, below which they face any way."""
_UNLIKE = 1.5
"""How much further from the usual pose its mirror image must be than real poses are."""
_FEWEST_FOR_SPRINGS, _MOST_TIED, _TIES = 15, 100, 2
_SLACK = 0.035
"""Of every spring, in sizes of the pose."""
Poses = NDArray[np.complex128]
"""By animal and keypoint: centred, of size 1, and NaN where unlabelled."""


def lone_classes(corpus: PoseCorpus) -> tuple[int, ...]:
    classes = corpus.skeleton.classes
    frames = [corpus.objects[row].classes for row in corpus.usable()]
    counts = np.array([np.bincount(each, minlength=len(classes)) for each in frames]).reshape(
        -1, len(classes)
    )
    return tuple(n for n, name in enumerate(classes) if name == SINGLE or (counts[:, n] == 1).all())


def choose_strengths(corpus: PoseCorpus, config: PoseConfig, choices: Choices) -> Strengths:
    poses = _poses(corpus, corpus.usable())
    if config.crops:
        rotate, reason = _HALF_TURN, "small animals in a large frame are taken to be seen from above"
    elif len(poses) >= _FEWEST_POSES and abs(np.mean(_headings(poses) ** 2)) < _ONE_AXIS:
        rotate, reason = _HALF_TURN, "the animals face every way"
    else:
        rotate, reason = _UPRIGHT_DEGREES, "the animals keep to one axis"
    rotate = choices.auto("data.rotate", rotate, reason)
    if not (mirror := config.skeleton.mirror):
        flip, reason = 0.0, "no left-right pairs are known"
    elif len(poses) >= _FEWEST_POSES and _is_one_sided(poses, mirror, turns=rotate > _HALF_TURN / 2):
        flip, reason = 0.0, "the mirror image of these poses never occurs, as on a rig or with a mirror"
    else:
        flip, reason = 0.5, "mirrored poses are like the real ones"
    flip = choices.auto("data.flip", flip, reason)
    if config.crops or 0 in config.lone:
        mosaic = choices.auto("data.mosaic", 0.0, "the model sees one animal at a time")
    else:
        mosaic = choices.auto("data.mosaic", 0.25, "usual for several animals in a frame")
    return Strengths(rotate, flip, mosaic)


def learn_body(corpus: PoseCorpus, ids: Ids, mirror: tuple[int, ...]) -> Body | None:
    """Ties each keypoint to those that say most about its place. Give `mirror` if images are mirrored."""
    poses = _poses(corpus, ids)
    if len(poses) < _FEWEST_FOR_SPRINGS or not 2 < poses.shape[1] <= _MOST_TIED:
        return None
    poses = np.concatenate([poses, -poses[:, list(mirror)].conj()]) if mirror else poses
    usual = np.nan_to_num(_usual(poses / _headings(poses)))
    seen = np.where(np.isfinite(poses), usual, np.nan)
    seen -= np.nanmean(seen, axis=1, keepdims=True)
    fits = np.nansum(poses * seen.conj(), axis=1) / np.nansum(np.abs(seen) ** 2, axis=1).clip(1e-9)
    poses, springs = poses[np.abs(fits) > 0.1] / fits[np.abs(fits) > 0.1, None], {}
    for start in range(len(usual)):
        found = []
        for end, offsets in enumerate((poses - poses[:, [start]]).T):
            known = offsets[np.isfinite(offsets)].view(float).reshape(-1, 2)
            if end != start and len(known) >= _FEWEST_FOR_SPRINGS:
                stiffness = np.linalg.inv(np.cov(known.T) + _SLACK**2 * np.eye(2))
                found.append(Spring(start, end, tuple(known.mean(axis=0)), tuple(map(tuple, stiffness))))
        for spring in sorted(found, key=lambda each: -np.linalg.det(each.stiffness))[:_TIES]:
            springs[frozenset(spring[:2])] = spring
    return Body(tuple((z.real, z.imag) for z in usual), tuple(springs.values())) if springs else None


def _poses(corpus: PoseCorpus, rows: Ids) -> Poses:
    """Of the commonest class, where at least half of its keypoints are labelled."""
    none = Objects.none(len(corpus.skeleton.keypoints))
    objects = Objects.joined([none, *(corpus.objects[row] for row in rows[:: len(rows) // _MOST_IMAGES + 1])])
    objects = objects[
        ~objects.crowds & (objects.classes == np.bincount(objects.classes, minlength=1).argmax())
    ]
    counts = objects.labelled.sum(axis=1)
    objects = objects[(counts >= 2) & (2 * counts >= counts.max(initial=0)) & (objects.lengths > 0)]
    return _normalised(np.where(objects.labelled, objects.points[..., :2] @ np.array([1, 1j]), np.nan))


def _normalised(poses: Poses) -> Poses:
    centred = poses - np.nanmean(poses, axis=1, keepdims=True)
    return centred / np.sqrt(np.nanmean(np.abs(centred) ** 2, axis=1, keepdims=True)).clip(1e-9)


def _usual(poses: Poses) -> Poses:
    known = np.isfinite(poses).sum(axis=0)
    return np.where(known, np.nansum(poses, axis=0) / known.clip(1), np.nan)


def _turns(poses: Poses, reference: Poses) -> Poses:
    return np.exp(1j * np.angle(np.nansum(poses * reference.conj(), axis=-1, keepdims=True)))


def _headings(poses: Poses) -> Poses:
    """Against the usual pose, by Procrustes analysis."""
    fullest = poses[np.isfinite(poses).sum(axis=1).argmax()]
    return _turns(poses, _usual(poses / _turns(poses, fullest)))


def _is_one_sided(poses: Poses, mirror: tuple[int, ...], turns: bool) -> bool:
    poses = poses / _headings(poses) if turns else poses
    usual = _usual(poses)
    mirrored = -usual[list(mirror)].conj()
    mirrored = mirrored / _turns(mirrored, usual) if turns else mirrored
    gaps = np.abs(mirrored - usual) ** 2
    spread = np.nanmean(np.abs(poses - usual) ** 2)
    return bool(np.isfinite(gaps).any() and np.nanmean(gaps) > max(_UNLIKE**2 * spread, 0.1))
