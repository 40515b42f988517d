"""What a data set says of its classes and keypoints."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from surefit.data.pose.mirror import contradictions, mirror_by_name, words_of

MOST_KEYPOINTS = 1000
MOST_CLASSES = 10_000
SINGLE = "single"
"""DeepLabCut's name for the keypoints that occur once in a frame and belong to no animal. It is a class."""
DEFAULT_SIGMA = 0.07
"""About the mean of COCO's."""

_PAIRED_PARTS = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
_PAIRED_SIGMAS = (0.025, 0.035, 0.079, 0.072, 0.062, 0.107, 0.087, 0.089)
COCO_NAMES = ("nose", *(f"{side}_{part}" for part in _PAIRED_PARTS for side in ("left", "right")))
COCO_SIGMAS = (0.026, *(sigma for sigma in _PAIRED_SIGMAS for _ in range(2)))
_COCO_LINKS = (
    *((0, 1), (0, 2), (1, 3), (2, 4), (5, 6), (5, 7), (7, 9), (6, 8), (8, 10)),
    *((5, 11), (6, 12), (11, 12), (11, 13), (13, 15), (12, 14), (14, 16)),
)


@dataclass(frozen=True)
class Skeleton:
    classes: tuple[str, ...]
    """A class that the data does not name goes by its number. So does a keypoint."""
    keypoints: tuple[str, ...]
    mirror: tuple[int, ...] = ()
    """The keypoint that each becomes in a mirror. Empty if that is not known."""
    links: tuple[tuple[int, int], ...] = ()
    """The pairs of keypoints that pictures join with a line."""
    sigmas: tuple[float, ...] = ()
    category_ids: tuple[int, ...] = ()
    """Each class's id in the COCO file that it came from."""

    parts: tuple[tuple[int, ...], ...] = ()
    """The keypoints that each class has. Empty if every class has all."""

    def parts_of(self, number: int) -> tuple[int, ...]:
        return self.parts[number] if self.parts else tuple(range(len(self.keypoints)))

    def completed(self) -> "Skeleton":
        """With what follows from the names. Seventeen unnamed points on a person are COCO's."""
        names = self.keypoints
        if names == numbered(len(COCO_NAMES)) and [name.lower() for name in self.classes] == ["person"]:
            names = COCO_NAMES
        is_coco = list(map(words_of, names)) == list(map(words_of, COCO_NAMES))
        mirror = () if contradictions(self.keypoints, self.mirror) else self.mirror or mirror_by_name(names)
        return replace(
            self,
            keypoints=names,
            mirror=mirror,
            links=self.links or (_COCO_LINKS if is_coco else ()),
            sigmas=self.sigmas or (COCO_SIGMAS if is_coco else ()),
        )


def numbered(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def is_named(names: Sequence[str]) -> bool:
    return tuple(names) != numbered(len(names))
