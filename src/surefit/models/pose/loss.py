"""The terms of the loss, each as a sum over the batch."""

import torch
from torch import Tensor
from torch.nn import functional

from surefit.models import EXAMPLE_LOSSES, Batch
from surefit.models.pose.heatmaps import near_points, places_of, weighed_sums, within_boxes
from surefit.models.pose.network import LEAST_ERROR, Guess, Head, Maps, full_precision
from surefit.models.pose.sizes import HEAT_CELL

# Keypoints are the hard part, so they get most of the gradient.
_WEIGHTS = {"class": 0.3, "box": 1.0, "keypoint": 1.0, "heatmap": 1.0, "presence": 0.5}
_UNLABELLED_WEIGHT = 3.0
"""In an example's own loss, for the cell that is most wrongly scored, as at an animal without labels."""


def loss_sums(head: Head, maps: Maps, batch: Batch) -> dict[str, Tensor]:
    points, labelled = batch["points"][..., :2], (batch["points"][..., 2] > 0).float()
    with full_precision(maps):
        flat = head.guess(maps, batch["cells"].flatten(1))
        guess = Guess(*(part.unflatten(1, batch["cells"].shape[1:]) for part in flat))
        presence = functional.binary_cross_entropy_with_logits(
            guess.presence, labelled[:, :, None].expand_as(guess.presence), reduction="none"
        )
        sums = {
            "class": _class_loss(maps.scores, batch),
            "box": _box_loss(guess, batch["boxes"]).mean(dim=2) * batch["real"],
            "keypoint": _keypoint_loss(guess, points).mean(dim=2) * labelled,
            "heatmap": _heatmap_loss(maps, guess, points, batch["boxes"]) * labelled,
            "presence": presence.mean(dim=2) * batch["known"],
        }
    # A wrong label is usually a few of an image's points, so the worst of them count for more.
    each = (sums["heatmap"] + _WEIGHTS["keypoint"] * sums["keypoint"]).detach().flatten(1)
    points = (each.square().sum(dim=1) / labelled.sum(dim=(1, 2)).clamp(min=1)).sqrt()
    batch[EXAMPLE_LOSSES] = points + _UNLABELLED_WEIGHT * sums["class"].detach().flatten(1).amax(dim=1)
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
    distances = (guess.points - points[:, :, None]).abs().mean(dim=4)
    return distances / guess.errors + (guess.errors / (LEAST_ERROR * guess.extents)).log()


def _heatmap_loss(maps: Maps, guess: Guess, points: Tensor, boxes: Tensor) -> Tensor:
    """The cross-entropy of a heatmap times a prior, against the four cells around the truth.

    It is taken with both priors, since the heatmaps are read with both.
    """
    places, (low, high) = places_of(maps.heat), boxes.chunk(2, dim=2)
    truth = points.transpose(1, 2)[..., None].clamp(places[0], places[-1])
    wanted = (1 - (places - truth).abs() / HEAT_CELL).clamp(min=0)
    first, second = (
        weighed_sums(maps.likelihood, prior.exp()).log() - (prior * wanted).sum(dim=(3, 4))
        for prior in (
            within_boxes(maps.heat, (low + high) / 2, high - low),
            near_points(maps.heat, guess.points[:, :, 0].detach(), guess.errors[:, :, 0].detach()),
        )
    )
    return ((first + second) / 2 - weighed_sums(maps.heat, wanted)).transpose(1, 2)
