"""What a format is asked, and what it answers with."""

from dataclasses import dataclass
from pathlib import Path

from surefit.core.problems import Problem
from surefit.core.reporter import Reporter
from surefit.data.pose.boxes import Convention
from surefit.data.pose.objects import Floats, Objects
from surefit.data.pose.skeleton import Skeleton
from surefit.media.image import Size


@dataclass(frozen=True)
class Entry:
    """An image as its data set describes it."""

    image: Path
    where: str
    objects: Objects
    extent: Size | None = (1, 1)
    """The width and height of the image in the labels' units. None for pixels, of an unstated size."""
    fault: Problem | None = None
    written_boxes: Floats | None = None
    """The four numbers of each object's box as the data has them, or NaN if it has none."""
    has_confidences: bool = False
    """Whether its visibilities were made from a model's confidences."""
    format_1_objects: Objects | None = None
    """The labels as a run of format 1 read them, if that was otherwise."""
    video: str | None = None
    """What it is a frame of. The frames of one video are listed in their order."""
    content: int | None = None
    """Stands for the image's bytes, where those depend on the library that cut it from a video."""


@dataclass(frozen=True)
class Query:
    split: str
    keypoints: int | None
    """The count to expect where the data does not state it."""
    encoding: str | None
    unlabelled_is_background: bool
    reporter: Reporter


@dataclass(frozen=True)
class Listing:
    name: str
    skeleton: Skeleton
    entries: list[Entry]
    boxes: Convention
    """What the format means by a box's four numbers."""
    unlabelled_is_absent: bool = True
    """Whether the format's custom is to label every keypoint that is in the picture."""
