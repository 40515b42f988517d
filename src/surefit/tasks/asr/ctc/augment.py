"""Augmentation for CTC models, scaled to the clip so that the shortest keep most of their sound."""

import numpy as np
from numpy.typing import NDArray

_LONGEST_MASK = 10
_MASKS_PER_CLIP_LENGTH = 10


def time_mask(frames: int, share: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Hides about `share` of the frames on average, in spans of at most a tenth of the clip."""
    mask = np.zeros(frames, dtype=bool)
    span = min(frames // _MASKS_PER_CLIP_LENGTH, _LONGEST_MASK)
    if span:
        spans = int(share * frames / span + rng.random())
        for start in rng.integers(0, frames - span, size=spans, endpoint=True):
            mask[start : start + span] = True
    return mask
