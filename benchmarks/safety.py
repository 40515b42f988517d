"""The share of a run's CPU time that goes on keeping it safe. Needs Linux, and `pip install py-spy`.

    python benchmarks/safety.py train asr --train clips.csv --out NEW

Two whole runs differ by more than is being measured, so this samples the stacks of one.
"""

import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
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


def samples_by_thread(profile: Path) -> dict[int, Counter[str]]:
    samples: dict[int, Counter[str]] = defaultdict(Counter)
    for line in profile.read_text(encoding="utf-8").splitlines():
        stack, _, count = line.rpartition(" ")
        part = next((part for part, marks in PARTS.items() if any(mark in stack for mark in marks)), "work")
        if thread := re.match(r"thread \((\d+)\)", stack):
            samples[int(thread[1])][part] += int(count)
    return samples


def watch(supervisor: psutil.Popen, worker: psutil.Process) -> dict[int, float]:
    """The CPU seconds of the supervisor and of each of the worker's threads, by their ids."""
    seconds = {}
    while supervisor.poll() is None:
        with suppress(psutil.Error):
            seconds[supervisor.pid] = sum(supervisor.cpu_times()[:2])
            seconds |= {thread.id: thread.user_time + thread.system_time for thread in worker.threads()}
        time.sleep(0.1)
    return seconds


def main() -> None:
    supervisor = psutil.Popen([sys.executable, "-m", "surefit", *sys.argv[1:]])
    while not (workers := [child for child in supervisor.children() if "_worker" in child.cmdline()]):
        if supervisor.poll() is not None:
            raise SystemExit("The run ended before it began to work.")
        time.sleep(0.05)
    worker = workers[0]
    with tempfile.TemporaryDirectory() as scratch:
        profile = Path(scratch, "stacks.txt")
        options = f"record --nonblocking --threads --full-filenames --rate 25 --format raw --pid {worker.pid}"
        with subprocess.Popen(["py-spy", *options.split(), "--output", profile], stdout=subprocess.DEVNULL):
            seconds = watch(supervisor, worker)
        samples = samples_by_thread(profile)
    if worker.pid not in samples:
        raise SystemExit("py-spy gave no samples of the training thread.")

    waited: Counter[str] = Counter()
    beside = Counter({"the supervisor, with the display and the report": seconds[supervisor.pid]})
    for thread, parts in samples.items():
        # A thread that waits for a core is sampled too, so only its own clock says what it cost.
        shares = {part: seconds.get(thread, 0) * parts[part] / parts.total() for part in PARTS}
        (waited if thread == worker.pid else beside).update(shares)
    whole = sum(seconds.values())
    rows = {part: (waited[part], beside[part]) for part in (*PARTS, *beside)}
    print(f"{'training waits':>16}{'runs beside it':>18}   of {whole:.0f} CPU seconds")
    for part, costs in {**rows, "in all": (waited.total(), beside.total())}.items():
        print(*(f"{cost:7.1f} s {cost / whole:6.1%} " for cost in costs), part)


if __name__ == "__main__":
    main()
