"""Trying the costliest micro-batch before training, and timing a typical one."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch

from surefit.core.problems import refuse
from surefit.data.plan import GlobalBatch, micro_batches
from surefit.engine.context import TrainContext
from surefit.engine.dataloader import BatchSpec, Loaded
from surefit.engine.device import SAVE_MEMORY, is_out_of_memory
from surefit.models import Batch
from surefit.task import Objective

# A pass this long is timed well enough, first-call costs included.
_LONG_ENOUGH_TO_TIME = 0.5
_SECONDS_PER_WEIGHT = {"cpu": 2.5e-9, "mps": 5e-10, "cuda": 5e-11}  # For the optimizer to update it.


@dataclass(frozen=True)
class DryRun:
    micro_budget: float
    seconds_per_unit: float
    """For all processes together."""
    seconds_per_update: float


def dry_run(context: TrainContext, micro_budget: float) -> DryRun:
    """Halves the micro-batch until it fits. The model is left exactly as it was."""
    model, device, shards = context.task.model, context.hardware.device.type, context.parallel.shards
    buffers = [(buffer, buffer.clone()) for buffer in model.buffers()]
    weights = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    model.train()
    context.reporter.phase("trying the costliest batch")
    while True:
        items = _first_micro_batch(context, context.batches.around(1), micro_budget)
        if (seconds := _timed_pass(context, items)) is not None:
            break
        context.hardware.release_memory()
        if len(items) <= 1:
            where, size = context.train.corpus.where(items[0].id), items[0].size
            cause = f"the model and this one example ({size:g} {context.task.unit}) do not fit in memory"
            raise refuse(context.hardware.oom_id, where, cause, SAVE_MEMORY)
        micro_budget = len(items) * items[0].size / 2
    is_short = (
        context.ranks.broadcast(seconds < _LONG_ENOUGH_TO_TIME) if shards else seconds < _LONG_ENOUGH_TO_TIME
    )
    if is_short or device != "cpu" or context.settings.hardware.compile:
        context.reporter.phase("timing a typical batch")
        typical = _first_micro_batch(context, context.batches.around(0.5), micro_budget)
        if typical and (again := _timed_pass(context, typical)) is not None:
            items, seconds = typical, again
    for buffer, before in buffers:
        buffer.copy_(before)

    pace = seconds / max(sum(item.size for item in items), 1e-9)
    budgets, paces = zip(*context.ranks.all_gather_json([micro_budget, pace]), strict=True)
    return DryRun(min(budgets), max(paces) / context.ranks.size, weights * _SECONDS_PER_WEIGHT[device])


def _first_micro_batch(context: TrainContext, batch: GlobalBatch, budget: float) -> list[Loaded]:
    share = batch.share(0, context.ranks.size)
    part = micro_batches(share.sizes.tolist(), budget)[0]
    spec = BatchSpec(GlobalBatch(0, share.ids[part], share.sizes[part]), context.settings.run.seed, (0,))
    return context.loader.batch(spec).examples


def _timed_pass(context: TrainContext, items: Sequence[Loaded]) -> float | None:
    """Seconds for a forward and backward pass, or None if memory ran out."""
    if not items:
        return 0.0
    try:
        # During a pass, training holds the gradients of the passes before it, and AdamW's two moments.
        learning = [weight for objective in context.objectives for weight in objective.parameters.values()]
        for weight in learning:
            weight.grad = torch.zeros_like(weight)
        copies = 2 + context.parallel.gradient_copies
        moments = [torch.empty_like(weight) for weight in learning for _ in range(copies)]
        started, batch = time.perf_counter(), context.loader.collate(items)
        context.parallel.seed_pass(lambda: 0)
        for objective in context.objectives:
            context.parallel.forward_backward(
                objective, partial(_loss, context, objective, batch), last=False
            )
        torch.zeros((), device=context.hardware.device).item()  # Waits for a GPU to finish.
        del moments
        return time.perf_counter() - started
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error) or context.parallel.is_exchanging:  # The restart halves the pass.
            raise
        return None
    finally:
        context.task.model.zero_grad(set_to_none=True)


def _loss(context: TrainContext, objective: Objective, batch: Batch) -> torch.Tensor:
    return sum(context.loss(objective, batch).values(), torch.zeros((), device=context.hardware.device))
