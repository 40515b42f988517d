"""VITS's examples and batches. They carry all of the random numbers that its losses use."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from surefit.models import Batch
from surefit.models.vits.losses import PRIMING_FRAMES, SEGMENT
from surefit.models.vits.voice import VitsVoice
from surefit.tasks.tts.task import Recording, text_batch

_FRAMES_FOR_A_SEGMENT = 4 * SEGMENT


@dataclass(frozen=True)
class Example:
    recording: Recording
    noise: NDArray[np.float32]
    """For each frame's latent."""
    duration_noise: NDArray[np.float32]
    starts: list[int]
    """Of the segments."""
    uniform: NDArray[np.float32]
    """Two numbers from 0 to 1, for the offset and the gain of the speech that priming makes."""


def example_of(recording: Recording, voice: VitsVoice, rng: np.random.Generator) -> Example:
    frames = voice.frames_in(len(recording.samples))
    segments = math.ceil(frames / _FRAMES_FOR_A_SEGMENT)
    return Example(
        replace(recording, samples=recording.samples[: frames * voice.mel.hop]),
        rng.standard_normal((frames, voice.sizes.latent), dtype=np.float32),
        rng.standard_normal((len(recording.ids), 2), dtype=np.float32),
        rng.integers(max(frames - SEGMENT, 0) + 1, size=segments).tolist(),
        rng.random(2, dtype=np.float32),
    )


def counts_of(example: Example) -> dict[str, float]:
    frames = len(example.noise)
    return {
        "kl": frames,
        "duration": len(example.duration_noise),
        "posterior": min(frames, PRIMING_FRAMES),
        **dict.fromkeys(("envelope", "harmonics"), len(example.starts)),
        **dict.fromkeys(("mel", "adversarial", "features", "discriminator"), 1),
    }


def collate(examples: Sequence[Example], hop: int) -> Batch:
    batch = text_batch([each.recording for each in examples])
    lengths = [len(each.noise) for each in examples]
    segments = sorted(
        (turn, clip, start) for clip, each in enumerate(examples) for turn, start in enumerate(each.starts)
    )
    return batch | {
        "samples": _padded((each.recording.samples for each in examples), SEGMENT * hop),
        "lengths": lengths,
        "counts": torch.tensor([batch["symbol_counts"], lengths]),
        "noise": _padded((each.noise for each in examples), SEGMENT),
        "duration_noise": _padded(each.duration_noise for each in examples),
        "segments": torch.tensor(segments)[:, 1:].contiguous(),
        "uniform": _padded(each.uniform for each in examples),
    }


def _padded(arrays: Iterable[NDArray[np.float32]], least: int = 0) -> torch.Tensor:
    rows = pad_sequence([torch.from_numpy(array) for array in arrays], batch_first=True)
    return functional.pad(rows, (0, 0) * (rows.ndim - 2) + (0, max(least - rows.shape[1], 0)))
