"""The terms of the loss, each as a sum over the batch."""

import torch
from torch import Tensor
from torch.nn import functional

from surefit.task import Batch
from surefit.tasks.pose.network import (
    LEAST_ERROR,
    Guess,
    Maps,
    PoseNetwork,
    box_prior,
    heat_places,
    log_prior,
    reach_of,
)
from surefit.tasks.pose.sizes import HEAT_CELL

_WEIGHTS = {"class": 0.3, "box": 1.0, "keypoint": 1.0, "heatmap": 1.0, "presence": 0.5}


def loss_sums(network: PoseNetwork, maps: Maps, batch: Batch) -> dict[str, Tensor]:
    _, objects, asked = batch["cells"].shape
    flat = network.guess(maps, batch["cells"].flatten(1))
    guess = Guess(*(part.unflatten(1, (objects, asked)) for part in flat))
    points, labelled = batch["points"][..., :2], (batch["points"][..., 2] > 0).float()
    with torch.autocast(points.device.type, enabled=False):
        presence = functional.binary_cross_entropy_with_logits(
            guess.presence, labelled[:, :, None].expand_as(guess.presence), reduction="none"
        )
        sums = {
            "class": _class_loss(maps.scores, batch),
            "box": _box_loss(guess, batch["boxes"]).mean(dim=2) * batch["real"],
            "keypoint": _keypoint_loss(guess, points).mean(dim=2) * labelled,
            "heatmap": _heatmap_loss(maps, guess, points, batch["boxes"]) * labelled,
            "presence": presence.mean(dim=2) * batch["real"][..., None],
        }
    return {name: _WEIGHTS[name] * values.sum() for name, values in sums.items()}


def _class_loss(logits: Tensor, batch: Batch) -> Tensor:
    """The quality focal loss (Li et al., 2020)."""
    wanted = torch.zeros_like(logits).scatter_(1, batch["classes"][:, None], batch["scores"][:, None])
    losses = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    return losses * (logits.sigmoid() - wanted).square() * batch["weights"][:, None]


def _box_loss(guess: Guess, boxes: Tensor) -> Tensor:
    low, high = boxes[:, :, None].chunk(2, dim=3)
    sizes = (high - low).clamp(min=1)
    shift = (guess.centres - (low + high) / 2).abs() / sizes.clamp(min=HEAT_CELL)
    return (shift + (guess.log_sizes - sizes.log()).abs() / 2).sum(dim=3)


def _keypoint_loss(guess: Guess, points: Tensor) -> Tensor:
    """A Laplace likelihood. Unlike OKS, it pulls on a point however far off that is."""
    distances = (guess.points - points[:, :, None]).abs().mean(dim=4) / guess.extents
    return distances / guess.errors + (guess.errors / LEAST_ERROR).log()


def _heatmap_loss(maps: Maps, guess: Guess, points: Tensor, boxes: Tensor) -> Tensor:
    """The cross-entropy of the heatmap times the guess's prior, against the four cells around the truth."""
    heat, (low, high) = maps.heat, boxes.chunk(2, dim=2)
    reach = reach_of(guess.errors[:, :, 0], guess.extents[:, :, 0])
    near = log_prior(heat, guess.points[:, :, 0].detach(), reach.detach())
    anywhere = box_prior(heat, (low + high) / 2, high - low)
    places = heat_places(heat)
    truth = points.transpose(1, 2)[..., None].clamp(places[0], places[-1])
    wanted = (1 - (places - truth).abs() / HEAT_CELL).clamp(min=0)
    first, second = (
        _weighed(maps.likelihood, prior.exp()).log() - (prior * wanted).sum(dim=(3, 4))
        for prior in (near, anywhere)
    )
    return ((first + second) / 2 - _weighed(heat, wanted)).transpose(1, 2)


def _weighed(maps: Tensor, weights: Tensor) -> Tensor:
    across, down = weights.unbind(dim=3)
    return ((down @ maps) * across).sum(dim=3)
