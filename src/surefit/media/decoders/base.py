"""What every decoder offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from surefit.core.problems import SurefitError, refuse

Samples = NDArray[np.float32]

BLOCK_FRAMES = 1 << 17
REPLACE = "Copy or export the file again, or take it out of the data."


class Decoder(ABC):
    path: str | Path
    rate: int
    seconds: float | None
    """The length, if the file states it exactly."""

    @abstractmethod
    def blocks(self, start: int, count: int | None) -> Iterator[Samples]:
        """Up to `count` mono frames from frame `start`, in blocks that are never empty."""

    def damaged(self, cause: str) -> SurefitError:
        return refuse("audio-unreadable", self.path, cause, REPLACE)

    def cut_short(self, frames: int) -> SurefitError:
        return self.damaged(
            f"the file is damaged or cut short: its sound ends after {frames / self.rate:.2f} s"
        )


def mix_channels(channels: NDArray[np.floating]) -> Samples:
    with np.errstate(all="ignore"):  # Non-finite samples are reported by the caller.
        return (sum(channels[1:], channels[0]) / len(channels)).astype(np.float32, copy=False)
