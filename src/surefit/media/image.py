"""Reading images upright and in RGB, however they were stored.

Pillow does the reading: OpenCV cannot open non-Latin paths on Windows, and passes damaged files as good.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from surefit.core.problems import first_line, refuse
from surefit.core.textfile import file_size, reading

Pixels = NDArray[np.uint8]
"""Rows, columns, and red, green and blue."""
Size = tuple[int, int]
"""Width and height."""

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
# Pillow knows more, but opens some of them by running another program.
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "PPM")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_FIRST_SIDEWAYS_TURN = 5

# It remarks on harmless flaws in metadata, and on large images that it goes on to read.
warnings.filterwarnings("ignore", module=r"PIL\.")


def read_image(path: Path, longest: int | None = None) -> tuple[Pixels, Size]:
    """The image, shrunk if a side is over `longest`, and its full size. EXIF rotation is applied to both."""
    file_size(path)
    with reading(path), path.open("rb") as file, _decoding(path):
        image: Image.Image = Image.open(file, formats=_FORMATS)
        if image.format == "TIFF":
            image.load()  # Pillow turns these itself, as it loads them.
        stored, turn = image.size, image.getexif().get(ExifTags.Base.Orientation)
        wanted = shrunk(stored, longest) if longest else stored
        # A JPEG can be decoded at a fraction of its size, which is much faster.
        _, region = image.draft("RGB", wanted) or (None, None)
        image = _in_rgb(image).resize(wanted, Image.Resampling.BILINEAR, region)
    if turn not in _TURNS:
        return np.asarray(image), stored
    upright = stored[::-1] if turn >= _FIRST_SIDEWAYS_TURN else stored
    return np.asarray(image.transpose(_TURNS[turn])), upright


def shrink(pixels: Pixels, longest: int) -> Pixels:
    image = Image.fromarray(pixels)
    return np.asarray(image.resize(shrunk(image.size, longest), Image.Resampling.BILINEAR))


def shrunk(size: Size, longest: int) -> Size:
    factor = min(longest / max(size), 1)
    return max(round(size[0] * factor), 1), max(round(size[1] * factor), 1)


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def _in_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # A scientific camera seldom fills its 16 or 32 bits.
        values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0).clip(0)
        image = Image.fromarray(np.rint(values * (255 / (values.max() or 1))).astype(np.uint8))
    return image.convert("RGB")


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError as error:
        cause = f"{path.name} is not a JPEG, PNG, BMP, TIFF or WebP image"
        raise refuse("image-unreadable", path, cause, "Convert it to JPEG or PNG, or remove it.") from error
    except Image.DecompressionBombError as error:
        cause = f"{path.name} has more than {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels"
        raise refuse("image-too-large", path, cause, "Shrink it, or cut it into tiles.") from error
    except MemoryError:
        raise
    except Exception as error:  # Each of Pillow's decoders has errors of its own.
        cause = f"{path.name} is damaged or cut short ({first_line(error)})"
        raise refuse("image-unreadable", path, cause, "Copy it again, or remove it.") from error
