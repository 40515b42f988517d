"""Drawn scenes of newts and beetles, seen from above, with 21 keypoints each."""

import colorsys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from surefit.data.pose.objects import Floats
from surefit.task import Demo

_CLASSES = ("newt", "beetle")
_LIMBS = [f"{side}_{limb}" for limb in ("arm", "leg") for side in ("left", "right")]
_SPINE = ["nose", "neck", "hip", "tail", "tail_tip"]
_NAMES = [
    *_SPINE,
    *(f"{side}_{part}" for side in ("left", "right") for part in ("eye", "feeler")),
    *(f"{limb}_{joint}" for limb in _LIMBS for joint in ("root", "joint", "tip")),
]
_CHAINS = [(0, 1, 2, 3, 4), (5, 6), (7, 8), (1, 9, 10, 11), (1, 12, 13, 14), (2, 15, 16, 17), (2, 18, 19, 20)]
_FINER = 3
"""Scenes are drawn this many times larger and then shrunk, for smooth edges."""


def write_demo(folder: Path) -> Demo:
    described = write_scenes(folder, train=300, valid=40)
    return Demo(
        "A tiny detector learns to find drawn newts and beetles, and 21 keypoints on each.",
        {"model.name": "tiny", "data.train": str(described), "train.steps": 400},
        [str(folder / "images" / "val" / "0.jpg"), "--out", str(folder.parent / "predictions")],
    )


def write_scenes(
    folder: Path, train: int, valid: int, side: int = 128, most_degrees: float = 45, seed: int = 0
) -> Path:
    """A YOLO data set. Returns its data.yaml."""
    rng = np.random.default_rng(seed)
    for split, count in (("train", train), ("val", valid)):
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            picture, rows = _scene(side, most_degrees, rng)
            picture.save(folder / "images" / split / f"{number}.jpg", quality=92)
            (folder / "labels" / split / f"{number}.txt").write_text("".join(rows), encoding="utf-8")
    links = [[chain[n], chain[n + 1]] for chain in _CHAINS for n in range(len(chain) - 1)]
    lines = [
        "train: images/train",
        "val: images/val",
        f"names: [{', '.join(_CLASSES)}]",
        f"kpt_shape: [{len(_NAMES)}, 3]",
        "# The left-right pairs follow from these names.",
        f"kpt_names: [{', '.join(_NAMES)}]",
        f"skeleton: {links}",
    ]
    (folder / "data.yaml").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder / "data.yaml"


def _scene(side: int, most_degrees: float, rng: np.random.Generator) -> tuple[Image.Image, list[str]]:
    ground = rng.uniform(150, 230, 3) + rng.normal(0, 12, (6, 6, 3))
    picture = Image.fromarray(ground.clip(0, 255).astype(np.uint8)).resize((side * _FINER,) * 2)
    rows: list[str] = []
    centres: list[Floats] = []
    for _ in range(6):
        kind, length = int(rng.integers(len(_CLASSES))), rng.uniform(0.33, 0.5)
        points = length * _pose(rng.uniform(-most_degrees, most_degrees), rng)
        points += rng.uniform(0.02 - points.min(axis=0), 0.98 - points.max(axis=0))
        low, high = points.min(axis=0) - 0.02, points.max(axis=0) + 0.02
        centre = (low + high) / 2
        if all(np.hypot(*(centre - other)) > 0.33 for other in centres):
            centres.append(centre)
            _draw(ImageDraw.Draw(picture), kind, points * picture.width, length * picture.width, rng)
            box = " ".join(f"{value:.4f}" for value in (*centre, *(high - low)))
            rows.append(f"{kind} {box} {' '.join(f'{x:.4f} {y:.4f} 2' for x, y in points)}\n")
    return picture.reduce(_FINER), rows


def _pose(heading: float, rng: np.random.Generator) -> Floats:
    """The keypoints of an animal that is about 1 long. At a heading of 0 it faces up."""

    def step(start: Floats, degrees: float, length: float, bend: float = 0) -> Floats:
        angle = np.radians(heading + degrees + rng.uniform(-bend, bend))
        return start + length * np.array([np.sin(angle), -np.cos(angle)])

    neck = np.zeros(2)
    hip = step(neck, 180, 0.32)
    tail = step(hip, 180, 0.2, 20)
    points = [step(neck, 0, 0.22), neck, hip, tail, step(tail, 180, 0.18, 45)]
    for side in (-1, 1):
        eye = step(neck, side * 28, 0.16)
        points += [eye, step(eye, side * 30, 0.17, 20)]
    for start, direction in ((neck, 75), (hip, 110)):
        for side in (-1, 1):
            root = step(start, side * 90, 0.08)
            joint = step(root, side * direction, 0.16, 25)
            points += [root, joint, step(joint, side * (2 * direction - 90), 0.15, 40)]
    return np.array(points)


def _draw(
    pen: ImageDraw.ImageDraw, kind: int, points: Floats, length: float, rng: np.random.Generator
) -> None:
    def spot(centre: Floats, radius: float, fill: tuple[int, ...] | str) -> None:
        pen.ellipse([*(centre - radius * length), *(centre + radius * length)], fill)

    rgb = colorsys.hsv_to_rgb(rng.random(), 0.8, rng.uniform(0.3, 0.6))
    colour = tuple(round(255 * part) for part in rgb)
    for chain in _CHAINS:
        pen.line(points[list(chain)].ravel().tolist(), colour, round(0.045 * length), joint="curve")
    pen.line(points[1:3].ravel().tolist(), colour, round(0.15 * length))
    spot((points[0] + points[1]) / 2, 0.11, colour)
    if _CLASSES[kind] == "beetle":
        spot((points[1] + points[2]) / 2, 0.17, colour)
        spot((points[1] + points[2]) / 2, 0.07, "white")
    for eye in points[[5, 7]]:
        spot(eye, 0.03, "white")
