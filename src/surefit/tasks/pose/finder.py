"""From frames to instances: in one look at a whole frame, or in two at a large one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from surefit.data.pose import Objects, Skeleton
from surefit.data.pose.instance import Instance
from surefit.data.pose.objects import Floats
from surefit.data.pose.skeleton import SINGLE
from surefit.kernels.upload import upload
from surefit.media.image import Pixels, Size, shrink
from surefit.models.pose.detector import Detections, Detector
from surefit.models.pose.loading import Crops, PoseConfig
from surefit.models.pose.network import Maps, PoseNetwork
from surefit.models.pose.sizes import CELL, OVERVIEW_LENGTH
from surefit.predictor import device_of, groups_of
from surefit.tasks.pose.geometry import Affine, fitting, placing, resized, size_of, warp
from surefit.tasks.pose.settings import DetectionSettings

_WORTH_A_LOOK, _SURE = 0.08, 0.4
_IN_A_CROP = 8
_SURELY_WHOLE = 0.6
"""An animal within so many lengths of a crop's centre is not cut by its edge."""
_SAME_ANIMAL = 0.2
"""Two poses are one animal if their keypoints differ by less than this share of its length."""
_MOST_MERGED = 4000
_PIXELS_PER_PASS = 300_000
Frame = tuple[Pixels, Size]
"""The pixels as `Finder.shrunk` gives them, and the size that they had."""


class Found(NamedTuple):
    """By object, best first."""

    scores: Floats
    classes: Floats
    boxes: Floats
    """By corner and axis."""
    keypoints: Floats

    def chosen(self, rows: np.ndarray | list[int]) -> "Found":
        return Found(*(part[rows] for part in self))

    def mapped_back(self, affine: Affine) -> "Found":
        """For a map that only shifts and stretches."""
        boxes, places = (
            (each - affine[:, 2]) / affine.diagonal() for each in (self.boxes, self.keypoints[..., :2])
        )
        return self._replace(boxes=boxes, keypoints=np.concatenate([places, self.keypoints[..., 2:]], axis=2))

    @property
    def centres(self) -> Floats:
        return self.boxes.mean(axis=1)


class Finder:
    def __init__(
        self,
        network: PoseNetwork,
        config: PoseConfig,
        decode: DetectionSettings,
        usual_score: float | None = None,
        batch_scale: int = 1,
        exported: Callable[[torch.Tensor, int], Detections] | None = None,
    ) -> None:
        """`usual_score` is the lowest that is reported, unless `decode` says otherwise.

        `exported` detects so many objects in some images, in place of a network without weights.
        """
        usual_score = usual_min_score(config) if usual_score is None else usual_score
        self._network, self._config, self._decode = network, config, decode
        self._least = usual_score if decode.min_score is None else decode.min_score
        self.frames_per_pass = batch_scale * max(_PIXELS_PER_PASS // config.image_size**2, 1)
        classes = config.skeleton.classes
        self.lone = [n for n in config.lone if decode.animals is None or classes[n] == SINGLE]
        self.animals = decode.animals or int(
            any(classes[n] != SINGLE for n in self.lone) and len(self.lone) == len(classes)
        )
        """How many there are, or 0 if that is not known."""
        self._detector = cache(lambda most: Detector(network, config, most, decode.max_overlap))
        self._detect = exported or (lambda images, most: self._detector(most)(images))
        self._most = 1 if self.animals == len(classes) == 1 else decode.max_objects

    @property
    def longest_side(self) -> int | None:
        """At which to read an image."""
        return None if self._config.crops else self._config.image_size

    def shrunk(self, pixels: Pixels) -> Pixels:
        crops = self._config.crops
        return resized(pixels, crops.zoom) if crops else shrink(pixels, self._config.image_size)

    def __call__(self, frames: Sequence[Frame]) -> list[list[Instance]]:
        if crops := self._config.crops:
            shown = [pixels for pixels, _ in frames]
            found = self._look_closely(
                shown, self._candidates(shown, crops.enlargement * crops.overview), crops
            )
        else:
            side = self._config.image_size
            found = list(
                self._look(((pixels, fitting(size_of(pixels), side)) for pixels, _ in frames), self._most)
            )
        return [
            self._instances(each, size_of(pixels), size)
            for each, (pixels, size) in zip(found, frames, strict=True)
        ]

    def follow(self, frame: Frame, before: Sequence[Instance]) -> list[Instance] | None:
        """From crops where the animals just were, which saves the tiles. None unless all are surely there."""
        (pixels, size), crops = frame, self._config.crops
        if not crops or not self._are_all(before):
            return None
        boxes = np.array([each["box"] for each in before]).reshape(-1, 2, 2)
        [found] = self._look_closely([pixels], [boxes.mean(axis=1) * size_of(pixels) / size], crops)
        instances = self._instances(found, size_of(pixels), size)
        return instances if self._are_all(instances) else None

    def _are_all(self, instances: Sequence[Instance]) -> bool:
        is_known = self.animals and not self._config.skeleton.classes[1:]
        return bool(is_known) and sum(each["score"] >= _SURE for each in instances) == self.animals

    def in_maps(self, maps: Maps, sizes: Sequence[tuple[Size, Size]]) -> list[list[Instance]]:
        """For whole frames that the network has seen already. Each has its shrunk size and its full one."""
        found = _on_host(self._detector(self._most).decode(maps))
        return [
            self._instances(each.mapped_back(fitting(small, self._config.image_size)), small, size)
            for each, (small, size) in zip(found, sizes, strict=True)
        ]

    def _look(self, views: Iterable[tuple[Pixels, Affine]], most: int) -> Iterator[Found]:
        """What each view shows, in the pixels that it was taken from. Only a few are in memory at once."""
        side, device = self._config.image_size, device_of(self._network)
        for group in groups_of(views, self.frames_per_pass):
            squares = np.stack([warp(pixels, affine, (side, side)) for pixels, affine in group])
            found = _on_host(self._detect(as_input(upload(torch.from_numpy(squares), device)), most))
            yield from (each.mapped_back(affine) for each, (_, affine) in zip(found, group, strict=True))

    def _look_closely(self, frames: Sequence[Pixels], centres: Sequence[Floats], crops: Crops) -> list[Found]:
        zoom, middle = crops.enlargement, np.full(2, self._config.image_size / 2)
        views = (
            (pixels, placing(at, middle, zoom))
            for pixels, own in zip(frames, centres, strict=True)
            for at in own
        )
        looks = self._look(views, _IN_A_CROP)
        return [_merged([next(looks) for _ in own], own, crops.length / zoom) for own in centres]

    def _candidates(self, frames: Sequence[Pixels], zoom: float) -> list[Floats]:
        """In each frame, the places that deserve a closer look. There is always one."""
        side, overviews = self._config.image_size, [resized(pixels, zoom) for pixels in frames]
        zoom, middle = max(zoom, 1), np.full(2, side / 2)
        tiles = [_tile_centres(size_of(pixels), side / zoom) for pixels in overviews]
        views = (
            (pixels, placing(at, middle, zoom))
            for pixels, own in zip(overviews, tiles, strict=True)
            for at in own
        )
        looks, candidates = self._look(views, self._decode.max_objects), []
        for pixels, overview, own in zip(frames, overviews, tiles, strict=True):
            found = _merged([next(looks) for _ in own], own, OVERVIEW_LENGTH, reach=np.inf)
            wanted = max(int((found.scores >= _WORTH_A_LOOK).sum()), self.animals, 1)
            most = min(self._decode.max_objects, 2 * self.animals + 2 if self.animals else np.inf)
            places = found.centres[: int(min(wanted, most))] if len(found.scores) else own[:1]
            candidates.append(places * np.divide(size_of(pixels), size_of(overview)))
        return candidates

    def _instances(self, found: Found, small: Size, size: Size) -> list[Instance]:
        skeleton, stretch = self._config.skeleton, np.divide(size, small)
        boxes = (found.boxes * stretch).clip(0, size).round(2)
        rows = self._reported(
            found, (boxes[:, 1] > boxes[:, 0]).all(axis=1)
        )  # The others lie in the padding.
        places = (found.keypoints[rows, :, :2] * stretch).clip(0, size).round(2)
        instances = []
        for row, own in zip(rows, places, strict=True):
            number, scores = int(found.classes[row]), np.zeros(len(own))
            parts = list(skeleton.parts_of(number))
            scores[parts] = found.keypoints[row, parts, 2].round(4)
            instances.append(
                {
                    "class": number,
                    "name": skeleton.classes[number],
                    "score": round(float(found.scores[row]), 5),
                    "box": boxes[row].ravel().tolist(),
                    "keypoints": np.column_stack([own, scores]).tolist(),
                }
            )
        return instances

    def _reported(self, found: Found, is_inside: ArrayLike) -> list[int]:
        """What is known to be there needs no high score, unless the user has asked for one."""
        asked, names = self._decode.min_score, self._config.skeleton.classes
        room = dict.fromkeys(self.lone, 1) | {-1: self._decode.animals or self._decode.max_objects}
        rows = []
        for row in np.flatnonzero(is_inside).tolist():
            number = int(found.classes[row])
            group = number if number in self.lone else -1
            is_known = names[number] != SINGLE and (group >= 0 or self._decode.animals == 1)
            usual = 0 if is_known else min(self._least, _WORTH_A_LOOK if self._decode.animals else 1)
            if room[group] and found.scores[row] >= (usual if asked is None else asked):
                room[group] -= 1
                rows.append(row)
        return rows[: self._decode.max_objects]


def usual_min_score(config: PoseConfig) -> float:
    """In a crop that is centred on it, an animal scores higher than anywhere in a whole frame."""
    return 0.4 if config.crops else 0.25


def as_input(pixels: torch.Tensor) -> torch.Tensor:
    return pixels.permute(0, 3, 1, 2) / 255


def labels_as_instances(objects: Objects, skeleton: Skeleton) -> list[Instance]:
    """For drawing. They have no score."""
    return [
        {"class": number, "name": skeleton.classes[number], "box": box.tolist(), "keypoints": points.tolist()}
        for number, box, points in zip(objects.classes.tolist(), objects.boxes, objects.points, strict=True)
    ]


def _on_host(detections: Detections) -> list[Found]:
    parts = [part.cpu().numpy().astype(np.float64) for part in detections]
    return [
        Found(scores, classes, boxes.reshape(-1, 2, 2), keypoints).chosen(scores > 0)
        for scores, classes, boxes, keypoints in zip(*parts, strict=True)
    ]


def _tile_centres(size: Size, side: float) -> Floats:
    """Neighbours overlap by more than an animal, so that one of them shows it whole."""
    step = max(side - 1.25 * OVERVIEW_LENGTH, side / 2)
    counts = [int(np.ceil(max(length - side, 0) / step)) + 1 for length in size]
    axes = [
        np.linspace(side / 2, length - side / 2, count) if count > 1 else np.array([length / 2])
        for length, count in zip(size, counts, strict=True)
    ]
    return np.rint(np.stack(np.meshgrid(*axes), axis=2).reshape(-1, 2))


def _merged(looks: Sequence[Found], centres: Floats, length: float, reach: float = _SURELY_WHOLE) -> Found:
    """Each animal once, as the look whose centre is nearest saw it."""
    parts = []
    for number, found in enumerate(looks):
        distances = np.linalg.norm(found.centres[:, None] - centres, axis=2)
        limit = np.minimum(distances.min(axis=1) + CELL, reach * length)
        parts.append(found.chosen(distances[:, number] <= limit))
    every = Found(*map(np.concatenate, zip(*parts, strict=True)))
    # From afar the keypoints are too rough to compare.
    poses = every.keypoints[..., :2] if np.isfinite(reach) else every.centres[:, None]
    kept: list[int] = []
    for row in np.argsort(-every.scores, kind="stable")[:_MOST_MERGED].tolist():
        gaps = np.linalg.norm(poses[kept] - poses[row], axis=2).mean(axis=1)
        shifts = np.linalg.norm(every.centres[kept] - every.centres[row], axis=1)
        is_same = (gaps < _SAME_ANIMAL * length) | (shifts < CELL)
        if not (is_same & (every.classes[kept] == every.classes[row])).any():
            kept.append(row)
    return every.chosen(kept)
