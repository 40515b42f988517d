"""Sounds and pictures as `data:` addresses, within a budget for the whole page."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from surefit.core.problems import SurefitError, first_line

_BUDGET = 8_000_000
_LONGEST_SOUND = 30
_RATE = 24_000
_LONGEST_SIDE = 1280
_MOST_PIXELS = 50_000_000
_LARGEST_PNG = 60_000


@dataclass(frozen=True)
class Embedded:
    address: str = ""
    """Empty if it could not be embedded."""
    remark: str = ""
    size: tuple[int, int] = (0, 0)


class Embedder:
    """All is decoded and encoded again, so nothing but sound and pixels gets from a file into the page."""

    def __init__(self, room: int = _BUDGET) -> None:
        self._room = room

    def sound(self, path: Path, offset: float = 0.0, seconds: float | None = None) -> Embedded:
        return self._embed(path, lambda: _sound(path, offset, seconds))

    def picture(self, path: Path) -> Embedded:
        return self._embed(path, lambda: _picture(path))

    def drawing(self, draw: Callable[[], Any]) -> Embedded:
        """Of a PIL image that is yet to be made."""
        try:
            picture, content = draw(), io.BytesIO()
        except SurefitError as error:
            return Embedded(remark=f"The picture cannot be drawn: {error.problems[0].cause}.")
        picture.save(content, "jpeg", quality=88, subsampling=0)
        return Embedded(_address("image/jpeg", content), size=picture.size)

    def _embed(self, path: Path, encode: Callable[[], Embedded]) -> Embedded:
        try:
            if not path.is_file():
                return Embedded(remark=f"{path.name} is no longer there.")
            embedded = encode() if self._room > 0 else Embedded()
        except SurefitError as error:
            return Embedded(remark=f"{path.name} cannot be read: {error.problems[0].cause}.")
        except Exception as error:  # Decoders raise all kinds, and one bad file must not cost the page.
            return Embedded(remark=f"{path.name} cannot be read: {first_line(error)}.")
        self._room -= len(embedded.address)
        if self._room <= 0:
            return replace(embedded, address="", remark=f"{path.name} is left out, to keep this page small.")
        return embedded


def _sound(path: Path, offset: float, seconds: float | None) -> Embedded:
    import numpy as np
    import soundfile

    from surefit.media.audio import read_span, resample
    from surefit.media.decoders import open_decoder

    blocks, count = [], 0
    with open_decoder(path) as decoder:
        rate, most = decoder.rate, _LONGEST_SOUND * decoder.rate
        for block in read_span(decoder, offset, seconds):
            blocks.append(block)
            if (count := count + len(block)) > most:
                break
    samples = np.clip(resample(np.concatenate(blocks)[:most], rate, _RATE), -1, 1)
    content = io.BytesIO()
    # MP3 is the one compressed format that every browser plays. libsndfile before 1.1 cannot write it.
    if "MP3" in soundfile.available_formats():
        kind, options = "audio/mpeg", {"format": "MP3", "bitrate_mode": "CONSTANT", "compression_level": 0.72}
    else:
        kind, options = "audio/wav", {"format": "WAV", "subtype": "PCM_16"}
    soundfile.write(content, samples, _RATE, **options)
    return Embedded(_address(kind, content), f"The first {_LONGEST_SOUND} seconds." if count > most else "")


def _picture(path: Path) -> Embedded:
    from PIL import Image

    with Image.open(path, formats=("PNG", "JPEG")) as file:
        if file.width * file.height > _MOST_PIXELS:
            raise ValueError(f"it has more than {_MOST_PIXELS:,} pixels")
        picture = file.convert("RGB")
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    picture.info.clear()
    # A small file is a drawing, which PNG keeps sharp. A large one is a photograph.
    kind = "png" if path.suffix == ".png" and path.stat().st_size <= _LARGEST_PNG else "jpeg"
    content = io.BytesIO()
    picture.save(content, kind, quality=85, subsampling=0)
    return Embedded(_address(f"image/{kind}", content), size=picture.size)


def _address(kind: str, content: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
