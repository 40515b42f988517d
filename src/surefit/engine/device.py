"""The device and the precision, chosen with a reason, and compiling for them."""

import os
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import torch

from surefit.core.environment import core_count
from surefit.core.gpus import assign_gpus, install_advice, nvidia_gpus
from surefit.core.memory import memory_size
from surefit.core.problems import Problem, SurefitError, first_line, refuse, warning
from surefit.core.reporter import Reporter
from surefit.core.settings import HardwareSettings
from surefit.core.units import counted
from surefit.models import Batch

_DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
_CPU_INSTRUCTIONS = {"bf16": ("amx_bf16", "avx512_bf16", "bf16"), "fp16": ("amx_fp16", "avx512_fp16")}
SAVE_MEMORY = (
    "Close other programs, give hardware.memory a smaller size so that the plan saves more, "
    "split the longest examples, or choose a smaller model."
)
CUDA_CONTEXT = 500_000_000
"""What the driver, cuBLAS and cuDNN take of a GPU, beside torch's tensors."""
_CPU_LOADERS, _MOST_LOADERS = 4, 32


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str
    reason: str
    """Why this precision."""
    neighbours: int = 1
    """The processes that share this machine, this one among them."""
    absent: bool = False
    """`check` can plan for a GPU that is not here."""

    @property
    def name(self) -> str:
        if self.absent:
            return "not on this machine"
        if self.device.type == "cuda":
            return torch.cuda.get_device_name(self.device)
        return "Apple GPU" if self.device.type == "mps" else counted(torch.get_num_threads(), "thread")

    @property
    def oom_id(self) -> str:
        return "host-oom" if self.device.type == "cpu" else "gpu-oom"

    @property
    def half(self) -> torch.dtype | None:
        return _DTYPES.get(self.precision)

    @property
    def memory(self) -> int:
        """What one process can have. Asked before the model is placed, since a GPU may be partly in use."""
        if self.device.type == "cuda":
            return (
                torch.cuda.mem_get_info(self.device)[0]
                + torch.cuda.memory_reserved(self.device)
                + CUDA_CONTEXT
            )
        if self.device.type == "mps":
            return torch.mps.recommended_max_memory()
        return memory_size() // self.neighbours

    @property
    def loaders(self) -> int:
        """Beside a GPU the cores have nothing else to do, but for the one that drives it."""
        if self.device.type == "cpu":
            return _CPU_LOADERS
        return min(max(core_count() // self.neighbours - 1, 2), _MOST_LOADERS)

    def limit_memory(self, most: int) -> None:
        """Past it, a GPU runs out of memory as a smaller one would. Other devices can only be planned for."""
        if self.device.type == "cuda":
            share = (most - CUDA_CONTEXT) / torch.cuda.mem_get_info(self.device)[1]
            torch.cuda.set_per_process_memory_fraction(min(max(share, 0.0), 1.0), self.device)

    def autocast(self, training: bool = False) -> AbstractContextManager[Any]:
        """A training pass uses each weight once, so keeping their rounded copies would only take memory."""
        if not self.half:
            return nullcontext()
        return torch.autocast(self.device.type, self.half, cache_enabled=not training)

    def suited_to(self, model: torch.nn.Module, asked: str) -> "Hardware":
        if self.precision != "fp16" or not any(
            getattr(part, "overflows_fp16", False) for part in model.modules()
        ):
            return self
        reason = "this model's values outgrow fp16"
        if asked == "fp16":
            raise refuse("fp16-overflow", "hardware.precision", reason, "Leave it out, or use fp32 or bf16.")
        return replace(self, precision="fp32", reason=f"{reason}, and {self.reason}")

    def enter_thread(self) -> None:
        """A new thread would pin memory through GPU 0, and so take some of that one."""
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)

    def pin(self, batch: Batch) -> Batch:
        """From pinned memory, a copy does not wait for the GPU."""
        if self.device.type != "cuda":
            return batch
        return _each_tensor(batch, lambda tensor: tensor.contiguous().pin_memory())

    def place(self, batch: Batch) -> Batch:
        return _each_tensor(
            batch, lambda tensor: tensor.to(self.device, non_blocking=self.device.type == "cuda")
        )

    def release_memory(self) -> None:
        if self.device.type != "cpu":
            getattr(torch, self.device.type).empty_cache()


def _each_tensor(batch: Batch, change: Callable[[torch.Tensor], torch.Tensor]) -> Batch:
    def changed(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(changed, value))
        return change(value) if isinstance(value, torch.Tensor) else value

    return {name: changed(value) for name, value in batch.items()}


def is_out_of_memory(error: BaseException) -> bool:
    signs = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc", "alloc_failed")
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError) and any(sign in str(error).lower() for sign in signs)


def usable_gpus() -> tuple[int, Problem | None]:
    """How many CUDA devices work, and the reason if there is a GPU that does not."""
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        if torch.cuda.is_available():
            return _with_kernels()
    present = nvidia_gpus()
    if not present or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return 0, None
    why = "is built for the CPU only"
    if torch.version.cuda:
        why = f"cannot start CUDA {torch.version.cuda}"
        why += f" ({first_line(Warning(complaints[0].message))})" if complaints else ""
    cause = f"this machine has a GPU ({present[0]}), but torch {torch.__version__} {why}"
    return 0, Problem("cuda-unavailable", "hardware.device", cause, install_advice())


def _with_kernels() -> tuple[int, Problem | None]:
    """A build runs on a GPU if it has code for the same generation, or portable code for an older one."""
    major, minor = torch.cuda.get_device_capability(0)
    built_for = torch.cuda.get_arch_list()
    if not built_for or not torch.version.cuda:
        return torch.cuda.device_count(), None
    for target in built_for:
        kind, _, digits = target.rstrip("af").partition("_")
        if int(digits) <= major * 10 + minor and (kind == "compute" or int(digits) // 10 == major):
            return torch.cuda.device_count(), None
    gpu = f"{torch.cuda.get_device_name(0)} (sm_{major}{minor})"
    cause = f"torch {torch.__version__} has no code for the {gpu}; it was built for {', '.join(built_for)}"
    return 0, Problem("gpu-arch-unsupported", "hardware.device", cause, install_advice())


def choose_hardware(
    settings: HardwareSettings, reporter: Reporter, gpu: int | None = None, procs: int | None = 1
) -> Hardware:
    """`gpu` is the index that the launcher assigned; `procs` is how many processes share this machine."""
    device = _choose_device(settings.device, reporter, gpu, procs)
    if settings.threads:
        torch.set_num_threads(settings.threads)
    precision, reason = _choose_precision(settings.precision, device)
    if precision == "tf32":
        torch.set_float32_matmul_precision("high")
    if device.type == "cuda":  # Unlike matrix products, convolutions use TF32 unless they are told not to.
        torch.backends.cudnn.allow_tf32 = precision != "fp32"
    if settings.precision not in ("auto", precision):
        half_on_cpu = device.type == "cpu" and settings.precision in _DTYPES
        id = "half-on-cpu" if half_on_cpu else "precision-unsupported"
        cause = f"{settings.precision} was asked for, but {reason}; using {precision}"
        fix = "Nothing to do. Leave --precision out to get what is fastest on each machine."
        reporter.problem(warning(id, "hardware.precision", cause, fix))
    return Hardware(device, precision, reason)


def absent_gpu(settings: HardwareSettings) -> Hardware | None:
    """The GPU that the settings describe, if there is none here."""
    if not (settings.device.startswith("cuda") and settings.memory) or usable_gpus()[0]:
        return None
    precision, reason = settings.precision, "as asked"
    if precision == "auto":
        precision, reason = "bf16", "assumed; for an older GPU, such as a T4, add --precision fp16"
    return Hardware(torch.device("cuda"), precision, reason, absent=True)


def _choose_device(asked: str, reporter: Reporter, gpu: int | None, procs: int | None) -> torch.device:
    if asked == "cpu":
        return torch.device("cpu")
    if asked in ("auto", "mps") and torch.backends.mps.is_available() and (procs or 1) == 1:
        return torch.device("mps")
    if asked == "mps":
        cause = "mps needs a Mac with an Apple GPU, and one process"
        raise refuse("device-unavailable", "hardware.device", cause, "Leave out --device and --procs.")
    count, problem = usable_gpus()
    if count:
        device = torch.device("cuda", assign_gpus(asked, procs, count)[0] if gpu is None else gpu)
        try:
            torch.cuda.set_device(device)
            torch.ones(1, device=device).add(1).item()
        except RuntimeError as error:
            fix = "See with nvidia-smi whether it is in use, and choose another, as in --device cuda:1."
            cause = f"the GPU cannot run anything: {first_line(error)}"
            raise refuse("device-unavailable", device, cause, fix) from error
        return device
    if asked != "auto":
        cause = f"{asked} was asked for, but torch {torch.__version__} finds no GPU"
        fix = (
            "Use --device cpu, or plan for another machine with `check` and hardware.memory=8GB. "
            f"If this machine has an NVIDIA GPU, install its driver. {install_advice()}"
        )
        raise SurefitError(problem or Problem("cuda-unavailable", "hardware.device", cause, fix))
    if problem:
        reporter.problem(problem.as_warning())
    return torch.device("cpu")


def _choose_precision(asked: str, device: torch.device) -> tuple[str, str]:
    if asked == "fp32":
        return asked, "as asked"
    if asked == "tf32":
        has_it = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
        return (asked, "as asked") if has_it else ("fp32", "only NVIDIA GPUs since Ampere have tf32")
    if device.type == "cuda":
        if torch.cuda.is_bf16_supported(including_emulation=False):
            return ("bf16", "this GPU is fast at it") if asked == "auto" else (asked, "as asked")
        if asked == "fp16":
            return asked, "as asked"
        if asked == "bf16":  # It is asked for because of its range, which fp16 lacks.
            return "fp32", "this GPU has no bf16"
        if torch.cuda.get_device_capability(device) >= (7, 0):
            return "fp16", "this GPU has no bf16"
        return "fp32", "this GPU is slow at half precision"
    if device.type == "mps":
        return "fp32", "half precision is not dependable on Apple GPUs"
    if asked == "auto":
        return "fp32", "the dependable choice on a CPU"
    if _cpu_is_fast_at(asked):
        return asked, "as asked"
    return "fp32", f"this CPU is slower at {asked} than at fp32"


def _cpu_is_fast_at(precision: str) -> bool:
    capabilities: Any = getattr(torch.cpu, "get_capabilities", dict)()
    if not any(capabilities.get(name) for name in _CPU_INSTRUCTIONS[precision]):
        return False
    # Having the instructions does not mean that this build of torch uses them.
    return _matmul_seconds(_DTYPES[precision]) < _matmul_seconds(torch.float32)


def _matmul_seconds(dtype: torch.dtype) -> float:
    matrix = torch.ones(512, 512, dtype=dtype, requires_grad=True)
    timings = []
    for _ in range(3):
        started = time.perf_counter()
        (matrix @ matrix).sum().backward()
        timings.append(time.perf_counter() - started)
    return min(timings)


def compile_layers(module: torch.nn.Module) -> None:
    """In place, so that the weights keep their names.

    Layers of one kind share their compiled code, and what lies between them, such as layer drop and the
    handling of lengths, would only break a graph of the whole.
    """
    for child in module.children():
        if isinstance(module, torch.nn.ModuleList) and not isinstance(child, torch.nn.ModuleList):
            child.compile(dynamic=True)
        else:
            compile_layers(child)


def uncompiled(settings: HardwareSettings) -> AbstractContextManager[Any]:
    """For evaluation, whose searches would compile each layer again for every new kind of call."""
    return torch.compiler.set_stance("force_eager") if settings.compile else nullcontext()


@contextmanager
def naming_compiler_failures() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not type(error).__module__.startswith(("torch._dynamo", "torch._inductor")):
            raise
        fix = "Leave the setting out. It needs a C++ compiler, and on a GPU, Triton."
        raise refuse("compile-failed", "hardware.compile", first_line(error), fix) from error
