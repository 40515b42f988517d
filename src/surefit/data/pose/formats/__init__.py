"""The forms in which pose data sets are saved.

A format is a function that takes a path and a `Query`, and returns the labelled images there, or None if the
path is not of its kind. To add one, write its file and list it in `FORMATS`.
"""

from collections.abc import Callable
from pathlib import Path

from surefit.data.pose.formats import coco, cvat, deeplabcut, label_studio, labelme, sleap, yolo
from surefit.data.pose.listing import Listing, Query

FORMATS: list[Callable[[Path, Query], Listing | None]] = [
    yolo.read_labelled_folder,
    deeplabcut.read,
    sleap.read,
    cvat.read,
    label_studio.read,
    labelme.read,
    coco.read,
    yolo.read,
]
"""The first that recognises a path reads it."""
