"""The built-in sizes of the network."""

from dataclasses import dataclass

CELL = 8
"""The side, in input pixels, of the cells among which objects are found."""
HEAT_CELL = 4
"""The same for the keypoints' heatmaps."""
NEAR = CELL
"""A keypoint's score is the chance that it lies within so many input pixels of the truth."""
OVERVIEW_LENGTH = 32
"""In input pixels: how long an animal must be to be found, though not to be measured."""


@dataclass(frozen=True)
class Sizes:
    widths: tuple[int, ...]
    """The backbone's channels at 1/4, 1/8, 1/16 and 1/32 of the input."""
    depths: tuple[int, ...]
    """Its residual blocks at each of those."""
    neck: tuple[int, ...]
    """Channels at 1/8, 1/16 and 1/32."""
    neck_depth: int
    head: int


BUILT_IN = {
    "tiny": Sizes((16, 24, 48, 64), (0, 1, 1, 1), (24, 48, 64), 1, 128),
    "yolo-pose-n": Sizes((32, 48, 96, 256), (0, 1, 2, 3), (48, 96, 256), 1, 256),
    "yolo-pose-s": Sizes((48, 96, 192, 448), (1, 2, 3, 3), (96, 192, 448), 1, 384),
    "yolo-pose-m": Sizes((64, 128, 320, 576), (1, 3, 5, 4), (128, 320, 576), 2, 512),
    "yolo-pose-l": Sizes((80, 192, 448, 768), (2, 4, 7, 5), (192, 448, 768), 2, 768),
}
ON_A_BACKBONE = Sizes((), (), (64, 128, 256), 1, 256)
