"""The frames to label next, with drafts as a DeepLabCut project, for SLEAP, or as YOLO labels."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import yaml
from PIL import Image

from surefit.core.cache import quick_digest
from surefit.core.extras import has_extra
from surefit.core.files import writing
from surefit.core.outputs import OutputFolder
from surefit.core.problems import SurefitError
from surefit.data.corpus import row_hash
from surefit.data.pose import PoseCorpus
from surefit.data.pose.formats import deeplabcut, sleap
from surefit.data.pose.frames import frame_content
from surefit.data.pose.inputs import picture_inputs
from surefit.data.pose.instance import Instance
from surefit.data.pose.tracks import Tracks
from surefit.media.image import Pixels, read_image
from surefit.media.video import VideoReader, is_video
from surefit.predictor import Request
from surefit.suggester import MOST_CANDIDATES, Candidate, Features, Suggester
from surefit.tasks.pose.geometry import size_of
from surefit.tasks.pose.outputs import yolo_row
from surefit.tasks.pose.pixels import area_resize
from surefit.tasks.pose.predictor import PosePredictor

_FRAMES_A_PICK, _FEWEST_FRAMES = 25, 500
_LABELLED_SAMPLED = 100
_THUMBNAIL = 8


class PoseSuggester(Suggester[PosePredictor, PoseCorpus]):
    def candidates(self, request: Request) -> Iterator[Candidate]:
        paths = [
            each.path
            for each in picture_inputs(request.paths, self.predictor.settings.data.encoding, self.reporter)
        ]
        videos, images = (
            [path for path in paths if is_video(path.name) == wanted] for wanted in (True, False)
        )
        self._known = {content for corpus in self.labelled for content in corpus.contents.tolist()}
        self._extracted = {
            (path.parent.name, path.stem.lstrip("img0")) for corpus in self.labelled for path in corpus.images
        }
        most = min(max(_FRAMES_A_PICK * self.count, _FEWEST_FRAMES), max(MOST_CANDIDATES, 2 * self.count))
        self.reporter.phase(
            "looking at the images", len(sample := images[:: math.ceil(len(images) / most) or 1])
        )
        for path in (*sample, *videos):
            try:
                yield from (
                    self._of_video(path, math.ceil(most / len(videos)))
                    if is_video(path.name)
                    else self._of_image(path)
                )
            except SurefitError as error:
                self.reporter.problem(error.problems[0].as_warning())

    def _of_image(self, path: Path) -> Iterator[Candidate]:
        pixels, _ = read_image(path)
        self.reporter.advance()
        if row_hash(path.read_bytes()) in self._known:
            self.already_labelled += 1
        else:
            yield self._candidate(path, pixels)

    def _of_video(self, path: Path, most: int) -> Iterator[Candidate]:
        with ExitStack() as stack:
            video, digest, number = VideoReader(path, stack), quick_digest(path), 0
            step = max(math.ceil(video.length / most), 1) if video.length else round(video.rate) or 1
            self.reporter.phase(f"looking at {path.name}", video.length or None)

            def is_wanted(at: int) -> bool:
                nonlocal number
                number = at
                self.reporter.advance()
                # DeepLabCut names a frame for its video and its number.
                is_known = (
                    frame_content(digest, at) in self._known
                    or (path.stem, str(at).lstrip("0")) in self._extracted
                )
                self.already_labelled += is_known
                return at % step == 0 and not is_known

            for _, pixels in video.frames(is_wanted):
                yield replace(self._candidate(path, pixels), part={"frame": number})

    def _candidate(self, path: Path, pixels: Pixels) -> Candidate:
        finder, skeleton = self.predictor.finder, self.predictor.config.skeleton
        [found] = finder([(finder.shrunk(pixels), size_of(pixels))])
        doubts = [
            1 - np.mean([each["keypoints"][part][2] for part in skeleton.parts_of(each["class"])])
            for each in found
        ]
        look = area_resize(pixels, (_THUMBNAIL,) * 2).mean(axis=2).ravel() / 255
        features = np.concatenate([_pose_features(found, doubts, len(skeleton.keypoints)), look]).astype(
            np.float32
        )
        return Candidate(str(path), float(max(doubts, default=0.5)), features, found)

    def labelled_features(self) -> list[Features]:
        images, features = [corpus.images[row] for corpus in self.labelled for row in corpus.usable()], []
        self.reporter.phase(
            "looking at what is labelled", len(sample := images[:: len(images) // _LABELLED_SAMPLED + 1])
        )
        for path in sample:
            with suppress(SurefitError):
                features.append(self._candidate(path, read_image(path)[0]).features)
            self.reporter.advance()
        return features

    def write_drafts(self, picks: Sequence[Candidate], folder: OutputFolder) -> list[Path]:
        usual = ("dlc", "slp") if has_extra("sleap") else ("dlc",)
        kinds = self.predictor.settings.decode.write or usual
        skeleton, files = self.predictor.config.skeleton, []
        by_folder = self._write_images(picks, folder, "yolo" in kinds)

        def write_table(name: str, drafts: list[tuple[Path, list[Instance]]], write: partial[None]) -> None:
            with folder.draft(name) as draft, writing(folder.path, "the drafts"), TemporaryFile() as spool:
                tracks = Tracks(skeleton, spool, images=[image for image, _ in drafts])
                for _, found in drafts:
                    tracks.add(found)
                write(draft, tracks)
            files.append(folder.path / name)

        if "dlc" in kinds:
            write = partial(
                deeplabcut.write, is_one_animal=self.predictor.finder.animals == 1, as_labels=True
            )
            for name, drafts in by_folder.items():
                write_table(f"labeled-data/{name}/CollectedData_{deeplabcut.SCORER}.csv", drafts, write)
            links = [[skeleton.keypoints[end] for end in link] for link in skeleton.links]
            config = {"scorer": deeplabcut.SCORER, "bodyparts": list(skeleton.keypoints), "skeleton": links}
            folder.write("config.yaml", yaml.safe_dump(config, allow_unicode=True, sort_keys=False))
        if "slp" in kinds:
            write_table(
                "drafts.slp", [each for drafts in by_folder.values() for each in drafts], partial(sleap.write)
            )
        if "yolo" in kinds:
            described = {
                "train": "labeled-data",
                "names": list(skeleton.classes),
                "kpt_names": list(skeleton.keypoints),
            }
            text = yaml.safe_dump(described | {"kpt_shape": [len(skeleton.keypoints), 3]}, allow_unicode=True)
            files.append(folder.write("data.yaml", f"# The labels are a model's drafts.\n{text}"))
        return files

    def _write_images(
        self, picks: Sequence[Candidate], folder: OutputFolder, with_labels: bool
    ) -> dict[str, list[tuple[Path, list[Instance]]]]:
        by_input: dict[Path, dict[Any, list[Instance]]] = defaultdict(dict)
        by_folder = defaultdict(list)
        for pick in picks:
            by_input[Path(pick.input)][pick.part.get("frame")] = pick.draft
        self.reporter.phase("writing the drafts", len(picks))
        for path, drafts in by_input.items():
            with ExitStack() as stack:
                if None in drafts:
                    own, frames = (
                        "images",
                        iter([(folder.stem_for(path.stem), read_image(path)[0], drafts[None])]),
                    )
                else:
                    own, found = (
                        folder.stem_for(path.stem, "/"),
                        VideoReader(path, stack).frames(drafts.__contains__),
                    )
                    frames = (
                        (f"img{n:06d}", pixels, drafts[n])
                        for n, (_, pixels) in zip(sorted(drafts), found, strict=False)
                    )
                for stem, pixels, instances in frames:
                    with (
                        folder.draft(name := f"labeled-data/{own}/{stem}.png") as draft,
                        writing(folder.path, "the drafts"),
                    ):
                        Image.fromarray(pixels).save(draft, compress_level=3)
                    if with_labels:
                        folder.write(
                            f"{name[:-4]}.txt",
                            "".join(f"{yolo_row(each, size_of(pixels))}\n" for each in instances),
                        )
                    by_folder[own].append((folder.path / name, instances))
                    self.reporter.advance()
        return by_folder


def _pose_features(found: list[Instance], doubts: Sequence[float], keypoints: int) -> np.ndarray:
    """Of the animal that the model is least sure of, in its own lengths."""
    if not found:
        return np.zeros(2 * keypoints)
    hardest = found[int(np.argmax(doubts))]
    low, high = np.reshape(hardest["box"], (2, 2))
    return ((np.array(hardest["keypoints"])[:, :2] - (low + high) / 2) / max(*(high - low), 1)).ravel()
