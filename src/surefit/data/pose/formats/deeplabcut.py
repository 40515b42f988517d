"""DeepLabCut: reading a project or one of its CollectedData tables, and writing a table."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any

from surefit.core.files import as_text_cell
from surefit.core.problems import Problem, refuse
from surefit.core.settings_file import read_settings_file
from surefit.core.textfile import check_size, file_lines
from surefit.data.files import natural_order
from surefit.data.pose.data_yaml import YAML_SUFFIXES
from surefit.data.pose.files import Nearby, find, head_of
from surefit.data.pose.listing import Listing, Query
from surefit.data.pose.projects import ANIMAL, Animal, Frame, coordinate, project_listing
from surefit.data.pose.skeleton import SINGLE
from surefit.data.pose.tracks import Tracks
from surefit.data.pose.visibility import SURE_ENOUGH
from surefit.data.table.columns import TITLE_ROWS

SCORER = "surefit"
MOST_INDIVIDUALS = 200
"""In a table that is written. Each has its columns in every row."""
_LARGEST_TABLE = 2_000_000_000
_SCORER_ROW = re.compile(r'[,;"\s]*scorer"? *([,;\t]).', re.IGNORECASE)
_HEADER = ("scorer", "individuals", "bodyparts", "coords")
_PLACES = ("", "*/", "labeled-data/*/")
_FORM = "Give a table as DeepLabCut saves it, with the header rows scorer, bodyparts and coords."
Columns = dict[tuple[str, str], dict[str, int]]
"""By individual and body part, the columns of `x`, `y` and perhaps `likelihood`."""


def read(source: Path, query: Query) -> Listing | None:
    config = _config(source) if source.suffix.lower() in YAML_SUFFIXES else {}
    if "bodyparts" in config:
        if not (tables := _tables(source.parent)):
            cause = "there is no labeled-data/VIDEO/CollectedData_*.csv beside it"
            raise refuse("labels-not-found", source, cause, "Label some frames in DeepLabCut, and save them.")
    else:
        table = source.with_suffix(".csv") if source.suffix.lower() == ".h5" else source
        tables = _tables(source) if source.is_dir() else [table] if _separator(table) else []
        if not tables:
            _refuse_h5([source] if table != source else [])
            return None
        config = next(filter(None, (_config(up / "config.yaml") for up in _folders(tables[0]))), {})
    frames, names = dict[Path, Frame](), list[str]()
    for table in _of_one_scorer(tables, str(config.get("scorer")), query):
        own, parts = _read_table(table, query)
        names += parts
        frames |= {frame.image: frame for frame in own if frame.is_labelled or frame.image not in frames}
    lines = config.get("skeleton")
    chains = (
        [list(map(str, each)) for each in lines if isinstance(each, list)] if isinstance(lines, list) else []
    )
    links = [each[n : n + 2] for each in chains for n in range(len(each) - 1)]
    in_order = [frames[image] for image in sorted(frames, key=natural_order)]
    return project_listing(source, in_order, query, names, links)


def _config(path: Path) -> dict[str, Any]:
    head = head_of(path)
    return read_settings_file(path)[0] if "bodyparts" in head or "video_sets" in head else {}


def _separator(path: Path) -> str | None:
    """That of the row of scorers, which may have titles above it. None if this is no DeepLabCut table."""
    rows = map(_SCORER_ROW.match, head_of(path).splitlines()[:TITLE_ROWS])
    return next((row[1] for row in rows if row), None)


def _folders(table: Path) -> list[Path]:
    """The project's own is two above a table, unless that was moved."""
    return list(table.absolute().parents)[:3][::-1]


def _tables(folder: Path) -> list[Path]:
    def named(pattern: str) -> list[Path]:
        return sorted(chain.from_iterable(folder.glob(place + pattern) for place in _PLACES))

    _refuse_h5([path for path in named("CollectedData*.h5") if not path.with_suffix(".csv").exists()])
    others = (path for path in sorted(folder.glob("[!.]*.csv")) if _separator(path))
    return named("CollectedData*.csv") or [path for path in others if "likelihood" not in head_of(path)]


def _refuse_h5(files: list[Path]) -> None:
    if files:
        cause = "there is no CSV beside it, and this kind of file can hold pickles, so it is not opened"
        fix = "Save the labels again in DeepLabCut, which writes both."
        raise refuse("pose-data-invalid", files[0], cause, fix)


def _of_one_scorer(tables: list[Path], scorer: str, query: Query) -> Iterator[Path]:
    by_folder = defaultdict(list)
    for table in tables:
        by_folder[table.parent].append(table)
    for alike in by_folder.values():
        own = [table for table in alike if table.stem == f"CollectedData_{scorer}"]
        if alike[1:]:
            names = ", ".join(table.name for table in alike)
            rule = (
                f"only {own[0].name} is read" if own else "a frame's labels come from the last that has any"
            )
            query.reporter.note(f"{alike[0].parent} holds {names}; {rule}.")
        yield from own or alike


def _read_table(path: Path, query: Query) -> tuple[list[Frame], list[str]]:
    check_size(path, _LARGEST_TABLE)
    query.reporter.phase(f"reading {path}")
    if not (separator := _separator(path)):
        raise refuse("pose-data-invalid", path, "none of its first rows begins with `scorer`", _FORM)
    rows = dropwhile(lambda row: row[1][0].lower() != "scorer", _rows(path, separator, query))
    columns, places = _columns(path, rows, query)
    frames, nearby = [], Nearby(path.parent)
    for where, cells in rows:
        written = "/".join(cells[: places.start]).replace("\\", "/")
        if written.isdecimal():
            cause = "its rows are the frames of a video, so these are predictions and not labels"
            raise refuse("pose-data-invalid", where, cause, "Give the project, or a CollectedData table.")
        image = find(written, _folders(path)) or nearby.find(written) or path.parent / written
        frames.append(frame := Frame(image, where, [], video=str(image.parent)))
        try:
            frame.animals = _animals(cells, columns, places.stop)
            frame.has_confidences = any("likelihood" in own for own in columns.values())
        except ValueError as error:
            frame.fault = Problem(
                "pose-label-invalid", where, str(error), "Give x and y in pixels, or neither."
            )
    return frames, [part for _, part in columns]


def _rows(path: Path, separator: str, query: Query) -> Iterator[tuple[str, list[str]]]:
    for number, line in file_lines(path, query.encoding, warn=query.reporter.problem):
        try:
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]
        except csv.Error as error:
            raise refuse("pose-data-invalid", f"{path}:{number}", str(error), _FORM) from error
        if any(cells):
            yield f"{path}:{number}", cells


def _columns(path: Path, rows: Iterator[tuple[str, list[str]]], query: Query) -> tuple[Columns, range]:
    """Also the places from the first coordinate to the header's end. Those before it name the image."""
    header: dict[str, dict[int, str]] = defaultdict(dict)
    for _, cells in islice(rows, TITLE_ROWS):
        header[cells[0].lower()] = {place: cell for place, cell in enumerate(cells) if place and cell}
        if "coords" in header:
            break
    else:
        raise refuse("pose-data-invalid", path, "none of its first rows begins with `coords`", _FORM)
    found: Columns = defaultdict(dict)
    for place, axis in header["coords"].items():
        key = header["individuals"].get(place, ""), header["bodyparts"].get(place, "")
        if found[key].setdefault(axis.lower(), place) != place:
            raise refuse("pose-data-invalid", path, f"two columns are the {axis} of {key[1]}", _FORM)
    if not (columns := {key: own for key, own in found.items() if own.keys() & {"x", "y"}}):
        raise refuse("pose-data-invalid", path, "no column is an x or a y", _FORM)
    for (individual, part), own in columns.items():
        if not part or not own.keys() >= {"x", "y"}:
            whose = f"{part!r} of {individual!r}" if individual else repr(part)
            lack = f"is {whose}, which has only one of x and y" if part else "has no body part"
            raise refuse("pose-data-invalid", path, f"column {min(own.values()) + 1} {lack}", _FORM)
    used = {place for own in columns.values() for place in own.values()}
    headed = {place for name in _HEADER for place in header[name] if place >= min(used)}
    if others := ", ".join(str(place + 1) for place in sorted(headed - used)):
        query.reporter.note(f"Left out of {path}, as no x or y of a body part: column {others}.")
    return columns, range(min(used), max(headed) + 1)


def _animals(cells: list[str], columns: Columns, width: int) -> list[Animal]:
    if any(cells[width:]):
        raise ValueError("this row has more cells than the header")
    animals: dict[str, Animal] = {}
    for (individual, part), own in columns.items():
        values = {axis: cells[place] for axis, place in own.items() if place < len(cells)}
        given = {axis: text for axis, text in values.items() if text.lower() not in ("", "nan", "na")}
        try:
            numbers = {axis: coordinate(text.replace(",", ".")) for axis, text in given.items()}
        except ValueError:
            raise ValueError(f"{part} is at {', '.join(given.values())[:60]}, which is no place") from None
        if ("x" in numbers) != ("y" in numbers):
            raise ValueError(f"{part} has only one of x and y")
        animal = animals.setdefault(individual, Animal(SINGLE if individual == SINGLE else ANIMAL))
        is_placed = "x" in numbers and numbers.get("likelihood", 1) >= SURE_ENOUGH
        animal.points[part] = (numbers["x"], numbers["y"], 2) if is_placed else (0, 0, 0)
    return list(animals.values())


def write(path: Path, tracks: Tracks, is_one_animal: bool, as_labels: bool = False) -> None:
    """As DeepLabCut writes its predictions. `as_labels` leaves out the likelihoods and the unsure points."""
    skeleton, axes = tracks.skeleton, ["x", "y"] if as_labels else ["x", "y", "likelihood"]
    kept = sorted(who for who, _ in tracks.lengths.most_common(MOST_INDIVIDUALS)) or [(0, 0)]
    columns = [(who, part) for who in kept for part in skeleton.parts_of(who[0])]
    header = {
        "scorer": [SCORER] * len(columns),
        "individuals": [as_text_cell(tracks.name_of(*who)) for who, _ in columns],
        "bodyparts": [as_text_cell(skeleton.keypoints[part]) for _, part in columns],
    }
    if is_one_animal and len(kept) == 1:
        del header["individuals"]
    padding = ["", ""] if as_labels else []
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        table = csv.writer(file)
        table.writerows(
            [name, *padding, *(cell for cell in cells for _ in axes)] for name, cells in header.items()
        )
        table.writerow(["coords", *padding, *axes * len(columns)])
        for row, (number, instances) in enumerate(tracks):
            image = tracks.images[row] if tracks.images else None
            cells: list[object] = (
                [number]
                if image is None
                else [*map(as_text_cell, image.parts[-3:] if as_labels else [str(image)])]
            )
            for who, part in columns:
                point = instances[who]["keypoints"][part] if who in instances else None
                cells += (
                    point[: len(axes)]
                    if point and (point[2] >= SURE_ENOUGH or not as_labels)
                    else [""] * len(axes)
                )
            table.writerow(cells)
