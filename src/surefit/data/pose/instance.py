"""An object that a model found, as plain data."""

from collections.abc import Iterable
from typing import Any

Instance = dict[str, Any]
"""Has `class`, `name`, `score`, `box` and `keypoints`, and in a video `track`."""


def coco_result(instance: Instance, image_id: int | str, category_id: int) -> dict[str, Any]:
    left, top, right, bottom = instance["box"]
    return {
        "image_id": image_id,
        "category_id": category_id,
        "score": instance["score"],
        "bbox": [left, top, round(right - left, 2), round(bottom - top, 2)],
        "keypoints": [value for point in instance["keypoints"] for value in point],
    }


def scaled(instance: Instance, factor: float, shift: Iterable[float] = (0, 0)) -> Instance:
    right, down = shift
    keypoints = [[x * factor + right, y * factor + down, score] for x, y, score in instance["keypoints"]]
    box = [value * factor + by for value, by in zip(instance["box"], (right, down) * 2, strict=True)]
    return instance | {"box": box, "keypoints": keypoints}
