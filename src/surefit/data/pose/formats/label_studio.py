"""Label Studio's JSON export."""

import math
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from surefit.core.problems import Problem
from surefit.data.pose.files import Nearby, head_of, only_one, read_json_file
from surefit.data.pose.grouping import Shapes, grouped_listing
from surefit.data.pose.listing import Listing, Query
from surefit.data.pose.projects import MALFORMED, Box, Frame, box_around, coordinate
from surefit.media.image import is_image

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_FORM = "Export the project as JSON, not as JSON-MIN."
Record = dict[str, Any]


def read(source: Path, query: Query) -> Listing | None:
    files = sorted(source.glob("[!.]*.json"))[:100] if source.is_dir() else [source]
    if not (path := only_one(source, list(filter(_is_export, files)))):
        return None
    query.reporter.phase(f"reading {path}")
    tasks, nearby = read_json_file(path, query.encoding, query.reporter.problem), Nearby(path.parent)
    images = [_image(path, number, task, nearby) for number, task in enumerate(tasks, 1)]
    _merge_individuals(images, query)
    return grouped_listing(path, images, query)


def _is_export(path: Path) -> bool:
    head = head_of(path) if path.suffix.lower() == ".json" else ""
    return head.startswith("[") and any(
        f'"{key}"' in head for key in ("annotations", "annotation_id", "completions")
    )


def _image(path: Path, number: int, task: Record, nearby: Nearby) -> Shapes:
    frame = Frame(path, f"{path} (task {number})", [])
    try:
        frame.where = f"{path} (task {task.get('id', number)})"
        addresses = [unquote(value) for value in task["data"].values() if isinstance(value, str)]
        names = [part for address in addresses for part in re.split(r"\?d=|\?", address) if is_image(part)]
        name = re.split(r"[/\\]", names[0])[-1]
        found = nearby.find(names[0]) or nearby.find(_UPLOAD_PREFIX.sub("", name))
        frame.image = found or path.parent / name
        done = [
            each
            for each in task["annotations" if "annotations" in task else "completions"]
            if not each.get("was_cancelled")
        ]
        # Of several people's labels, those that were chosen as the truth, and else the last.
        done.sort(key=lambda each: bool(each.get("ground_truth")))
        frame.is_background = bool(done) and not done[-1]["result"]
        return _shapes(frame, done[-1]["result"] if done else [])
    except MALFORMED as error:
        frame.fault = Problem(
            "pose-label-invalid", frame.where, f"this task cannot be read ({error!r})", _FORM
        )
        return Shapes(frame)


def _shapes(frame: Frame, results: list[Record]) -> Shapes:
    drawn = [each for each in results if "x" in each.get("value", ())]
    boxes = {each.get("id") for each in drawn if "height" in each["value"]}
    owners = {
        each.get("id"): each.get("parentID") for each in results if each.get("parentID") in boxes - {None}
    }
    labels: dict[Any, list[str]] = defaultdict(list)
    for each in results:
        if each.get("type") == "relation":
            ends = each["from_id"], each["to_id"]
            owners |= {point: box for point, box in (ends, ends[::-1]) if box in boxes}
        labels[each.get("id")] += each.get("value", {}).get("labels", [])
    shapes = Shapes(frame)
    for each in drawn:
        value, id = each["value"], each.get("id")
        if each["type"].startswith(("keypoint", "rectangle")):
            frame.extent = width, height = int(each["original_width"]), int(each["original_height"])
            label = str((value.get(each["type"]) or labels[id] or [each["from_name"]])[0])
            x, y = coordinate(value["x"]) * width / 100, coordinate(value["y"]) * height / 100
            if "height" in value:
                sides = coordinate(value["width"]) * width / 100, coordinate(value["height"]) * height / 100
                shapes.boxes.append(
                    (id, label, _turned(x, y, *sides, coordinate(value.get("rotation") or 0)))
                )
            else:
                shapes.points.append((owners.get(id), label, (x, y, 2)))
    return shapes


def _turned(x: float, y: float, width: float, height: float, degrees: float) -> Box:
    """A rectangle turns about its first corner."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return box_around(
        [(x + a * cos - b * sin, y + a * sin + b * cos) for a in (0, width) for b in (0, height)]
    )


def _merge_individuals(images: list[Shapes], query: Query) -> None:
    """Boxes called pup1 and pup2, each at most once in a frame, are two animals of one class."""
    most: Counter[str] = Counter()
    for shapes in images:
        most |= Counter(label for _, label, _ in shapes.boxes)
    stems = {label: label.rstrip("0123456789").rstrip(" _-") for label, count in most.items() if count == 1}
    stems = {label: stem for label, stem in stems.items() if stem and [*stems.values()].count(stem) > 1}
    for shapes in images:
        shapes.boxes = [(group, stems.get(label, label), box) for group, label, box in shapes.boxes]
    if stems:
        classes = ", ".join(dict.fromkeys(stems.values()))
        query.reporter.note(f"{', '.join(stems)} are taken as individuals of the class {classes}.")
