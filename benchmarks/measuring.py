"""Timing processes from outside, by the events.jsonl that each writes."""

import itertools
import json
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch

_TICKS_IN_A_TURN = 15
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Machine:
    device: str = "cpu"
    precision: str = "fp32"
    threads: int = 1
    clock: str = "wall"
    """`cpu` counts the CPU time of all the job's processes, and keeps them to `threads` cores."""

    def prepare(self) -> None:
        os.environ["OMP_NUM_THREADS"] = str(self.threads)
        # Left to themselves, the peers take every GPU that they can see.
        first_gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
        os.environ["CUDA_VISIBLE_DEVICES"] = first_gpu if self.device == "cuda" else "-1"
        torch.set_num_threads(self.threads)
        if self.clock == "cpu" and hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: self.threads])

    def peak(self, tries: int) -> float:
        """Floating-point operations a second in a large matrix product."""
        now = time.process_time if self.clock == "cpu" else time.perf_counter
        width = 8192 if self.device == "cuda" else 768 * round(self.threads**0.5)
        matrix, timings = torch.ones(width, width, device=self.device, dtype=_DTYPES[self.precision]), []
        product = matrix.clone()
        for _ in range(tries):
            started = now()
            torch.mm(matrix, matrix, out=product)[0, 0].item()
            timings.append(now() - started)
        return 2 * width**3 / max(min(timings), 1e-6)


@dataclass
class Measured:
    """Times are seconds since the process started, by the chosen clock."""

    seconds: float
    memory: float
    """The peak, in bytes: of the GPU if one was used, else resident memory over all the job's processes."""
    peaks: list[tuple[float, float]]
    """When the matmul peak was measured, and what it was. On a shared machine it drifts."""
    steps: list[tuple[float, int]]
    """When each update ended, and its examples."""
    evaluations: list[tuple[float, dict[str, float]]]
    unit: str = "examples"
    example_size: float = 1.0
    score: float = float("nan")

    def later_epochs(self, epochs: int) -> tuple[float, float]:
        """Examples a second, and the peak meanwhile. Start-up and cold caches count only in the whole."""
        times, counts = np.array(self.steps).T
        first = np.searchsorted(counts.cumsum(), counts.sum() / epochs - 1e-6)
        return counts[first + 1 :].sum() / (times[-1] - times[first]), self._peak(times[first], times[-1])

    def _peak(self, start: float, end: float) -> float:
        moments = np.linspace(start, end, 10_000)
        return float(np.interp(moments, *np.array(self.peaks).T).mean())


def save_runs(runs: list[Measured], path: Path) -> None:
    path.write_text(json.dumps(list(map(asdict, runs))), encoding="utf-8")


def load_runs(path: Path) -> list[Measured]:
    return [Measured(**run) for run in json.loads(path.read_bytes())] if path.exists() else []


class Job:
    """A command whose run folder is `out`. Its clock stands still while it is paused."""

    def __init__(self, command: list[object], out: Path, environment: dict[str, str]) -> None:
        self._command, self._out, self._environment = list(map(str, command)), out, environment
        self._process: psutil.Popen | None = None
        self._cpu: dict[int, float] = {}
        self._clock: list[tuple[float, float]] = []
        self._peaks: list[tuple[float, float]] = []
        self._seconds = self._memory = self._gpu_memory = 0.0
        self._events: list[dict[str, Any]] = []
        self._bytes_read = 0

    def has_ended(self) -> bool:
        if self._process and self._process.poll():
            raise SystemExit(f"The run failed; see {self._out.with_suffix('.log')}")
        return bool(self._process and self._process.returncode == 0)

    def examples_done(self) -> int:
        return sum(event["examples"] for event in self._of_kind("step"))

    def _of_kind(self, kind: str) -> list[dict[str, Any]]:
        """The events so far. Only those that are new are read."""
        with suppress(FileNotFoundError), (self._out / "events.jsonl").open("rb") as file:
            file.seek(self._bytes_read)
            lines = [line for line in file if line.endswith(b"\n")]
            self._bytes_read += sum(map(len, lines))
            self._events += map(json.loads, lines)
        return [event for event in self._events if event["event"] == kind]

    def take_turn(self, machine: Machine, is_over: Callable[[], bool]) -> None:
        on_gpu, by_cpu = machine.device == "cuda", machine.clock == "cpu"
        self._peaks.append((time.time(), machine.peak(tries=3)))
        others_gpu_memory = _gpu_bytes() - self._gpu_memory if on_gpu else 0
        self._clock.append((time.time(), self._seconds))
        self._go_on()
        for tick in itertools.count(1):
            time.sleep(0.2)
            resident, now = self._sample(), time.time()
            self._seconds = sum(self._cpu.values()) if by_cpu else self._seconds + now - self._clock[-1][0]
            self._clock.append((now, self._seconds))
            if on_gpu and tick % 5 == 0:
                self._gpu_memory = _gpu_bytes() - others_gpu_memory
            self._memory = max(self._memory, self._gpu_memory if on_gpu else resident)
            if by_cpu and tick % 4 == 0:  # By the wall clock, this would count against the job.
                self._peaks.append((now, machine.peak(tries=1)))
            if self.has_ended() or (tick % _TICKS_IN_A_TURN == 0 and is_over()):
                break
        self.pause()
        self._peaks.append((time.time(), machine.peak(tries=3)))

    def pause(self) -> None:
        self._each_process(psutil.Process.suspend)

    def kill(self) -> None:
        self._each_process(psutil.Process.kill)

    def measured(self) -> Measured:
        def at(moment: float) -> float:
            return float(np.interp(moment, walls, seconds))

        walls, seconds = np.array(self._clock).T
        found = Measured(
            self._seconds,
            self._memory,
            [(at(moment), peak) for moment, peak in self._peaks],
            [(at(event["time"]), event["examples"]) for event in self._of_kind("step")],
            [(at(event["time"]), event["metrics"]) for event in self._of_kind("eval")],
        )
        for plan in self._of_kind("plan"):
            found.unit, found.example_size = plan["unit"], plan["train_size"] / plan["train_examples"]
        return found

    def _go_on(self) -> None:
        if self._process:
            return self._each_process(psutil.Process.resume)
        with self._out.with_suffix(".log").open("wb") as log:
            environment = os.environ | self._environment
            self._process = psutil.Popen(self._command, stdout=log, stderr=log, env=environment)

    def _sample(self) -> float:
        """Note the CPU times, and return the resident memory."""

        def read(process: psutil.Process) -> None:
            self._cpu[process.pid] = max(sum(process.cpu_times()[:2]), self._cpu.get(process.pid, 0))
            resident.append(process.memory_info().rss)

        resident: list[int] = []
        self._each_process(read)
        return sum(resident)

    def _each_process(self, act: Callable[[psutil.Process], object]) -> None:
        with suppress(psutil.Error):
            for process in (self._process, *self._process.children(recursive=True)) if self._process else ():
                with suppress(psutil.Error):
                    act(process)


def run_in_turns(jobs: list[Job], machine: Machine) -> None:
    """One at a time, always the one that is behind, so that a machine whose speed drifts treats all alike."""

    def hindmost() -> Job | None:
        return min((job for job in jobs if not job.has_ended()), key=Job.examples_done, default=None)

    def is_over() -> bool:
        for other in jobs:
            if other is not job:  # A shell wakes a whole process group, as after Ctrl-Z and fg.
                other.pause()
        return hindmost() is not job

    try:
        while job := hindmost():
            job.take_turn(machine, is_over)
    finally:
        for job in jobs:  # A paused process would otherwise stay for ever.
            job.kill()


def _gpu_bytes() -> float:
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return sum(map(float, subprocess.check_output(query).split())) * 2**20
