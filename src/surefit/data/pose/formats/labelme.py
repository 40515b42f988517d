"""LabelMe: a JSON file beside each image."""

import base64
from pathlib import Path
from typing import Any

from surefit.core.problems import Problem, SurefitError
from surefit.data.files import files_under
from surefit.data.pose.files import Nearby, find, head_of, read_json_file
from surefit.data.pose.frames import unpack_frames
from surefit.data.pose.grouping import Shapes, grouped_listing
from surefit.data.pose.listing import Listing, Query
from surefit.data.pose.projects import MALFORMED, Frame, box_around, coordinate


def is_labelme(path: Path) -> bool:
    head = head_of(path) if path.suffix.lower() == ".json" else ""
    return head.startswith("{") and any(f'"{key}"' in head for key in ("shapes", "imagePath", "imageData"))


def read(source: Path, query: Query) -> Listing | None:
    folder = source if source.is_dir() else source.parent
    files = files_under(source, lambda name: name.lower().endswith(".json")) if source.is_dir() else [source]
    if not (files := list(filter(is_labelme, files))):
        return None
    query.reporter.phase(f"reading the labels of {source}", len(files))
    nearby = Nearby(folder)
    return grouped_listing(source, [_image(file, nearby, query) for file in files], query)


def _image(path: Path, nearby: Nearby, query: Query) -> Shapes:
    query.reporter.advance()
    # LabelMe writes a file only when it is told to, so an empty one says that nothing is there.
    frame = Frame(path, str(path), [], is_background=True)
    try:
        content = read_json_file(path, query.encoding, query.reporter.problem)
        written: str = content.get("imagePath") or ""
        beside = (path.with_suffix(end) for end in (Path(written).suffix, ".jpg", ".png") if end)
        found = (find(written, [path.parent]) if written else None) or next(
            filter(Path.is_file, beside), None
        )
        frame.image = found or nearby.find(written) or path.parent / written
        if not frame.image.is_file() and (data := content.get("imageData")):
            unpack_frames(path, "", {0: frame}, lambda _: [(0, base64.b64decode(data))])
        if content.get("imageWidth") and content.get("imageHeight"):
            frame.extent = int(content["imageWidth"]), int(content["imageHeight"])
        return _shapes(frame, content["shapes"])
    except SurefitError as error:
        frame.fault = error.problems[0]
    except MALFORMED as error:
        cause = f"this is not as LabelMe writes it ({error})"
        frame.fault = Problem(
            "pose-label-invalid", str(path), cause, "Open it in LabelMe, and save it again."
        )
    return Shapes(frame)


def _shapes(frame: Frame, drawn: list[dict[str, Any]]) -> Shapes:
    shapes = Shapes(frame)
    for shape in drawn:
        group = None if shape.get("group_id") is None else str(shape["group_id"])
        label, kind = str(shape["label"]).strip(), shape.get("shape_type") or "polygon"
        if kind == "point":
            x, y = map(coordinate, shape["points"][0])
            shapes.points.append(
                (group, label, (x, y, 1 if (shape.get("flags") or {}).get("occluded") else 2))
            )
        elif kind in ("rectangle", "polygon"):
            shapes.boxes.append((group, label, box_around(shape["points"])))
    return shapes
