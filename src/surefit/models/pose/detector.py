"""From the network's maps to objects. Every shape is fixed, so that the same code can be exported."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from surefit.models.pose.heatmaps import around, mean_places, near_points, peak_places, reach_of, weighed_sums
from surefit.models.pose.loading import PoseConfig
from surefit.models.pose.network import Guess, Maps, PoseNetwork, full_precision
from surefit.models.pose.sizes import NEAR
from surefit.models.pose.springs import PeakChooser

_DISTRUST = 12


class Detections(NamedTuple):
    """By image and object, best first, in input pixels. Rows that hold no object are all zero."""

    scores: Tensor
    classes: Tensor
    boxes: Tensor
    keypoints: Tensor
    """x, y and a score."""


class Detector(nn.Module):
    def __init__(
        self, network: PoseNetwork, config: PoseConfig, max_objects: int, max_overlap: float
    ) -> None:
        super().__init__()
        self.network, self._max_objects, self._max_overlap = network, max_objects, max_overlap
        self._calibration = config.calibration
        # Where there are several animals, a peak far from the guess is likely to be a neighbour's.
        self._leeway = 3 if len(config.lone) == len(config.skeleton.classes) else 1
        self.chooser = PeakChooser(config.body).to(network.head.box.weight.device) if config.body else None

    def forward(self, images: Tensor) -> Detections:
        return self.decode(self.network(images))

    def decode(self, maps: Maps) -> Detections:
        logits, classes = maps.scores.max(dim=1, keepdim=True)
        peaks = (logits.sigmoid() * (logits == functional.max_pool2d(logits, 3, 1, 1))).flatten(1)
        scores, cells = peaks.topk(min(self._max_objects, peaks.shape[1]), dim=1)
        with full_precision(maps):
            guess = self.network.head.guess(maps, cells)
            halves = guess.log_sizes.exp() / 2
            boxes = torch.cat([guess.centres - halves, guess.centres + halves], dim=2)
            boxes = boxes.clamp(0, self.network.side)
            keypoints = self._keypoints(maps, guess)
        scores, order = (scores * _unrivalled(boxes, self._max_overlap)).topk(scores.shape[1], dim=1)

        def ranked(values: Tensor) -> Tensor:
            shape = (*order.shape, *[1] * (values.ndim - 2))
            return values.gather(1, order.view(shape).expand_as(values)) * (scores > 0).view(shape)

        classes = classes.flatten(1).gather(1, cells)
        return Detections(scores, ranked(classes), ranked(boxes), ranked(keypoints))

    def _keypoints(self, maps: Maps, guess: Guess) -> Tensor:
        points, scores = guess.points, guess.presence.sigmoid()
        if not self._calibration:
            for _ in range(2):
                points = mean_places(maps.likelihood, near_points(maps.heat, points, guess.errors))
            return torch.cat([points, scores[..., None]], dim=3)
        # A mean between two peaks would be on neither paw, so one is chosen first.
        errors = self._leeway * guess.errors
        if self.chooser:
            points = self.chooser(maps.likelihood, points, reach_of(errors), scores)
        else:
            points = peak_places(maps.likelihood, near_points(maps.heat, points, errors))
        for _ in range(2):
            points = mean_places(maps.likelihood, around(maps.heat, points, NEAR))
        slope, offset = self._calibration
        # That a point is often unlabelled says little about where it is, so only a low presence counts.
        logits = ((3 * scores).clamp(max=1) * _sureness(maps, guess, points)).clamp(1e-6, 1 - 1e-6).logit()
        return torch.cat([points, (slope * logits + offset).sigmoid()[..., None]], dim=3)


def _sureness(maps: Maps, guess: Guess, points: Tensor) -> Tensor:
    """How much of a keypoint's heat around its object is at its place, and how well the pose agrees."""
    reach = (guess.extents.transpose(1, 2)[..., None, None] / 3).clamp(min=2 * NEAR)
    near, wide = (
        weighed_sums(maps.likelihood, around(maps.heat, points, each).exp()) for each in (NEAR / 2, reach)
    )
    disagreement = (points - guess.points).square().sum(dim=3).sqrt() / guess.extents
    return (near / wide).transpose(1, 2) / (1 + _DISTRUST * disagreement)


def _unrivalled(boxes: Tensor, max_overlap: float) -> Tensor:
    """Whether each box overlaps no stronger one too much: YOLACT's Fast NMS."""
    low, high = boxes.chunk(2, dim=2)
    shared = (high[:, None].minimum(high[:, :, None]) - low[:, None].maximum(low[:, :, None])).clamp(min=0)
    common, areas = shared[..., 0] * shared[..., 1], (high - low)[..., 0] * (high - low)[..., 1]
    overlaps = common / (areas[:, None] + areas[:, :, None] - common).clamp(min=1e-6)
    return overlaps.triu(1).amax(dim=1) <= max_overlap
