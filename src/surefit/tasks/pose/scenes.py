"""Images with their labels, shrunk as the model sees them and kept in memory while there is room."""

from pathlib import Path
from threading import Lock

from surefit.core.problems import refuse
from surefit.data.pose import Objects, PoseCorpus
from surefit.media.image import Pixels, Size, read_image
from surefit.models.pose.loading import PoseConfig
from surefit.tasks.pose.augment import Scene
from surefit.tasks.pose.geometry import crop, resized, size_of


class Scenes:
    def __init__(self, config: PoseConfig, room: float) -> None:
        self._config, self._room = config, room
        self._kept: dict[Path, list[Pixels]] = {}
        self._lock = Lock()

    def get(self, corpus: PoseCorpus, example: int) -> Scene:
        objects, size, crops = corpus.objects[example], corpus.image_sizes[example], self._config.crops
        pixels, *overview = self._views(corpus.images[example], size)
        if not crops:
            return Scene(pixels, _fitted(objects, size, pixels))
        zoom = max(crops.zoom, 1)
        wide = Scene(overview[0], _fitted(objects, size, overview[0]), max(zoom * crops.overview, 1))
        return Scene(pixels, _fitted(objects, size, pixels), zoom, wide)

    def _views(self, path: Path, size: Size) -> list[Pixels]:
        if views := self._kept.get(path):
            return views
        crops = self._config.crops
        pixels, size_now = read_image(path, None if crops else self._config.image_size)
        if size_now != size:
            cause = f"{path.name} has changed its size since it was checked"
            raise refuse("image-size-mismatch", path, cause, "Leave the data as it is during a run.")
        views = [resized(pixels, crops.zoom) if crops else pixels]
        views += [resized(views[0], max(crops.zoom, 1) * crops.overview)] if crops else []
        with self._lock:
            if path not in self._kept and (needed := sum(view.nbytes for view in views)) <= self._room:
                self._kept[path] = views
                self._room -= needed
        return views


def _fitted(objects: Objects, size: Size, pixels: Pixels) -> Objects:
    width, height = size_of(pixels)
    return crop(objects.stretched(width / size[0], height / size[1]), (width, height))
