"""Environment variables that libraries read once, when they are loaded. The user's own values win."""

import gc
import os

import psutil

_DEFAULTS = {
    # OpenMP's threads spin for milliseconds while they wait. When another program takes one core,
    # that makes a small model a hundred times slower, so let them sleep soon.
    "GOMP_SPINCOUNT": "3000",
    "KMP_BLOCKTIME": "1",
    "PYTORCH_ENABLE_MPS_FALLBACK": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "FOR_DISABLE_CONSOLE_CTRL_HANDLER": "1",  # Else Intel's runtime aborts at Ctrl-C on Windows.
}


def library_defaults() -> dict[str, str]:
    chose_waiting = "OMP_WAIT_POLICY" in os.environ
    return {
        name: value
        for name, value in _DEFAULTS.items()
        if name not in os.environ and not (chose_waiting and name.startswith(("GOMP", "KMP")))
    }


def core_count() -> int:
    """Those that this process may use. macOS does not say."""
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def prepare_for_torch() -> None:
    os.environ.update(library_defaults())


def collect_garbage_seldom() -> None:
    """For surefit's own processes. The libraries make a million objects as they load, and few of them die."""
    gc.set_threshold(50_000)
