"""An index of labelled images. The labels are held in memory; the images stay on disk."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from surefit.core.problems import Problem
from surefit.core.reporter import Reporter
from surefit.data.corpus import Corpus, row_hash
from surefit.data.pose.boxes import Convention
from surefit.data.pose.conform import conform
from surefit.data.pose.skeleton import Skeleton
from surefit.media.image import Size

Floats = NDArray[np.float64]
ABSENT = -1
"""The visibility of a keypoint that is known not to be in the picture."""


@dataclass(frozen=True)
class Objects:
    """The objects in one image. Its top left corner is (0, 0), so the first pixel's centre is (0.5, 0.5)."""

    classes: NDArray[np.int64]
    boxes: Floats
    """Left, top, right and bottom. In a listing they are NaN if they are to follow from the keypoints."""
    points: Floats
    """For each object and keypoint: x, y, and 0 if unlabelled, 1 if hidden, 2 if visible, or `ABSENT`."""
    areas: Floats
    """The area of the object itself, or 0 if only its box is known."""
    crowds: NDArray[np.bool_]
    """A crowd is a region in which finding an object is neither right nor wrong."""

    @classmethod
    def none(cls, keypoints: int) -> "Objects":
        return cls(
            np.zeros(0, np.int64),
            np.zeros((0, 4)),
            np.zeros((0, keypoints, 3)),
            np.zeros(0),
            np.zeros(0, bool),
        )

    @classmethod
    def joined(cls, parts: Sequence["Objects"]) -> "Objects":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, chosen: NDArray[np.bool_] | NDArray[np.intp]) -> "Objects":
        return Objects(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @property
    def labelled(self) -> NDArray[np.bool_]:
        return self.points[..., 2] > 0

    @property
    def lengths(self) -> Floats:
        return (self.boxes[:, 2:] - self.boxes[:, :2]).max(axis=1)

    @property
    def hulls(self) -> Floats:
        """The box around each object's labelled keypoints. Without any, its edges are infinite."""
        places, labelled = self.points[..., :2], self.labelled[..., None]
        low = places.min(axis=1, where=labelled, initial=np.inf)
        return np.hstack([low, places.max(axis=1, where=labelled, initial=-np.inf)])

    def stretched(self, x: float, y: float) -> "Objects":
        return replace(
            self, boxes=self.boxes * (x, y, x, y), points=self.points * (x, y, 1), areas=self.areas * x * y
        )


@dataclass(frozen=True)
class Entry:
    """An image as its data set describes it."""

    image: Path
    where: str
    objects: Objects
    extent: Size | None = (1, 1)
    """The width and height of the image in the labels' units. None for pixels, of an unstated size."""
    fault: Problem | None = None
    written_boxes: Floats | None = None
    """The four numbers of each object's box as the data has them, or NaN if it has none."""
    has_confidences: bool = False
    """Whether its visibilities were made from a model's confidences."""
    format_1_objects: Objects | None = None
    """The labels as a run of format 1 read them, if that was otherwise."""
    video: str | None = None
    """What it is a frame of. The frames of one video are listed in their order."""
    content: int | None = None
    """Stands for the image's bytes, where those depend on the library that cut it from a video."""


@dataclass(frozen=True)
class Query:
    split: str
    keypoints: int | None
    """The count to expect where the data does not state it."""
    encoding: str | None
    unlabelled_is_background: bool
    reporter: Reporter


@dataclass(frozen=True)
class Listing:
    name: str
    skeleton: Skeleton
    entries: list[Entry]
    boxes: Convention
    """What the format means by a box's four numbers."""
    unlabelled_is_absent: bool = True
    """Whether the format's custom is to label every keypoint that is in the picture."""


@dataclass(frozen=True)
class Found:
    """What an image's file turned out to hold."""

    size: Size
    content: int


class PoseCorpus(Corpus):
    recording_noun = "video"
    spares_long_recordings = False

    def __init__(self, listing: Listing, images: Sequence[Found | Problem]) -> None:
        self.name, self.skeleton, entries = listing.name, listing.skeleton.completed(), listing.entries
        self.images = [entry.image for entry in entries]
        self.videos = [entry.video for entry in entries]
        self.unlabelled_is_absent = listing.unlabelled_is_absent
        self._places = [entry.where for entry in entries]
        self.sizes = np.ones(len(entries), np.float32)
        self.keys = np.array(list(map(_key, entries)), np.uint64)
        self._format_1_keys = np.array(list(map(_format_1_key, entries)), np.uint64)
        self.contents = np.zeros(len(entries), np.uint64)
        self.faults = {row: entry.fault for row, entry in enumerate(entries) if entry.fault}
        self.image_sizes: list[Size] = [(0, 0)] * len(entries)
        self.objects = [entry.objects for entry in entries]
        """In the pixels of the upright image."""
        for row, (entry, found) in enumerate(zip(entries, images, strict=True)):
            if isinstance(found, Problem):
                is_explained = entry.fault and entry.fault.id in ("image-missing", "video-unreadable")
                self.faults[row] = self.faults[row] if is_explained else found.at(entry.where)
            else:
                self.contents[row], self.image_sizes[row] = entry.content or found.content, found.size
                self._fit_labels(row, entry.extent or found.size, found.size)

    def joined(self, others: Sequence["PoseCorpus"]) -> "PoseCorpus":
        """The others' classes and keypoints are matched to these."""
        whole, parts = copy.copy(self), [self, *others]
        for other in others:
            conform(other, self.skeleton)
        whole.join_rows(parts)
        whole.unlabelled_is_absent = all(part.unlabelled_is_absent for part in parts)
        for name in ("images", "videos", "_places", "image_sizes", "objects"):
            setattr(whole, name, [item for part in parts for item in getattr(part, name)])
        return whole

    def where(self, example: int) -> str:
        return self._places[example]

    def recordings(self) -> NDArray[np.uint64] | None:
        if not any(self.videos):
            return None
        named = zip(self.videos, self.contents.tolist(), strict=True)
        return np.array([row_hash(video) if video else content for video, content in named], np.uint64)

    def revert_to_format_1(self) -> None:
        self.keys = self._format_1_keys

    def _fit_labels(self, row: int, extent: Size, size: Size) -> None:
        if extent not in ((1, 1), size):
            cause = "the labels are for an image of {} by {}, but it is {} by {}".format(*extent, *size)
            fix = "Use the image that was labelled, or correct its width and height and its labels."
            if extent == size[::-1]:
                fix = "It was labelled without its EXIF rotation. Remove that tag from the image."
            self.reject(row, "image-size-mismatch", cause, fix)
        self.objects[row] = self.objects[row].stretched(size[0] / extent[0], size[1] / extent[1])


def _key(entry: Entry) -> int:
    """The labels alone: the image is known by its content, whatever its name."""
    labels = (getattr(entry.objects, name) for name in ("classes", "boxes", "points", "areas", "crowds"))
    return row_hash(*(array.astype("<f4").tobytes() for array in labels))


def _format_1_key(entry: Entry) -> int:
    objects = entry.objects if entry.format_1_objects is None else entry.format_1_objects
    labels = (objects.classes.astype("<i8"), objects.boxes.astype("<f4"), objects.points.astype("<f4"))
    return row_hash(entry.image.stem, *(array.tobytes() for array in labels))
