"""How large the model sees things: a frame whole, or crops at a scale that suits the animals."""

import statistics
from dataclasses import replace

import numpy as np

from surefit.core.choices import Choices
from surefit.core.problems import Problem, warning
from surefit.data.pose import PoseCorpus
from surefit.data.pose.objects import Floats
from surefit.models.pose.loading import Crops, PoseConfig
from surefit.tasks.pose.settings import PoseDataSettings

_STEP = 32
_WHOLE_SIDES, _CROP_SIDES = (128, 640), (160, 512)
_LONGEST_ANIMAL = 300
"""In input pixels. More costs time and places no keypoint better."""
_CLOSE_LENGTHS, _ONE_POINT_LENGTH, _MOST_ZOOM = (80, 160), 64, 2
_CROPS_PER_SIDE = 2.5
"""A frame must be this much larger than a crop for two looks to be worth it."""
_SMALLEST_OBJECT = 16


def choose_framing(
    corpus: PoseCorpus, data: PoseDataSettings, earlier: PoseConfig | None, choices: Choices
) -> tuple[int, Crops | None]:
    """The side of the input, and any crops. `earlier` is the model that training goes on from."""
    lengths, sides = _lengths(corpus)
    usual, long = (float(np.quantile(lengths, share)) for share in (0.5, 0.98))
    wanted = (
        np.clip(usual, *_CLOSE_LENGTHS) if corpus.skeleton.keypoints[1:] else min(usual, _ONE_POINT_LENGTH)
    )
    zoom = data.zoom or float(f"{min(wanted / usual, _MOST_ZOOM):.3g}")
    reason = f"animals are about {usual:.0f} pixels long, in frames of {np.median(sides):.0f}"
    if earlier:
        zoom, reason = earlier.crops.zoom if earlier.crops else 0.0, "the model's own"
    elif data.image_size:
        zoom, reason = 0.0, "data.image_size is given"
    elif (needed := _crop_side(long * zoom)) > _CROP_SIDES[1] or np.median(
        sides
    ) * zoom < _CROPS_PER_SIDE * needed:
        zoom = 0.0
    zoom = choices.added("data.zoom", zoom, reason, before=0.0)
    if earlier and bool(earlier.crops) == bool(zoom):
        side = earlier.image_size
    elif zoom:
        side = min(_crop_side(long * zoom), _CROP_SIDES[1])
    else:
        frame = statistics.median_low([max(size) for size in corpus.image_sizes if max(size)] or [0])
        side = _rounded(min(frame, _LONGEST_ANIMAL / float(np.median(lengths / sides))), *_WHOLE_SIDES)
    crops = Crops(zoom, max(round(usual * zoom, 1), 0.1)) if zoom else None
    return choices.auto("data.image_size", side, reason), crops


def with_zoom(config: PoseConfig, zoom: float | None) -> PoseConfig:
    """For frames in which the animals have another size than in training."""
    if zoom is None:
        return config
    length = config.crops.length if config.crops else config.image_size / 2
    return replace(config, crops=Crops(zoom, length) if zoom else None)


def describe_framing(config: PoseConfig) -> str:
    if not config.crops:
        return f"in whole frames at {config.image_size} pixels"
    first, second = config.crops.zoom * config.crops.overview, config.crops.zoom
    return (
        f"in tiles at {first:.0%} of a frame's size, then in a crop of {config.image_size} pixels at "
        f"{second:.0%}"
    )


def too_small(corpus: PoseCorpus, config: PoseConfig) -> Problem | None:
    lengths, sides = _lengths(corpus)
    typical = np.median(lengths * (config.crops.zoom if config.crops else config.image_size / sides))
    if typical >= _SMALLEST_OBJECT or not corpus.skeleton.keypoints[1:]:
        return None
    found = f"at {config.image_size} pixels a typical object is {typical:.0f} pixels long"
    fix = (
        "Raise data.zoom."
        if config.crops
        else "Train on crops, as with data.zoom=1, or raise data.image_size."
    )
    return warning(
        "objects-too-small", "data.image_size", f"{found}, too few to tell its keypoints apart", fix
    )


def _lengths(corpus: PoseCorpus) -> tuple[Floats, Floats]:
    """Of each object, and of the image that it is in."""
    pairs = [
        (max(length, 1), max(size))
        for objects, size in zip(corpus.objects, corpus.image_sizes, strict=True)
        for length in objects.lengths[~objects.crowds].tolist()
        if max(size) and np.isfinite(length)
    ]
    lengths, sides = np.array(pairs or [(_WHOLE_SIDES[0],) * 2], float).T
    return lengths, sides


def _crop_side(length: float) -> int:
    return _rounded(1.2 * length + _STEP, _CROP_SIDES[0], np.inf)


def _rounded(side: float, least: float, most: float) -> int:
    return int(min(max(round(side / _STEP) * _STEP, least), most))
