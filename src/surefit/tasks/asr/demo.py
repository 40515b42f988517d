"""`surefit demo asr`."""

import shutil
from pathlib import Path

from surefit.task import Demo

SPEECH = Path(__file__).parent / "demo_data"
"""Synthetic Spanish number words, made by scripts/make_demo_speech.py."""


def copy_speech(folder: Path) -> dict[str, object]:
    """Returns the settings that name it."""
    for source in SPEECH.rglob("*.*"):
        target = folder / source.relative_to(SPEECH)
        if not target.exists() or target.read_bytes() != source.read_bytes():  # A run may be reading it.
            target.parent.mkdir(exist_ok=True)
            shutil.copyfile(source, target)
    return {"data.train": folder / "train.csv", "data.valid": folder / "valid.csv"}


def write_demo(folder: Path) -> Demo:
    return Demo(
        about="Teaching an English recogniser Spanish numbers, from four minutes of synthetic speech.",
        settings={
            **copy_speech(folder),
            "train.epochs": 1,
            "batch.examples": 3,
        },
        predict=[str(folder / "clips" / "valid-001.opus")],
    )
