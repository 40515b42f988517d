"""Kaldi-style log-mel features, the input of Speech2Text and of w2v-BERT.

transformers computes the same numbers a frame at a time in Python, which is too slow to feed training.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from transformers.audio_utils import mel_filter_bank, window_function

RATE = 16_000
WINDOW = 400
HOP = 160
_FFT = 512
_PRE_EMPHASIS = 0.97


def log_mel(samples: NDArray[np.float32], bins: int) -> NDArray[np.float32]:
    """Frames by bins. A clip shorter than one window gives one frame."""
    samples = np.pad(samples * 32768, (0, max(0, WINDOW - len(samples))))
    frames = np.lib.stride_tricks.sliding_window_view(samples, WINDOW)[::HOP].astype(np.float64)
    frames -= frames.mean(axis=1, keepdims=True)
    frames -= _PRE_EMPHASIS * np.concatenate([frames[:, :1], frames[:, :-1]], axis=1)
    spectrum = np.fft.rfft(frames * window_function(WINDOW, "povey", periodic=False), _FFT)
    energies = (spectrum.real**2 + spectrum.imag**2) @ _filters(bins)
    return np.log(np.maximum(energies, np.finfo(np.float32).eps)).astype(np.float32)


def standardise(features: NDArray[np.float32], means: bool, deviations: bool) -> NDArray[np.float32]:
    """Normalise each bin over the clip. A bin that never changes, as in silence, is not divided by zero."""
    if means:
        features = features - features.mean(axis=0)
    return features / np.maximum(features.std(axis=0), 1e-3) if deviations else features


@cache
def _filters(bins: int) -> NDArray[np.float64]:
    options = {"mel_scale": "kaldi", "triangularize_in_mel_space": True}
    return mel_filter_bank(_FFT // 2 + 1, bins, 20, RATE // 2, RATE, **options)


def stacked_frames(
    samples: NDArray[np.float32], bins: int, stride: int, padding: float
) -> tuple[NDArray[np.float32], bool]:
    """w2v-BERT's input, and whether its last frame is partly padding."""
    frames = log_mel(samples, bins)
    frames = (frames - frames.mean(0)) / np.sqrt(frames.var(0, ddof=1) + 1e-7)
    spare = -len(frames) % stride
    return np.pad(frames, ((0, spare), (0, 0)), constant_values=padding).reshape(-1, bins * stride), spare > 0
