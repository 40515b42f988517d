"""The share of a run's CPU time that goes on keeping it safe. Needs Linux, and `pip install py-spy`.

    python benchmarks/safety.py train asr --train clips.csv --out NEW

Two whole runs differ by more than is being measured, so this samples the stacks of one.
"""

import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

PARTS = {
    "checkpoints": ("engine/checkpointer.py", "engine/checkpoint.py"),
    "trying the costliest batch": ("engine/rehearsal.py",),
    "checking the data": ("speech/scan.py", "pose/scan.py", "engine/agreement.py", "engine/advice.py"),
    "heartbeats, votes and events": ("_beat (", "engine/ranks.py", "engine/vigilance.py", "core/reporter.py"),
}
"""A sample belongs to the first part that has one of these in its stack."""


def worker_shares(profile: Path) -> dict[str, float]:
    samples: Counter[str] = Counter()
    for line in profile.read_text(encoding="utf-8").splitlines():
        stack, _, count = line.rpartition(" ")
        part = next((part for part, marks in PARTS.items() if any(mark in stack for mark in marks)), "work")
        samples[part] += int(count)
    return {part: samples[part] / samples.total() for part in PARTS}


def main() -> None:
    supervisor = psutil.Popen([sys.executable, "-m", "surefit", *sys.argv[1:]])
    while not (workers := [child for child in supervisor.children() if "_worker" in child.cmdline()]):
        if supervisor.poll() is not None:
            raise SystemExit("The run ended before it began to work.")
        time.sleep(0.05)
    seconds = {}
    with tempfile.TemporaryDirectory() as scratch:
        profile = Path(scratch, "stacks.txt")
        options = f"record --nonblocking --full-filenames --rate 25 --format raw --pid {workers[0].pid}"
        with subprocess.Popen(["py-spy", *options.split(), "--output", profile], stdout=subprocess.DEVNULL):
            while supervisor.poll() is None:
                for name, process in (("supervisor", supervisor), ("worker", workers[0])):
                    with suppress(psutil.Error):
                        seconds[name] = sum(process.cpu_times()[:2])
                time.sleep(0.2)
        costs = {part: share * seconds["worker"] for part, share in worker_shares(profile).items()}
    costs["the supervisor, with the display and the report"] = seconds["supervisor"]
    whole = sum(seconds.values())
    for part, cost in {**costs, "in all": sum(costs.values())}.items():
        print(f"{cost:6.1f} s  {cost / whole:5.1%}  {part}")
    print(f"{whole:6.1f} s  the run")


if __name__ == "__main__":
    main()
