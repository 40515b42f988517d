"""Keypoint AP on drawn scenes of two classes: python benchmarks/pose_scenes.py [key=value ...]

The scenes are the demo's, but the animals face any way. The scores are for scenes drawn after training.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import surefit
from surefit.tasks.pose.demo import write_scenes

if __name__ == "__main__":
    settings = {"train.epochs": 20, **dict(word.split("=", 1) for word in sys.argv[1:])}
    with TemporaryDirectory() as name:
        folder = Path(name)
        scenes = write_scenes(folder / "scenes", train=300, valid=40, most_degrees=180)
        surefit.train("pose", train=scenes, out=folder / "run", settings=settings)
        unseen = write_scenes(folder / "unseen", train=0, valid=100, most_degrees=180, seed=1)
        print(surefit.evaluate(folder / "run", unseen))
