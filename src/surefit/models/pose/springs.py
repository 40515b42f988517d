"""Choosing among a keypoint's peaks by where its neighbours are: a pictorial structure, by mean field.

Two paws look alike, and a heatmap may peak on both. The rest of the pose says which is which.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from surefit.models.pose.heatmaps import places_of

_PEAKS, _ROUNDS = 4, 8
_FREEDOM, _STRENGTH = 6, 0.5
"""The tails are Student's, so that an unusual pose bends a spring and does not move a clear peak."""


class Spring(NamedTuple):
    """From one keypoint to another, in the frame of the usual pose."""

    start: int
    end: int
    rest: tuple[float, ...]
    stiffness: tuple[tuple[float, ...], ...]
    """The inverse of the covariance."""


class Body(NamedTuple):
    usual: tuple[tuple[float, ...], ...]
    springs: tuple[Spring, ...]


class PeakChooser(nn.Module):
    usual: Tensor
    starts: Tensor
    ends: Tensor
    rests: Tensor
    stiffness: Tensor

    def __init__(self, body: Body) -> None:
        super().__init__()
        usual = torch.tensor(body.usual)
        starts, ends, rests, stiffness = map(torch.tensor, zip(*body.springs, strict=True))
        own = torch.eye(len(usual))
        parts = {"usual": usual - usual.mean(dim=0), "starts": own[starts], "ends": own[ends]}
        for name, tensor in (parts | {"rests": rests, "stiffness": stiffness}).items():
            self.register_buffer(name, tensor.float(), persistent=False)

    def forward(self, likelihood: Tensor, guessed: Tensor, reach: Tensor, presence: Tensor) -> Tensor:
        """The others are by image, object and keypoint. `reach` is how far a guess may be off."""
        heat, peaks = _peaks(likelihood)
        own = heat[:, None] - (peaks[:, None] - guessed[:, :, :, None]).abs().sum(dim=4) / reach[..., None]
        tails, heads = ((each @ peaks.flatten(2)).unflatten(2, (-1, 2)) for each in (self.starts, self.ends))
        offsets = (heads[:, :, None] - tails[:, :, :, None]).flatten(1, 3)[:, None] @ self._upright(guessed)
        strains = offsets.unflatten(2, (len(self.rests), -1)) - self.rests[:, None]
        energies = ((strains @ self.stiffness) * strains).sum(dim=4).unflatten(3, (_PEAKS, _PEAKS))
        fits = -_STRENGTH * (_FREEDOM + 2) / 2 * (energies / _FREEDOM).log1p()
        beliefs = own.softmax(dim=3)
        for _ in range(_ROUNDS):
            counted = beliefs * presence[..., None]
            pulls = self.starts.T @ (fits * (self.ends @ counted)[:, :, :, None]).sum(dim=4)
            pulls = pulls + self.ends.T @ (fits * (self.starts @ counted)[..., None]).sum(dim=3)
            beliefs = (beliefs + (own + pulls).softmax(dim=3)) / 2
        chosen = beliefs.argmax(dim=3, keepdim=True) == torch.arange(_PEAKS, device=beliefs.device)
        return (peaks[:, None] * chosen[..., None]).sum(dim=3)

    def _upright(self, points: Tensor) -> Tensor:
        """The matrix that turns and scales each pose onto the usual one."""
        x, y = (points - points.mean(dim=2, keepdim=True)).unbind(dim=3)
        across, down = (self.usual / self.usual.square().sum()).unbind(dim=1)
        a, b = (x * across + y * down).sum(dim=2), (y * across - x * down).sum(dim=2)
        matrix = torch.stack([a, -b, b, a], dim=2) / (a.square() + b.square()).clamp(min=1e-6)[..., None]
        return matrix.unflatten(2, (2, 2))


def _peaks(likelihood: Tensor) -> tuple[Tensor, Tensor]:
    """By image, keypoint and peak: its log height, and its place."""
    heat, places = functional.avg_pool2d(likelihood, 3, 1, 1).log(), places_of(likelihood)
    heat = torch.where(heat < functional.max_pool2d(heat, 5, 1, 2), -100.0, heat)
    heights, cells = heat.flatten(2).topk(_PEAKS, dim=2)
    return heights, torch.stack([places[cells % len(places)], places[cells // len(places)]], dim=3)
