"""`predict`: images and videos in; instances, and the files that other tools read, out."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch.nn.functional import interpolate

from surefit.core.exports import Export
from surefit.core.extras import has_extra, require_extra
from surefit.core.outputs import OutputFolder
from surefit.core.prefetch import ahead
from surefit.core.problems import SurefitError, refuse
from surefit.data.pose.inputs import Input, picture_inputs
from surefit.data.pose.instance import Instance, scaled
from surefit.decoding.tracking import Tracker, smoothed
from surefit.media.image import Pixels, Size
from surefit.media.video import VideoReader, is_video
from surefit.models.pose.detector import Detections, Detector
from surefit.models.pose.folding import fold_batch_norms
from surefit.models.pose.loading import open_model, parse_pose_config
from surefit.models.pose.network import PoseNetwork
from surefit.predictor import Graph, Predictor, Request, Result, groups_of
from surefit.tasks.pose.finder import Finder
from surefit.tasks.pose.framing import with_zoom
from surefit.tasks.pose.geometry import GREY, size_of
from surefit.tasks.pose.outputs import KINDS, PICTURES, Outputs
from surefit.tasks.pose.settings import PoseSettings

if TYPE_CHECKING:
    from surefit.runtimes.onnx_pose import ExportedDetector

_MOST_PIXELS_DRAWN, _LARGE_PICTURE_SIDE = 40_000_000, 4096
_FRAMES_A_SEARCH = 30
Timed = tuple[float, Pixels]


class PosePredictor(Predictor[PoseSettings]):
    model: PoseNetwork
    fixed_by_export = ("data.image_size", "decode.max_objects", "decode.max_overlap")
    _exported: "ExportedDetector | None" = None

    def load(self, folder: Path) -> None:
        config, self.model = open_model(folder, self.settings.data.image_size)
        fold_batch_norms(self.model.eval())
        self.config = with_zoom(config, self.settings.data.zoom)

    def load_export(self, export: Export) -> None:
        from surefit.runtimes.onnx_pose import ExportedDetector

        self.config = with_zoom(parse_pose_config(export.card["config"]), self.settings.data.zoom)
        self._exported = ExportedDetector(export.path)

    @property
    def finder(self) -> Finder:
        """Made anew, since `decode` may be replaced between calls."""
        return Finder(self.model, self.config, self.settings.decode, None, self.batch_scale, self._exported)

    def unused_keys(self) -> dict[str, str]:
        return {"data.langs": "pose has no languages"} | self.settings.decode.unused_keys()

    def graph(self) -> Graph:
        decode, side = self.settings.decode, self.config.image_size
        crops = self.config.crops
        looks = {"zoom": crops.zoom, "overview_zoom": crops.zoom * crops.overview} if crops else {}
        generator = torch.Generator().manual_seed(0)

        def clouds(count: int) -> torch.Tensor:
            """Detail at every scale, so that no two cells tie."""
            layers = [torch.rand(count, 3, cells, cells, generator=generator) for cells in (4, 16, 64)]
            return torch.stack([interpolate(layer, side, mode="bilinear") for layer in layers]).mean(0)

        return Graph(
            Detector(self.model, self.config, decode.max_objects, decode.max_overlap),
            {"images": {0: "batch"}},
            list(Detections._fields),
            [(clouds(count),) for count in (2, 1, 3)],
            {
                "image_size": side,
                "padding": GREY,
                "ranked_by": "scores",
                **asdict(self.config.skeleton),
                **looks,
                "config": asdict(self.config),
            },
        )

    def predict(self, request: Request) -> Iterator[Result]:
        if request.texts:
            raise refuse("usage", "--text", "a pose model takes no text", "Give images, folders or videos.")
        found = request.expanded(
            lambda paths: picture_inputs(paths, self.settings.data.encoding, self.reporter)
        )
        inputs = [
            given
            if isinstance(given, Input)
            else Input(Path(given.name or f"input-{number}"), content=given.content)
            for number, given in enumerate(found, 1)
        ]
        if request.out:  # A folder of inputs may hold the pictures of an earlier run.
            own = (request.out / PICTURES).resolve()
            if not (inputs := [given for given in inputs if given.path.resolve().parent != own]):
                raise refuse("out-unusable", own, "pictures would replace the inputs", "Give another --out.")
        kinds = self._kinds() if request.out else []
        folder = OutputFolder(request.out or Path(), self.reporter.problem)
        with Outputs(folder, kinds, self.config.skeleton, self.finder.animals == 1) as outputs:
            done = 0
            add_row = cache(lambda: outputs.open_tables("predicted", None, outputs, self.reporter.problem))
            for are_videos, run in groupby(inputs, lambda given: is_video(given.path.name)):
                for group in groups_of(run, 1 if are_videos else self._frames_at_once):
                    self.reporter.phase("predicting", len(inputs))
                    self.reporter.advance(done)
                    if are_videos:
                        yield from self._or_failure(group[0], self._video(group[0], outputs))
                    else:
                        for given, result in zip(group, self._images(group, outputs), strict=True):
                            if "instances" in result:
                                add_row()(result["instances"], given.path)
                            yield result
                    done += len(group)

    @property
    def _frames_at_once(self) -> int:
        return self.batch_scale if self.config.crops else self.finder.frames_per_pass

    def _kinds(self) -> Sequence[str]:
        if (asked := self.settings.decode.write) is None:
            return [kind for kind in KINDS if kind != "slp" or has_extra("sleap")]
        if "slp" in asked:
            require_extra("sleap", "decode.write", "writing SLEAP's files")
        return asked

    def _or_failure(self, given: Input, results: Iterator[Result]) -> Iterator[Result]:
        try:
            yield from results
        except SurefitError as error:
            if error.problems[0].id == "out-unusable":
                raise
            yield self.failed(given.shown, error.problems[0])

    def _images(self, group: Sequence[Input], outputs: Outputs) -> Iterator[Result]:
        read, problems, finder = {}, {}, self.finder
        for number, given in enumerate(group):
            try:
                pixels, size = given.read(finder.longest_side)
                read[number] = finder.shrunk(pixels), size
            except SurefitError as error:
                problems[number] = error.problems[0]
        found = dict(zip(read, finder(list(read.values())), strict=True))
        for number, given in enumerate(group):
            if number in problems:
                yield self.failed(given.shown, problems[number])
            else:
                yield from self._or_failure(
                    given, self._image(given, read[number][1], found[number], outputs)
                )

    def _image(
        self, given: Input, size: Size, instances: list[Instance], outputs: Outputs
    ) -> Iterator[Result]:
        name = outputs.folder.stem_for(given.path.stem)
        outputs.add_labels(name, given.id, instances, size)
        result = {"input": given.shown, "width": size[0], "height": size[1], "instances": instances}
        if outputs.draws:
            pixels, _ = given.read(None if size[0] * size[1] <= _MOST_PIXELS_DRAWN else _LARGE_PICTURE_SIDE)
            shown = [scaled(instance, pixels.shape[1] / size[0]) for instance in instances]
            result["picture"] = str(outputs.add_picture(name, pixels, shown))
        yield result

    def _video(self, given: Input, outputs: Outputs) -> Iterator[Result]:
        name = outputs.folder.stem_for(given.path.stem)
        with ExitStack() as stack:
            video = VideoReader(given.path, stack)
            self.reporter.phase(f"predicting {given.path.name}", video.length or None)
            add_frame = outputs.open_video(name, video.rate, stack) if outputs.draws else None
            add_row = outputs.open_tables(f"predicted-{name}", given.path, stack, self.reporter.problem)
            files = [str(outputs.folder.path / file) for file in outputs.tables(f"predicted-{name}").values()]
            frames = stack.enter_context(closing(self.in_video(video.frames())))
            for number, ((seconds, pixels), instances) in enumerate(frames):
                width, height = size = size_of(pixels)
                outputs.add_labels(f"{name}_{number:06d}", None, instances, size)
                add_row(instances, None)
                if add_frame:
                    add_frame(pixels, instances)
                self.reporter.advance()
                frame = {"frame": number, "seconds": round(seconds, 3), "width": width, "height": height}
                result = {"input": given.shown, **frame, "instances": instances}
                yield result | {"files": files} if files and not number else result

    def in_video(self, frames: Iterable[Timed]) -> Generator[tuple[Timed, list[Instance]], None, None]:
        decode, finder = self.settings.decode, self.finder
        tracker = Tracker(decode.animals or 0, decode.max_gap, finder.lone)

        def followed() -> Iterator[tuple[Timed, list[Instance]]]:
            instances: list[Instance] = []
            for number, (frame, small) in enumerate(ready):
                # Now and then the whole frame is searched, in case a crop has settled on something else.
                near = finder.follow(small, instances) if number % _FRAMES_A_SEARCH else None
                yield frame, (instances := near or finder([small])[0])

        def searched() -> Iterator[tuple[Timed, list[Instance]]]:
            for group in groups_of(ready, self._frames_at_once):
                yield from zip(
                    (frame for frame, _ in group), finder([small for _, small in group]), strict=True
                )

        def found() -> Iterator[tuple[Timed, list[Instance]]]:
            for frame, instances in followed() if self.config.crops and finder.animals else searched():
                yield frame, tracker(instances) if decode.track else instances

        with ahead(
            ((frame, (finder.shrunk(frame[1]), size_of(frame[1]))) for frame in frames), self._frames_at_once
        ) as ready:
            yield from smoothed(found(), decode.smooth) if decode.track and decode.smooth else found()
