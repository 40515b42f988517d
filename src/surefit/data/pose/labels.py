"""YOLO label files: a row an object, with its class, its box and its keypoints, as shares of the image."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from surefit.core.problems import SurefitError, refuse
from surefit.core.textfile import read_text
from surefit.data.pose.objects import Floats, Objects
from surefit.data.pose.skeleton import MOST_CLASSES, MOST_KEYPOINTS
from surefit.data.pose.visibility import are_confidences, as_visibilities

BOX_COLUMNS = 5
_LARGEST_FILE = 20_000_000
_ROUNDING = 0.005
"""A point this little outside the image is on its edge."""
_SURELY_PIXELS = 2.0

Row = tuple[str, Floats]
"""A row's place, and its numbers."""


@dataclass(frozen=True)
class Shape:
    keypoints: int
    values: int
    """For each keypoint: 2, or 3 with its visibility."""
    origin: str
    """How this is known, for messages."""

    @property
    def columns(self) -> int:
        return BOX_COLUMNS + self.keypoints * self.values


def read_rows(path: Path, encoding: str | None) -> list[Row]:
    rows = []
    for number, line in enumerate(read_text(path, _LARGEST_FILE, encoding).split("\n"), 1):
        if cells := _cells(line.partition("#")[0]):
            rows.append((f"{path}:{number}", _numbers(cells, f"{path}:{number}")))
    return rows


def _cells(line: str) -> list[str]:
    line = line.replace("\u2212", "-").strip("\ufeff\u200b\x1a")
    cells = line.replace(";", " ").split()
    if len(cells) >= BOX_COLUMNS and not re.search(r",\s", line):  # So any comma is a decimal one.
        return [cell.replace(",", ".") for cell in cells]
    return line.replace(",", " ").replace(";", " ").split()


def _numbers(cells: Sequence[str], where: str) -> Floats:
    try:
        return np.array(cells, dtype=np.float64)
    except ValueError as error:
        cause = f"this row is not all numbers: {str(error).rpartition(': ')[2][:40]}"
        fix = (
            "Write the class's number, the box's centre x, y, width and height, then x y v for each keypoint."
        )
        raise refuse("pose-label-invalid", where, cause, fix) from None


def infer_shape(rows: Iterable[Row], keypoints: int | None) -> Shape | None:
    """The shape of most rows. None if no row has keypoints."""
    by_length: dict[int, list[Floats]] = {}
    for _, row in rows:
        if len(row) > BOX_COLUMNS:
            by_length.setdefault(len(row) - BOX_COLUMNS, []).append(row)
    shapes: Counter[Shape] = Counter()
    for length, alike in by_length.items():
        if keypoints and length in (2 * keypoints, 3 * keypoints):
            values = length // keypoints
        else:
            values = 3 if length % 3 == 0 and (length % 2 or _has_flags(np.stack(alike))) else 2
        if length <= MOST_KEYPOINTS * values and length % values == 0:
            shapes[Shape(length // values, values, "as in most rows")] = len(alike)
    return shapes.most_common(1)[0][0] if shapes else None


def _has_flags(rows: Floats) -> bool:
    """Whether every third number is a visibility, or a confidence: then pairs of numbers miss their box."""

    def share_in_box(values: int) -> float:
        places = rows[:, BOX_COLUMNS:].reshape(len(rows), -1, values)[..., :2]
        inside = (np.abs(places - rows[:, None, 1:3]) <= 0.6 * rows[:, None, 3:BOX_COLUMNS]).all(axis=2)
        return float((inside | (places <= 0).all(axis=2)).mean())

    with np.errstate(all="ignore"):
        if (rows[:, BOX_COLUMNS + 2 :: 3] % 1 == 0).mean() > 0.9:
            return True
        return share_in_box(3) > max(0.9, share_in_box(2) + 0.2)


def without_repeats(rows: Sequence[Row]) -> list[Row]:
    return list({row.tobytes(): (where, row) for where, row in rows}.values())


def has_confidences(rows: Sequence[Row], shape: Shape) -> bool:
    """Of rows that `objects_of` accepts."""
    return shape.values == 3 and any(
        are_confidences(_flags(row[BOX_COLUMNS:].reshape(-1, 3))) for _, row in rows
    )


def objects_of(rows: Sequence[Row], shape: Shape, classes: int | None) -> tuple[Objects, list[str]]:
    """The objects, and the places of any keypoints outside the image, which are taken as unlabelled."""
    parts, strays = [Objects.none(shape.keypoints)], []
    for where, row in without_repeats(rows):
        if len(row) != shape.columns:
            raise _wrong_length(where, len(row), shape)
        _check_class(where, row[0], classes)
        points = _points(where, row[BOX_COLUMNS:].reshape(shape.keypoints, shape.values))
        labelled = points[:, 2] > 0
        _check_units(where, row[1:BOX_COLUMNS], points[labelled, :2])
        outside = labelled & (np.abs(points[:, :2] - 0.5) > 0.5 + _ROUNDING).any(axis=1)
        strays += [where] * int(outside.sum())
        points[outside | ~labelled] = 0
        points[:, :2] = points[:, :2].clip(0, 1)
        box = _box(where, row[1:3], row[3:BOX_COLUMNS])
        parts.append(
            Objects(row[:1].astype(np.int64), box[None], points[None], np.zeros(1), np.zeros(1, bool))
        )
    return Objects.joined(parts), strays


def _wrong_length(where: str, length: int, shape: Shape) -> SurefitError:
    cause = (
        f"this row has {length} numbers, but {shape.columns} are expected: the class, 4 for the box, and "
        f"{shape.values} for each of {shape.keypoints} keypoints ({shape.origin})"
    )
    unlabelled = " ".join("0" * shape.values)
    fix = f"Give every keypoint in every row, with `{unlabelled}` for one that is not labelled."
    extra = length - BOX_COLUMNS
    if fits := [f"[{extra // values}, {values}]" for values in (3, 2) if extra > 0 and extra % values == 0]:
        fix += f" If all rows are like this one, set kpt_shape to {' or '.join(fits)}."
    return refuse("pose-keypoint-count", where, cause, fix)


def _check_class(where: str, value: float, classes: int | None) -> None:
    last = (classes or MOST_CLASSES) - 1
    if not (0 <= value <= last and value % 1 == 0):
        cause = f"the class is {value:g}, but a whole number from 0 to {last} is expected"
        raise refuse("pose-label-invalid", where, cause, "Count the classes from 0, in the order of `names`.")


def _points(where: str, values: Floats) -> Floats:
    """With a visibility for each."""
    flags = as_visibilities(_flags(values))
    if not np.isin(flags, (0, 1, 2)).all():
        number = int(np.isin(flags, (0, 1, 2)).argmin())
        cause = f"keypoint {number} has the visibility {flags[number]:g}, but 0, 1 or 2 is expected"
        fix = "0 is unlabelled, 1 hidden and 2 visible. For rows without it, set kpt_shape: [K, 2]."
        raise refuse("pose-label-invalid", where, cause, fix)
    return np.column_stack([np.where(flags[:, None] == 0, 0, values[:, :2]), flags])


def _flags(values: Floats) -> Floats:
    """Tools write an absent point as zeros, as -1 or as NaN."""
    places = values[:, :2]
    absent = ~np.isfinite(places).all(axis=1) | (places == 0).all(axis=1) | (places == -1).all(axis=1)
    return np.where(absent, 0.0, values[:, 2] if values.shape[1] == 3 else 2)


def _check_units(where: str, box: Floats, points: Floats) -> None:
    for name, values, share in (("box", box, 0), ("keypoints", points, 0.5)):
        if (values > _SURELY_PIXELS).sum() > share * values.size:
            cause = f"the {name} must be in pixels: a value is {values.max():g}, but 0 to 1 is expected"
            fix = "Divide every x and width by the image's width, and every y and height by its height."
            raise refuse("pose-coords-out-of-range", where, cause, fix)


def _box(where: str, centre: Floats, size: Floats) -> Floats:
    if np.isfinite([centre, size]).all():
        box = np.concatenate([centre - size / 2, centre + size / 2]).clip(0, 1)
        if (box[2:] > box[:2]).all():
            return box
    cause = "the box ({:g} {:g} {:g} {:g}) covers none of the image".format(*centre, *size)
    fix = "Write its centre x, centre y, width and height, each from 0 to 1."
    raise refuse("pose-coords-out-of-range", where, cause, fix)
