"""Overfit a few COCO images: python benchmarks/pose_overfit.py ANNOTATIONS.json [key=value ...]

It then scores them twice: with `eval`, and with pycocotools on the file that `predict` writes.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import surefit


def by_pycocotools(annotations: str, results: Path) -> dict[str, float]:
    truth, scores = COCO(annotations), {}
    for kind, name in (("keypoints", "ap"), ("bbox", "box_ap")):
        judge = COCOeval(truth, truth.loadRes(json.loads(results.read_bytes())), kind)
        judge.evaluate()
        judge.accumulate()
        judge.summarize()
        scores |= {name: float(judge.stats[0]), f"{name}50": float(judge.stats[1])}
    return scores


if __name__ == "__main__":
    annotations, *words = sys.argv[1:]
    settings = {"train.epochs": 150, "data.image_size": 256, "data.augment": False}
    settings |= dict(word.split("=", 1) for word in words)
    with TemporaryDirectory() as name:
        run, out = Path(name, "run"), Path(name, "out")
        surefit.train("pose", train=annotations, valid=annotations, out=run, settings=settings)
        surefit.load(run, settings={"decode.min_score": 0.001}).predict(annotations, out=out)
        theirs = by_pycocotools(annotations, out / "predicted-coco.json")
        print(f"surefit      {surefit.evaluate(run, annotations)}\npycocotools  {theirs}")
