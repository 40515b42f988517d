"""Following animals from frame to frame, and smoothing their keypoints. Both hold only a few frames."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, repeat
from typing import TypeVar

import lap
import numpy as np

from surefit.data.pose.instance import Instance
from surefit.data.pose.objects import Floats

T = TypeVar("T")
_REACH, _REACH_PER_FRAME, _FURTHEST = 1.5, 0.3, 8.0
"""In lengths of the animal: how far it may be from where it was expected."""
_COASTING = 10
"""For so many frames a lost animal is expected to keep its speed."""
_COST_PER_LOST_FRAME = 0.01
_INERTIA = 0.5
_LEAST_WEIGHT = 0.02
_DEAREST, _NEVER = 400.0, 900.0
"""Squared, these stay under the million that `lap` takes for infinity."""


@dataclass
class _Track:
    number: int
    kind: int
    points: Floats
    length: float
    velocity: Floats | None = None
    age: int = 1
    """Frames since it was last seen."""

    @property
    def expected(self) -> Floats:
        return self.points[:, :2] + (0 if self.velocity is None else self.velocity * min(self.age, _COASTING))

    def follow(self, points: Floats, length: float) -> None:
        shift = np.average(points[:, :2] - self.points[:, :2], axis=0, weights=_weights(points, self.points))
        shift = shift / self.age if self.age <= _COASTING else np.zeros(2)
        self.velocity = shift if self.velocity is None else _INERTIA * self.velocity + (1 - _INERTIA) * shift
        self.points, self.length, self.age = points, length, 0


class Tracker:
    """Pairs each frame's poses with those that the tracks' speeds predict, at the least total distance."""

    def __init__(self, animals: int, max_gap: int, lone: Iterable[int] = ()) -> None:
        """`animals` is 0 if their number is not known. Each of the `lone` classes has one track."""
        self._animals, self._max_gap, self._lone = animals, max_gap, set(lone)
        self._tracks: list[_Track] = []
        self.count = 0

    def __call__(self, instances: list[Instance]) -> list[Instance]:
        poses = [np.array(each["keypoints"], float) for each in instances]
        lengths = [
            max(each["box"][2] - each["box"][0], each["box"][3] - each["box"][1], 1) for each in instances
        ]
        costs = self._costs(instances, poses)
        reach = np.array(
            [min(_REACH + _REACH_PER_FRAME * (track.age - 1), _FURTHEST) for track in self._tracks]
        )
        owners = _pairs(np.where(costs <= reach, costs, _NEVER), 2 * _FURTHEST)
        # Where every animal has its track already, one that turns up far away must be one that was lost.
        free = (
            self._animals - sum(track.kind not in self._lone for track in self._tracks)
            if self._animals
            else np.inf
        )
        for row in (row for row in range(len(instances)) if row not in owners):
            if instances[row]["class"] not in self._lone and (free := free - 1) >= 0:
                costs[row] = _NEVER
        costs[list(owners)] = costs[:, list(owners.values())] = _NEVER
        owners |= _pairs(costs, (_DEAREST + _NEVER) / 2)
        tracked = []
        for row, instance in enumerate(instances):
            if row in owners:
                (track := self._tracks[owners[row]]).follow(poses[row], lengths[row])
            else:
                self._tracks.append(
                    track := _Track(self.count, instance["class"], poses[row], lengths[row], age=0)
                )
                self.count += 1
            tracked.append(instance | {"track": track.number})
        self._tracks = [
            t for t in self._tracks if self._animals or t.kind in self._lone or t.age <= self._max_gap
        ]
        for track in self._tracks:
            track.age += 1
        return tracked

    def _costs(self, instances: list[Instance], poses: list[Floats]) -> Floats:
        costs = np.full((len(poses), len(self._tracks)), _NEVER)
        points, kinds = np.array(poses), np.array([each["class"] for each in instances])
        for column, track in enumerate(self._tracks if poses else ()):
            distances = np.linalg.norm(points[..., :2] - track.expected, axis=2)
            gaps = np.average(distances, axis=1, weights=_weights(points, track.points)) / track.length
            waited = _COST_PER_LOST_FRAME * min(track.age - 1, _COASTING)
            costs[:, column] = np.where(kinds == track.kind, gaps.clip(max=_DEAREST) + waited, _NEVER)
        return costs


def _weights(points: Floats, others: Floats) -> Floats:
    return (points[..., 2] * others[..., 2]).clip(_LEAST_WEIGHT**2)


def _pairs(costs: Floats, limit: float) -> dict[int, int]:
    """From rows to columns. Costs are squared, so that two short steps beat a long one and none."""
    if not costs.size:
        return {}
    _, columns, _ = lap.lapjv(np.square(costs), extend_cost=True, cost_limit=limit**2)
    return {row: column for row, column in enumerate(columns.tolist()) if column >= 0}


def smoothed(frames: Iterable[tuple[T, list[Instance]]], reach: int) -> Iterator[tuple[T, list[Instance]]]:
    """Each keypoint from a line through its neighbours in time. Unsure and distant ones count for less."""
    held: deque[tuple[T, list[Instance]] | None] = deque([None] * reach, 2 * reach + 1)
    for frame in chain(frames, repeat(None, reach)):
        held.append(frame)
        if len(held) > 2 * reach and (middle := held[reach]):
            near = [
                {each["track"]: each["keypoints"] for each in other[1]} if other else {} for other in held
            ]
            yield middle[0], [each | {"keypoints": _fitted(each["track"], near)} for each in middle[1]]


def _fitted(track: int, near: list[dict[int, list[list[float]]]]) -> list[list[float]]:
    reach = len(near) // 2
    times = np.array([number - reach for number, frame in enumerate(near) if track in frame])[:, None, None]
    points = np.array([frame[track] for frame in near if track in frame])
    weights = points[..., 2:].clip(_LEAST_WEIGHT) * (reach + 1 - np.abs(times))
    weights /= weights.sum(axis=0)
    centre, mean = (weights * times).sum(axis=0), (weights * points[..., :2]).sum(axis=0)
    spread = (weights * (times - centre) ** 2).sum(axis=0).clip(1e-9)
    slope = (weights * (times - centre) * (points[..., :2] - mean)).sum(axis=0) / spread
    return np.column_stack([(mean - slope * centre).round(2), np.array(near[reach][track])[:, 2]]).tolist()
