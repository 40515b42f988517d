"""Time and peak memory of `surefit explain` on long logs, each with a crash buried in its middle.

    python benchmarks/long_log.py [--megabytes 1000]

The time is the whole command's, with the file in the system's cache. Needs Linux or macOS.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

CRASH = (
    '\nTraceback (most recent call last):\n  File "train.py", line 80, in step\n    loss.backward()\n'
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n"
)
WORDS = ["".join(random.Random(seed).choices("etaoinshrdlu", k=2 + seed % 7)) for seed in range(5000)]
LINES: dict[str, Callable[[int], str]] = {
    "steps": lambda n: (
        f"2025-03-01 10:{n % 60:02}:07 | INFO | Epoch 3 step {n} loss={9 / (n + 1):.4f} lr=1e-4\n"
    ),
    "progress bar": lambda n: (
        f"\r{n % 100:3}%|{'█' * (n % 10):10}| {n}/90000 [01:10<09:00, 3.1it/s, loss=0.5]"
    ),
    "all different": lambda n: f"HYP: {' '.join(random.choices(WORDS, k=12))}\n",
    "one line": lambda n: f"loss {n} ",
}


def write_log(path: Path, line: Callable[[int], str], megabytes: float) -> None:
    size = int(min(megabytes / 2, 1) * 1e6)
    block = "".join(map(line, range(size // len(line(1000).encode())))).encode()
    with path.open("wb") as file:
        for half in range(2):
            for _ in range(round(megabytes * 1e6 / 2 / len(block))):
                file.write(block)
            file.write(b"" if half else CRASH.encode())


def measure(path: Path) -> str:
    started = time.perf_counter()
    command = [sys.executable, "-m", "surefit", "explain", str(path), "--json"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    assert process.stdout
    found = [finding["id"] for finding in json.load(process.stdout)["findings"]]
    usage = os.wait4(process.pid, 0)[2]
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    cpu = usage.ru_utime + usage.ru_stime
    return f"{time.perf_counter() - started:.2f} s ({cpu:.2f} s of CPU), {peak:.0f} MB, found {found}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--megabytes", type=float, default=1000)
    megabytes = parser.parse_args().megabytes
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "train.log")
        for name, line in LINES.items():
            write_log(path, line, megabytes)
            print(f"{name}, {path.stat().st_size / 1e6:,.2f} MB: {measure(path)}", flush=True)


if __name__ == "__main__":
    main()
