"""The parts of a run that every stage of the engine needs."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch

from surefit.core.reporter import Reporter
from surefit.core.settings import Settings
from surefit.data.splits import Subset
from surefit.engine.hardware import Hardware
from surefit.engine.loader import Loaded
from surefit.engine.ranks import Ranks
from surefit.kernels.mode import QuickKernels
from surefit.task import Batch, Task


@dataclass(frozen=True)
class Job:
    settings: Settings
    task: Task[Any, Any, Any]
    train: Subset
    valid: Subset
    hardware: Hardware
    ranks: Ranks
    reporter: Reporter

    def collate(self, items: Sequence[Loaded]) -> Batch:
        return self.hardware.place(self.task.collate([item.example for item in items]))

    def loss(self, items: Sequence[Loaded]) -> dict[str, torch.Tensor]:
        batch = self.collate(items)
        quick = self.hardware.device.type == "cpu" and not self.settings.hardware.compile
        with self.hardware.autocast(), QuickKernels() if quick else nullcontext():
            return self.task.loss(batch)
