"""An index of labelled images. The labels are held in memory; the images stay on disk."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from surefit.core.problems import Problem
from surefit.data.corpus import Corpus, row_hash
from surefit.data.pose.conform import conform
from surefit.data.pose.listing import Entry, Listing
from surefit.media.image import Size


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
        self.guesses: list[Problem] = []
        """Made in matching its labels to others'."""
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
        for name in ("images", "videos", "_places", "image_sizes", "objects", "guesses"):
            setattr(whole, name, [item for part in parts for item in getattr(part, name)])
        return whole

    def where(self, example: int) -> str:
        return self._places[example]

    def recordings(self) -> NDArray[np.uint64] | None:
        if not any(self.videos):
            return None
        named = zip(self.videos, self.contents.tolist(), strict=True)
        return np.array([row_hash(video) if video else content for video, content in named], np.uint64)

    def recording_name(self, example: int) -> str:
        return Path(self.videos[example] or self.images[example]).name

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
