"""CVAT's own XML, for images and for video."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from surefit.core.problems import Problem, refuse
from surefit.core.units import counted
from surefit.core.xmlfile import parse_xml
from surefit.data.pose.files import Nearby, head_of, only_one
from surefit.data.pose.frames import cut_from_video, mark_missing
from surefit.data.pose.grouping import Shapes, grouped_listing
from surefit.data.pose.listing import Listing, Query
from surefit.data.pose.objects import ABSENT
from surefit.data.pose.projects import (
    MALFORMED,
    Animal,
    Frame,
    Point,
    box_around,
    coordinate,
    project_listing,
)
from surefit.media.video import is_video

_LARGEST_FILE = 1_000_000_000


def read(source: Path, query: Query) -> Listing | None:
    files = sorted(source.glob("[!.]*.xml"))[:100] if source.is_dir() else [source]
    files = [file for file in files if file.suffix.lower() == ".xml"]
    if not (path := only_one(source, [f for f in files if f == source or "<annotations" in head_of(f)])):
        return None
    query.reporter.phase(f"reading {path}")
    root, nearby = parse_xml(path, _LARGEST_FILE).getroot(), Nearby(path.parent)
    if root.tag != "annotations":
        fix = "Export it as `CVAT for images` or `CVAT for video`."
        raise refuse("pose-data-invalid", path, "this is XML, but not as CVAT writes it", fix)
    try:
        marked = _images(path, root, nearby) + _video_frames(path, root, nearby, query)
        if root.find(".//skeleton") is None:
            return grouped_listing(path, [_loose_shapes(*each) for each in marked], query)
        names, links = _skeletons(root)
        for frame, elements in marked:
            frame.animals = [_animal(each, names) for each in elements if _is_shown(each, "skeleton")]
    except MALFORMED as error:
        cause = f"a shape or a frame is not as CVAT writes it ({error})"
        raise refuse("pose-data-invalid", path, cause, "Export it again.") from error
    frames = [frame for frame, _ in marked]
    used = [name for frame in frames for animal in frame.animals for name in animal.points]
    return project_listing(
        path, frames, query, [*(name for own in names.values() for name in own), *used], links
    )


def _images(path: Path, root: Any, nearby: Nearby) -> list[tuple[Frame, list[Any]]]:
    marked = []
    for element in root.iterfind("image"):
        name, subset = element.attrib["name"], element.get("subset", "")
        tried = (f"images/{subset}/{name}", f"images/{name}", name, f"{name}.PNG")
        there = (each for written in tried if (each := path.parent / written).is_file())
        image = next(there, None) or nearby.find(name) or nearby.find(f"{name}.png") or path.parent / tried[1]
        size = int(element.get("width") or 0), int(element.get("height") or 0)
        video = f"{path} {element.get('task_id')}" if re.match(r"frame_\d{6}", image.name) else None
        frame = Frame(image, f"{path}:{element.sourceline}", [], video, size if min(size) > 1 else None)
        marked.append((frame, list(element)))
    return marked


def _video_frames(path: Path, root: Any, nearby: Nearby, query: Query) -> list[tuple[Frame, list[Any]]]:
    """Only those on which something was placed. Between them CVAT draws straight lines."""
    by_frame = defaultdict(list)
    for track in root.iterfind("track"):
        skeletons = {each.attrib["frame"]: each for each in track.iterfind("skeleton")}
        for point in track.findall("track/points"):  # Older exports have a track for each point.
            point.set("label", point.getparent().get("label"))
            skeletons[point.attrib["frame"]].append(point)
        for shape in track.iterfind("*[@frame]"):
            shape.attrib.update({name: track.get(name) for name in ("label", "group_id") if track.get(name)})
            by_frame[int(shape.attrib["frame"])].append(shape)
    frames = {
        number: Frame(Path(), f"{path} (frame {number})", [], str(path))
        for number, shapes in sorted(by_frame.items())
        if any(
            part.get("keyframe") == "1" and part.get("outside") != "1"
            for each in shapes
            for part in each.iter()
        )
    }
    if between := len(by_frame) - len(frames):
        query.reporter.note(f"Left out: {counted(between, 'frame')} on which no shape has a keyframe.")
    lacking = {}
    for number, frame in frames.items():
        stem = f"frame_{number:06d}"
        if image := next(filter(None, (nearby.find(stem + end) for end in (".png", ".jpg", ".jpeg"))), None):
            frame.image = image
        else:
            lacking[number] = frame
    written = root.findtext("meta//source") or root.findtext("meta//name") or ""
    if lacking and is_video(written) and (video := nearby.find(written)):
        cut_from_video(video, lacking, query.reporter)
    else:
        fix = "Export it with `Save images`, or put the video beside it."
        cause = f"there is neither an image of this frame nor the video {written}".strip()
        mark_missing(list(lacking.values()), Problem("image-missing", "", cause, fix))
    return [(frame, by_frame[number]) for number, frame in frames.items()]


def _skeletons(root: Any) -> tuple[dict[str, list[str]], list[list[str]]]:
    """The points of each skeleton, and the lines of all, which CVAT keeps as a drawing."""
    names, links = defaultdict(list), []
    for label in root.iterfind("meta//label"):
        if parent := label.findtext("parent"):
            names[parent].append(label.findtext("name"))
        tags = (label.findtext("svg") or "").split("<")
        drawn = [dict(re.findall(r'data-([a-z-]{1,20})="([^"]*)"', tag)) for tag in tags]
        nodes = {each["node-id"]: each.get("label-name", "") for each in drawn if "node-id" in each}
        lines = (each for each in drawn if {"node-from", "node-to"} <= each.keys())
        links += [[nodes.get(each[end], "") for end in ("node-from", "node-to")] for each in lines]
    return names, links


def _is_shown(element: Any, tag: str) -> bool:
    return element.tag == tag and element.get("outside") != "1"


def _animal(skeleton: Any, names: dict[str, list[str]]) -> Animal:
    kind = skeleton.get("label", "")
    points = dict.fromkeys(names.get(kind, ()), (0.0, 0.0, ABSENT))
    for each in skeleton.iterfind("points"):
        points[each.attrib["label"]] = _points(each)[0] if _is_shown(each, "points") else (0, 0, ABSENT)
    return Animal(kind, points)


def _points(element: Any) -> list[Point]:
    pairs = (pair.split(",") for pair in element.attrib["points"].split(";"))
    return [(coordinate(x), coordinate(y), 1 if element.get("occluded") == "1" else 2) for x, y in pairs]


def _loose_shapes(frame: Frame, elements: list[Any]) -> Shapes:
    """Without skeletons, a keypoint is a shape of its own, or one of a row of points."""
    shapes = Shapes(frame)
    for element in elements:
        group, label = element.get("group_id"), element.get("label", "")
        if _is_shown(element, "box"):
            corners = [[element.get(f"{axis}{corner}") for axis in "xy"] for corner in ("tl", "br")]
            shapes.boxes.append((group, label, box_around(corners)))
        elif _is_shown(element, "points") and len(points := _points(element)) == 1:
            shapes.points.append((group, label, points[0]))
        elif _is_shown(element, "points"):
            own = group or f"line {element.sourceline}"
            shapes.points += [(own, str(number), point) for number, point in enumerate(points)]
    return shapes
