"""Shrinking, warping and recolouring images.

OpenCV does each several times faster, but is larger than any other library here except torch, so it is an
extra. Without it the results differ by a level of rounding at most.
"""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from surefit.data.pose.objects import Floats
from surefit.media.image import Pixels, Size

try:
    import cv2
except ImportError:
    cv2 = None  # type: ignore[assignment, unused-ignore]
else:
    # The loader has threads of its own, and OpenCV's would compete with them and with torch's.
    cv2.setNumThreads(0)


def area_resize(pixels: Pixels, size: Size) -> Pixels:
    """Each new pixel is the mean of the area that it covers."""
    if cv2:
        return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
    turned = _averaged_rows(pixels, size[1]).swapaxes(0, 1)
    averaged = _averaged_rows(np.ascontiguousarray(turned), size[0]).swapaxes(0, 1)
    return (averaged + 0.5).astype(np.uint8, order="C")


def affine_warp(pixels: Pixels, affine: Floats, size: Size, fill: int) -> Pixels:
    """Bilinear. `affine` counts from the image's corner, and `fill` is the grey of what lies outside it."""
    if cv2:
        between_centres = affine.copy()  # OpenCV counts from the centre of the first pixel.
        between_centres[:, 2] += affine[:, :2].sum(axis=1) / 2 - 0.5
        warped = cv2.warpAffine(
            pixels, between_centres, size, flags=cv2.INTER_LINEAR, borderValue=(fill,) * 3
        )
        return np.asarray(warped, np.uint8)
    width, height = size
    back = np.linalg.inv(np.vstack([affine, [0, 0, 1]]))[:2]
    # Only the part that shows is turned into floats, so that a crop's cost does not grow with the frame.
    corners = back @ [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]]
    left, top = low = np.floor(corners.min(axis=1) - 1).clip(0).astype(int)
    right, bottom = np.ceil(corners.max(axis=1) + 1).clip(0).astype(int)
    part = pixels[top:bottom, left:right].astype(np.float32) - fill
    if not part.size:
        return np.full((height, width, 3), fill, np.uint8)
    back[:, 2] -= low
    across, down, start = (2 * back / np.array(part.shape[1::-1])[:, None]).T
    xs, ys = np.outer(np.arange(width) + 0.5, across), np.outer(np.arange(height) + 0.5, down) + start - 1
    grid = torch.from_numpy(xs).float() + torch.from_numpy(ys).float()[:, None]
    sampled = torch.nn.functional.grid_sample(
        torch.from_numpy(part).permute(2, 0, 1)[None], grid[None], align_corners=False
    )
    return np.dstack((sampled[0].numpy() + (fill + 0.5)).astype(np.uint8))


def mix_colours(pixels: Pixels, matrix: Floats) -> Pixels:
    """The new colour is the 3 x 4 `matrix` times (red, green, blue, 1)."""
    if cv2:
        return np.asarray(cv2.transform(pixels, matrix), np.uint8)
    return np.array(Image.fromarray(pixels).convert("RGB", tuple(matrix.ravel())))


def _averaged_rows(values: NDArray[np.uint8 | np.float32], count: int) -> NDArray[np.float32]:
    step = len(values) / count
    starts = np.arange(count) * step
    total = np.zeros((count, *values.shape[1:]), np.float32)
    for offset in range(math.ceil(step) + 1):
        rows = starts.astype(int) + offset
        shares = (np.minimum(rows + 1, starts + step) - np.maximum(rows, starts)).clip(0) / step
        if shares.any():
            total += values[rows.clip(max=len(values) - 1)] * shares.astype(np.float32)[:, None, None]
    return total
