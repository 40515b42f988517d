"""Moving a trained voice to a speaker's pitch, before any update.

The losses cannot do it: a harmonic in the wrong place is not drawn towards the right one, and the decoder
ends in a buzz. But a linear map, fitted on a voice's own speech, can read the pitch from its latents.
The text's Gaussians are shifted in the direction that raises this reading, until the pitch is right.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from surefit.media.pitch import pitch_track
from surefit.models.tts.voice import Delivery
from surefit.models.vits.model import Prior, Vits

_SECONDS_TO_STUDY, _SECONDS_TO_TRY = 100, 30
_MOST_READINGS_OF_A_TEXT = 10
_RIDGE = 0.05
_FEWEST_VOICED_FRAMES = 200
_CLOSE_ENOUGH = math.log(2) / 24
_ATTEMPTS = 5
_LONGEST_SHIFT = 0.23
"""The root mean square over the channels. Beyond it, speech falls apart."""


class _Reading(NamedTuple):
    prior: Prior
    ends: Tensor
    noise: Tensor
    latents: Tensor
    voiced: Tensor
    pitches: Tensor
    """The logarithms, of the voiced frames."""


class PitchShifter:
    def __init__(
        self, model: Vits, delivery: Delivery, texts: list[list[int]], tick: Callable[[], None]
    ) -> None:
        self._model, self._delivery, self._texts, self._tick = model, delivery, texts, tick

    @torch.no_grad()
    def shift_to(self, pitches: Mapping[int, float]) -> dict[int, tuple[float, float]]:
        """For the speakers that have a pitch to move: what it was, and what it is now. All are in Hz."""
        model, direction, moved = self._model, None, {}
        for speaker, wanted in pitches.items():
            if (first := self._pitch(speaker)) is None or abs(math.log(wanted) - first) < 2 * _CLOSE_ENOUGH:
                continue
            if direction is None and (direction := self._direction(speaker)) is None:
                break
            means = model.encoder.mean.bias if model.speaker_shifts is None else model.speaker_shifts[speaker]
            last = self._search(means, direction, speaker, first, math.log(wanted))
            moved[speaker] = math.exp(first), math.exp(last)
        return moved

    def _search(self, means: Tensor, direction: Tensor, speaker: int, first: float, wanted: float) -> float:
        """Leaves `means` at the best place that it tried."""
        start, amount, tried = means.clone(), 0.25 * (wanted - first), {0.0: first}
        for _ in range(_ATTEMPTS):
            amount = min(max(amount, -_LONGEST_SHIFT), _LONGEST_SHIFT)
            means.copy_(start + amount * direction)
            if amount in tried or (found := self._pitch(speaker)) is None:
                break
            tried[amount] = found
            if abs(found - wanted) < _CLOSE_ENOUGH:
                break
            amount /= max((found - first) / (wanted - first), 0.7)
        # At the end of a voice's range, a longer shift only does harm.
        nearest = min(abs(found - wanted) for found in tried.values())
        best = min((each for each in tried if abs(tried[each] - wanted) <= nearest + _CLOSE_ENOUGH), key=abs)
        means.copy_(start + best * direction)
        return tried[best]

    def _direction(self, speaker: int) -> Tensor | None:
        readings = list(self._read(speaker, _SECONDS_TO_STUDY, variation=1.0))
        # A frame's pitch also follows its neighbours' latents.
        latents = torch.cat(
            [functional.avg_pool1d(each.latents.T, 3, 1, 1).T[each.voiced] for each in readings]
        ).cpu()
        pitches = torch.cat([each.pitches for each in readings])
        if len(pitches) < _FEWEST_VOICED_FRAMES:
            return None
        latents = latents - latents.mean(dim=0)
        scatter = latents.T @ latents + _RIDGE * len(latents) * torch.eye(latents.shape[1])
        probe = torch.linalg.solve(scatter, latents.T @ (pitches - pitches.mean()))
        direction = torch.stack([self._gradient(each, probe) for each in readings]).sum(dim=0)
        return (direction / direction.square().mean().sqrt()).nan_to_num()

    def _gradient(self, reading: _Reading, probe: Tensor) -> Tensor:
        """Scaled by the Gaussians' variance, so that the shift is the likeliest one."""
        prior, mask = reading.prior, torch.ones_like(reading.noise[..., :1])
        with torch.enable_grad():
            shift = torch.zeros_like(prior.mean[0, 0], requires_grad=True)
            [latents] = self._model.draw_latents(
                replace(prior, mean=prior.mean + shift), reading.ends, reading.noise, mask
            )
            [gradient] = torch.autograd.grad((latents @ probe.to(latents) * reading.voiced).sum(), shift)
        self._tick()
        return gradient * (2 * prior.log_spread[0]).exp().mean(dim=0)

    def _pitch(self, speaker: int) -> float | None:
        pitches = torch.cat(
            [each.pitches for each in self._read(speaker, _SECONDS_TO_TRY, self._delivery.variation)]
        )
        return float(pitches.median()) if len(pitches) >= _FEWEST_VOICED_FRAMES / 4 else None

    def _read(self, speaker: int, seconds: float, variation: float) -> Iterator[_Reading]:
        model, rate, delivery = (
            self._model,
            self._model.spectra.mel.rate,
            replace(self._delivery, variation=variation),
        )
        for seed, ids in enumerate(self._texts * _MOST_READINGS_OF_A_TEXT):
            prior, ends, noise = model.draw(ids, speaker, delivery, seed)
            latents = model.draw_latents(prior, ends, noise, torch.ones_like(noise[..., :1]))
            [samples] = model.decoder(latents, prior.voices).nan_to_num().cpu().numpy()
            track, frames = pitch_track(samples, rate), noise.shape[1]
            pitches = torch.tensor(
                track[((np.arange(frames) + 0.5) / frames * len(track)).astype(int)]
            ).float()
            yield _Reading(
                prior, ends, noise, latents[0], (pitches > 0).to(noise.device), pitches[pitches > 0].log()
            )
            self._tick()
            if (seconds := seconds - max(len(samples) / rate, 1)) <= 0:  # Short texts cost nearly as much.
                return
