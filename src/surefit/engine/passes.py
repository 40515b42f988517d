"""One rank's forward and backward passes for an update."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property, partial, reduce
from operator import add
from typing import Any

import torch
from torch import Tensor

from surefit.core.problems import refuse, warning
from surefit.data.plan import Stream, derived_rng, micro_batches
from surefit.engine.context import TrainContext, per_count, read_sums
from surefit.engine.dataloader import BatchSpec, Loaded, LoadedBatch
from surefit.engine.device import SAVE_MEMORY, is_out_of_memory
from surefit.engine.distributed.batch_norm import BatchNorms
from surefit.engine.optim import Optimizer
from surefit.models import Batch, LossSums
from surefit.task import Objective

Vote = dict[str, Any]
"""Has the `sums` and the `losses` of `ids`; or a micro-batch was `too_big`, or the passes `abandoned`."""


class Passes:
    def __init__(
        self,
        context: TrainContext,
        optimizer: Optimizer,
        batch_norms: BatchNorms,
        should_stop: Callable[[], bool],
    ) -> None:
        self._context, self._optimizer, self._should_stop = context, optimizer, should_stop
        self._batch_norms, self._parallel = batch_norms, context.parallel

    def accumulate_gradients(self, step: int, batch: LoadedBatch, counts: Mapping[str, float]) -> Vote:
        context, mine, sums = self._context, batch.examples, list[LossSums]()
        parts = micro_batches([item.size for item in mine], context.micro_budget)
        passes, vote = self._parallel.agree_on_passes(len(parts)), Vote()
        context.reporter.phase(f"step {step}", passes)
        ids, losses = list[int](), list[Tensor]()
        self._batch_norms.begin(passes)
        try:
            for number in range(passes):
                if number and self._should_stop() and not self._in_lockstep:
                    vote = {"abandoned": True}
                    break
                is_real = number < len(parts)
                inputs = context.loader.micro_batch(batch, parts[number]) if is_real else self._filler
                for objective in context.objectives:
                    self.seed(step, context.ranks.rank, number)
                    self._parallel.seed_pass(partial(self._seed_at, step, 0, number))
                    forward = partial(self._forward, objective, inputs, counts, sums if is_real else None)
                    self._parallel.forward_backward(objective, forward, last=number == passes - 1)
                if is_real and context.task.example_losses is not None:
                    ids += [item.id for item in mine[parts[number]]]
                    losses.append(context.task.example_losses)
                context.reporter.advance()
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error) or self._in_lockstep:
                raise
            part = mine[parts[number]]
            vote = {"too_big": {"examples": len(part), "longest": part[0].size, "id": part[0].id}}
        finally:
            self._batch_norms.end()
        self._parallel.finish_passes()
        if vote:
            return vote
        totals, each = read_sums(sums, losses)
        return {"sums": totals, "ids": ids, "losses": each}

    @property
    def _in_lockstep(self) -> bool:
        return self._batch_norms.in_lockstep or self._parallel.is_exchanging

    def _forward(
        self, objective: Objective, batch: Batch, counts: Mapping[str, float], sums: list[LossSums] | None
    ) -> Tensor:
        """Without `sums` to add to, the pass counts for nothing."""
        found = self._context.loss(objective, batch)
        terms = list(per_count(found, counts).values()) or [
            torch.zeros((), device=self._context.hardware.device)
        ]
        if sums is None:
            return 0 * reduce(add, terms)
        sums.append({name: value.detach() for name, value in found.items()})
        return self._optimizer.scaled(reduce(add, terms))

    @cached_property
    def _filler(self) -> Batch:
        """For a rank with fewer passes than the others, which need its share of the weights all the same."""
        context = self._context
        spec = BatchSpec(context.batches.around(0.5), context.settings.run.seed, (0,))
        return context.loader.collate(context.loader.batch(spec).examples[-1:])

    def discard_gradients(self) -> None:
        self._optimizer.zero_grad()
        self._batch_norms.undo()

    def shrink_micro_batches(self, failures: list[dict[str, Any]], step: int) -> None:
        context, unit = self._context, self._context.task.unit
        context.hardware.release_memory()
        if alone := [failure for failure in failures if failure["examples"] == 1]:
            cause = f"memory ran out on this one example ({alone[0]['longest']:g} {unit})"
            where = context.train.corpus.where(alone[0]["id"])
            raise refuse(context.hardware.oom_id, where, cause, SAVE_MEMORY)
        context.micro_budget = min(failure["examples"] * failure["longest"] for failure in failures) / 2
        cause = (
            f"memory ran out; repeating the update with the same examples, "
            f"in micro-batches of at most {context.micro_budget:.4g} {unit}"
        )
        fix = "Nothing to do. batch.micro sets this size."
        context.reporter.problem(warning(context.hardware.oom_id, f"step {step}", cause, fix))

    @torch.no_grad()
    def find_suspects(self, mine: Sequence[Loaded], test_alone: bool) -> list[int]:
        """The examples whose own loss is not finite, or else the whole batch."""
        context, guilty = self._context, []
        with self._parallel.whole_model() if test_alone else nullcontext():
            for item in mine if test_alone else ():
                batch = context.loader.collate([item])
                losses = (context.loss(objective, batch) for objective in context.objectives)
                if not all(value.isfinite() for sums in losses for value in sums.values()):
                    guilty.append(item.id)
                context.reporter.advance(0)
        found = context.ranks.all_gather_json([guilty, [item.id for item in mine]])
        return sorted(id for ids, _ in found for id in ids) or sorted(id for _, ids in found for id in ids)

    def seed(self, *place: int) -> None:
        """Dropout follows from the place in the run, so that a checkpoint need hold no generator."""
        torch.manual_seed(self._seed_at(*place))

    def _seed_at(self, *place: int) -> int:
        return int(derived_rng(self._context.settings.run.seed, Stream.MODEL, *place).integers(2**63))
