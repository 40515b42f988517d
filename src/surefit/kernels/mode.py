"""Giving any model the kernels of this package, without changing the model."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from surefit.kernels.convolution import conv1d
from surefit.kernels.dropout import attention, dropout

_REPLACEMENTS: dict[Any, Callable[..., torch.Tensor]] = {
    functional.conv1d: conv1d,
    functional.dropout: dropout,
    functional.scaled_dot_product_attention: attention,
}


class QuickKernels(TorchFunctionMode):
    """It holds for the thread that enters it. Tensors that are not on a CPU get torch's own functions."""

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        return _REPLACEMENTS.get(func, func)(*args, **(kwargs or {}))


RECOMPUTING: dict[str, Any] = {"use_reentrant": False, "context_fn": lambda: (QuickKernels(), QuickKernels())}
"""Options for gradient checkpointing, under which the second pass draws the same masks as the first."""
