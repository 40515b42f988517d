"""Timing a process from outside, by the events.jsonl that it writes."""

import json
import os
import subprocess
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import psutil
import torch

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
        return counts[first + 1 :].sum() / (times[-1] - times[first]), self.peak(times[first], times[-1])

    def peak(self, start: float = 0, end: float | None = None) -> float:
        moments = np.linspace(start, end or self.seconds, 10_000)
        return float(np.interp(moments, *np.array(self.peaks).T).mean())


def save_runs(runs: list[Measured], path: Path) -> None:
    path.write_text(json.dumps(list(map(asdict, runs))), encoding="utf-8")


def load_runs(path: Path) -> list[Measured]:
    return [Measured(**run) for run in json.loads(path.read_bytes())] if path.exists() else []


def measure(command: list[object], out: Path, environment: dict[str, str], machine: Machine) -> Measured:
    on_gpu, by_cpu = machine.device == "cuda", machine.clock == "cpu"
    peaks = [(time.time(), machine.peak(tries=10))]
    samples, busy, memory, idle_gpu = [(time.time(), 0.0)], {}, 0, _gpu_bytes() if on_gpu else 0
    with (log := out.with_suffix(".log")).open("wb") as output:
        job = psutil.Popen(
            list(map(str, command)), stdout=output, stderr=output, env=os.environ | environment
        )
        while job.poll() is None:
            resident = 0
            with suppress(psutil.Error):
                for process in (job, *job.children(recursive=True)):
                    busy[process.pid] = max(sum(process.cpu_times()[:2]), busy.get(process.pid, 0))
                    resident += process.memory_info().rss
            samples.append((time.time(), sum(busy.values())))
            if not on_gpu:
                memory = max(memory, resident)
            elif len(samples) % 10 == 0:
                memory = max(memory, _gpu_bytes() - idle_gpu)
            if by_cpu and len(samples) % 4 == 0:  # By the wall clock, this would count against the job.
                peaks.append((time.time(), machine.peak(tries=1)))
            time.sleep(0.2)
    if job.returncode:
        raise SystemExit(f"The run failed; see {log}")
    peaks.append((time.time(), machine.peak(tries=10)))
    walls, cpus = np.array(samples).T

    def at(moment: float) -> float:
        return float(np.interp(moment, walls, cpus) if by_cpu else moment - walls[0])

    events = list(map(json.loads, (out / "events.jsonl").read_bytes().splitlines()))
    found = Measured(
        at(walls[-1]),
        memory,
        [(at(moment), peak) for moment, peak in peaks],
        [(at(event["time"]), event["examples"]) for event in events if event["event"] == "step"],
        [(at(event["time"]), event["metrics"]) for event in events if event["event"] == "eval"],
    )
    for plan in (event for event in events if event["event"] == "plan"):
        found.unit, found.example_size = plan["unit"], plan["train_size"] / plan["train_examples"]
    return found


def _gpu_bytes() -> float:
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return sum(map(float, subprocess.check_output(query).split())) * 2**20
