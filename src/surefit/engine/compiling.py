"""`hardware.compile`: torch.compile on a model's repeated layers."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch

from surefit.core.problems import first_line, refuse
from surefit.core.settings import HardwareSettings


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
