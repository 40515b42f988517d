"""Reading images upright and in RGB, however they were stored.

Pillow does the reading: OpenCV cannot open non-Latin paths on Windows, and passes damaged files as good.
"""

import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageMode, UnidentifiedImageError

from surefit.core.problems import SurefitError, first_line, refuse
from surefit.core.textfile import file_size, reading
from surefit.core.units import show_bytes

Pixels = NDArray[np.uint8]
"""Rows, columns, and red, green and blue."""
Size = tuple[int, int]
"""Width and height."""
_Box = tuple[float, float, float, float]

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
# Pillow knows more, but opens some of them by running another program.
IMAGE_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "PPM")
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
_BILINEAR = Image.Resampling.BILINEAR

MOST_BYTES = 900_000_000
"""The memory that reading one image may take."""
LONGEST_SIDE = 1_000_000
_COPIES = {"WEBP": 4, "TIFF": 2}
"""These decoders hold the image more than once."""
_BYTES_OF_A_RESULT = 10
"""For each pixel: Pillow's four, and the array's three, which it makes twice."""
_DARKEST_WHITE = np.float32(1e-30)
_STRIP_PIXELS = 1 << 22
_ONE_LARGE_IMAGE = threading.Lock()
"""Many threads read images, and the limit holds for all of them together."""
_SHRINK_IT = "Shrink it, or cut it into tiles."

# It remarks on harmless flaws in metadata, and on large images that it goes on to read.
warnings.filterwarnings("ignore", module=r"PIL\.")


def read_image(path: Path, longest: int | None = None) -> tuple[Pixels, Size]:
    """The image, shrunk if a side is over `longest`, and its full size. EXIF rotation is applied to both."""
    file_size(path)
    with reading(path), path.open("rb") as file:
        return decode_image(file, path, longest)


def decode_image(file: BinaryIO, path: Path, longest: int | None) -> tuple[Pixels, Size]:
    """As `read_image`. `path` is only for messages."""
    with _decoding(path):
        image = Image.open(file, formats=IMAGE_FORMATS)
        stored = image.size
        # A JPEG can be decoded at a fraction of its size, which is much faster.
        _, region = image.draft("RGB", shrunk(stored, longest or max(stored))) or (None, None)
        with _room_for(image, stored, path, longest):
            image.load()
            # Pillow turns a TIFF itself, as it loads it.
            return _upright(image, stored if region else image.size, region, longest)


def upright_pixels(image: Image.Image, path: Path, longest: int | None) -> tuple[Pixels, Size]:
    """As `decode_image`, for an image that someone else opened. It is left as it is."""
    with _decoding(path), _room_for(image, image.size, path, longest):
        image.load()
        return _upright(image, image.size, None, longest)


def shrink(pixels: Pixels, longest: int) -> Pixels:
    image = Image.fromarray(pixels)
    return np.asarray(image.resize(shrunk(image.size, longest), Image.Resampling.BILINEAR))


def shrunk(size: Size, longest: int) -> Size:
    factor = min(longest / max(size), 1)
    return max(round(size[0] * factor), 1), max(round(size[1] * factor), 1)


def out_of_memory(path: Path) -> SurefitError:
    cause = f"memory ran out while {path.name} was decoded"
    return refuse("out-of-memory", path, cause, "Close other programs, or make it smaller.")


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


@contextmanager
def _room_for(image: Image.Image, stored: Size, path: Path, longest: int | None) -> Iterator[None]:
    """Judged from the header, since a small file can hold a huge image."""
    mode = ImageMode.getmode(image.mode)
    held = math.prod(image.size) * (4 if len(mode.bands) > 1 else np.dtype(mode.typestr).itemsize)
    needed = held * _COPIES.get(image.format or "", 1)
    if image.info.get("progressive"):  # All its coefficients are kept, at whatever size it is decoded.
        needed += 2 * len(mode.bands) * math.prod(stored)
    needed += _BYTES_OF_A_RESULT * math.prod(shrunk(stored, longest or max(stored)))
    if needed > MOST_BYTES or max(stored) > LONGEST_SIDE:
        cause = (
            f"{path.name} is {stored[0]:,} by {stored[1]:,} pixels and needs {show_bytes(needed)} to decode, "
            f"but the limits are {LONGEST_SIDE:,} a side and {show_bytes(MOST_BYTES)}"
        )
        raise refuse("image-too-large", path, cause, _SHRINK_IT)
    with _ONE_LARGE_IMAGE if needed > MOST_BYTES / 8 else nullcontext():
        yield


def _upright(
    image: Image.Image, stored: Size, region: _Box | None, longest: int | None
) -> tuple[Pixels, Size]:
    turn = image.getexif().get(ExifTags.Base.Orientation)
    image = _shrunk_in_rgb(image, shrunk(stored, longest) if longest else stored, region)
    if turn not in _TURNS:
        return np.asarray(image), stored
    image = image.transpose(_TURNS[turn])
    return np.asarray(image), stored[::-1] if turn >= _FIRST_SIDEWAYS_TURN else stored


def _shrunk_in_rgb(image: Image.Image, wanted: Size, region: _Box | None) -> Image.Image:
    """A large image is converted and narrowed in strips. Pillow too narrows first, so no pixel differs."""
    width, height = image.size
    rows = _STRIP_PIXELS // width
    strips = [(0, top, width, min(top + rows, height)) for top in range(0, height, rows)]
    white = None
    if image.mode.startswith(("I", "F")):  # A scientific camera seldom fills its 16 or 32 bits.
        white = max(_brightness(image.crop(strip)).max() for strip in strips)
        white = max(white, _DARKEST_WHITE)
    if len(strips) == 1:
        return _in_rgb(image, white).resize(wanted, _BILINEAR, region)
    left, top, right, bottom = region or (0, 0, width, height)
    narrow = Image.new("RGB", (wanted[0], height))
    for strip in strips:
        part = _in_rgb(image.crop(strip), white)
        narrow.paste(
            part.resize((wanted[0], part.height), _BILINEAR, (left, 0, right, part.height)), strip[:2]
        )
    return (
        narrow
        if wanted[1] == bottom == height
        else narrow.resize(wanted, _BILINEAR, (0, top, wanted[0], bottom))
    )


def _brightness(image: Image.Image) -> NDArray[np.float32]:
    return np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0).clip(0)


def _in_rgb(image: Image.Image, white: np.float32 | None) -> Image.Image:
    if white is not None:
        image = Image.fromarray(np.rint(_brightness(image) * (255 / white)).astype(np.uint8))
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
        raise refuse("image-too-large", path, cause, _SHRINK_IT) from error
    except MemoryError as error:
        raise out_of_memory(path) from error
    except SurefitError:
        raise
    except Exception as error:  # Each of Pillow's decoders has errors of its own.
        cause = f"{path.name} is damaged or cut short ({first_line(error)})"
        raise refuse("image-unreadable", path, cause, "Copy it again, or remove it.") from error
