"""Giving loose points to their animals, for tools in which a point is a shape like any other."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from surefit.core.problems import Problem
from surefit.core.units import counted
from surefit.data.files import natural_order
from surefit.data.pose.listing import Listing, Query
from surefit.data.pose.projects import Animal, Box, Frame, Point, project_listing
from surefit.data.pose.skeleton import SINGLE

_MOST_SHAPES = 20_000
_SLACK = 0.1
"""How far outside its box, as a share of it, a point may lie and still belong to it."""


@dataclass
class Shapes:
    """Those of one image. Each has the name of its group, or None."""

    frame: Frame
    points: list[tuple[str | None, str, Point]] = field(default_factory=list)
    boxes: list[tuple[str | None, str, Box]] = field(default_factory=list)


def grouped_listing(source: Path, images: Sequence[Shapes], query: Query) -> Listing:
    of_animals = {name for shapes in images for group, name, _ in shapes.points if group is not None}
    guessed = 0
    for shapes in images:
        try:
            guessed += _group(shapes, of_animals)
        except ValueError as error:
            fix = "Give each animal's points one group, or draw a box around each animal."
            shapes.frame.fault = Problem("pose-label-invalid", shapes.frame.where, str(error), fix)
    if guessed:
        query.reporter.note(
            f"In {source}, {counted(guessed, 'point')} without a group went to the box around each."
        )
    names = sorted(
        {name for each in images for _, name, _ in each.points}, key=lambda n: natural_order(Path(n))
    )
    return project_listing(source, [shapes.frame for shapes in images], query, names)


def _group(shapes: Shapes, of_animals: set[str]) -> int:
    """Fills the frame. Returns how many points were placed by a guess."""
    if len(shapes.points) + len(shapes.boxes) > _MOST_SHAPES:
        raise ValueError(f"it has more than {_MOST_SHAPES:,} shapes")
    animals, groups = shapes.frame.animals, dict[str | None, Animal]()
    for group, kind, box in shapes.boxes:
        if group is None or group not in groups:
            animals.append(
                groups.setdefault(group, Animal(kind, box=box)) if group else Animal(kind, box=box)
            )
    loose = [(name, point) for group, name, point in shapes.points if group is None]
    for group, name, point in shapes.points:
        if group is not None:
            if group not in groups:
                animals.append(groups.setdefault(group, Animal()))
            if groups[group].points.setdefault(name, point) != point:
                raise ValueError(f"the group {group} has two points called {name}")
    once = Counter(name for name, _ in loose)
    if single := {
        name: point for name, point in loose if of_animals and name not in of_animals and once[name] == 1
    }:
        animals.append(Animal(SINGLE, single))
    loose = [(name, point) for name, point in loose if name not in single]
    rest = _into_boxes(loose, [animal for animal in animals if animal.box])
    if len(dict(rest)) == len(rest):
        animals += [Animal(points=dict(rest))] if rest else []
    elif len(dict(rest)) == 1:
        animals += [Animal(points={name: point}) for name, point in rest]
    else:
        twice = Counter(name for name, _ in rest).most_common(1)[0][0]
        raise ValueError(f"several points are called {twice}, and nothing says whose they are")
    return len(loose) - len(rest)


def _into_boxes(loose: list[tuple[str, Point]], animals: list[Animal]) -> list[tuple[str, Point]]:
    """The clearest cases go first, so that they settle the others. Returns the points that fit nowhere."""
    if not loose or not animals:
        return loose
    low, high = np.hsplit(np.array([animal.box for animal in animals]), 2)
    places = np.array([point[:2] for _, point in loose])[:, None]
    offsets = (np.abs(2 * places - low - high) / np.maximum(high - low, 1)).max(axis=2)
    fits, rest = offsets <= 1 + 2 * _SLACK, []
    for number in np.lexsort((offsets.min(axis=1), fits.sum(axis=1))).tolist():
        name, point = loose[number]
        free = (
            animals[n] for n in offsets[number].argsort() if fits[number, n] and name not in animals[n].points
        )
        if owner := next(free, None):
            owner.points[name] = point
        else:
            rest.append((name, point))
    return rest
