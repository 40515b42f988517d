"""Images with their labels, shrunk as the model sees them and kept in memory while there is room."""

from dataclasses import replace
from pathlib import Path
from threading import Lock

import cv2
import numpy as np

from surefit.core.problems import refuse
from surefit.data.pose import Objects, PoseCorpus
from surefit.data.pose.objects import Floats
from surefit.media.image import Pixels, Size, read_image
from surefit.models.pose.loading import PoseConfig
from surefit.tasks.pose.augment import Scene
from surefit.tasks.pose.geometry import crop, resized, size_of

_BLOBS, _BLOB_SIGMA = 60, 1.5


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
    grey = cv2.GaussianBlur(
        cv2.cvtColor(scene.pixels, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), _BLOB_SIGMA
    )
    across, down, mixed = (cv2.Sobel(grey, -1, *orders) for orders in ((2, 0), (0, 2), (1, 1)))
    strength = across * down - mixed**2
    for left, top, right, bottom in scene.objects.boxes.clip(0).astype(int):
        strength[top : bottom + 1, left : right + 1] = 0
    rows, columns = np.nonzero(
        (strength > 0) & (strength == cv2.dilate(strength, np.ones((31, 31), np.uint8)))
    )
    best = np.argsort(-strength[rows, columns], kind="stable")[:_BLOBS]
    return np.column_stack([columns[best], rows[best]]) / size_of(scene.pixels)


def _fitted(objects: Objects, size: Size, pixels: Pixels) -> Objects:
    width, height = size_of(pixels)
    return crop(objects.stretched(width / size[0], height / size[1]), (width, height))
