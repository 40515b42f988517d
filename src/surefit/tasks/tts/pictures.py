"""Pictures of spectrograms and alignments."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from surefit.media.mel import Frames

_WIDTH, _HEIGHT, _TITLE = 800, 200, 18
_RANGE = 9.0
"""In natural-log units below the peak: 78 dB."""
_COLOURS = np.array([(8, 8, 32), (70, 30, 120), (185, 60, 110), (245, 145, 60), (255, 245, 190)])

Panel = tuple[str, NDArray[np.floating]]
"""A title, and values from 0 to 1 with one row for each frame."""


def draw_spectrogram(path: Path, log_magnitudes: Frames) -> None:
    _draw(path, _spectrogram("The model's spectrogram", log_magnitudes))


def draw_alignment(path: Path, log_magnitudes: Frames, symbols: NDArray[np.int64]) -> None:
    title = "The symbol (upwards) that each frame is aligned with. A good alignment climbs steadily."
    chosen = (symbols[:, None] == np.arange(symbols[-1] + 1)).astype(np.float32)
    _draw(path, _spectrogram("A validation recording", log_magnitudes), (title, chosen))


def _spectrogram(title: str, log_magnitudes: Frames) -> Panel:
    return title, 1 + (log_magnitudes - log_magnitudes.max()) / _RANGE


def _draw(path: Path, *panels: Panel) -> None:
    picture = Image.new("RGB", (_WIDTH, len(panels) * (_TITLE + _HEIGHT)), "white")
    stops = np.linspace(0, 1, len(_COLOURS))
    for place, (title, values) in enumerate(panels):
        top = place * (_TITLE + _HEIGHT)
        upright = np.nan_to_num(values.T[::-1])
        pixels = np.stack([np.interp(upright, stops, channel) for channel in _COLOURS.T], axis=2)
        panel = Image.fromarray(pixels.astype(np.uint8)).resize((_WIDTH, _HEIGHT), Image.Resampling.BOX)
        picture.paste(panel, (0, top + _TITLE))
        ImageDraw.Draw(picture).text((4, top + 3), title, fill="black")
    picture.save(path)
