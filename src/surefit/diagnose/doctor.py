"""Testing this machine, and describing it in words that are safe to publish."""

import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

from surefit.core.cache import cache_root
from surefit.core.environment import core_count
from surefit.core.extras import has_extra
from surefit.core.files import free_space
from surefit.core.gpus import nvidia_gpus
from surefit.core.memory import memory_left
from surefit.core.problems import Problem, first_line, verdict, warning
from surefit.core.reporter import Reporter
from surefit.core.units import counted, show_bytes
from surefit.core.version import __version__
from surefit.diagnose.probing import STEP_TIMEOUT, Probing
from surefit.diagnose.training_check import failures, run_trials, table_lines
from surefit.logs.redact import without_secrets

_PACKAGES = ("torch", "transformers", "tokenizers", "safetensors", "huggingface-hub", "numpy", "soundfile")
_EXTRAS = (
    "av",
    "phonemes",
    "export",
    "ct2",
    "opencv",
    "parquet",
    "quantize",
    "piper",
    "serve",
    "sleap",
    "uroman",
    "mlflow",
    "wandb",
)
_PROBED = ("torch_build", "device", "device_name", "precision", "precision_reason", "all_reduce")
# Only these are ever shown: they change how a job runs, and hold nothing private.
_VARIABLES = (
    "CUDA_VISIBLE_DEVICES",
    "OMP_NUM_THREADS",
    "NCCL_P2P_DISABLE",
    "NCCL_SOCKET_IFNAME",
    "GLOO_SOCKET_IFNAME",
    "PYTORCH_CUDA_ALLOC_CONF",
    "HF_HUB_OFFLINE",
)
_LITTLE_MEMORY = 2e9
_LITTLE_DISK = 5e9
_LITTLE_SHARED_MEMORY = 500e6


def examine(reporter: Reporter, timeout: float = STEP_TIMEOUT, train: bool = False) -> dict[str, Any]:
    """In the shape of `check`'s answer, with the facts as its plan."""
    probing = Probing(reporter, timeout)
    probing.run()
    reporter.phase("measuring memory and disks")
    facts: dict[str, Any] = {
        "surefit": __version__,
        "python": platform.python_version(),
        "system": platform.platform(),
        "packages": {name: _version(name) for name in _PACKAGES},
        "extras": list(filter(has_extra, _EXTRAS)),
        "cpu": _cpu_name(),
        "cores": core_count(),
        **dict.fromkeys(_PROBED),
        "speed_against_fp32": {},
        "audio_formats": [],
        **probing.facts,
        "gpus": probing.facts.get("gpus") or [f"{name} (not used by torch)" for name in nvidia_gpus()],
        "memory_bytes": psutil.virtual_memory().total,
        "memory_free_bytes": memory_left(),
        "disk_free_bytes": _free_space(Path()),
        "cache_free_bytes": _free_space(cache_root()),
        "shared_memory_free_bytes": _free_space(Path("/dev/shm")) if sys.platform == "linux" else None,
        "environment": {name: os.environ[name] for name in _VARIABLES if name in os.environ},
    }
    if train:
        facts["trials"] = run_trials(_devices(probing.facts), reporter)
    problems = [*probing.problems, *_shortages(facts), *failures(facts.get("trials", ()))]
    return _publishable(verdict(problems, facts))


def _devices(probed: dict[str, Any]) -> list[str]:
    """The first GPU of each kind, and the CPU, which shows whether a failure is the GPU's."""
    names = probed.get("gpus", [])
    gpus = [f"cuda:{names.index(name)}" for name in dict.fromkeys(names)]
    return [*gpus, *(["mps"] if probed.get("device") == "mps" else []), "cpu"]


def report_lines(facts: dict[str, Any]) -> list[str]:
    def free(key: str) -> str:
        return "unknown" if facts[key] is None else f"{show_bytes(facts[key])} free"

    packages = {name: version or "missing" for name, version in facts["packages"].items()}
    build = f" ({facts['torch_build']})" if facts["torch_build"] else ""
    speeds = ", ".join(f"{name} {speed:g}x" for name, speed in facts["speed_against_fp32"].items())
    absent = [extra for extra in _EXTRAS if extra not in facts["extras"]]
    rows = {
        "surefit": f"{facts['surefit']} on Python {facts['python']}",
        "system": facts["system"],
        "torch": packages.pop("torch") + build,
        "libraries": ", ".join(f"{name} {version}" for name, version in packages.items()),
        "extras": (", ".join(facts["extras"]) or "none")
        + (f" (not installed: {', '.join(absent)})" * bool(absent)),
        "cpu": f"{facts['cpu']}, {counted(facts['cores'] or 1, 'core')}",
        "gpus": ", ".join(facts["gpus"]) or "none",
        "device": facts["device"] and f"{facts['device']} ({facts['device_name']})",
        "precision": facts["precision"] and f"{facts['precision']}: {facts['precision_reason']}",
        "speed": speeds and f"{speeds} that of fp32",
        "memory": f"{free('memory_free_bytes')} of {show_bytes(facts['memory_bytes'])}",
        "disk": f"{free('disk_free_bytes')} here, {free('cache_free_bytes')} for the cache",
        "shared memory": "not limited" if sys.platform != "linux" else free("shared_memory_free_bytes"),
        "audio": ", ".join(facts["audio_formats"]),
        "two processes": facts["all_reduce"] and f"all-reduce works, over {facts['all_reduce']} on loopback",
        "environment": " ".join(f"{k}={v}" for k, v in facts["environment"].items()) or "nothing of note",
    }
    lines = [f"{label:<15}{text or 'not found out: see below'}" for label, text in rows.items()]
    return [*lines, "", *table_lines(facts["trials"])] if "trials" in facts else lines


def _shortages(facts: dict[str, Any]) -> Iterator[Problem]:
    if (left := facts["memory_free_bytes"]) < _LITTLE_MEMORY:
        fix = "Close other programs, or give the container or the job more memory."
        yield warning("memory-low", "memory", f"only {show_bytes(left)} is free", fix)
    for key, where, remedy in (
        ("disk_free_bytes", "this folder", "give --out"),
        ("cache_free_bytes", "the cache", "set SUREFIT_CACHE to"),
    ):
        if facts[key] is not None and facts[key] < _LITTLE_DISK:
            fix = f"Free some space, or {remedy} a folder on another disk."
            yield warning("disk-space", where, f"its disk has only {show_bytes(facts[key])} free", fix)
    try:
        cache_root().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_root()).close()
    except OSError as error:
        fix = "Set SUREFIT_CACHE to a folder that you can write to."
        yield Problem("cache-unwritable", "the cache", f"it cannot be written: {first_line(error)}", fix)
    shared = facts["shared_memory_free_bytes"]
    # surefit's loader uses threads, so only NCCL needs it.
    if shared is not None and shared < _LITTLE_SHARED_MEMORY and len(facts["gpus"]) > 1:
        cause = f"only {show_bytes(shared)} is free, and several GPUs exchange data through it"
        yield warning("shm-exhausted", "/dev/shm", cause, "Start the container with --shm-size 8g.")


def _version(package: str) -> str | None:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(package)
    return None


def _cpu_name() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text(encoding="utf-8", errors="replace").splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _free_space(path: Path) -> int | None:
    with suppress(OSError, StopIteration):
        return free_space(path)
    return None


def _publishable(value: Any) -> Any:
    """Without secrets, and without the home folder, which names the user."""
    if isinstance(value, dict):
        return {key: _publishable(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_publishable, value))
    if not isinstance(value, str):
        return value
    home = os.path.expanduser("~")  # noqa: PTH111
    for spelling in (home, home.replace("\\", "\\\\")) if len(home) > 3 else ():
        value = value.replace(spelling, "~")
    return without_secrets(value)
