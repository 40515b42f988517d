"""Giving any model the kernels of this package, without changing the model."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import Any, Self

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from surefit.kernels.convolution import conv1d
from surefit.kernels.dropout import attention, dropout
from surefit.kernels.signal_convolution import conv2d

_REPLACEMENTS: dict[Any, Callable[..., torch.Tensor]] = {
    functional.conv1d: conv1d,
    functional.conv2d: conv2d,
    functional.dropout: dropout,
    functional.scaled_dot_product_attention: attention,
}
_ENTERED = ContextVar("entered", default=False)


class QuickKernels(TorchFunctionMode):
    """It holds for the thread that enters it. Tensors that are not on a CPU get torch's own functions."""

    def __enter__(self) -> Self:
        self._before = _ENTERED.set(True)
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        _ENTERED.reset(self._before)
        super().__exit__(*error)

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        return _REPLACEMENTS.get(func, func)(*args, **(kwargs or {}))


def _as_in_the_first_pass() -> tuple[AbstractContextManager[Any], AbstractContextManager[Any]]:
    return nullcontext(), QuickKernels() if _ENTERED.get() else nullcontext()


RECOMPUTING: dict[str, Any] = {"use_reentrant": False, "context_fn": _as_in_the_first_pass}
"""Options for gradient checkpointing, under which the second pass draws the same masks as the first."""
