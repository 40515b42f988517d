"""Plant 200 bad pairs among 1,000 good ones, and count what `data.clean` drops.

python benchmarks/cleaning.py DATA
"""

import csv
import random
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from surefit.core.reporter import Reporter
from surefit.data.text import read_parallel
from surefit.data.text.cleaning import find_bad_pairs
from surefit.data.text.languages import parse_directions

GOOD, BAD_OF_EACH_KIND = 1000, 25


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


def planted(pairs, other_script, other_language, rng):
    """Each pair with its kind."""
    rng.shuffle(pairs)
    good, spare = pairs[:GOOD], iter(pairs[GOOD:])

    def like(text, pool):
        return min(rng.sample(pool, 20), key=lambda other: abs(len(other) - len(text)))

    kinds = {
        "duplicate": lambda source, target: rng.choice(good),
        "copy": lambda source, target: (source, source),
        "script": lambda source, target: (source, like(target, other_script)),
        "third language": lambda source, target: (source, like(target, other_language)),
        "source language": lambda source, target: (source, like(target, [pair[0] for pair in pairs[GOOD:]])),
        "swapped": lambda source, target: (target, source),
        "cut": lambda source, target: (source, " ".join(target.split()[: max(len(target.split()) // 3, 1)])),
        "joined": lambda source, target: (source, " ".join([target, next(spare)[1], next(spare)[1]])),
    }
    bad = [(kind, spoil(*next(spare))) for kind, spoil in kinds.items() for _ in range(BAD_OF_EACH_KIND)]
    return [("good", pair) for pair in good] + bad


def dropped(rows, direction):
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"train.{code}") for code in direction.split("-")]
        for side, file in enumerate(files):
            file.write_text("".join(f"{pair[side]}\n" for _, pair in rows), encoding="utf-8")
        corpus = read_parallel(files, "train", parse_directions([direction]), None, Reporter())
        reasons = find_bad_pairs(corpus, Reporter())
    return Counter(kind for (kind, _), reason in zip(rows, reasons, strict=True) if reason)


def main():
    data = Path(sys.argv[1])
    with (data / "kichwa" / "train.tsv").open(encoding="utf-8", newline="") as file:
        spanish = [row["translation"] for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)]
    hindi, kannada = (lines(data / "indic" / f"train.{code}") for code in ("hi", "kn"))
    for folder, direction, script in (("multi30k", "en-de", hindi), ("indic", "en-hi", kannada)):
        sides = (lines(data / folder / f"train.{code}") for code in direction.split("-"))
        pairs = list(zip(*sides, strict=True))
        found = sum(
            (dropped(planted(pairs, script, spanish, random.Random(seed)), direction) for seed in range(5)),
            Counter(),
        )
        good, bad = found.pop("good", 0) / (5 * GOOD), found.total() / (5 * 8 * BAD_OF_EACH_KIND)
        print(
            f"{folder}: {bad:.1%} of the bad and {good:.1%} of the good; of 125 of each kind: {dict(found)}"
        )


if __name__ == "__main__":
    main()
