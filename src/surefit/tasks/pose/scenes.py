"""Images with their labels, shrunk to the model's size and kept in memory while there is room."""

from pathlib import Path
from threading import Lock

from surefit.core.problems import refuse
from surefit.data.pose import PoseCorpus
from surefit.media.image import Pixels, read_image
from surefit.tasks.pose.augment import Scene
from surefit.tasks.pose.geometry import crop, size_of


class Scenes:
    def __init__(self, side: int, room: float) -> None:
        self._side, self._room = side, room
        self._kept: dict[Path, Pixels] = {}
        self._lock = Lock()

    def get(self, corpus: PoseCorpus, example: int) -> Scene:
        path, size = corpus.images[example], corpus.image_sizes[example]
        pixels = self._kept.get(path)
        if pixels is None:
            pixels, size_now = read_image(path, self._side)
            if size_now != size:
                cause = f"{path.name} has changed its size since it was checked"
                raise refuse("image-size-mismatch", path, cause, "Leave the data as it is during a run.")
            with self._lock:
                if path not in self._kept and pixels.nbytes <= self._room:
                    self._kept[path] = pixels
                    self._room -= pixels.nbytes
        width, height = size_of(pixels)
        objects = corpus.objects[example].stretched(width / size[0], height / size[1])
        return Scene(pixels, crop(objects, (width, height)))
