"""Make 5% of a data set's labels wrong, in mixed ways, and see how early `audit` lists them.

python benchmarks/wrong_labels.py spoil KIND DATA SPLIT COUNT OUT    writes the spoilt data
python benchmarks/wrong_labels.py score MODEL OUT [key=value...]     audits it

KIND is text (multi30k, German to English), speech (kichwa) or pose (bees). OUT's name seeds the choice.
Train on OUT/train, OUT/train.tsv or OUT/data.yaml in between, to audit a model's own training data.
"""

import csv
import json
import random
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import yaml

import surefit

WRONG, LISTED = 0.05, 0.075


def spoilt_texts(labels, foreign, rng):
    labels, wrong = list(labels), {}
    places = iter(rng.sample(range(0, len(labels) - 4, 4), len(labels) // 4 - 1))
    while len(wrong) < WRONG * len(labels):
        at = next(places)
        kind = min(("swapped", "cut", "language", "shifted"), key=list(wrong.values()).count)
        if kind in ("swapped", "shifted"):
            count = 2 if kind == "swapped" else 3
            labels[at : at + count] = [labels[at + 1], labels[at]] if count == 2 else labels[at + 1 : at + 4]
            wrong |= dict.fromkeys(range(at, at + count), kind)
        elif len(words := labels[at].split()) > 1:
            labels[at] = " ".join(words[: len(words) // 2]) if kind == "cut" else foreign[at]
            wrong[at] = kind
    return labels, wrong


def spoil_text(data, split, count, out, rng):
    english, german = (
        (data / "multi30k" / f"{split}.{code}").read_text("utf-8").splitlines()[:count]
        for code in ("en", "de")
    )
    labels, wrong = spoilt_texts(english, german[::-1], rng)
    for code, lines in (("en", labels), ("de", german)):
        (out / f"train.{code}").write_text("\n".join(lines) + "\n", "utf-8")
    return "train", {f":{row + 1}": kind for row, kind in wrong.items()}


def spoil_speech(data, split, count, out, rng):
    with (data / "kichwa" / f"{split}.tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[:count]
    labels, wrong = spoilt_texts(
        [row["transcript"] for row in rows], [row["translation"] for row in rows], rng
    )
    lines = (f"{data / 'kichwa' / row['path']}\t{label}\n" for row, label in zip(rows, labels, strict=True))
    (out / "train.tsv").write_text("path\ttranscript\n" + "".join(lines), "utf-8")
    return "train.tsv", {f":{row + 2}": kind for row, kind in wrong.items()}


def spoil_pose(data, split, count, out, rng):
    for kind in ("images", "labels"):
        shutil.copytree(data / "bees" / kind / split, out / kind / "train")
    described = yaml.safe_load((data / "bees" / "data.yaml").read_text("utf-8"))
    described = {key: value for key, value in described.items() if key not in ("path", "val", "test")}
    (out / "data.yaml").write_text(yaml.safe_dump(described | {"train": "images/train"}), "utf-8")
    files, wrong = sorted((out / "labels" / "train").iterdir()), {}
    for number, path in enumerate(
        rng.sample([each for each in files if each.stat().st_size], round(WRONG * len(files)))
    ):
        row = np.loadtxt(path)
        points, kind = row[5:].reshape(-1, 3), ("exchanged", "missing", "moved")[number % 3]
        if kind == "exchanged":
            points[:] = points[described["flip_idx"]]
        for place in rng.sample(np.flatnonzero(points[:, 2]).tolist(), 4) if kind == "moved" else ():
            points[place, :2] = row[1:3] + row[3:5] * [rng.uniform(-0.5, 0.5) for _ in "xy"]
        path.chmod(0o644)
        path.write_text("" if kind == "missing" else " ".join(f"{value:g}" for value in row), "utf-8")
        wrong[path.stem] = kind
    return "data.yaml", wrong


def score(model, out, settings):
    planted = json.loads((out / "wrong.json").read_bytes())
    found = surefit.audit(model, out / planted["data"], out=out / "audit", settings=settings)
    places = [(re.search(r":\d+$", each["where"]) or [Path(each["where"]).stem])[0] for each in found]
    caught = Counter(planted["wrong"].get(place) for place in places[: round(LISTED * len(found))])
    kinds = Counter(planted["wrong"].values())
    share = sum(caught[kind] for kind in kinds) / kinds.total()
    by_kind = ", ".join(f"{kind} {caught[kind]} of {count}" for kind, count in kinds.items())
    print(f"{share:.0%} of {kinds.total()} in the first {LISTED:.1%} of {len(found)}: {by_kind}")


def main():
    if sys.argv[1] == "score":
        return score(sys.argv[2], Path(sys.argv[3]), dict(each.split("=") for each in sys.argv[4:]))
    kind, data, split, count, out = sys.argv[2:]
    Path(out).mkdir(parents=True)
    spoil = {"text": spoil_text, "speech": spoil_speech, "pose": spoil_pose}[kind]
    name, wrong = spoil(Path(data).resolve(), split, int(count), Path(out), random.Random(Path(out).name))
    (Path(out) / "wrong.json").write_text(json.dumps({"data": name, "wrong": wrong}), "utf-8")


if __name__ == "__main__":
    main()
