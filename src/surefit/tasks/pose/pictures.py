"""Drawing boxes and skeletons on images."""

import colorsys
import math
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from anyascii import anyascii
from PIL import Image, ImageDraw, ImageFont

from surefit.data.pose import Skeleton
from surefit.data.pose.instance import Instance, scaled
from surefit.data.pose.visibility import SURE_ENOUGH
from surefit.media.image import Pixels
from surefit.tasks.pose.augment import Scene
from surefit.tasks.pose.geometry import window

_FAINTEST = 0.01
"""Training's own pictures show doubtful keypoints too: those are the misses."""
_TILE, _COLUMNS, _GAP = 320, 4, 4
_GOLDEN_STEP = 0.618034
_LEFT, _RIGHT, _MIDDLE = (255, 150, 30), (40, 190, 255), (255, 255, 255)
Trails = Mapping[int, list[tuple[float, float]]]
"""By track, where it has lately been."""
_font = cache(ImageFont.load_default)


def drawn(
    pixels: Pixels,
    instances: Sequence[Instance],
    skeleton: Skeleton,
    zoom: float = 1,
    trails: Trails | None = None,
    least: float = SURE_ENOUGH,
) -> Image.Image:
    """The lines on the two sides of a body differ in colour, so that a mix-up of left and right shows."""
    picture = Image.fromarray(pixels)
    if zoom != 1:
        picture = picture.resize((max(round(picture.width * zoom), 1), max(round(picture.height * zoom), 1)))
    pen, font = ImageDraw.Draw(picture), _font(max(min(max(picture.size) // 60, 32), 11))
    sides = [(twin > place) - (twin < place) for place, twin in enumerate(skeleton.mirror)]
    for instance in reversed(instances):
        box, colour = (
            [value * zoom for value in instance["box"]],
            _colour(instance["track" if "track" in instance else "class"] + 2),
        )
        width = max(round(max(box[2] - box[0], box[3] - box[1]) / 200), max(picture.size) // 1000, 1)
        if trails and "track" in instance:
            pen.line(trails[instance["track"]], colour, width + 1)
        pen.rectangle(box, outline=colour, width=width)
        points = enumerate(instance["keypoints"])
        shown = {number: (x * zoom, y * zoom) for number, (x, y, score) in points if score >= least}
        for a, b in skeleton.links:
            if a in shown and b in shown:
                side = sides[a] + sides[b] if sides else 0
                pen.line([shown[a], shown[b]], _LEFT if side > 0 else _RIGHT if side else _MIDDLE, width)
        for number, (x, y) in shown.items():
            pen.ellipse([x - width - 1, y - width - 1, x + width + 1, y + width + 1], _colour(number))
        label = anyascii(instance["name"])[:40]  # The font that comes with Pillow has only Latin letters.
        label += f" {instance['score']:.2f}" if "score" in instance else ""
        label = str(instance.get("track", label))
        corner = box[0], max(box[1] - font.getbbox("Ag")[3], 0)
        pen.rectangle(pen.textbbox(corner, label, font), colour)
        pen.text(corner, label, "black", font)
    return picture


def close_up(
    scene: Scene,
    instances: Sequence[Instance],
    skeleton: Skeleton,
    with_truth: bool = False,
    caption: str = "",
) -> Image.Image:
    """A tile of a sheet. Of a large frame it shows the part with the animals. Red crosses mark the truth."""
    pixels, truth, corner = scene.pixels, scene.objects, np.zeros(2)
    if scene.overview and len(truth):
        low, high = truth.boxes[:, :2].min(axis=0), truth.boxes[:, 2:].max(axis=0)
        pixels, into = window(pixels, (low + high) / 2, 0.6 * (high - low).max())
        corner = -into[:, 2]
    zoom = _TILE / max(pixels.shape)
    tile = drawn(pixels, [scaled(each, 1, -corner) for each in instances], skeleton, zoom, least=_FAINTEST)
    pen = ImageDraw.Draw(tile)
    for x, y in ((truth.points[truth.labelled][:, :2] - corner) * zoom).tolist() if with_truth else ():
        pen.line([x - 3, y - 3, x + 3, y + 3, x, y, x - 3, y + 3, x + 3, y - 3], "red")
    pen.text(
        (3, tile.height - 15),
        anyascii(caption)[-50:],
        "white",
        _font(11),
        stroke_width=1,
        stroke_fill="black",
    )
    return tile


def write_sheet(path: Path, tiles: Sequence[Image.Image]) -> None:
    if not tiles:
        return
    step, columns = _TILE + _GAP, min(len(tiles), _COLUMNS if len(tiles) > _COLUMNS else 2)
    sheet = Image.new("RGB", (columns * step - _GAP, math.ceil(len(tiles) / columns) * step - _GAP), "white")
    for number, tile in enumerate(tiles):
        sheet.paste(tile, (number % columns * step, number // columns * step))
    sheet.save(path, compress_level=1)


def _colour(number: int) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(number * _GOLDEN_STEP % 1, 0.75, 1))
