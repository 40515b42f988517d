"""`surefit demo asr`."""

from pathlib import Path

from surefit.task import Demo
from surefit.tasks.speech.demo import copy_speech


def write_demo(folder: Path) -> Demo:
    return Demo(
        about="Teaching an English recogniser Spanish numbers, from four minutes of synthetic speech.",
        settings={
            **copy_speech(folder),
            "train.epochs": 1,
            "batch.examples": 3,
            # At the usual rate, batches this small can throw the model back to blank outputs.
            "optim.lr": 8e-5,
        },
        predict=[str(folder / "clips" / "valid-001.opus")],
    )
