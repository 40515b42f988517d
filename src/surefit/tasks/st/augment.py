"""SpecAugment (Park et al., 2019), with masks in proportion to the clip."""

import math

import numpy as np
from numpy.typing import NDArray

_BANDS = 2
_WIDEST_BAND = 0.2
"""Of the mel bins."""
_FRAMES_PER_SPAN = 200
_LONGEST_SPAN = 30
"""In frames of 10 ms: under a word, so that what is hidden can be told from what is left."""
_MOST_HIDDEN = 0.15
"""Of the frames."""


def spec_augment(features: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
    """A copy of `features` (frames by bins) with some bands and spans set to the mean."""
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
