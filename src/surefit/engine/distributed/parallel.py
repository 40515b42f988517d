"""How the processes of a run share their work: the interface, and the plainest way."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace

import torch
from torch import Tensor

from surefit.engine.checkpoint.streaming import Fetch
from surefit.engine.device import Hardware
from surefit.engine.distributed.ranks import Ranks
from surefit.task import Objective, TrainTask

Forward = Callable[[], Tensor]
"""Runs a micro-batch through the model, and gives the loss to be differentiated."""


class AllReduce:
    """Nothing is exchanged inside a pass, so an update that runs out of memory can always be repeated."""

    shards = False
    """Whether each process holds only part of the weights. Then all must make the same passes together."""
    gradient_copies = 0
    """Those that it will hold, beside the gradients themselves."""

    def __init__(self, task: TrainTask, ranks: Ranks, hardware: Hardware) -> None:
        self.task, self.ranks, self.hardware = task, ranks, hardware
        self.is_exchanging = False
        """While true, a rank that gave up its pass would hang the others."""

    def place_model(self, blocks: Sequence[torch.nn.Module]) -> list[Objective]:
        """Move it to the device. The objectives have only the weights that learn."""
        self.task.model.to(self.hardware.device)
        return self._objectives()

    def _objectives(self) -> list[Objective]:
        return [
            replace(each, parameters={name: p for name, p in each.parameters.items() if p.requires_grad})
            for each in self.task.objectives()
        ]

    def begin_training(self, objectives: Sequence[Objective]) -> None:
        """After the dry run."""

    def agree_on_passes(self, own: int) -> int:
        return own

    def seed_pass(self, shared_seed: Callable[[], int]) -> None:
        """After torch's generators have been given this rank's own seed."""

    def forward_backward(self, objective: Objective, forward: Forward, last: bool) -> None:
        """`last` is true for the rank's last micro-batch of an update."""
        loss = forward()
        if loss.requires_grad and objective.parameters:  # Layer drop can skip all that is not frozen.
            loss.backward(inputs=list(objective.parameters.values()))

    def finish_passes(self) -> None:
        """Before the vote, however many of its passes this rank made."""

    def reduce_grads(self, parameters: Sequence[torch.nn.Parameter]) -> None:
        """After the vote. It leaves the ranks with the *sum* of all their gradients."""
        self.ranks.all_reduce_grads(parameters)

    def whole_model(self) -> AbstractContextManager[None]:
        """All ranks enter it. Within, each can run the model by itself."""
        return nullcontext()

    def whole_model_on_main(self) -> AbstractContextManager[None]:
        """All ranks enter it. Within, rank 0 can read and save the weights."""
        return nullcontext()

    @contextmanager
    def gather_on_demand(self, tensors: Sequence[Tensor]) -> Iterator[Fetch]:
        """Within, rank 0 can fetch the whole of any of `tensors`."""
        yield Tensor.detach
