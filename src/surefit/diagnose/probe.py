"""The part of `doctor` that loads libraries. It runs in processes of its own, since they may crash or hang.

Each prints what it learns as JSON lines: `libraries` alone, and `0` and `1` as the two ranks of a group.
"""

import importlib.util
import io
import sys
import time
from typing import TYPE_CHECKING

from surefit.core.problems import Problem, SurefitError, first_line, warning
from surefit.core.reporter import Reporter
from surefit.core.units import show_bytes
from surefit.launch.child import Channel

if TYPE_CHECKING:
    from surefit.engine.device import Hardware

# The compiled ones, which are those that break, by the name they are installed under.
_MODULES = {"pillow": "PIL.Image", "pycocotools": "pycocotools.mask"}
_LIBRARIES = ("numpy", "soundfile", "soxr", "safetensors", "tokenizers", "sentencepiece", *_MODULES)
_FORMATS = {
    "wav": ("WAV", "PCM_16"),
    "flac": ("FLAC", "PCM_16"),
    "mp3": ("MP3", "MPEG_LAYER_III"),
    "ogg": ("OGG", "VORBIS"),
    "opus": ("OGG", "OPUS"),
}


def broken_library(name: str, reason: str) -> Problem:
    fix = f"Reinstall it: python -m pip install --force-reinstall {name}"
    if name == "torch" and sys.platform == "win32":
        fix += ". If a DLL is named, install Microsoft's Visual C++ Redistributable first."
    return Problem("library-broken", name, f"it cannot be loaded: {reason}", fix)


def _loads(name: str, reporter: Reporter) -> bool:
    reporter.event("step", name=f"loading {name}", library=name)
    try:
        importlib.import_module(_MODULES.get(name, name))
    except Exception as error:
        reporter.problem(broken_library(name, f"{type(error).__name__}: {first_line(error)}"))
        return False
    return True


def _test_libraries(reporter: Reporter) -> None:
    loaded = {name for name in _LIBRARIES if _loads(name, reporter)}
    if {"numpy", "soundfile"} <= loaded:
        reporter.event("step", name="testing audio formats", library="soundfile")
        working = [name for name, form in _FORMATS.items() if _survives_a_round_trip(*form)]
        if missing := ", ".join(name for name in _FORMATS if name not in working):
            fix = "Run: python -m pip install --force-reinstall soundfile. Or convert such files to WAV."
            reporter.problem(warning("audio-format-missing", "soundfile", f"it lacks {missing}", fix))
        reporter.event("facts", audio_formats=working)
        if importlib.util.find_spec("av") and _loads("av", reporter):
            reporter.event("facts", audio_formats=[*working, "m4a", "video"])


def _survives_a_round_trip(format: str, subtype: str) -> bool:
    import numpy as np
    import soundfile

    file = io.BytesIO()
    try:
        soundfile.write(file, 0.5 * np.sin(np.arange(8000) / 5), 16000, subtype, format=format)
        file.seek(0)
        return bool(soundfile.read(file)[0].std() > 0.2)
    except (soundfile.SoundFileError, ValueError):
        return False


def _test_torch(rank: int, channel: Channel, reporter: Reporter) -> None:
    if not _loads("torch", reporter):
        return
    from surefit.core.settings import HardwareSettings
    from surefit.engine.device import choose_hardware, usable_gpus

    reporter.event("step", name="testing the devices")
    gpus, problem = usable_gpus()
    if problem:
        reporter.problem(problem.at("torch"))
    if rank == 0:
        hardware = choose_hardware(HardwareSettings(), Reporter())
        _describe(hardware, gpus, reporter)
        reporter.event("step", name="timing each precision")
        reporter.event("facts", speed_against_fp32=_speeds(hardware))
    settings = HardwareSettings(device="cuda" if gpus > 1 else "cpu")
    _all_reduce(rank, choose_hardware(settings, Reporter(), rank if gpus > 1 else None, 2), channel, reporter)
    if rank == 1:
        _loads("transformers", reporter)


def _describe(hardware: "Hardware", gpus: int, reporter: Reporter) -> None:
    import torch

    cards = [torch.cuda.get_device_properties(index) for index in range(gpus)]
    names = [f"{card.name} ({show_bytes(card.total_memory)}, sm_{card.major}{card.minor})" for card in cards]
    cuda, hip = torch.version.cuda, getattr(torch.version, "hip", None)
    build = f"CUDA {cuda}" if cuda else f"ROCm {hip}" if hip else "no CUDA"
    device = {"device": hardware.device.type, "device_name": hardware.name}
    precision = {"precision": hardware.precision, "precision_reason": hardware.reason}
    reporter.event("facts", torch_build=build, gpus=names, **device, **precision)


def _speeds(hardware: "Hardware") -> dict[str, float]:
    """Of a matrix product and its gradient. A precision that the device refuses is left out."""
    import torch

    size, seconds = 256 if hardware.device.type == "cpu" else 4096, {}
    for name, dtype in (("fp32", torch.float32), ("bf16", torch.bfloat16), ("fp16", torch.float16)):
        timings = []
        try:
            matrix = torch.full((size, size), 1e-3, dtype=dtype, device=hardware.device, requires_grad=True)
            for _ in range(3):
                started = time.perf_counter()
                (gradient,) = torch.autograd.grad((matrix @ matrix).sum(), matrix)
                gradient[0, 0].item()  # Waits for the GPU.
                timings.append(time.perf_counter() - started)
        except (RuntimeError, TypeError):
            if name == "fp32":
                raise
            continue
        seconds[name] = min(timings)
    return {name: float(f"{seconds['fp32'] / seconds[name]:.2g}") for name in seconds if name != "fp32"}


def _all_reduce(rank: int, hardware: "Hardware", channel: Channel, reporter: Reporter) -> None:
    """By the very code that training uses."""
    import torch

    from surefit.engine.distributed.group import open_group

    def meet(store: tuple[str, int] | None) -> tuple[str, int]:
        place = channel.meet(store)
        reporter.event("step", name="adding up across two processes", group=where)
        return place

    where = hardware.device.type
    reporter.event("step", name="opening a process group", group=where)
    ranks = open_group(rank, 2, "127.0.0.1", meet, Reporter(), hardware)
    weights = torch.nn.Parameter(torch.zeros(250_000, device=hardware.device))
    weights.grad = torch.full_like(weights, rank + 1.0)
    ranks.all_reduce_grads([weights])
    if not all(ranks.all_gather_json(bool((weights.grad == 3).all()))):
        raise RuntimeError("1 + 2 did not come to 3")
    reporter.event("facts", all_reduce="nccl" if ranks.gpu_group else "gloo")


def main(part: str) -> None:
    channel = Channel()
    reporter = Reporter(channel.send)
    try:
        if part == "libraries":
            _test_libraries(reporter)
        else:
            _test_torch(int(part), channel, reporter)
        reporter.event("result")
    except SurefitError as error:
        reporter.event("result", error=error.problems[0].cause)
    except Exception as error:
        reporter.event("result", error=f"{type(error).__name__}: {first_line(error)}")
    channel.receive("never")  # Leaving would break the other rank's last exchange, so wait to be ended.


if __name__ == "__main__":
    main(sys.argv[1])
