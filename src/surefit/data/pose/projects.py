"""What the projects of labelling tools share: keypoints that go by name, on frames that may have none."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from surefit.core.problems import Problem, refuse
from surefit.core.units import counted
from surefit.data.pose.boxes import FROM_CORNER, Convention
from surefit.data.pose.listing import Entry, Listing, Query
from surefit.data.pose.mirror import pair_by_name
from surefit.data.pose.objects import Objects
from surefit.data.pose.skeleton import MOST_CLASSES, MOST_KEYPOINTS, SINGLE, Skeleton
from surefit.media.image import Size

ANIMAL = "animal"
MALFORMED = (LookupError, TypeError, ValueError, AttributeError)
"""What picking values out of a parsed file raises, if it is not as its tool writes it."""
Point = tuple[float, float, int]
"""x and y in pixels, and a visibility."""
Box = tuple[float, float, float, float]
Pairs = Iterable[Sequence[str]]


@dataclass
class Animal:
    kind: str = ANIMAL
    points: dict[str, Point] = field(default_factory=dict)
    box: Box | None = None
    is_crowd: bool = False

    @property
    def is_there(self) -> bool:
        return self.box is not None or any(point[2] > 0 for point in self.points.values())


@dataclass
class Frame:
    image: Path
    where: str
    animals: list[Animal]
    video: str | None = None
    extent: Size | None = None
    fault: Problem | None = None
    content: int | None = None
    is_background: bool = False
    """Whether the project says that there is nothing to label here."""
    has_confidences: bool = False

    @property
    def is_labelled(self) -> bool:
        return any(animal.is_there and not animal.is_crowd for animal in self.animals)


def in_use(frames: Sequence[Frame], query: Query) -> list[Frame]:
    """A frame that nobody has labelled yet would teach that its animals are background."""
    if query.unlabelled_is_background:
        return list(frames)
    used = [frame for frame in frames if frame.is_labelled or frame.is_background or frame.fault]
    if left := len(frames) - len(used):
        query.reporter.note(
            f"Left out: {counted(left, 'frame')} without labels. "
            "If no animal is there, give data.unlabelled=background."
        )
    return used


def project_listing(
    source: Path,
    frames: Sequence[Frame],
    query: Query,
    names: Iterable[str],
    links: Pairs = (),
    twins: Pairs = (),
) -> Listing:
    """`links` and `twins` are pairs of `names`: the skeleton's lines, and left with right."""
    frames, places = in_use(frames, query), {name: n for n, name in enumerate(dict.fromkeys(names))}
    animals = [animal for frame in frames for animal in frame.animals if animal.is_there]
    kinds = sorted({each.kind for each in animals if each.points}, key=lambda kind: (kind == SINGLE, kind))
    if not kinds:
        problems = [frame.fault for frame in frames if frame.fault]
        cause = problems[0].cause if problems else "none of its frames has a labelled keypoint"
        fix = problems[0].fix if problems else "Label some frames, and save the project."
        raise refuse("labels-not-found", problems[0].where if problems else source, cause, fix)
    if len(places) > MOST_KEYPOINTS or len(kinds) > MOST_CLASSES:
        cause = f"it has {len(places):,} keypoints and {len(kinds):,} classes"
        fix = f"Keep to {MOST_KEYPOINTS:,} keypoints and {MOST_CLASSES:,} classes."
        raise refuse("pose-keypoint-count", source, cause, fix)
    if boxed := Counter(animal.kind for animal in animals if animal.kind not in kinds):
        query.reporter.note(
            f"Left out: the shapes of {', '.join(list(boxed)[:10])}, which never have keypoints."
        )

    def numbers(pairs: Pairs) -> list[tuple[int, int]]:
        return [
            (places[pair[0]], places[pair[1]])
            for pair in pairs
            if len(pair) == 2 and set(pair) <= places.keys()
        ]

    parts = [
        {places[name] for each in animals if each.kind == kind for name in each.points} for kind in kinds
    ]
    skeleton = Skeleton(
        tuple(kinds),
        tuple(places),
        _mirror(tuple(places), numbers(twins)),
        tuple(dict.fromkeys(numbers(links))),
        parts=tuple(tuple(sorted(own)) for own in parts) if kinds[1:] else (),
    )
    entries = [
        Entry(
            frame.image,
            frame.where,
            _objects([each for each in frame.animals if each.is_there and each.kind in kinds], kinds, places),
            frame.extent,
            frame.fault,
            has_confidences=frame.has_confidences,
            video=frame.video,
            content=frame.content,
        )
        for frame in frames
    ]
    return Listing(str(source), skeleton, entries, Convention(FROM_CORNER, True), unlabelled_is_absent=False)


def _mirror(names: Sequence[str], given: Sequence[tuple[int, int]]) -> tuple[int, ...]:
    """People mark some of the pairs and forget others, so the names must vouch for the rest."""
    if not given:
        return (0,) if len(names) == 1 else ()
    by_name, marked = pair_by_name(names), {place for pair in given for place in pair}
    twins = list(by_name.twins)
    for left, right in given:
        twins[left], twins[right] = right, left
    is_sound = marked.issuperset(by_name.doubtful) and all(twins[twin] == n for n, twin in enumerate(twins))
    return tuple(twins) if is_sound else ()


def _objects(animals: Sequence[Animal], kinds: list[str], places: dict[str, int]) -> Objects:
    points = np.zeros((len(animals), len(places), 3))
    for own, animal in zip(points, animals, strict=True):
        for name, point in animal.points.items():
            own[places[name]] = point
    return Objects(
        np.array([kinds.index(animal.kind) for animal in animals], np.int64),
        np.array([animal.box or [np.nan] * 4 for animal in animals], float).reshape(-1, 4),
        points,
        np.zeros(len(animals)),
        np.array([animal.is_crowd for animal in animals], bool),
    )


def coordinate(value: object) -> float:
    """Raises ValueError for what is no place in a picture."""
    if not abs(number := float(str(value))) < 1e9:
        raise ValueError(f"{number} is not a coordinate")
    return number


def box_around(points: Sequence[Sequence[object]]) -> Box:
    across, down = ([coordinate(point[axis]) for point in points] for axis in (0, 1))
    return min(across), min(down), max(across), max(down)
