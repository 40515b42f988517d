"""The parts of a run that every stage of the engine needs."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch

from surefit.core.reporter import Reporter
from surefit.core.run_folder import RunFolder, RunRecord
from surefit.core.settings import Settings
from surefit.data.plan import BatchPlan
from surefit.data.splits import Subset
from surefit.engine.checkpoint.frozen import FrozenWeights
from surefit.engine.dataloader import DataLoader
from surefit.engine.device import Hardware
from surefit.engine.distributed.parallel import AllReduce
from surefit.engine.distributed.ranks import Ranks
from surefit.engine.optim import Length
from surefit.kernels.mode import QuickKernels
from surefit.models import Batch, LossSums
from surefit.task import Objective, TrainTask


@dataclass
class TrainContext:
    settings: Settings
    """Once the plan is made, nothing in them is left automatic."""
    task: TrainTask
    train: Subset
    valid: Subset
    hardware: Hardware
    ranks: Ranks
    reporter: Reporter
    run: RunFolder
    batches: BatchPlan = field(init=False)
    length: Length = field(init=False)
    record: RunRecord = field(init=False)
    micro_budget: float = field(init=False)
    """The most that one forward pass may take. It shrinks when memory runs out."""

    starts_trained: bool = field(init=False)
    parallel: AllReduce = field(init=False)
    objectives: list[Objective] = field(init=False)
    """With only the weights that learn."""
    frozen: FrozenWeights | None = field(init=False, default=None)
    """On rank 0."""
    saves_in_background: bool = field(init=False)
    """Whether the plan leaves room for the copy that this takes."""

    @property
    def resuming(self) -> bool:
        return self.task.choices.record is not None

    @cached_property
    def loader(self) -> DataLoader:
        return DataLoader(self.task, self.train.corpus, self.hardware)

    def loss(self, objective: Objective, batch: Batch) -> LossSums:
        quick = self.hardware.device.type == "cpu" and not self.settings.hardware.compile
        with self.hardware.autocast(training=True), QuickKernels() if quick else nullcontext():
            return objective.module(batch)


def read_sums(
    sums: Sequence[LossSums], more: Sequence[torch.Tensor] = ()
) -> tuple[dict[str, float], list[float]]:
    """Added up, and the values of the vectors in `more`, with one read from the device."""
    names, values = [name for terms in sums for name in terms], [v for terms in sums for v in terms.values()]
    numbers = (
        torch.cat([each.detach().float().reshape(-1) for each in (*values, *more)]).tolist() if values else []
    )
    return add_up({name: number} for name, number in zip(names, numbers, strict=False)), numbers[len(names) :]


def add_up(parts: Iterable[Mapping[str, float]]) -> dict[str, float]:
    total: Counter[str] = Counter()
    for part in parts:
        total.update(part)
    return dict(total)


def per_count(sums: Mapping[str, Any], counts: Mapping[str, float]) -> dict[str, Any]:
    """Dividing sums by counts over all ranks is what makes accumulation and the process count invisible."""
    return {name: value / counts[name] for name, value in sums.items() if counts[name] > 0}
