"""The pitch of a voice, by YIN (de Cheveigné and Kawahara, 2002)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from surefit.media.audio import Samples, resample

_RATE, _HOP, _WINDOW = 16000, 160, 400
_SHORTEST, _LONGEST = _RATE // 600, _RATE // 60
_MOST_APERIODIC = 0.2
_QUIETEST = 1e-3
"""The power of a frame that counts, over that of the loudest."""


def voiced_pitches(samples: Samples, rate: int) -> NDArray[np.float64]:
    return (track := pitch_track(samples, rate))[track > 0]


def pitch_track(samples: Samples, rate: int) -> NDArray[np.float64]:
    """In Hz, for every 10 ms. It is 0 where there is no pitch."""
    span = _WINDOW + _LONGEST + 2
    padded = np.pad(resample(samples, rate, _RATE), (span // 2, span - span // 2))
    frames = sliding_window_view(padded, span)[::_HOP].astype(float)
    spectra = np.fft.rfft(frames, 1024) * np.fft.rfft(frames[:, :_WINDOW], 1024).conj()
    energy = np.pad(np.cumsum(frames**2, axis=1), ((0, 0), (1, 0)))
    power = (energy[:, _WINDOW:] - energy[:, :-_WINDOW])[:, : _LONGEST + 2]
    difference = power[:, :1] + power - 2 * np.fft.irfft(spectra)[:, : _LONGEST + 2]
    relative = difference * np.arange(_LONGEST + 2) / (difference.cumsum(axis=1) + 1e-12)
    before, here, after = (relative[:, _SHORTEST + shift : _LONGEST + shift] for shift in (-1, 0, 1))
    dips = (here < _MOST_APERIODIC) & (here <= before) & (here < after)
    rows = np.flatnonzero(dips.any(axis=1) & (power[:, 0] > _QUIETEST * power[:, 0].max()))
    first = dips[rows].argmax(axis=1)
    a, b, c = (each[rows, first] for each in (before, here, after))
    track = np.zeros(len(frames))
    track[rows] = _RATE / (_SHORTEST + first + (a - c) / (2 * (a - 2 * b + c)))
    return track
