from surefit.tasks.pose.demo import write_scenes
from tests.contract.case import Case


def prepare(folder):
    described = write_scenes(folder, train=13, valid=5, side=64)
    return {"model.name": "tiny", "data.train": described, "data.valid": described, "data.image_size": 64}


def inputs(folder):
    return {"inputs": [folder / "images" / "val" / name for name in ("1.jpg", "0.jpg")]}


CASE = Case("pose", prepare, inputs, output="instances", has_batch_norm=True)
