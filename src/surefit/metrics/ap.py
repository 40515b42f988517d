"""Keypoint AP and box AP, by pycocotools."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from surefit.data.pose.instance import Instance, coco_result
from surefit.data.pose.objects import Objects
from surefit.metrics.keypoints import box_areas

_SHARE_OF_BOX = 0.53
"""OKS is scaled by an object's area. A person in COCO fills about this much of the box."""
_COCO_MOST = {"keypoints": 20, "bbox": 100}


def average_precisions(
    truths: Sequence[Objects], found: Sequence[Sequence[Instance]], sigmas: Sequence[float]
) -> dict[str, float]:
    annotations = [record for image, objects in enumerate(truths) for record in _annotations(image, objects)]
    results = [coco_result(each, image, each["class"]) for image, own in enumerate(found) for each in own]
    for result in results:
        result["area"] = result["bbox"][2] * result["bbox"][3]
    categories = sorted({annotation["category_id"] for annotation in annotations})
    with redirect_stdout(io.StringIO()):  # pycocotools prints as it goes.
        theirs, ours = (_indexed(records, len(truths), categories) for records in (annotations, results))
        posed = max(int(objects.labelled.any(axis=1).sum()) for objects in truths)
        ap, ap50 = _average_precision(theirs, ours, "keypoints", posed, sigmas)
        box_ap, box_ap50 = _average_precision(theirs, ours, "bbox", max(map(len, truths)), sigmas)
    return {"ap": ap, "ap50": ap50, "box_ap": box_ap, "box_ap50": box_ap50}


def _annotations(image: int, objects: Objects) -> list[dict[str, Any]]:
    areas = np.where(objects.areas > 0, objects.areas, _SHARE_OF_BOX * box_areas(objects.boxes))
    return [
        {
            "image_id": image,
            "category_id": int(objects.classes[number]),
            "bbox": [*box[:2], *(box[2:] - box[:2])],
            "area": areas[number],
            "iscrowd": int(objects.crowds[number]),
            "keypoints": objects.points[number].clip((-np.inf, -np.inf, 0)).ravel(),
            "num_keypoints": int(objects.labelled[number].sum()),
        }
        for number, box in enumerate(objects.boxes)
    ]


def _indexed(records: list[dict[str, Any]], images: int, categories: list[int]) -> COCO:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": id} for id in range(images)],
        "categories": [{"id": id} for id in categories],
        "annotations": [{**record, "id": id} for id, record in enumerate(records, 1)],
    }
    coco.createIndex()
    return coco


def _average_precision(
    truth: COCO, results: COCO, kind: str, most_objects: int, sigmas: Sequence[float]
) -> tuple[float, float]:
    """Over all thresholds, and at 0.5. COCO's limit on detections is raised if an image has more objects."""
    evaluator = COCOeval(truth, results, kind)
    evaluator.params.kpt_oks_sigmas = np.array(sigmas)
    evaluator.params.maxDets = [max(_COCO_MOST[kind], most_objects)]
    evaluator.params.areaRng = evaluator.params.areaRng[:1]
    evaluator.evaluate()
    evaluator.accumulate()
    precision = evaluator.eval["precision"]
    over_all, at_half = precision[precision >= 0], precision[0][precision[0] >= 0]
    return float(over_all.mean()) if over_all.size else 0.0, float(at_half.mean()) if at_half.size else 0.0
