"""How the time and memory of a first start grow when the data grows tenfold. Needs Linux or macOS.

python benchmarks/growth.py [asr] [denoise] [pose]
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from large_manifest import make_corpus, measure
from large_text import write_text

from surefit.tasks.pose.demo import write_scenes

DRAWN_SCENES = 20


def clips(folder: Path, count: int) -> list[str]:
    return ["--train", str(make_corpus(folder, count, with_audio=True))]


def lines(folder: Path, count: int) -> list[str]:
    write_text(folder / "train.en", count, 6, np.random.default_rng(0))
    return ["--train", "train", "--langs", "en"]


def images(folder: Path, count: int) -> list[str]:
    described = write_scenes(folder, train=DRAWN_SCENES, valid=DRAWN_SCENES)
    for number in range(DRAWN_SCENES, count):
        for kind, suffix in (("images", "jpg"), ("labels", "txt")):
            part = folder / kind / "train"
            os.link(part / f"{number % DRAWN_SCENES}.{suffix}", part / f"{number}.{suffix}")
    return ["--train", str(described)]


CORPORA = {"asr": (clips, 10_000), "denoise": (lines, 100_000), "pose": (images, 5_000)}


def main() -> None:
    for task in sys.argv[1:] or CORPORA:
        write, smaller = CORPORA[task]
        for count in (smaller, 10 * smaller):
            with tempfile.TemporaryDirectory() as scratch:
                command = [sys.executable, "-m", "surefit", "check", task, "--model", "tiny"]
                result = measure([*command, *write(Path(scratch), count)], Path(scratch))
            print(f"{task}, {count:,} {write.__name__}: {result}", flush=True)


if __name__ == "__main__":
    main()
