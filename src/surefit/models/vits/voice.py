"""A VITS voice."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from surefit.core.problems import SurefitError
from surefit.core.textfile import read_text
from surefit.media.mel import Mel
from surefit.models.checkpoints import Tensors, check_weights
from surefit.models.tts.voice import Preparation, Voice
from surefit.models.vits.model import ONLY_FOR_TRAINING, Vits
from surefit.models.vits.sizes import Sizes

# Piper puts no pause between sentences, so a voice has to make its own.
PREPARATION = Preparation(pause=0.1)
_LICENCE = re.compile(r"(?im)^[^\w\n]*licen[sc]e:(.+)")


@dataclass(frozen=True)
class VitsVoice(Voice):
    sizes: Sizes
    has_posterior: bool = True
    """False while the parts that only training needs are missing, or have not been fitted."""
    licence: str = ""
    """That of the published voice which this one began as."""
    transformers: dict[str, Any] | None = None
    """The config.json of a voice that is kept in transformers' layout."""

    def __post_init__(self) -> None:
        if self.mel.hop != self.sizes.decoder.hop or self.mel.fft_size % 2:
            raise ValueError(
                f"the decoder makes {self.sizes.decoder.hop} samples a frame, not {self.mel.hop}"
            )
        if not 0 <= self.delivery.speaker < max(len(self.speakers), 1):
            raise ValueError("the default speaker is not among the speakers")

    def new_model(self, dropout_scale: float = 1.0) -> Vits:
        sizes = self.sizes.with_dropout_scaled(dropout_scale)
        return Vits(sizes, self.mel, len(self.alphabet.symbols), len(self.speakers))

    def shapes(self) -> dict[str, torch.Size]:
        return {name: shape for name, shape in super().shapes().items() if name != "has_posterior"}

    def frames_in(self, samples: int) -> int:
        return samples // self.mel.hop

    def checked(self, weights: Tensors, path: Path) -> tuple["VitsVoice", Tensors]:
        """Those that only training needs must all be there, or they are all left out."""
        shapes = self.shapes()
        is_whole = all(name in weights for name in shapes if name.startswith(ONLY_FOR_TRAINING))
        if not is_whole:
            shapes = {name: shape for name, shape in shapes.items() if not name.startswith(ONLY_FOR_TRAINING)}
            weights = {name: each for name, each in weights.items() if not name.startswith(ONLY_FOR_TRAINING)}
        check_weights(weights, shapes, path)
        return replace(self, has_posterior=self.has_posterior and is_whole), weights


def mel_for(rate: int, hop: int, fft_size: int = 1024) -> Mel:
    return Mel(rate, fft_size, fft_size, hop, min(80, fft_size // 4), 0.0, rate / 2)


def read_licence(card: Path) -> str:
    """From the front matter of a hub's README.md, or from the list in a Piper voice's card."""
    with suppress(SurefitError):
        if card.is_file() and (line := _LICENCE.search(read_text(card, 1_000_000))):
            return line[1].strip().strip("'\"")[:300]
    return ""
