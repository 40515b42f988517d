"""Peak memory and time to start training on a very large text corpus, on a first start and on a second.

    python benchmarks/large_text.py [--lines 10000000] [--task denoise|translate] [--words 6]

The model is `tiny`, so the peak is that of the largest process with all else in it: Python, torch, the index
and the batch plan. The languages differ in size, so temperature sampling is on. Needs Linux or macOS.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from large_manifest import measure

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprst" for vowel in "aeiou"]
WORDS = [first + second for first in SYLLABLES for second in SYLLABLES[:10]]
BLOCK_LINES = 100_000


def write_text(path: Path, lines: int, mean_words: int, rng: np.random.Generator) -> None:
    with path.open("w", encoding="utf-8") as file:
        for first in range(0, lines, BLOCK_LINES):
            lengths = rng.integers(1, 2 * mean_words, min(BLOCK_LINES, lines - first))
            words = np.array(WORDS, dtype=object)[rng.integers(len(WORDS), size=lengths.sum())]
            words[lengths.cumsum() - 1] += "\n"
            file.write(" ".join(words))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--lines", type=int, default=10_000_000)
    parser.add_argument("--task", choices=("denoise", "translate"), default="denoise")
    parser.add_argument("--words", type=int, default=6, help="the mean length of a line")
    options = parser.parse_args()
    small, rng = options.lines // 10, np.random.default_rng(0)
    files = {"en": options.lines - small, "de": small}
    if options.task == "translate":
        files = {"en-de.en": files["en"], "en-de.de": files["en"], "en-fr.en": small, "en-fr.fr": small}
    langs = "en,de" if options.task == "denoise" else "en-de,en-fr"
    with tempfile.TemporaryDirectory() as scratch:
        for suffix, lines in files.items():
            write_text(Path(scratch, f"train.{suffix}"), lines, options.words, rng)
        command = [sys.executable, "-m", "surefit", "train", options.task, "--model", "tiny", "--steps", "20"]
        command += ["--train", "train", "--langs", langs, "eval.limit=50", "--out"]
        results = {start: measure([*command, start], Path(scratch)) for start in ("first", "second")}
    for start, result in results.items():
        print(f"{options.lines:,} lines, {start} start: {result}")


if __name__ == "__main__":
    main()
