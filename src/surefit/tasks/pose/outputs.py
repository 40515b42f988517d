"""The files that `predict --out` writes: pictures, tables of tracks, COCO results and YOLO labels."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from fractions import Fraction
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from surefit.core.files import to_json, writing
from surefit.core.outputs import OutputFolder
from surefit.core.problems import warning
from surefit.core.written import Report
from surefit.data.pose import Skeleton
from surefit.data.pose.formats import deeplabcut, sleap
from surefit.data.pose.instance import Instance, coco_result
from surefit.data.pose.tracks import Tracks
from surefit.data.pose.visibility import SURE_ENOUGH
from surefit.media.image import Pixels, Size
from surefit.media.video import VideoWriter
from surefit.tasks.pose.pictures import drawn

# Not `images` and `labels`, so that --out cannot overwrite a data set.
PICTURES, YOLO, COCO = "predicted-pictures", "predicted-labels", "predicted-coco.json"
KINDS = ("pictures", "coco", "yolo", "dlc", "slp")
_TRAIL = 30
_SECONDS_BETWEEN_TABLES, _TABLES_SHARE = 10, 0.02
"""Tables are written whole, for at most this share of the time, so that a killed process loses little."""


class Outputs(ExitStack):
    def __init__(
        self, folder: OutputFolder, kinds: Sequence[str], skeleton: Skeleton, is_one_animal: bool
    ) -> None:
        super().__init__()
        self._is_one_animal = is_one_animal
        self.folder, self._kinds, self._skeleton = folder, kinds, skeleton
        self.draws = "pictures" in kinds
        self._add_to_coco: Callable[[str], None] | None = None
        self._separator = ""

    def add_labels(self, name: str, id: int | str | None, instances: Sequence[Instance], size: Size) -> None:
        if id is None:
            id = int(name) if name.isascii() and name.isdecimal() else name
        if "yolo" in self._kinds:
            self.folder.write(
                f"{YOLO}/{name}.txt", "".join(f"{yolo_row(each, size)}\n" for each in instances)
            )
        if "coco" in self._kinds:
            add = self._add_to_coco = self._add_to_coco or self._open_coco()
            categories = self._skeleton.category_ids or range(1, len(self._skeleton.classes) + 1)
            for instance in instances:
                result = coco_result(instance, id, categories[instance["class"]])
                add(f"{self._separator}\n{to_json(result, ascii_only=True)}")
                self._separator = ","

    def _open_coco(self) -> Callable[[str], None]:
        add = self.enter_context(self.folder.stream(COCO))
        add("[")
        self.callback(add, "\n]\n")
        return add

    def add_picture(self, name: str, pixels: Pixels, instances: Sequence[Instance]) -> Path:
        name = f"{PICTURES}/{name}.jpg"
        with self.folder.draft(name) as draft, writing(self.folder.path / name, "this picture"):
            drawn(pixels, instances, self._skeleton).save(draft, quality=92)
        return self.folder.path / name

    def open_video(
        self, name: str, rate: Fraction, stack: ExitStack
    ) -> Callable[[Pixels, Sequence[Instance]], None]:
        """The frames so far are kept, however the prediction ends."""
        own = ExitStack()
        stack.callback(own.close)
        video = VideoWriter(own.enter_context(self.folder.draft(f"{PICTURES}/{name}.mp4")), rate, own)
        recent: deque[dict[int, tuple[float, float]]] = deque(maxlen=_TRAIL)

        def add(pixels: Pixels, instances: Sequence[Instance]) -> None:
            recent.append({each["track"]: _centre(each["box"]) for each in instances if "track" in each})
            trails = {track: [frame[track] for frame in recent if track in frame] for track in recent[-1]}
            video.add(np.asarray(drawn(pixels, instances, self._skeleton, trails=trails)))

        return add

    def open_tables(
        self, name: str, video: Path | None, stack: ExitStack, report: Report
    ) -> Callable[[list[Instance], Path | None], None]:
        """NAME-dlc.csv and NAME.slp, which are written once more however the prediction ends."""
        if not self.tables(name):
            return lambda *_: None
        with writing(self.folder.path, "the table"):
            self.folder.path.mkdir(parents=True, exist_ok=True)
            tracks = Tracks(self._skeleton, stack.enter_context(TemporaryFile(dir=self.folder.path)), video)  # noqa: SIM115
        due = time.monotonic() + _SECONDS_BETWEEN_TABLES

        def add(instances: list[Instance], image: Path | None) -> None:
            nonlocal due
            with writing(self.folder.path, "the table"):
                tracks.add(instances)
            tracks.images += [image] if image else []
            if (now := time.monotonic()) > due:
                self._write_tables(name, tracks)
                due = now + max(_SECONDS_BETWEEN_TABLES, (time.monotonic() - now) / _TABLES_SHARE)

        def finish() -> None:
            self._write_tables(name, tracks)
            if "dlc" in self._kinds and len(tracks.lengths) > deeplabcut.MOST_INDIVIDUALS:
                cause = (
                    f"it holds only the {deeplabcut.MOST_INDIVIDUALS} longest of {len(tracks.lengths):,} "
                    "tracks"
                )
                fix = "Say how many animals there are, as with decode.animals=4."
                report(warning("too-many-tracks", self.folder.path / f"{name}-dlc.csv", cause, fix))

        stack.callback(finish)
        return add

    def tables(self, name: str) -> dict[str, str]:
        """The files' names, by kind."""
        names = {"dlc": f"{name}-dlc.csv", "slp": f"{name}.slp"}
        return {kind: file for kind, file in names.items() if kind in self._kinds}

    def _write_tables(self, name: str, tracks: Tracks) -> None:
        writers = {
            "dlc": partial(deeplabcut.write, is_one_animal=self._is_one_animal),
            "slp": partial(sleap.write),
        }
        for kind, file in self.tables(name).items() if tracks.count else ():
            with self.folder.draft(file) as draft, writing(self.folder.path / file, "the table"):
                writers[kind](draft, tracks)


def _centre(box: Sequence[float]) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def yolo_row(instance: Instance, size: Size) -> str:
    """As a label, so that it can be corrected and trained on. An unsure keypoint is left unlabelled."""
    low, high = np.reshape(instance["box"], (2, 2)) / size
    box = " ".join(f"{value:.6f}" for value in (*(low + high) / 2, *(high - low)))
    points = (
        f"{x / size[0]:.6f} {y / size[1]:.6f} 2" if score >= SURE_ENOUGH else "0 0 0"
        for x, y, score in instance["keypoints"]
    )
    return " ".join([str(instance["class"]), box, *points])
