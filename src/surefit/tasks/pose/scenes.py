"""Images with their labels, shrunk as the model sees them and kept in memory while there is room."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from threading import Lock

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from surefit.core.problems import refuse
from surefit.data.pose import Objects, PoseCorpus
from surefit.data.pose.objects import Floats
from surefit.media.image import Pixels, Size, read_image
from surefit.models.pose.loading import PoseConfig
from surefit.tasks.pose.augment import Scene
from surefit.tasks.pose.geometry import crop, resized, size_of

_BLOBS, _BLOB_SIGMA, _BLOB_REACH = 60, 1.5, 15
_SMOOTH, _SLOPE, _BEND = (1, 2, 1), (-1, 0, 1), (1, -2, 1)
"""Sobel's kernels."""


class Scenes:
    def __init__(self, config: PoseConfig, room: float) -> None:
        self._config, self._room = config, room
        self._kept: dict[Path, list[Pixels]] = {}
        self._blobs: dict[int, Floats] = {}
        self._lock = Lock()

    def get(self, corpus: PoseCorpus, example: int) -> Scene:
        objects, size, crops = corpus.objects[example], corpus.image_sizes[example], self._config.crops
        pixels, *overview = self._views(corpus.images[example], size)
        if not crops:
            return Scene(pixels, _fitted(objects, size, pixels))
        zoom = crops.enlargement
        wide = Scene(overview[0], _fitted(objects, size, overview[0]), max(zoom * crops.overview, 1))
        return Scene(pixels, _fitted(objects, size, pixels), zoom, wide)

    def with_blobs(self, train: PoseCorpus, example: int) -> Scene:
        """For augmentation, which aims some crops at them. They depend on the row's labels."""
        scene = self.get(train, example)
        if not scene.overview:
            return scene
        if example not in self._blobs:
            self._blobs[example] = _blobs(scene.overview)
        return replace(scene, blobs=self._blobs[example])

    def _views(self, path: Path, size: Size) -> list[Pixels]:
        if views := self._kept.get(path):
            return views
        crops = self._config.crops
        pixels, size_now = read_image(path, None if crops else self._config.image_size)
        if size_now != size:
            cause = f"{path.name} has changed its size since it was checked"
            raise refuse("image-size-mismatch", path, cause, "Leave the data as it is during a run.")
        views = [resized(pixels, crops.zoom) if crops else pixels]
        views += [resized(views[0], crops.enlargement * crops.overview)] if crops else []
        with self._lock:
            if path not in self._kept and (needed := sum(view.nbytes for view in views)) <= self._room:
                self._kept[path] = views
                self._room -= needed
        return views


def _blobs(scene: Scene) -> Floats:
    """The strongest outside the animals, by the determinant of the Hessian, which an edge does not raise."""
    bell = np.exp(-0.5 * (np.arange(-6, 7) / _BLOB_SIGMA) ** 2)
    bell /= bell.sum()
    grey = _filtered(np.asarray(Image.fromarray(scene.pixels).convert("L"), float), bell, bell)
    across, down, mixed = (
        _filtered(grey, *kernels) for kernels in ((_BEND, _SMOOTH), (_SMOOTH, _BEND), (_SLOPE, _SLOPE))
    )
    strength = across * down - mixed**2
    for left, top, right, bottom in scene.objects.boxes.clip(0).astype(int):
        strength[top : bottom + 1, left : right + 1] = 0
    most = np.pad(strength, _BLOB_REACH)
    for _ in range(2):  # Down, and then across.
        most = np.ascontiguousarray(sliding_window_view(most, 2 * _BLOB_REACH + 1, axis=0).max(axis=2).T)
    rows, columns = np.nonzero((strength > 0) & (strength == most))
    best = np.argsort(-strength[rows, columns], kind="stable")[:_BLOBS]
    return np.column_stack([columns[best], rows[best]]) / size_of(scene.pixels)


def _filtered(grey: Floats, across: Iterable[float], down: Iterable[float]) -> Floats:
    for kernel in map(list, (down, across)):
        padded = np.pad(grey, ((len(kernel) // 2,) * 2, (0, 0)), mode="reflect")
        grey = np.transpose(sum(weight * padded[at : at + len(grey)] for at, weight in enumerate(kernel)))
    return grey


def _fitted(objects: Objects, size: Size, pixels: Pixels) -> Objects:
    width, height = size_of(pixels)
    return crop(objects.stretched(width / size[0], height / size[1]), (width, height))
