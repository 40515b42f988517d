"""What the model should give for a scene. It follows from the labels alone, so the loader works it out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.utils.rnn import pad_sequence

from surefit.media.image import Size
from surefit.models import Batch
from surefit.models.pose.sizes import CELL
from surefit.tasks.pose.augment import Scene

_SPREAD = 0.12
"""How fast an object's score falls away from its centre, as a share of its box."""
_LEAST_SPREAD = 0.6 * CELL
_CELLS_PER_OBJECT = 8
_CENTRE_WEIGHT = 4.0
"""The most weight that one object's centre has, so that large objects do not drown small ones."""


@dataclass(frozen=True)
class Example:
    scene: Scene
    """Without its crowds."""
    full_size: Size
    """Of the image as it is on disk."""
    scores: NDArray[np.float32]
    """For each cell, how near it is to the centre of an object: 1 at the centre."""
    classes: NDArray[np.int64]
    """For each cell, the class of that object."""
    weights: NDArray[np.float32]
    cells: NDArray[np.int64]
    """For each object, some cells near its centre. Only these are asked for its box and keypoints."""
    known: NDArray[np.float32]
    """For each object and keypoint, 1 if the labels say whether it is in the picture."""
    frame: Scene | None = None
    """The whole, if `scene` is a crop of an image that is to be scored."""


def example_of(
    scene: Scene, full_size: Size, unlabelled_is_absent: bool, rng: np.random.Generator
) -> Example:
    objects, crowds = scene.objects[~scene.objects.crowds], scene.objects.boxes[scene.objects.crowds]
    places = (np.arange(len(scene.pixels) // CELL) + 0.5) * CELL
    shape = len(places), len(places)
    scores, weights = np.zeros(shape, np.float32), np.ones(shape, np.float32)
    classes = np.zeros(shape, np.int64)
    for left, top, right, bottom in crowds:
        weights[np.ix_((places > top) & (places < bottom), (places > left) & (places < right))] = 0

    sizes = objects.boxes[:, 2:] - objects.boxes[:, :2]
    spreads = np.maximum(_SPREAD * sizes, _LEAST_SPREAD)
    distances = np.square((places - (objects.boxes[:, :2] + sizes / 2)[..., None]) / spreads[..., None])
    across, down = np.exp((distances.min(axis=2, keepdims=True) - distances) / 2).transpose(1, 0, 2)
    nearness = down[:, :, None] * across[:, None, :]
    cells = np.zeros((len(objects), _CELLS_PER_OBJECT), np.int64)
    owners = nearness.argmax(axis=0) if len(objects) else classes
    for number, near in enumerate(nearness):
        owned = (owners == number) & (near > 0.05)
        scores[owned], classes[owned] = near[owned], objects.classes[number]
        weights[owned] = min(_CENTRE_WEIGHT / np.square(near).sum(), 1)
        chances = np.square(near * owned if owned.any() else near).ravel()
        cells[number] = rng.choice(len(chances), _CELLS_PER_OBJECT, p=chances / chances.sum())
    known = ((objects.points[..., 2] != 0) | unlabelled_is_absent).astype(np.float32)
    return Example(Scene(scene.pixels, objects), full_size, scores, classes, weights, cells, known)


def counts_of(example: Example) -> dict[str, float]:
    objects = example.scene.objects
    points = int(objects.labelled.sum())
    return {
        "class": max(len(objects), 1),
        "box": len(objects),
        "keypoint": points,
        "heatmap": points,
        "presence": int(example.known.sum()),
    }


def collate(examples: Sequence[Example]) -> Batch:
    """Objects are padded to the most in any image, and to at least one."""

    def stacked(arrays: Sequence[NDArray[np.generic]]) -> torch.Tensor:
        return torch.from_numpy(np.stack(arrays))

    def padded(arrays: Sequence[NDArray[np.generic]]) -> torch.Tensor:
        tensors = list(map(torch.from_numpy, arrays))
        return pad_sequence([*tensors, tensors[0].new_zeros(1, *tensors[0].shape[1:])], batch_first=True)[:-1]

    objects = [example.scene.objects for example in examples]
    return {
        "pixels": stacked([example.scene.pixels for example in examples]),
        "full_sizes": [example.full_size for example in examples],
        "frames": [example.frame.pixels for example in examples if example.frame],
        "known": padded([example.known for example in examples]),
        "scores": stacked([example.scores for example in examples]),
        "classes": stacked([example.classes for example in examples]),
        "weights": stacked([example.weights for example in examples]),
        "cells": padded([example.cells for example in examples]),
        "real": padded([np.ones(len(each), np.float32) for each in objects]),
        "boxes": padded([each.boxes.astype(np.float32) for each in objects]),
        "points": padded([each.points.astype(np.float32) for each in objects]),
    }
