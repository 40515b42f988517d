"""Reading keypoints from heatmaps that all objects share.

A prior says where one object's keypoint may be. It is a log weight for each column and one for each row, by
image, keypoint, object, axis and place. With the axes apart, weighing a whole heatmap is a matrix product.
"""

import torch
from torch import Tensor

from surefit.models.pose.sizes import HEAT_CELL

# Together these keep every product above the subnormal numbers, which are slow, and every sum above zero.
HEAT_LIMIT = 10.0
_LOWEST_PRIOR = -25.0
_DOUBT = 1.5
"""Guesses are worse on new images than on those trained on, so the heatmaps may move them further."""


def places_of(heat: Tensor) -> Tensor:
    """The centres of a heatmap's rows or columns, in input pixels."""
    return (torch.arange(heat.shape[3], device=heat.device) + 0.5) * HEAT_CELL


def within_boxes(heat: Tensor, centres: Tensor, sizes: Tensor) -> Tensor:
    """The prior that is level within each box, and the same for every keypoint."""
    beyond = (places_of(heat) - centres[..., None]).abs() - sizes[..., None] / 2
    return _prior(beyond.clamp(min=0) / (sizes[..., None] / 20).clamp(min=HEAT_CELL / 2))[:, None]


def reach_of(errors: Tensor) -> Tensor:
    return (_DOUBT * errors).clamp(min=0.75 * HEAT_CELL)


def near_points(heat: Tensor, points: Tensor, errors: Tensor) -> Tensor:
    """The prior that falls away from each guess, by the likely error in pixels."""
    reach = reach_of(errors)
    return _prior((places_of(heat) - points[..., None]).abs() / reach[..., None, None]).transpose(1, 2)


def mean_places(likelihood: Tensor, prior: Tensor) -> Tensor:
    """By image, object and keypoint: the centre of mass of the heatmap times the prior."""
    across, down = prior.exp().unbind(dim=3)
    places = places_of(likelihood)
    columns, moments = (torch.cat([down, down * places], dim=2) @ likelihood).chunk(2, dim=2)
    columns = columns * across
    sums = torch.stack([(columns * places).sum(dim=3), (moments * across).sum(dim=3)], dim=3)
    return (sums / columns.sum(dim=3, keepdim=True)).transpose(1, 2)


def around(heat: Tensor, points: Tensor, spread: Tensor | float) -> Tensor:
    """The prior that is a bell around each point."""
    offsets = (places_of(heat) - points[..., None]).transpose(1, 2)
    return (-(offsets / spread).square() / 2).clamp(min=_LOWEST_PRIOR)


def peak_places(likelihood: Tensor, prior: Tensor) -> Tensor:
    """As `mean_places`, but the strongest peak: its row first, and then its column near that row."""
    across, down = prior.exp().unbind(dim=3)
    places = places_of(likelihood)
    y = places[((across @ likelihood.transpose(2, 3)) * down).argmax(dim=3)]
    near_row = (-((places - y[..., None]) / HEAT_CELL).square()).clamp(min=_LOWEST_PRIOR).exp()
    x = places[((near_row @ likelihood) * across).argmax(dim=3)]
    return torch.stack([x, y], dim=3).transpose(1, 2)


def weighed_sums(maps: Tensor, weights: Tensor) -> Tensor:
    across, down = weights.unbind(dim=3)
    return ((down @ maps) * across).sum(dim=3)


def _prior(costs: Tensor) -> Tensor:
    return (costs.amin(dim=-1, keepdim=True) - costs).clamp(min=_LOWEST_PRIOR)
