"""COCO keypoint json."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from surefit.core.problems import Problem, SurefitError, refuse, warning
from surefit.core.reporter import Reporter
from surefit.core.units import counted
from surefit.data.pose.boxes import FROM_CORNER, Convention
from surefit.data.pose.data_yaml import links_of, sigmas_of
from surefit.data.pose.files import find, read_json_file
from surefit.data.pose.listing import Entry, Listing, Query
from surefit.data.pose.objects import Floats, Objects
from surefit.data.pose.skeleton import MOST_CLASSES, MOST_KEYPOINTS, Skeleton, numbered
from surefit.data.pose.visibility import are_confidences, as_visibilities

_PROBES = 20
_LARGEST_NUMBER = 1e12
_MALFORMED = (KeyError, TypeError, ValueError, OverflowError)
_FORM = "Give a COCO keypoint file, with lists of `images`, `annotations` and `categories`."
Record = dict[str, Any]


class _Annotation(NamedTuple):
    objects: Objects
    """One, or none if it has neither a box nor a keypoint."""
    written_box: Floats
    has_confidences: bool


def read(source: Path, query: Query) -> Listing | None:
    if source.suffix.lower() != ".json" or source.is_dir():
        return None
    return CocoFile(source, query.encoding, query.reporter).read()


class CocoFile:
    def __init__(self, path: Path, encoding: str | None, reporter: Reporter) -> None:
        self.path, self._reporter = path, reporter
        reporter.phase(f"reading {path}")
        self._content = read_json_file(path, encoding, reporter.problem)
        self._images = self._records("images", "id", "file_name")

    def images(self) -> list[tuple[Any, Path]]:
        """Each image's id and file."""
        names = [str(image["file_name"]).replace("\\", "/") for image in self._images]
        folder = _image_folder(self.path, names)
        return [
            (image["id"], find(name, [folder]) or folder / name)
            for image, name in zip(self._images, names, strict=True)
        ]

    def read(self) -> Listing:
        annotations = self._records("annotations", "image_id", "category_id")
        self._settle_categories(annotations)
        by_image = defaultdict(list)
        for annotation in annotations:
            by_image[str(annotation["image_id"])].append(annotation)
        if len({str(image["id"]) for image in self._images}) < len(self._images):
            raise refuse("pose-data-invalid", self.path, "two images have one id", "Give each its own id.")
        self._reporter.phase(f"reading the labels of {self.path}", len(self._images))
        entries = [
            self._entry(image, file, by_image.pop(str(id), []))
            for image, (id, file) in zip(self._images, self.images(), strict=True)
        ]
        if by_image:
            cause = (
                f"`images` lacks {counted(len(by_image), 'id')} that annotations use, such as {min(by_image)}"
            )
            self._reporter.problem(warning("image-missing", self.path, cause, "List them, if they matter."))
        return Listing(str(self.path), self._skeleton, entries, Convention(FROM_CORNER, in_pixels=True))

    def _records(self, key: str, *needed: str) -> list[Record]:
        records = self._content.get(key) if isinstance(self._content, dict) else None
        if not isinstance(records, list):
            raise refuse("pose-data-invalid", self.path, f"there is no list of `{key}`", _FORM)
        for number, record in enumerate(records):
            for name in needed:
                value = record.get(name) if isinstance(record, dict) else None
                if isinstance(value, float) and value.is_integer():  # As pandas writes ids.
                    record[name] = int(value)
                elif not isinstance(value, int | str):
                    raise refuse("pose-data-invalid", self.path, f"{key}[{number}] has no `{name}`", _FORM)
        return records

    def _settle_categories(self, annotations: Sequence[Record]) -> None:
        """Categories may have different keypoints. The model gets all of them, matched by name."""
        lengths = {str(a["category_id"]): 0 for a in annotations}
        lengths |= {str(a["category_id"]): len(p) for a in annotations if (p := _listed(a, "keypoints"))}
        every = self._records("categories", "id")
        categories = [c for c in every if str(c["id"]) in lengths or _listed(c, "keypoints")]
        places: dict[str, int] = {}
        links: list[tuple[int, int]] = []
        self._categories: dict[str, tuple[int, list[int]]] = {}
        for number, category in enumerate(categories):
            names = [*map(str, _listed(category, "keypoints"))]
            if not names or len(set(names)) < len(names):
                names = [*numbered(len(names) or lengths.get(str(category["id"]), 0) // 3)]
            own = [places.setdefault(name, len(places)) for name in names]
            self._categories[str(category["id"])] = number, own
            with suppress(*_MALFORMED):  # The lines are only for pictures.
                links += [(own[a], own[b]) for a, b in links_of(_listed(category, "skeleton"), len(own), 1)]
        if not 0 < len(places) <= MOST_KEYPOINTS or len(categories) > MOST_CLASSES:
            cause = (
                f"it has {len(places):,} keypoints and {counted(len(categories), 'category', 'categories')}, "
                f"but from 1 to {MOST_KEYPOINTS:,} and at most {MOST_CLASSES:,} are expected"
            )
            raise refuse("pose-keypoint-count", self.path, cause, f"{_FORM} COCO's are person_keypoints_*.")
        ids = [str(category["id"]) for category in categories]
        self._skeleton = Skeleton(
            tuple(str(category.get("name") or category["id"]).strip() for category in categories),
            tuple(places),
            links=tuple(dict.fromkeys(links)),
            sigmas=self._sigmas(categories[0], len(places)),
            category_ids=tuple(map(int, ids)) if all(re.fullmatch(r"\d{1,18}", id) for id in ids) else (),
        )

    def _sigmas(self, category: Record, count: int) -> tuple[float, ...]:
        given = _listed(category, "sigmas")
        with suppress(*_MALFORMED):
            if len(given) in (0, count):
                return sigmas_of(given)
        cause = f"the category's `sigmas` are not {count} numbers above 0"
        raise refuse("pose-data-invalid", self.path, cause, "Give one for each keypoint, or none.")

    def _entry(self, image: Record, file: Path, annotations: Sequence[Record]) -> Entry:
        self._reporter.advance()
        where, none = f"{self.path} (image {image['id']})", Objects.none(len(self._skeleton.keypoints))
        extent = None
        with suppress(*_MALFORMED):
            extent = int(image["width"]), int(image["height"])
        extent = extent if extent and min(extent) > 1 else None
        try:
            read = [self._annotation(annotation, as_visibilities) for annotation in annotations]
        except SurefitError as error:
            return Entry(file, where, none, extent, error.problems[0])
        objects = Objects.joined([none, *(one.objects for one in read)])
        boxes = np.array([one.written_box for one in read if len(one.objects)])
        entry = Entry(file, where, objects, extent, written_boxes=boxes)
        if not any(one.has_confidences for one in read):
            return entry
        rounded_up = [self._annotation(annotation, np.ceil).objects for annotation in annotations]
        return replace(entry, has_confidences=True, format_1_objects=Objects.joined([none, *rounded_up]))

    def _annotation(self, annotation: Record, settle_flags: Callable[[Floats], Floats]) -> _Annotation:
        def invalid(cause: str, fix: str, id: str = "pose-label-invalid") -> SurefitError:
            place = f"annotation {annotation.get('id', '')} of image {annotation['image_id']}"
            return SurefitError(Problem(id, f"{self.path} ({place})", cause, fix))

        if str(annotation["category_id"]) not in self._categories:
            raise invalid(f"there is no category {annotation['category_id']}", "Add it to `categories`.")
        number, own = self._categories[str(annotation["category_id"])]
        values, box, area = (_numbers(annotation.get(key) or []) for key in ("keypoints", "bbox", "area"))
        if values is None or box is None or area is None or not _is_sound(box):
            fix = "Write bbox as [left, top, width, height] and keypoints as x, y, v, in pixels."
            raise invalid("its bbox, keypoints or area are not numbers of the expected form", fix)
        if len(values) not in (0, 3 * len(own)):
            cause = f"`keypoints` has {len(values)} numbers, but {len(own)} keypoints need {3 * len(own)}"
            raise invalid(
                cause, "Give x, y and v for each, with 0, 0, 0 if unlabelled.", "pose-keypoint-count"
            )
        points = np.zeros((len(self._skeleton.keypoints), 3))
        points[own[: len(values) // 3]] = values.reshape(-1, 3)
        points[np.isnan(points).any(axis=1)] = 0
        has_confidences = are_confidences(points[:, 2])
        points[:, 2] = np.ceil(settle_flags(points[:, 2])).clip(0, 2)
        points[points[:, 2] == 0] = 0
        labelled = points[points[:, 2] > 0, :2]
        if len(labelled) > 1 and np.abs(labelled).max() <= 1:
            cause = "every keypoint lies within the first pixel, so they must be shares of the image"
            raise invalid(cause, "Multiply them by the image's width and height.", "pose-coords-out-of-range")
        if len(box) and box[2:].all():
            corners = np.concatenate([box[:2], box[:2] + box[2:]])
        elif len(labelled):
            box = np.full(4, np.nan)
            corners = np.concatenate([labelled.min(axis=0) - 1, labelled.max(axis=0) + 1])
        else:
            return _Annotation(Objects.none(len(points)), box, has_confidences)
        crowd = annotation.get("iscrowd") in (1, "1")
        objects = Objects(
            np.array([number]), corners[None], points[None], np.array([np.nansum(area)]), np.array([crowd])
        )
        return _Annotation(objects, box, has_confidences)


def _listed(record: Record, key: str) -> list[Any]:
    value = record.get(key)
    return value if isinstance(value, list) else []


def _is_sound(box: Floats) -> bool:
    return len(box) in (0, 4) and not np.isnan(box).any() and not (box[2:] < 0).any()


def _numbers(value: Any) -> Floats | None:
    with suppress(*_MALFORMED):
        numbers = np.array(value, dtype=np.float64).ravel()
        if not (np.abs(numbers) > _LARGEST_NUMBER).any():
            return numbers
    return None


def _image_folder(path: Path, names: Sequence[str]) -> Path:
    """The file does not say where its images are, so look in the usual places."""
    words = re.split(r"[_.-]", path.stem)
    splits = [*dict.fromkeys([path.stem, words[-1], *words]), path.parent.name, ""]
    folders = [
        base / images / split
        for split in splits
        for base in (path.parent, path.parent.parent)
        for images in ("images", "")
    ]
    probes = names[:: max(len(names) // _PROBES, 1)]
    hits = [
        sum(bool(find(name, [folder])) for name in probes) if folder.is_dir() else 0 for folder in folders
    ]
    if names and not any(hits):
        cause = f"its images, such as {names[0]}, are not in any of the usual places"
        fix = f"Put them beside this file, or in {path.parent.parent / 'images' / words[-1]}."
        raise refuse("image-missing", path, cause, fix)
    # The file's own folder comes first, since other splits may have images of the same names.
    beside = hits[folders.index(path.parent)] == max(hits)
    return path.parent if beside else folders[hits.index(max(hits))]
