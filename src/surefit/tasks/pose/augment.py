"""Training examples: one warp and one change of colour for each image, alone or in a mosaic of four."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefit.data.pose.objects import Floats, Objects
from surefit.media.image import Pixels, Size
from surefit.tasks.pose.geometry import crop, fitting, move, placing, size_of, warp, window
from surefit.tasks.pose.pixels import mix_colours
from surefit.tasks.pose.settings import PoseDataSettings

_LUMA = np.array([0.299, 0.587, 0.114])
_AROUND_GREY = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / math.sqrt(3)
_MOSAIC_ZOOM = 0.75
_OVERVIEW_SHARE, _ELSEWHERE_SHARE = 0.3, 0.25
"""Of crops."""
_AT_A_BLOB = 0.75
"""Of those that look elsewhere. Most of a background is plain, and it is specks that pass for animals."""


@dataclass(frozen=True)
class Strengths:
    """Those that are chosen by the data."""

    rotate: float
    flip: float
    mosaic: float


@dataclass(frozen=True)
class Scene:
    pixels: Pixels
    objects: Objects
    zoom: float | None = None
    """Input pixels for each of its own. None fits it whole into the input."""
    overview: "Scene | None" = None
    """The same, as small as it is when animals are first looked for."""
    blobs: Floats | None = None
    """Where it has spots that stand out, as shares of its width and height."""


def fitted(scene: Scene, side: int) -> Scene:
    """The whole scene in a square, or a crop around its first object, unaugmented."""
    affine = fitting(size_of(scene.pixels), side)
    if scene.zoom:
        box = next(iter(scene.objects.boxes), np.array([0, 0, *size_of(scene.pixels)]))
        affine = placing((box[:2] + box[2:]) / 2, np.full(2, side / 2), scene.zoom)
    return Scene(warp(scene.pixels, affine, (side, side)), crop(move(scene.objects, affine), (side, side)))


@dataclass(frozen=True)
class Augmenter:
    settings: PoseDataSettings
    chosen: Strengths
    side: int
    mirror: tuple[int, ...]

    def __call__(self, scene: Scene, another: Callable[[], Scene], rng: np.random.Generator) -> Scene:
        if rng.random() < self.chosen.mosaic:
            return self._mosaic([scene, another(), another(), another()], rng)
        if scene.overview:
            return self._crop(scene, scene.overview, rng)
        return self._view(scene, np.array(size_of(scene.pixels)) / 2, (self.side, self.side), 1.0, rng)

    def _crop(self, close: Scene, overview: Scene, rng: np.random.Generator) -> Scene:
        """One network learns both looks: finding animals in the overview, and measuring each up close."""
        is_overview = rng.random() < _OVERVIEW_SHARE
        scene = overview if is_overview else close
        boxes = scene.objects.boxes[~scene.objects.crowds]
        blobs = close.blobs if close.blobs is not None and rng.random() < _AT_A_BLOB else ()
        focus = (blobs[rng.integers(len(blobs))] if len(blobs) else rng.random(2)) * size_of(scene.pixels)
        if len(boxes) and rng.random() > (0.35 if is_overview else _ELSEWHERE_SHARE):
            box = rng.choice(boxes)
            focus = (box[:2] + box[2:]) / 2 + is_overview * rng.uniform(-0.4, 0.4, 2) * self.side
        return self._view(scene, focus, (self.side, self.side), 1.0, rng)

    def _mosaic(self, scenes: list[Scene], rng: np.random.Generator) -> Scene:
        """Each tile looks at one of its scene's objects, so that few tiles show only scraps."""
        side, (x, y) = self.side, np.rint(rng.uniform(0.35, 0.65, 2) * self.side).astype(int).tolist()
        tiles = [(0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)]
        pixels, parts = np.empty((side, side, 3), np.uint8), []
        for scene, (left, top, right, bottom) in zip(scenes, rng.permutation(tiles).tolist(), strict=True):
            boxes = scene.objects.boxes[~scene.objects.crowds]
            box = rng.choice(boxes) if len(boxes) else np.array([0, 0, *size_of(scene.pixels)])
            tile = self._view(scene, (box[:2] + box[2:]) / 2, (right - left, bottom - top), _MOSAIC_ZOOM, rng)
            pixels[top:bottom, left:right] = tile.pixels
            parts.append(move(tile.objects, placing(np.zeros(2), np.array([left, top]), 1)))
        return Scene(pixels, Objects.joined(parts))

    def _view(self, scene: Scene, focus: Floats, size: Size, zoom: float, rng: np.random.Generator) -> Scene:
        settings = self.settings
        zoom *= (scene.zoom or self.side / max(size_of(scene.pixels))) * (
            1 + settings.scale * rng.uniform(-1, 1)
        )
        target = np.array(size) * (0.5 + settings.translate * rng.uniform(-1, 1, 2))
        flips = rng.random(2) < (self.chosen.flip, settings.flip_vertical) if self.mirror else (False, False)
        if scene.zoom:  # So that the work does not grow with the frame.
            pixels, into = window(
                scene.pixels, focus, math.hypot(*np.maximum(target, size - target)) / zoom + 2
            )
            scene, focus = Scene(pixels, move(scene.objects, into)), focus + into[:, 2]
        affine = placing(focus, target, zoom, self.chosen.rotate * rng.uniform(-1, 1), (flips[0], flips[1]))
        pixels = warp(self._recoloured(scene.pixels, rng), affine, size)
        return Scene(pixels, crop(move(scene.objects, affine, self.mirror), size))

    def _recoloured(self, pixels: Pixels, rng: np.random.Generator) -> Pixels:
        """Hue, saturation, contrast and brightness are all linear, so one matrix does them together."""
        settings = self.settings
        angle = 2 * math.pi * settings.hue * rng.uniform(-1, 1)
        spreads = np.array([settings.saturation, settings.brightness, settings.brightness])
        saturation, contrast, brightness = 1 + spreads * rng.uniform(-1, 1, 3)
        hue = math.cos(angle) * np.eye(3) + (1 - math.cos(angle)) / 3 + math.sin(angle) * _AROUND_GREY
        colours = (saturation * np.eye(3) + (1 - saturation) * _LUMA) @ hue
        offset = np.full(3, (1 - contrast) * (pixels[::8, ::8] @ _LUMA).mean())
        matrix = brightness * np.column_stack([contrast * colours, offset])
        return mix_colours(pixels, matrix)
