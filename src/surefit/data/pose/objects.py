"""The labels of one image, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
ABSENT = -1
"""The visibility of a keypoint that is known not to be in the picture."""


@dataclass(frozen=True)
class Objects:
    """The objects in one image. Its top left corner is (0, 0), so the first pixel's centre is (0.5, 0.5)."""

    classes: NDArray[np.int64]
    boxes: Floats
    """Left, top, right and bottom. In a listing they are NaN if they are to follow from the keypoints."""
    points: Floats
    """For each object and keypoint: x, y, and 0 if unlabelled, 1 if hidden, 2 if visible, or `ABSENT`."""
    areas: Floats
    """The area of the object itself, or 0 if only its box is known."""
    crowds: NDArray[np.bool_]
    """A crowd is a region in which finding an object is neither right nor wrong."""

    @classmethod
    def none(cls, keypoints: int) -> "Objects":
        return cls(
            np.zeros(0, np.int64),
            np.zeros((0, 4)),
            np.zeros((0, keypoints, 3)),
            np.zeros(0),
            np.zeros(0, bool),
        )

    @classmethod
    def joined(cls, parts: Sequence["Objects"]) -> "Objects":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, chosen: NDArray[np.bool_] | NDArray[np.intp]) -> "Objects":
        return Objects(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @property
    def labelled(self) -> NDArray[np.bool_]:
        return self.points[..., 2] > 0

    @property
    def lengths(self) -> Floats:
        return (self.boxes[:, 2:] - self.boxes[:, :2]).max(axis=1)

    @property
    def hulls(self) -> Floats:
        """The box around each object's labelled keypoints. Without any, its edges are infinite."""
        places, labelled = self.points[..., :2], self.labelled[..., None]
        low = places.min(axis=1, where=labelled, initial=np.inf)
        return np.hstack([low, places.max(axis=1, where=labelled, initial=-np.inf)])

    def stretched(self, x: float, y: float) -> "Objects":
        return replace(
            self, boxes=self.boxes * (x, y, x, y), points=self.points * (x, y, 1), areas=self.areas * x * y
        )
