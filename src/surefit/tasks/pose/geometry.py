"""Moving an image and its labels together, by one affine map."""

import math
from dataclasses import replace

import numpy as np

from surefit.data.pose.objects import ABSENT, Floats, Objects
from surefit.media.image import Pixels, Size
from surefit.tasks.pose.pixels import affine_warp, area_resize

GREY = 114
_LEAST_SHARE_SHOWN = 0.4
_NARROWEST = 2.0

Affine = Floats
"""Two rows of three: the new (x, y) is this times (x, y, 1)."""


def placing(
    source: Floats, target: Floats, zoom: float, degrees: float = 0, flips: tuple[bool, bool] = (False, False)
) -> Affine:
    """The map that takes the point `source` to `target`, and mirrors, turns and zooms about it."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    linear = zoom * np.array([[cos, -sin], [sin, cos]]) * np.where(flips, -1, 1)
    return np.column_stack([linear, target - linear @ source])


def size_of(pixels: Pixels) -> Size:
    return pixels.shape[1], pixels.shape[0]


def fitting(size: Size, side: int) -> Affine:
    """The map that centres a whole image in a square, at a whole number of pixels from its edge."""
    zoom = side / max(size)
    return placing(np.zeros(2), (side - np.rint(zoom * np.array(size))) // 2, zoom)


def resized(pixels: Pixels, zoom: float) -> Pixels:
    """Only ever smaller: `warp` can enlarge, but would skip pixels."""
    if zoom >= 1:
        return pixels
    width, height = (max(round(side * zoom), 1) for side in size_of(pixels))
    return area_resize(pixels, (width, height))


def window(pixels: Pixels, centre: Floats, reach: float) -> tuple[Pixels, Affine]:
    """The part of an image within `reach` of a place in it, and the map into that part."""
    centre = centre.clip(0, size_of(pixels))
    left, top = corner = np.floor(centre - reach).clip(0).astype(int)
    right, bottom = np.ceil(centre + reach).astype(int)
    return pixels[top:bottom, left:right], placing(corner, np.zeros(2), 1)


def warp(pixels: Pixels, affine: Affine, size: Size) -> Pixels:
    return affine_warp(pixels, affine, size, GREY)


def move(objects: Objects, affine: Affine, mirror: tuple[int, ...] = ()) -> Objects:
    """The labels after the map. If it mirrors, left and right keypoints change places."""
    linear, shift = affine[:, :2], affine[:, 2]
    points = np.concatenate([objects.points[..., :2] @ linear.T + shift, objects.points[..., 2:]], axis=2)
    if np.linalg.det(linear) < 0:
        points = points[:, mirror]
    boxes = _turned_boxes(objects, linear) + np.tile(shift, 2)
    return replace(objects, boxes=boxes, points=points, areas=objects.areas * abs(np.linalg.det(linear)))


def crop(objects: Objects, size: Size) -> Objects:
    """What is left within an image. An object that is mostly cut off counts as a crowd."""
    boxes = objects.boxes.clip(0, np.tile(size, 2))
    shown, whole = (b[:, 2:] - b[:, :2] for b in (boxes, objects.boxes))
    scraps = (shown.prod(axis=1) < _LEAST_SHARE_SHOWN * whole.prod(axis=1)) | (shown.min(axis=1) < _NARROWEST)
    places = objects.points[..., :2]
    inside = ((places >= 0) & (places <= size)).all(axis=2)
    points, crowds = objects.points * (inside & objects.labelled)[..., None], objects.crowds | scraps
    points[..., 2][(objects.labelled & ~inside) | (objects.points[..., 2] == ABSENT)] = ABSENT
    return replace(objects, boxes=boxes, points=points, crowds=crowds)[shown.min(axis=1) > 0]


def _turned_boxes(objects: Objects, linear: Floats) -> Floats:
    """Turning a box's corners would make it up to twice too large.

    So the object is taken to be its keypoints, thickened by an ellipse that fills the margin between them and
    the box. That is exact for quarter turns. With no keypoints, it is the ellipse inside the box.
    """
    low, high = objects.boxes[:, None, :2], objects.boxes[:, None, 2:]
    labelled = objects.points[..., 2:] > 0
    inside = objects.points[..., :2].clip(low, high)
    first = np.take_along_axis(inside, labelled.argmax(axis=1)[:, None], axis=1)
    core = np.where(labelled, inside, first)
    before, after = core.min(axis=1, keepdims=True) - low, high - core.max(axis=1, keepdims=True)
    turned = (core + (after - before) / 2) @ linear.T
    reach = np.sqrt(np.square((after + before) / 2) @ np.square(linear).T)[:, 0]
    return np.concatenate([turned.min(axis=1) - reach, turned.max(axis=1) + reach], axis=1)
