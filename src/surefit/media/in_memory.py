"""Sounds and images that are handed over in Python, not named by a path."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from surefit.core.problems import SurefitError, first_line, refuse
from surefit.core.textfile import Warn
from surefit.media.audio import Samples, resample, stream_audio
from surefit.media.decoders import RATES
from surefit.media.decoders.base import BLOCK_FRAMES
from surefit.media.image import Pixels, Size, decode_image, upright_pixels
from surefit.media.mixing import LevelMeter
from surefit.media.spans import not_finite

_BYTES = (bytes, bytearray, memoryview)
_MOST_CHANNELS = 64
_BANDS = (1, 3, 4)
_SOUND_FORMS = "Give a file's bytes, or samples: one row of numbers, or a row or a column for each channel."
_IMAGE_FORMS = "Give a file's bytes, a PIL image, or rows by columns of grey, RGB or RGBA from 0 to 255 or 1."


def is_in_memory(given: object) -> bool:
    """Whether this is one sound or image, and so neither a path nor a list of inputs."""
    if isinstance(given, list | tuple):
        return len(given) > 0 and isinstance(given[0], int | float | np.number)
    if isinstance(given, np.ndarray) and given.dtype.kind in "UO":  # Such as a table's column of paths.
        return False
    return isinstance(given, (*_BYTES, io.BufferedIOBase, Image.Image, np.ndarray)) or hasattr(
        given, "detach"
    )


def stream_sound(
    given: Any, rate: int, name: str, own_rate: int | None = None, warn: Warn | None = None
) -> Iterator[Samples]:
    """As `stream_audio`, from an audio file's bytes or from samples at `own_rate` (by default `rate`)."""
    if (content := _content(given)) is not None:
        renamed: Warn | None = None if warn is None else lambda guess: warn(guess.at(name))
        with _as_file(content, name) as path:
            yield from stream_audio(path, rate, warn=renamed)
        return
    own_rate = rate if own_rate is None else own_rate
    if not RATES.start <= own_rate < RATES.stop:
        cause = f"the sample rate is given as {own_rate}"
        raise refuse("audio-unreadable", name, cause, "Give it in Hz, such as 16000.")
    frames, meter = _frames(given, name), LevelMeter(own_rate)
    blocks = np.split(frames, range(BLOCK_FRAMES, frames.shape[1], BLOCK_FRAMES), axis=1)
    if not all(map(meter.add, blocks)):
        raise not_finite(name)
    mix = meter.mix()
    if warn and (guess := mix.guess(name)):
        warn(guess)
    samples = resample(mix(frames), own_rate, rate)
    yield from (samples[start : start + BLOCK_FRAMES] for start in range(0, len(samples), BLOCK_FRAMES))


def picture_of(given: Any, name: str, longest: int | None = None) -> tuple[Pixels, Size]:
    """As `read_image`, from an image file's bytes, a PIL image or an array."""
    if (content := _content(given)) is not None:
        return decode_image(io.BytesIO(content), Path(name), longest)
    image = given if isinstance(given, Image.Image) else Image.fromarray(_pixel_values(given, name))
    return upright_pixels(image, Path(name), longest)


def _content(given: Any) -> bytes | None:
    if isinstance(given, io.BufferedIOBase):
        if given.seekable():
            given.seek(0)  # One that was just written stands at its end.
        return given.read()
    return bytes(given) if isinstance(given, _BYTES) else None


@contextmanager
def _as_file(content: bytes, name: str) -> Iterator[Path]:
    """So that bytes meet the same decoders and checks as files do."""
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(TemporaryDirectory(prefix="surefit-", ignore_cleanup_errors=True))
            path = Path(folder, "sound")
            path.write_bytes(content)
        except OSError as error:
            cause = f"a temporary copy cannot be written: {first_line(error)}"
            raise refuse("cache-unwritable", name, cause, "Free some space, or give a path.") from error
        try:
            yield path
        except SurefitError as error:
            raise SurefitError(*(problem.at(name) for problem in error.problems)) from error


def _numbers(given: Any, name: str, id: str, forms: str) -> NDArray[Any]:
    try:
        if hasattr(given, "detach"):  # A tensor, perhaps on a GPU and of a type that numpy lacks.
            given = given.detach().cpu()
            given = given.float() if given.is_floating_point() else given
        values = np.asarray(given)
    except (TypeError, ValueError, AttributeError, io.UnsupportedOperation) as error:
        raise refuse(id, name, f"this is not an array of numbers: {first_line(error)}", forms) from error
    if values.dtype.kind not in "biuf" or isinstance(given, Image.Image):
        raise refuse(id, name, f"this {type(given).__name__} is not an array of real numbers", forms)
    return values


def _frames(given: Any, name: str) -> NDArray[np.float32]:
    values = np.atleast_2d(_numbers(given, name, "audio-unreadable", _SOUND_FORMS).squeeze())
    if values.size == 0:
        raise refuse("audio-empty", name, "there are no samples", _SOUND_FORMS)
    if values.ndim > 2 or min(values.shape) > _MOST_CHANNELS:
        raise refuse(
            "audio-unreadable", name, f"an array of shape {values.shape} is not a sound", _SOUND_FORMS
        )
    values = values.T if values.shape[0] > values.shape[1] else values
    # A type that WAV files use states its own scale. Python's whole numbers, which become int64, do not.
    if values.dtype.kind in "iu" and values.itemsize <= 4:
        values = values / 2.0 ** (8 * values.itemsize - 1) - (values.dtype.kind == "u")
    with np.errstate(over="ignore"):
        return values.astype(np.float32, copy=False)


def _pixel_values(given: Any, name: str) -> NDArray[Any]:
    values = _numbers(given, name, "image-unreadable", _IMAGE_FORMS)
    if values.ndim == 4 and len(values) == 1:
        values = values[0]
    if values.ndim == 3 and values.shape[2] not in _BANDS and len(values) in _BANDS:  # As torch holds images.
        values = values.transpose(1, 2, 0)
    if not values.size or values.ndim not in (2, 3) or (values.ndim == 3 and values.shape[2] not in _BANDS):
        cause = f"an array of shape {values.shape} is not one image"
        raise refuse("image-unreadable", name, cause, _IMAGE_FORMS)
    if values.ndim == 3:
        values = values[..., 0] if values.shape[2] == 1 else values[..., :3]
    if values.dtype == np.uint8:
        return values
    darkest, brightest = float(values.min()), float(values.max())
    if not -0.01 * max(brightest, 1) <= darkest <= brightest < np.inf:
        cause = f"its values run from {darkest:g} to {brightest:g}, as if they were normalised for a model"
        raise refuse("image-unreadable", name, cause, _IMAGE_FORMS)
    if values.dtype == np.uint16 or brightest > 256:  # As in a file: a camera seldom fills its bits.
        white = brightest or 1
    else:
        white = 1 if values.dtype.kind in "bf" and brightest < 1.1 else 255
    return np.rint(values.astype(np.float32) * (255 / white)).clip(0, 255).astype(np.uint8)
