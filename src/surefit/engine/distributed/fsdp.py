"""FSDP2: each process holds a share of the weights, the gradients and the optimiser's moments."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard

from surefit.core.memory import keep_no_freed_memory, return_freed_memory
from surefit.engine.checkpoint.shards import is_sharded, local, whole
from surefit.engine.checkpoint.streaming import Fetch
from surefit.engine.distributed.parallel import AllReduce, Forward
from surefit.task import Objective

_HOOKS = ("_forward_pre_hooks", "_forward_hooks", "_state_dict_pre_hooks")


class Fsdp(AllReduce):
    shards = True

    def place_model(self, blocks: Sequence[nn.Module]) -> list[Objective]:
        """Block by block from the host, so that no GPU holds the whole model."""
        model, self._blocks = self.task.model, blocks
        self.task.is_sharded = True
        if self.hardware.device.type == "cpu":
            keep_no_freed_memory()
        for weight in model.parameters():
            weight.data = weight.data.contiguous()  # It cannot shard channels-last weights.
        self._own_hooks = [
            (module, {name: getattr(module, name).copy() for name in _HOOKS}) for module in model.modules()
        ]
        mesh = DeviceMesh.from_group(self.ranks.tensor_group, self.hardware.device.type)
        for number, block in enumerate(self._blocks, 1):
            fully_shard(block, mesh=mesh, reshard_after_forward=True)
            block.register_forward_hook(partial(self._reseed, number))
            self.task.reporter.advance(0)
        self._root = _Pass(model)
        fully_shard(self._root, mesh=mesh, reshard_after_forward=False)
        self.is_exchanging, self._seed = True, 0
        return_freed_memory()
        return self._objectives()

    def agree_on_passes(self, own: int) -> int:
        return max(self.ranks.all_gather_json(own))

    def seed_pass(self, shared_seed: Callable[[], int]) -> None:
        """Layer drop draws on the host's generator, and all ranks must drop the same layers."""
        self._seed = shared_seed()
        self._reseed(0)

    def _reseed(self, block: int, *_: Any) -> None:
        """On a CPU, dropout draws on that generator too, and by the size of the rank's own batch."""
        torch.default_generator.manual_seed(self._seed + block)

    def forward_backward(self, objective: Objective, forward: Forward, last: bool) -> None:
        self._root(forward).backward()

    def reduce_grads(self, parameters: Sequence[nn.Parameter]) -> None:
        """The backward passes have averaged them."""
        torch._foreach_mul_(
            [local(each.grad) for each in parameters if each.grad is not None], self.ranks.size
        )

    def whole_model(self) -> AbstractContextManager[None]:
        """Searches take different numbers of steps on each rank, so they cannot gather block by block."""
        layers = (
            layer for block in self._blocks for layer in block.modules() if isinstance(layer, nn.Linear)
        )
        rounded = {id(layer.weight) for layer in layers} if self.hardware.half else set()
        return self._unsharded(
            lambda each: whole(each.to(self.hardware.half) if id(each) in rounded else each)
        )

    def whole_model_on_main(self) -> AbstractContextManager[None]:
        def gather(weight: Tensor) -> Tensor:
            gathered = whole(weight)
            return gathered.to("cpu", copy=True) if self.ranks.is_main else torch.empty(0)

        return self._unsharded(gather)

    @contextmanager
    def _unsharded(self, gather: Callable[[Tensor], Tensor]) -> Iterator[None]:
        """The plain model, without the hooks through which one rank alone would start an exchange."""
        places = [
            (module._parameters, name, weight)
            for module, _ in self._own_hooks
            for name, weight in module._parameters.items()
            if weight is not None and is_sharded(weight)
        ]
        sharded_hooks = [
            (module, {name: getattr(module, name) for name in _HOOKS}) for module, _ in self._own_hooks
        ]
        gathered: dict[int, nn.Parameter] = {}
        try:
            for owner, name, weight in places:
                if id(weight) not in gathered:
                    gathered[id(weight)] = nn.Parameter(gather(weight), weight.requires_grad)
                    self.task.reporter.advance(0)
                owner[name] = gathered[id(weight)]
            for module, hooks in self._own_hooks:
                vars(module).update(hooks)
            yield
        finally:
            for owner, name, weight in places:
                owner[name] = weight
            for module, hooks in sharded_hooks:
                vars(module).update(hooks)

    @contextmanager
    def gather_on_demand(self, tensors: Sequence[Tensor]) -> Iterator[Fetch]:
        """Rank 0 asks for each as it writes it, so a save needs no shared disk and no second copy."""
        numbers = {id(tensor): number for number, tensor in enumerate(tensors)}

        def fetch(tensor: Tensor) -> Tensor:
            if is_sharded(tensor):
                self.ranks.broadcast(numbers[id(tensor)])
            return whole(tensor)

        while not self.ranks.is_main and (number := self.ranks.broadcast(None)) is not None:
            whole(tensors[number])
        yield fetch
        if self.ranks.is_main:
            self.ranks.broadcast(None)


class _Pass(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, forward: Forward) -> Tensor:
        loss = forward()
        # The weights outside the blocks are exchanged as one, so no rank may leave one without a gradient.
        outside = (each for each in self.model.parameters() if each.requires_grad and not is_sharded(each))
        return loss + 0 * sum(weight.view(-1)[0] for weight in outside)
