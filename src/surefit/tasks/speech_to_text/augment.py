"""Masks and distortions, scaled to the clip so that the shortest keep most of their sound."""

import math

import numpy as np
from numpy.typing import NDArray

from surefit.media.audio import Samples, resample

_BANDS = 2
_WIDEST_BAND = 0.2
"""Of the mel bins."""
_FRAMES_PER_SPAN = 200
_LONGEST_SPAN = 30
"""In frames of 10 ms: under a word, so that what is hidden can be told from what is left."""
_MOST_HIDDEN = 0.15
"""Of the frames."""
_LONGEST_MASK = 10
_MASKS_PER_CLIP_LENGTH = 10
_PACE = 0.1
_TONE_BANDS, _TONE_DB = 8, 6.0
_SIGNAL_TO_NOISE_DB = (8, 30)
_TRIM_DB = (12, 35)
_MOST_TRIMMED_SECONDS = 0.3
_EACH_DISTORTION = 0.6


def spec_augment(features: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
    """A copy of `features` (frames by bins) with bands and spans set to the mean (Park et al., 2019)."""
    frames, bins = features.shape
    masked, mean = features.copy(), features.mean()
    for _ in range(_BANDS):
        masked[:, _span(bins, int(bins * _WIDEST_BAND), rng)] = mean
    spans = math.ceil(frames / _FRAMES_PER_SPAN)
    for _ in range(spans):
        masked[_span(frames, min(_LONGEST_SPAN, int(frames * _MOST_HIDDEN / spans)), rng)] = mean
    return masked


def stretch(features: NDArray[np.float32], factor: float) -> NDArray[np.float32]:
    """The same speech, `factor` times as long. Unlike resampling the audio, this works on cached features."""
    places = np.linspace(0, len(features) - 1, max(1, round(len(features) * factor)))
    return features[places.round().astype(np.intp)]


def _span(size: int, widest: int, rng: np.random.Generator) -> slice:
    width = rng.integers(widest + 1)
    start = rng.integers(size - width + 1)
    return slice(start, start + width)


def time_mask(frames: int, share: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Hides about `share` of the frames on average, in spans of at most a tenth of the clip."""
    mask = np.zeros(frames, dtype=bool)
    span = min(frames // _MASKS_PER_CLIP_LENGTH, _LONGEST_MASK)
    if span:
        spans = int(share * frames / span + rng.random())
        for start in rng.integers(0, frames - span, size=spans, endpoint=True):
            mask[start : start + span] = True
    return mask


def at_another_speed(samples: Samples, rate: int, most: float, rng: np.random.Generator) -> Samples:
    return resample(samples, rate * (1 + rng.uniform(-most, most)), rate)


def distort(samples: Samples, rate: int, recorded_rate: int, rng: np.random.Generator) -> Samples:
    """As from another speaker, microphone and room, and cut by another hand."""
    trims, colours, adds_noise = rng.random(3) < _EACH_DISTORTION
    samples = _trimmed(samples, rate, rng.uniform(*_TRIM_DB)) if trims else samples
    samples = at_another_speed(samples, rate, _PACE, rng)
    size = 1 << (len(samples) - 1).bit_length()
    spectrum, hertz = np.fft.rfft(samples, size), np.fft.rfftfreq(size, 1 / rate)
    if colours:
        gains = rng.normal(0, _TONE_DB, _TONE_BANDS)
        spectrum *= 10 ** (np.interp(np.sqrt(hertz / hertz[-1]), np.linspace(0, 1, _TONE_BANDS), gains) / 20)
    sound = np.fft.irfft(spectrum, size)[: len(samples)]
    if adds_noise:  # From white to brown, and only as high as the recording itself can hold.
        shape = (hertz + 50) ** -rng.uniform(0, 1) * (hertz <= recorded_rate / 2)
        noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) * shape, size)[: len(samples)]
        sound += (
            noise * sound.std() / max(noise.std(), 1e-12) * 10 ** (-rng.uniform(*_SIGNAL_TO_NOISE_DB) / 20)
        )
    return sound.astype(np.float32)


def _trimmed(samples: Samples, rate: int, below_db: float) -> Samples:
    """Without its quiet edges, but for so little that no whole word can go."""
    hop, most = rate // 100, round(_MOST_TRIMMED_SECONDS * rate)
    power = samples[: len(samples) // hop * hop].reshape(-1, hop).var(axis=1)
    loud = np.flatnonzero(power >= power.max(initial=0) * 10 ** (-below_db / 10))
    if not len(loud):
        return samples
    trimmed = samples[min(loud[0] * hop, most) : max((loud[-1] + 1) * hop, len(samples) - most)]
    return trimmed if len(trimmed) > most / 2 else samples
