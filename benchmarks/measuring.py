"""Timing a training process from outside, by the events.jsonl that it writes."""

import json
import os
import subprocess
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import psutil


@dataclass
class Measured:
    """Times are seconds since the process started, by the chosen clock."""

    folder: Path
    seconds: float
    memory: float
    """The peak, in bytes: of the GPU if one was used, else resident memory over all the job's processes."""
    steps: list[tuple[float, int]]
    """When each update ended, and its examples."""
    evaluations: list[tuple[float, dict[str, float]]]
    unit: str = "examples"
    example_size: float = 1.0
    score: float = float("nan")
    supervising: float = 0.0
    """The CPU seconds of the first process, if others did the training."""

    def examples_per_second(self, epochs: int) -> float:
        """From the second epoch on, so that start-up and cold caches count only in the whole time."""
        times, counts = np.array(self.steps).T
        first = np.searchsorted(counts.cumsum(), counts.sum() / epochs - 1e-6)
        return counts[first + 1 :].sum() / (times[-1] - times[first])

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), default=str), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> "Measured":
        return cls(**json.loads(path.read_bytes()) | {"folder": path.with_suffix("")})


def measure(command: list[object], out: Path, environment: dict[str, str], clock: str) -> Measured:
    samples, busy, memory, idle_gpu = [(time.time(), 0.0)], {}, 0, _gpu_bytes()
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
            on_gpu = _gpu_bytes() - idle_gpu if len(samples) % 10 == 0 else 0
            memory = max(memory, on_gpu if "cuda" in str(command) else resident)
            samples.append((time.time(), sum(busy.values())))
            time.sleep(0.2)
    if job.returncode:
        raise SystemExit(f"The run failed; see {log}")
    walls, cpus = np.array(samples).T

    def at(moment: float) -> float:
        return float(np.interp(moment, walls, cpus) if clock == "cpu" else moment - walls[0])

    events = list(map(json.loads, (out / "events.jsonl").read_bytes().splitlines()))
    found = Measured(
        out,
        at(walls[-1]),
        memory,
        [(at(event["time"]), event["examples"]) for event in events if event["event"] == "step"],
        [(at(event["time"]), event["metrics"]) for event in events if event["event"] == "eval"],
    )
    found.supervising = busy[job.pid] if len(busy) > 1 else 0.0
    for plan in (event for event in events if event["event"] == "plan"):
        found.unit, found.example_size = plan["unit"], plan["train_size"] / plan["train_examples"]
    return found


def measure_peak(device: str, precision: str, clock: str) -> float:
    """Floating-point operations a second in a large matrix product, at the best of several tries."""
    import torch

    now = time.process_time if clock == "cpu" else time.perf_counter
    width = 1536 if device == "cpu" else 8192
    dtype = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}[precision]
    matrix, timings = torch.randn(width, width, device=device, dtype=dtype), []
    for _ in range(10):
        started = now()
        (matrix @ matrix)[0, 0].item()
        timings.append(now() - started)
    return 2 * width**3 / min(timings)


def _gpu_bytes() -> float:
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    try:
        return sum(map(float, subprocess.check_output(query).split())) * 2**20
    except (OSError, ValueError, subprocess.CalledProcessError):
        return 0
