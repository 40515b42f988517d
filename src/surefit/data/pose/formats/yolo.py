"""YOLO data sets: images, each with a label file of the same name."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from surefit.core.problems import Problem, SurefitError, refuse, warning
from surefit.core.units import counted
from surefit.data.files import files_under, natural_order
from surefit.data.pose.boxes import FROM_CENTRE, Convention
from surefit.data.pose.data_yaml import YAML_SUFFIXES, DataYaml
from surefit.data.pose.files import listed_files
from surefit.data.pose.labels import (
    BOX_COLUMNS,
    Row,
    Shape,
    has_confidences,
    infer_shape,
    objects_of,
    read_rows,
    without_repeats,
)
from surefit.data.pose.listing import Entry, Listing, Query
from surefit.data.pose.objects import Objects
from surefit.data.pose.skeleton import MOST_KEYPOINTS, Skeleton, numbered
from surefit.media.image import is_image

_BOXES = Convention(FROM_CENTRE, in_pixels=False)
_SHOWN, _PROBES = 3, 20
_ACCIDENTAL_SHARE = 0.05


def read(source: Path, query: Query) -> Listing | None:
    """A data.yaml, a folder of images, or any other file but an image as a list of images."""
    suffix = "" if source.is_dir() else source.suffix.lower()
    if suffix not in YAML_SUFFIXES:
        return None if is_image(suffix) else _listing(str(source), [source], None, query)
    described = DataYaml(source)
    if not (key := described.key_for(query.split)):
        key = "train" if query.split == "train" else "val"
        fix = f"Add a line such as `{key}: images/{key}`."
        raise refuse("pose-data-invalid", source, f"it has no `{key}` key to name the images", fix)
    if query.split == "test":
        query.reporter.note(f"Scoring the `{key}` images.")
    return _listing(f"{source} ({key})", described.sources(key), described, query)


def read_labelled_folder(source: Path, query: Query) -> Listing | None:
    """Label files win over the project that they were converted from."""
    images = files_under(source, is_image) if source.is_dir() else []
    probes = images[:: len(images) // _PROBES + 1]
    return (
        read(source, query) if any(path.is_file() for each in probes for path in label_paths(each)) else None
    )


def _listing(name: str, sources: Sequence[Path], described: DataYaml | None, query: Query) -> Listing:
    images = [image for source in sources for image in _images(source, described, query)]
    if not images:
        fix = "Give a project, a data.yaml, a COCO json file, or a folder of images with `labels` beside it."
        raise refuse("empty-dataset", sources[0], "there are no images in it", fix)
    query.reporter.phase(f"reading the labels of {sources[0]}", len(images))
    labels = [_rows(image, query) for image, _ in images]
    shape = _shape(labels, described, query.keypoints, sources[0])
    classes = described.classes() if described else ()
    entries, strays, none = [], [], Objects.none(shape.keypoints)
    for (image, where), rows in zip(images, labels, strict=True):
        try:
            if isinstance(rows, Problem):
                raise SurefitError(rows)
            objects, outside = objects_of(rows, shape, len(classes))
        except SurefitError as error:
            entries.append(Entry(image, where, none, fault=error.problems[0]))
            continue
        strays += outside
        entry = Entry(
            image,
            where,
            objects,
            written_boxes=np.array([row[1:BOX_COLUMNS] for _, row in without_repeats(rows)]),
        )
        if has_confidences(rows, shape):
            entry = replace(entry, has_confidences=True, format_1_objects=none)
        entries.append(entry)
    if strays:
        verb = "is" if len(strays) == 1 else "are"
        cause = f"{counted(len(strays), 'keypoint')} outside the image {verb} taken as unlabelled"
        fix = "Nothing to do, unless the labels are wrong. This is the first; the rest of each row is used."
        query.reporter.problem(warning("pose-coords-out-of-range", strays[0], cause, fix))
    classes = classes or numbered(1 + max(int(entry.objects.classes.max(initial=0)) for entry in entries))
    if described:
        return Listing(name, described.skeleton(classes, shape.keypoints), entries, _BOXES)
    return Listing(name, Skeleton(classes, numbered(shape.keypoints)), entries, _BOXES)


def _images(source: Path, described: DataYaml | None, query: Query) -> list[tuple[Path, str]]:
    if source.is_dir():
        images = files_under(source, is_image)
        images = sorted(images + _gone(source, images, query), key=natural_order)
        return [(image, str(image)) for image in images]
    bases = described.bases if described else [source.parent.parent]
    return listed_files(source, bases, query.encoding, query.reporter.problem)


def _gone(folder: Path, images: Sequence[Path], query: Query) -> list[Path]:
    """Images of which only the label is left. As bad rows they are named, and a resume skips them."""
    labels = next((path.parent for path in label_paths(folder / "_")[:-1] if path.parent.is_dir()), None)
    if not labels or not images:
        return []
    present = {image.relative_to(folder).with_suffix(".txt") for image in images}
    found = files_under(labels, lambda name: name.endswith(".txt") and name != "classes.txt")
    orphans = [path.relative_to(labels) for path in found if path.relative_to(labels) not in present]
    if len(orphans) <= max(_ACCIDENTAL_SHARE * len(found), 1):
        return [folder / path.with_suffix(images[0].suffix) for path in orphans]
    cause = f"{len(orphans):,} label files have no image in {folder}, and are not used"
    fix = "Nothing to do, if those images were left out on purpose."
    query.reporter.problem(warning("image-missing", labels / orphans[0], cause, fix))
    return []


def _rows(image: Path, query: Query) -> list[Row] | Problem:
    query.reporter.advance()
    tried = label_paths(image)
    if found := next(filter(os.path.isfile, tried), None):
        try:
            return read_rows(found, query.encoding)
        except SurefitError as error:
            return error.problems[0]
    if query.unlabelled_is_background:
        return []
    fix = "Write it. If the image shows no object, leave the file empty or set data.unlabelled=background."
    return Problem("labels-not-found", str(image), f"there is no label file {tried[0]}", fix)


def label_paths(image: Path) -> list[Path]:
    """Under `labels` in place of `images`, or else beside the image."""
    *folders, name = image.absolute().parts
    name = f"{name.rpartition('.')[0] or name}.txt"
    places = [place for place, folder in enumerate(folders) if folder.lower() == "images"]
    swapped = [
        Path(*folders[:place], labels, *folders[place + 1 :], name)
        for place in reversed(places)
        for labels in ("labels", "Labels")
    ]
    return [*swapped, Path(*folders, name)]


def _shape(
    labels: Sequence[list[Row] | Problem], described: DataYaml | None, expected: int | None, source: Path
) -> Shape:
    count, values = described.shape() if described else (None, None)
    if count and values:
        return Shape(count, values, "as kpt_shape says")
    rows = [row for rows in labels if not isinstance(rows, Problem) for row in rows]
    shape = infer_shape(rows, count or expected)
    if count:
        return Shape(count, shape.values if shape and shape.keypoints == count else 3, "as nkpt says")
    if shape or expected:
        return shape or Shape(expected or 0, 3, "as the model has")
    cause = f"no label has from 1 to {MOST_KEYPOINTS:,} keypoints"
    cause += f": this row has {len(rows[0][1])} numbers" if rows else ""
    fix = "After the class and the box's 4 numbers, write x y v for each keypoint."
    problems = [rows for rows in labels if isinstance(rows, Problem)][:_SHOWN]
    raise SurefitError(
        *problems, Problem("pose-keypoint-count", rows[0][0] if rows else str(source), cause, fix)
    )
