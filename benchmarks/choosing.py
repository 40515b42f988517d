"""Label what `suggest` picks, or as many at random, and train again from scratch. Three seeds.

python benchmarks/choosing.py speech|pose DATA OUT
"""

import csv
import random
import sys
from pathlib import Path

import surefit


def speech(data, out):
    """The pool, a function that writes some of it as a data set, the test data and the settings."""
    with (data / "digits" / "train.csv").open(encoding="utf-8", newline="") as file:
        labels = {
            str(data / "digits" / row["path"]): row["transcript"]
            for row in csv.DictReader(file, delimiter="|")
        }

    def written(name, chosen):
        rows = "".join(f"{path}\t{labels[path]}\n" for path in chosen)
        (out / f"{name}.tsv").write_text(f"path\ttranscript\n{rows}", "utf-8")
        return out / f"{name}.tsv"

    settings = {
        "task": "asr",
        "model.name": "tiny",
        "train.steps": 600,
        "batch.examples": 16,
    }
    return sorted(labels)[::4], 60, written, data / "digits" / "valid.csv", settings, "cer"


def pose(data, out):
    def written(name, chosen):
        (out / f"{name}.txt").write_text("\n".join(chosen), "utf-8")
        return out / f"{name}.txt"

    pool, test = (sorted(map(str, (data / "bees" / "images" / each).iterdir())) for each in ("train", "val"))
    settings = {"task": "pose", "model.name": "yolo-pose-n", "train.steps": 300, "data.image_size": 128}
    return pool, 15, written, written("test", test), settings, "pck"


def main():
    data, out = (Path(each).resolve() for each in sys.argv[2:4])
    out.mkdir(parents=True, exist_ok=True)
    pool, count, written, test, settings, metric = {"speech": speech, "pose": pose}[sys.argv[1]](data, out)
    task = settings.pop("task")

    def score_of(name, chosen, seed):
        once = settings | {"eval.every": settings["train.steps"]}
        run = surefit.train(
            task, train=written(name, chosen), valid=test, out=out / name, seed=seed, settings=once
        )
        return run["metrics"][metric]

    for seed in range(3):
        shuffled = random.Random(seed).sample(pool, len(pool))
        first, rest = shuffled[:count], shuffled[count:]
        scores = {"before": score_of(f"first{seed}", first, seed)}
        picks = surefit.suggest(out / f"first{seed}", rest, count=count, out=out / f"drafts{seed}")
        for name, more in (("suggest", [each["input"] for each in picks]), ("random", rest[:count])):
            scores[name] = score_of(f"{name}{seed}", first + more, seed)
        print(f"seed {seed}, {metric}: {scores}", flush=True)


if __name__ == "__main__":
    main()
