"""A one-stage detector of boxes, classes and keypoints.

Every cell scores how near it is to the centre of an object of each class (as in CenterNet). A few cells are
then asked for their object's box, and for a guess at each keypoint with its likely error. Heatmaps that all
objects share settle where, near that guess, the keypoint is. The guess learns from any distance and keeps
objects apart; the heatmaps are precise, and learn from few images.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from surefit.tasks.pose.layers import Neck, unit
from surefit.tasks.pose.sizes import CELL, HEAT_CELL, Sizes

LEAST_ERROR = 0.005
"""As a share of the box's longer side."""
_FIRST_SCORE = 0.02
_HEAT_LIMIT = 10.0
_LOWEST_LOG_PRIOR = -25.0
"""With the limit on the heat, this keeps every product above the subnormal numbers, which are slow."""
_DOUBT = 1.5
"""Guesses are worse on new images than on those trained on, so the heatmaps may move them further."""


class Maps(NamedTuple):
    levels: list[Tensor]
    scores: Tensor
    """Logits, by image, class, row and column."""
    heat: Tensor
    """Logits, by image, keypoint, row and column."""
    likelihood: Tensor
    """The exponential of `heat`."""


class Guess(NamedTuple):
    """By image and asked cell, in input pixels."""

    centres: Tensor
    log_sizes: Tensor
    points: Tensor
    errors: Tensor
    """The scale of a Laplace distribution around each point, as a share of `extents`."""
    presence: Tensor
    """Logits: whether each keypoint would be labelled."""
    extents: Tensor
    """The box's longer side."""


class PoseNetwork(nn.Module):
    def __init__(self, backbone: nn.Module, sizes: Sizes, classes: int, keypoints: int, side: int) -> None:
        super().__init__()
        self.side, self.recompute = side, False
        self.backbone = backbone
        self.neck = Neck(backbone.channels, sizes)  # type: ignore[arg-type]
        self.head = Head(sizes, classes, keypoints)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Maps:
        """Images are square, RGB, and from 0 to 1."""
        if self.recompute and torch.is_grad_enabled():
            levels = checkpoint(self.backbone, images, use_reentrant=False)
        else:
            levels = self.backbone(images)
        levels = self.neck(levels, self.side)
        shared = self.head.shared(levels[0])
        heat = functional.pixel_shuffle(self.head.heat(shared).float().contiguous(), CELL // HEAT_CELL)
        heat = _HEAT_LIMIT * torch.tanh(heat / _HEAT_LIMIT)
        return Maps(levels, self.head.scores(shared).float(), heat, heat.exp())

    def guess(self, maps: Maps, cells: Tensor) -> Guess:
        """`cells` are numbered row by row, and given by image."""
        across = self.side // CELL
        places = (torch.stack([cells % across, cells // across], dim=2) + 0.5) * CELL
        grid = places[:, :, None] * (2 / self.side) - 1
        with torch.autocast(cells.device.type, enabled=False):  # Half precision is too coarse for places.
            columns = [
                functional.grid_sample(level.float(), grid, padding_mode="border", align_corners=False)
                for level in maps.levels
            ]
            hidden = self.head.hidden(torch.cat(columns, dim=1)[..., 0].transpose(1, 2))
            box, points = self.head.box(hidden), self.head.points(hidden).unflatten(2, (-1, 4))
            log_sizes = box[..., 2:] + math.log(self.side / 4)
            sizes = log_sizes.detach().exp().clamp(CELL, 2 * self.side)
            extents = sizes.amax(dim=2, keepdim=True)
            centres = places + box[..., :2] * extents / 4
            middles = centres.detach()[:, :, None]
            seen = mean_places(maps.likelihood, box_prior(maps.heat, centres.detach(), sizes)) - middles
            implied = self.head.shape(seen)
        return Guess(
            centres,
            log_sizes,
            middles + implied + points[..., :2] * extents[..., None] / 2,
            LEAST_ERROR + torch.sigmoid(points[..., 2]) / 2,
            points[..., 3],
            extents,
        )


class Head(nn.Module):
    def __init__(self, sizes: Sizes, classes: int, keypoints: int) -> None:
        super().__init__()
        width = sizes.neck[0]
        self.shared = unit(width, width, 3)
        self.scores = nn.Conv2d(width, classes, 1)
        self.heat = nn.Conv2d(width, keypoints * (CELL // HEAT_CELL) ** 2, 1, bias=False)
        self.hidden = nn.Sequential(
            nn.Linear(sum(sizes.neck), sizes.head), nn.LayerNorm(sizes.head), nn.SiLU()
        )
        self.box, self.points = nn.Linear(sizes.head, 4), nn.Linear(sizes.head, 4 * keypoints)
        self.shape = Shape(keypoints)
        for layer in (self.scores, self.heat, self.box, self.points):
            nn.init.normal_(layer.weight, std=0.01)
        nn.init.constant_(self.scores.get_parameter("bias"), math.log(_FIRST_SCORE))


class Shape(nn.Module):
    """Places each keypoint from where all of them are seen, so that finding a head also places the legs.

    It is a linear map of the points as complex numbers, so what it learns holds at every angle and size.
    """

    def __init__(self, keypoints: int) -> None:
        super().__init__()
        self.along = nn.Parameter(torch.eye(keypoints) / 2)
        self.across = nn.Parameter(torch.zeros(keypoints, keypoints))

    def forward(self, offsets: Tensor) -> Tensor:
        turned = torch.stack([-offsets[..., 1], offsets[..., 0]], dim=3)
        return self.along @ offsets + self.across @ turned


def mean_places(likelihood: Tensor, prior: Tensor) -> Tensor:
    """By image, object and keypoint: the centre of mass of the heatmap times the prior."""
    across, down = prior.exp().unbind(dim=3)
    places = heat_places(likelihood)
    rows, moments = (torch.cat([down, down * places], dim=2) @ likelihood).chunk(2, dim=2)
    sums = torch.stack([rows * places, moments], dim=3).mul(across[:, :, :, None]).sum(dim=4)
    return (sums / (rows * across).sum(dim=3, keepdim=True)).transpose(1, 2)


def box_prior(heat: Tensor, centres: Tensor, sizes: Tensor) -> Tensor:
    """As `log_prior`, but given only the box: level within it, and the same for every keypoint."""
    beyond = (heat_places(heat) - centres[..., None]).abs() - sizes[..., None] / 2
    beyond = beyond.clamp(min=0) / (sizes[..., None] / 20).clamp(min=HEAT_CELL / 2)
    return (beyond.amin(dim=3, keepdim=True) - beyond).clamp(min=_LOWEST_LOG_PRIOR)[:, None]


def heat_places(heat: Tensor) -> Tensor:
    """The centres of a heatmap's rows or columns, in input pixels."""
    return (torch.arange(heat.shape[3], device=heat.device) + 0.5) * HEAT_CELL


def reach_of(errors: Tensor, extents: Tensor) -> Tensor:
    """How far, in pixels, the heatmaps may well move each guess."""
    return (_DOUBT * errors * extents).clamp(min=0.75 * HEAT_CELL)


def log_prior(heat: Tensor, points: Tensor, reach: Tensor) -> Tensor:
    """How likely each column and row is, given only the guess: by image, keypoint, object, axis and place.

    Since the axes are apart, weighing a whole heatmap by it takes two matrix products.
    """
    distances = (heat_places(heat) - points.transpose(1, 2)[..., None]).abs()
    distances = distances - distances.amin(dim=4, keepdim=True)
    return (-distances / reach.transpose(1, 2)[..., None, None]).clamp(min=_LOWEST_LOG_PRIOR)
