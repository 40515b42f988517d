"""Where a recording has speech, by Silero's detector, whose weights come with its package."""

import warnings
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from surefit.media.audio import Samples, resample

RATE = 16_000
FRAME_SECONDS = 0.032
SPEECH, LEAST_FRAMES = 0.6, 3
"""An utterance has at least so many frames that are more likely than this to be speech."""
_FRAME = round(FRAME_SECONDS * RATE)
_CONTEXT = 64
"""The samples before a frame that the detector hears with it."""
_STRETCH_FRAMES = 125
_REACH_FRAMES = 40
_LEVEL, _MOST_GAIN = 0.1, 300.0
_STEADY_DB = 4.0


class Detector:
    """For one recording, since it remembers what it has heard."""

    def __init__(self) -> None:
        self._before, self._state = np.zeros(_CONTEXT, np.float32), None

    def scan(self, blocks: Iterable[Samples], rate: int) -> Iterator[tuple[Samples, NDArray[np.float32]]]:
        """The same sound, a few seconds at a time, with the likelihood of speech in each frame."""
        stretch, held = _STRETCH_FRAMES * frame_length(rate), np.zeros(0, np.float32)
        for block in blocks:
            held = np.concatenate([held, block])
            while len(held) >= stretch:
                yield held[:stretch], self._likelihoods(held[:stretch], rate)
                held = held[stretch:]
        if len(held):
            yield held, self._likelihoods(held, rate)

    @torch.no_grad()
    def _likelihoods(self, samples: Samples, rate: int) -> NDArray[np.float32]:
        count, heard = -(-len(samples) // frame_length(rate)), resample(samples, rate, RATE)
        frames = np.pad(heard, (0, max(count * _FRAME - len(heard), 0)))[: count * _FRAME].reshape(count, -1)
        sound = np.concatenate([self._before, _levelled(frames).ravel()])
        windows, self._before = (
            torch.from_numpy(sound).unfold(0, _CONTEXT + _FRAME, _FRAME),
            sound[-_CONTEXT:],
        )
        network, memory = _silero()
        with torch.autocast("cpu", enabled=False):
            states, self._state = memory(
                network.encoder(network.run_extractors(windows))[..., 0], self._state
            )
            return network.decoder.decoder(states[..., None]).flatten().numpy()


def frame_length(rate: int) -> int:
    return round(FRAME_SECONDS * rate)


def has_speech(samples: Samples, rate: int = RATE) -> bool:
    """It needs a moment to be sure, so a clip that ends with its only word gets one."""
    heard = [samples, np.zeros(rate // 4, np.float32)]
    frames = accumulate((found > SPEECH).sum() for _, found in Detector().scan(heard, rate))
    return any(count >= LEAST_FRAMES for count in frames)


def is_steady(samples: Samples, rate: int) -> bool:
    """As silence, hiss and hum are, and not even one syllable is."""
    length = 3 * frame_length(rate)
    levels = 10 * np.log10(samples[: len(samples) // length * length].reshape(-1, length).var(axis=1) + 1e-9)
    return len(levels) > 5 and np.ptp(np.quantile(levels, [0.05, 1])) < _STEADY_DB


def _levelled(frames: NDArray[np.float32]) -> NDArray[np.float32]:
    """As loud as the detector expects, so that it hears a far or quiet speaker too."""
    frames = frames - frames.mean()
    loudest = sliding_window_view(
        np.pad(frames.std(axis=1), _REACH_FRAMES, "edge"), 2 * _REACH_FRAMES + 1
    ).max(axis=1)
    return frames * (_LEVEL / np.maximum(loudest, _LEVEL / _MOST_GAIN))[:, None].astype(np.float32)


@cache
def _silero() -> tuple[Any, torch.nn.LSTM]:
    """Its layers, and its LSTM cell as a layer. Its own forward pass takes only one frame."""
    threads = torch.get_num_threads()
    with warnings.catch_warnings(action="ignore"):
        from silero_vad import load_silero_vad

        network = load_silero_vad()._model
    torch.set_num_threads(threads)  # Importing it sets one thread.
    cell = network.decoder.rnn
    memory = torch.nn.LSTM(cell.weight_ih.shape[1], cell.weight_hh.shape[1], device="meta")
    memory.load_state_dict({f"{name}_l0": each for name, each in cell.state_dict().items()}, assign=True)
    return network, memory.eval()
