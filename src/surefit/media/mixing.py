"""Making one channel within ±1 out of whatever was decoded. Every sample that surefit hears passes here."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from surefit.core.problems import Problem, warning
from surefit.media.decoders.base import Frames, Samples

_LOUDEST = 4.0
"""A loud mix or a lossy codec goes past full scale, but not by 12 dB."""
_INTEGER_SCALES = (2.0**15, 2.0**23, 2.0**31)
_SPIKE_SHARE = 0.001
_CANCELLED = 0.15
"""The power of the channels' sum over the sum of their powers: 1 if they are unrelated, 0 if opposite."""
_LOST_SHARE = 0.1
_QUIETEST_POWER = 1e-8
_WINDOW_SECONDS = 2


@dataclass(frozen=True)
class Downmix:
    """The default is the average of the channels, as they are."""

    only: int | None = None
    """The channel to use alone, since the average cancels."""
    scale: float = 1.0
    """What full scale is in this sound."""
    has_spikes: bool = False

    def __call__(self, frames: Frames) -> Samples:
        if self.only is not None:
            frames = frames[min(self.only, len(frames) - 1)][None]
        if self.scale != 1:
            frames = (frames / np.float64(self.scale)).astype(np.float32)
        if self.has_spikes:
            frames = frames.clip(-1, 1)
        return frames[0] if len(frames) == 1 else sum(frames[1:], frames[0]) / np.float32(len(frames))

    def guess(self, where: object) -> Problem | None:
        """What was assumed, unless the sound is used as it is."""
        said = []
        if self.scale != 1:
            cause = f"the samples go far outside ±1, so they are divided by {self.scale:,.0f}"
            said.append(("audio-out-of-range", cause, "Save float samples between -1 and 1."))
        if self.has_spikes:
            cause = "a few samples lie far outside ±1, so they are clipped"
            said.append(("audio-out-of-range", cause, "Listen for clicks: the file may be damaged."))
        if self.only is not None:
            cause = f"the channels cancel, being in opposite phase, so only channel {self.only} is used"
            fix = "To use another, add a `channel` column (from 0), or save the sound as mono."
            said.append(("audio-channels-cancel", cause, fix))
        if not said:
            return None
        ids, causes, fixes = zip(*said, strict=True)
        return warning(ids[0], where, "; ".join(causes), " ".join(fixes))


class LevelMeter:
    """Measures a sound block by block, and says how to mix it."""

    def __init__(self, rate: float) -> None:
        self._window_frames = _WINDOW_SECONDS * rate
        self._peak, self._sounding, self._over = 0.0, 0, 0
        self._sums, self._frames = np.zeros((2, 0)), 0
        self._energy = 0.0
        self._lost: Counter[int] = Counter()

    def add(self, frames: Frames) -> bool:
        """False if a sample is NaN or infinite."""
        sizes = np.abs(frames)
        if not math.isfinite(peak := float(sizes.max())):
            return False
        self._peak = max(self._peak, peak)
        self._sounding += int(np.count_nonzero(sizes > 0))
        self._over += int(np.count_nonzero(sizes > 1)) if peak > 1 else 0
        if len(frames) > 1:
            self._add_to_window(frames)
        return True

    def mix(self) -> Downmix:
        self._close_window()
        cancels = sum(self._lost.values()) > _LOST_SHARE * self._energy
        only = self._lost.most_common(1)[0][0] if cancels else None
        if self._peak <= _LOUDEST:
            return Downmix(only)
        if self._over < _SPIKE_SHARE * self._sounding:
            return Downmix(only, has_spikes=True)
        return Downmix(only, _full_scale(self._peak))

    def _add_to_window(self, frames: Frames) -> None:
        """The phase is judged a few seconds at a time, as only part of a recording may be wired wrongly."""
        signals = np.empty((len(frames) + 1, frames.shape[1]))
        signals[:-1] = frames
        signals[:-1].sum(axis=0, out=signals[-1])
        if self._frames >= self._window_frames or len(signals) != self._sums.shape[1]:
            self._close_window()
            self._sums = np.zeros((2, len(signals)))
        self._sums += signals.sum(axis=1), np.einsum("ij,ij->i", signals, signals)
        self._frames += frames.shape[1]

    def _close_window(self) -> None:
        if not self._frames:
            return
        # Without any constant offset. Rounding can then leave less than nothing.
        energies = (self._sums[1] - self._sums[0] ** 2 / self._frames).clip(0)
        apart, together = energies[:-1], energies[-1]
        self._energy += apart.sum()
        if apart.sum() > _QUIETEST_POWER * self._frames and together < _CANCELLED * apart.sum():
            first_of_the_loudest = int(np.argmax(apart > apart.max() / 2))
            self._lost[first_of_the_loudest] += apart.sum()
        self._sums, self._frames = np.zeros_like(self._sums), 0


def _full_scale(peak: float) -> float:
    """That of the integers which the samples most likely were. A power of two loses no precision."""
    fitting = (scale for scale in _INTEGER_SCALES if scale / 512 < peak <= 1.25 * scale)
    return next(fitting, 2.0 ** math.ceil(math.log2(peak)))
