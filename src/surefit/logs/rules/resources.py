"""Memory, the GPU's libraries, and the machine itself."""

import re

from surefit.core.units import show_bytes
from surefit.logs.rules.case import Case, Diagnosis, likely, short

_AMOUNT = r"([\d.]{1,12}) ?(bytes|[KMGT]iB)"
_UNITS = {"bytes": 1, "kib": 2**10, "mib": 2**20, "gib": 2**30, "tib": 2**40}


def _amount(case: Case, *patterns: str) -> float | None:
    found = case.says_anywhere(*(pattern.replace("#", _AMOUNT) for pattern in patterns))
    return (
        float(found[1]) * _UNITS[found[2].lower()] if found and re.fullmatch(r"\d+\.?\d*", found[1]) else None
    )


def gpu_memory(case: Case) -> Diagnosis | None:
    """Only where the numbers or the frames say more than that it ran out."""
    if not case.says(r"(CUDA|HIP|GPU).{0,20}out of memory"):
        return None
    if case.passes_through(r"optim\w*/\w+\.py (step|_init_group|_?\w*adam\w*)$", 1):
        cause = (
            "The GPU's memory ran out for the optimizer's state, which is twice the size of the weights. A "
            "smaller batch will not help."
        )
        return Diagnosis(
            "gpu-oom",
            cause,
            (
                "Use a smaller model, LoRA, an 8-bit optimizer or Adafactor, or shard the state over "
                "several GPUs."
            ),
        )
    asked = _amount(case, "Tried to allocate #")
    total = _amount(case, "# total capac", "total capac\\w+ of #")
    free = _amount(case, "# (?:is )?free")
    ours = _amount(case, "# (?:already allocated|is allocated by PyTorch)")
    reserved = _amount(case, "# reserved in total") or (ours or 0) + (
        _amount(case, "# is reserved by PyTorch but") or 0
    )
    if total and free is not None and ours is not None and max(reserved, ours) + free < 0.6 * total:
        cause = (
            "The GPU's memory ran out, and another process holds most of it: this one has "
            f"{show_bytes(max(reserved, ours))} of {show_bytes(total)}."
        )
        return Diagnosis(
            "gpu-oom",
            cause,
            "Find that process with `nvidia-smi` and end it, or choose a free GPU with CUDA_VISIBLE_DEVICES.",
        )
    if asked and total and asked > total / 2:
        cause = (
            f"One tensor of {show_bytes(asked)} does not fit in the GPU's memory of {show_bytes(total)}: "
            "an example is very long or large, or the batch is."
        )
        return Diagnosis(
            "gpu-oom", cause, "Cut or filter out the longest examples, and lower the batch size."
        )
    if case.stage == "loading weights" or case.passes_through(r" (to|cuda|_apply|convert)$", 1):
        cause = (
            "The GPU's memory ran out while the weights were loaded: the model is too large for it, or "
            "several processes load onto one GPU."
        )
        return Diagnosis(
            "gpu-oom",
            cause,
            (
                'Load checkpoints with map_location="cpu", free the GPU, or use a smaller model. A smaller '
                "batch size will not help."
            ),
        )
    if case.passes_through(
        r" \w*(eval|valid|predict|generate|decode|transcribe)\w*$"
    ) and not case.passes_through(" (training_?step|backward)$"):
        cause = (
            "The GPU's memory ran out in evaluation or decoding, where examples may be longer and outputs "
            "pile up."
        )
        return Diagnosis(
            "gpu-oom",
            cause,
            (
                "Lower the evaluation's batch size or beam, cut long recordings, and move its outputs to "
                "the CPU as they come."
            ),
        )
    if case.failure.kind == "abort":
        asked_for = case.earlier(r"\d ?[MG]i?B\b")
        cause = "The GPU's memory ran out." + (
            f" Line {asked_for[0]:,} says: {asked_for[1]}" if asked_for else ""
        )
        return Diagnosis(
            "gpu-oom", cause, "Lower the batch size, and any workspace or memory that the job reserves."
        )
    return None


def host_memory(case: Case) -> Diagnosis | None:
    if (
        case.says(r"MemoryError|DefaultCPUAllocator")
        and not case.says("CUDA|GPU")
        and (asked := _amount(case, "allocate #"))
    ):
        what = (
            "one very long or large example, or the whole data set at once"
            if asked > 2**31
            else "what the loader's workers and caches already hold"
        )
        cause = (
            f"The machine's own memory (RAM) ran out when {show_bytes(asked)} more were "
            f"needed{case.place}, most likely for {what}."
        )
        return Diagnosis(
            "host-oom-kill",
            cause,
            (
                "Cut long examples, lower the batch size and the number of workers, or use a machine with "
                "more memory."
            ),
        )
    return None


def gpu_libraries(case: Case) -> Diagnosis | None:
    if found := case.says(
        r"(cuDNN version incompat\w+|CUDNN_?STATUS_?(?:VERSION|SUBLIBRARY)\w*|Loaded runtime CuDNN library"
        r"|detected CUDA version .{0,20}mismatches|Driver/library version mismatch|unsupported toolchain"
        r"|Unsupported \.version|invalid device function|nvrtc: error|libdevice not found"
        r"|DNN library is not found|CUFFT_?INTERNAL_?ERROR|forward compatibility was attempted)"
    ):
        cause = (
            "The versions of the driver, CUDA, cuDNN and the framework do not match each other or this "
            f"GPU ({short(found[1])})."
        )
        return Diagnosis(
            "cuda-libraries-mismatch",
            cause,
            (
                "Install a build of the framework for this GPU and driver, and take other CUDA folders off "
                "LD_LIBRARY_PATH. After a driver update, reboot."
            ),
        )
    if case.says(
        r"CUDNN_?STATUS_?(NOT_?INITIALIZED|INTERNAL_?ERROR|EXECUTION_?FAILED)"
        r"|CUBLAS_?STATUS_?NOT_?INITIALIZED|(find|get) (a valid cuDNN|convolution) algorithm"
        r"|unable to find an engine|Blas \w+ launch failed"
    ) and not case.earlier("Assertion"):
        cause = (
            "cuDNN or cuBLAS could not start. Either the GPU's memory is used up, or the CUDA and cuDNN "
            "versions do not match the framework and this GPU."
        )
        return likely(
            "cuda-libraries-mismatch",
            cause,
            (
                "See with `nvidia-smi` that the GPU is free, and lower the batch size. If it stays, "
                "install a build of the framework that matches the GPU."
            ),
        )
    return None


def stopped_from_outside(case: Case) -> Diagnosis | None:
    if case.says(r"DUE TO (TIME LIMIT|PREEMPTION)|walltime .{0,20}exceeded"):
        return Diagnosis(
            "job-cancelled",
            "The scheduler ended the job, at its time limit or for another job.",
            "Ask for more time, or submit it again and resume from the last checkpoint.",
        )
    return None


def unsuited_machine(case: Case) -> Diagnosis | None:
    if case.says(r"re-initialize CUDA in forked subprocess"):
        return Diagnosis(
            "spawn-unpicklable",
            "A forked worker uses the GPU, which only a spawned process can.",
            "Keep the loader's code on the CPU, set its workers to 0, or use the spawn start method.",
        )
    if case.says(r"Illegal instruction"):
        return Diagnosis(
            "library-missing",
            "A compiled package uses instructions, such as AVX, that this CPU does not have.",
            "Install a build for this CPU, or compile it here.",
        )
    if case.says(
        r"(could not|couldn't|cannot) connect to (display|X server)|no display name|Qt platform plugin"
    ):
        return Diagnosis(
            "library-missing",
            "The job opens a window, and this machine has no display.",
            (
                "Turn plotting off, or set MPLBACKEND=Agg and QT_QPA_PLATFORM=offscreen, or install "
                "opencv-python-headless."
            ),
        )
    return None


RULES = (gpu_memory, host_memory, gpu_libraries, stopped_from_outside, unsuited_machine)
