"""Run any surefit command, and report its first line, its longest silence, its time and its peak memory.

python benchmarks/silence.py train asr --train clips.csv --steps 1 --batch-size 32 --precision fp16
"""

import itertools
import resource
import subprocess
import sys
import time


def main() -> None:
    moments = [time.monotonic()]
    command = [sys.executable, "-m", "surefit", *sys.argv[1:]]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as process:
        for line in process.stderr:
            moments.append(time.monotonic())
            sys.stderr.write(line)
    moments.append(time.monotonic())
    gaps = [later - earlier for earlier, later in itertools.pairwise(moments)]
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    print(
        f"exit {process.returncode}, first line {gaps[0]:.2f} s, longest silence {max(gaps):.1f} s, "
        f"{sum(gaps):.0f} s in all, {usage.ru_utime + usage.ru_stime:.0f} CPU s, peak {peak:.2f} GB",
        file=sys.stderr,
    )


if __name__ == "__main__":
    main()
