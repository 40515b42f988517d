"""Care for batch norm, whose forward pass changes the model and, on GPUs, talks to the other ranks."""

from typing import Any

import torch
import torch.distributed as dist
from torch.nn.modules.batchnorm import _BatchNorm

from surefit.engine.checkpoint.shards import is_sharded
from surefit.engine.distributed.ranks import Ranks


class BatchNorms:
    def __init__(self, model: torch.nn.Module, ranks: Ranks, synchronise: bool) -> None:
        self._ranks = ranks
        self._alone: Any = None
        self._shared = _convert_to_sync(model) if synchronise and ranks.gpu_group else []
        if self._shared:
            self._alone, _ = dist.new_subgroups(group_size=1, backend="nccl")
        self._norms = [module for module in model.modules() if isinstance(module, _BatchNorm)]
        self._remembered: list[torch.Tensor] = []
        self.in_lockstep = False
        """While true, a rank that left its forward pass early would hang the others."""
        self.end()  # Rank 0 may run the model alone before the first update.

    @property
    def statistics(self) -> list[torch.Tensor]:
        return [buffer for norm in self._norms for buffer in norm.buffers()]

    def begin(self, passes: int) -> None:
        """Before an attempt at an update. Ranks share statistics if they all make as many forward passes."""
        self._remembered = [buffer.clone() for buffer in self.statistics]
        if self._alone is not None:
            self._synchronise(len(set(self._ranks.all_gather_json(passes))) == 1)

    def undo(self) -> None:
        """Forget an attempt that was abandoned or was not finite."""
        for buffer, before in zip(self.statistics, self._remembered, strict=True):
            buffer.copy_(before)

    def end(self) -> None:
        if self._alone is not None:
            self._synchronise(False)

    def _synchronise(self, together: bool) -> None:
        self.in_lockstep = together
        for norm in self._shared:
            norm.process_group = self._ranks.gpu_group if together else self._alone


def _convert_to_sync(model: torch.nn.Module) -> list[Any]:
    """Not a frozen layer, which its model may keep in eval mode by its class. Nor a sharded one: FSDP would
    go on gathering the weights into the layer that was replaced."""
    converted = []
    for parent in list(model.modules()):
        for name, norm in parent.named_children():
            if isinstance(norm, _BatchNorm) and all(
                weight.requires_grad and not is_sharded(weight) for weight in norm.parameters()
            ):
                converted.append(torch.nn.SyncBatchNorm.convert_sync_batchnorm(norm))
                setattr(parent, name, converted[-1])
    return converted
