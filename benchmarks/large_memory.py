"""Peak memory and time to start training on a TMX file and a gzipped table, each at two sizes.

python benchmarks/large_memory.py [PAIRS]
"""

import gzip
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from large_manifest import measure
from large_text import write_text

UNIT = '<tu><tuv xml:lang="en-GB"><seg>{}</seg></tuv><tuv xml:lang="de-DE"><seg>{}</seg></tuv></tu>\n'
FORMATS = {
    "pairs.tmx": (open, '<tmx version="1.4"><header srclang="en-GB"/><body>\n', UNIT, "</body></tmx>\n"),
    "pairs.tsv.gz": (gzip.open, "en\tde\n", "{}\t{}\n", ""),
}


def main():
    most, rng = int(sys.argv[1]) if sys.argv[1:] else 1_000_000, np.random.default_rng(0)
    for name, (opened, head, row, tail) in FORMATS.items():
        for pairs in (most // 10, most):
            with TemporaryDirectory() as scratch:
                write_text(text := Path(scratch, "text"), 2 * pairs, 8, rng)
                with (
                    text.open(encoding="utf-8") as file,
                    opened(Path(scratch, name), "wt", encoding="utf-8") as out,
                ):
                    lines = map(str.strip, file)
                    out.write(head)
                    out.writelines(map(row.format, lines, lines))
                    out.write(tail)
                command = [sys.executable, "-m", "surefit", "train", "translate", "--model", "tiny"]
                command += ["--train", name, "--langs", "en-de", "--steps", "5", "eval.limit=8"]
                print(f"{name}, {pairs:,} pairs: {measure(command, Path(scratch))}", flush=True)


if __name__ == "__main__":
    main()
