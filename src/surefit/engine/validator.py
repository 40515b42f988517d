"""Scoring a model on a whole corpus. Each example is counted once, at any process count."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from surefit.core.problems import Problem, SurefitError, first_line, refuse, warning
from surefit.data.plan import GlobalBatch, micro_batches
from surefit.data.splits import Subset
from surefit.engine.checkpoint.state import TrainState
from surefit.engine.context import TrainContext, add_up, per_count, read_sums
from surefit.engine.dataloader import BatchSpec, DataLoader, LoadedBatch
from surefit.engine.device import SAVE_MEMORY, Hardware, is_out_of_memory, uncompiled
from surefit.engine.distributed.ranks import Ranks
from surefit.models import EXAMPLE_LOSSES
from surefit.task import Scores, Task, Truncated


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    outputs: dict[int, Any]
    """By example."""
    lost: list[Problem]
    truncated: list[int]
    """The examples whose output was cut off at the limit on its length."""
    losses: dict[int, float]
    """By example, where the task tells them."""


@dataclass(frozen=True)
class Evaluator:
    task: Task
    data: Subset
    hardware: Hardware
    ranks: Ranks
    most_examples: int | None = None
    """In one forward pass, besides the limit on its size."""

    def run(self, micro_budget: float, should_stop: Callable[[], bool] = lambda: False) -> Evaluation | None:
        """None if any rank was asked to stop."""
        task, reporter = self.task, self.task.reporter
        order = np.argsort(-self.data.sizes, kind="stable")
        ids, sizes = self.data.ids[order], self.data.sizes[order]
        # Whole micro-batches are dealt out, so that they are the same at any process count.
        all_parts = micro_batches(sizes.tolist(), micro_budget, self.most_examples)
        parts = all_parts[self.ranks.rank :: self.ranks.size]
        specs = (BatchSpec(GlobalBatch(0, ids[part], sizes[part]), 0, None, math.inf) for part in parts)
        loader = DataLoader(task, self.data.corpus, self.hardware)

        reporter.phase("evaluating", sum(float(sizes[part].sum()) for part in parts))
        task.model.eval()
        mine: dict[str, list[Any]] | None = {"results": [], "lost": []}
        for batch in loader.batches(specs):
            if mine is None or should_stop():
                mine = None
                break
            mine["results"] += self._results(loader, batch, slice(0, len(batch.examples)))
            mine["lost"] += [problem.to_json() for problem in batch.lost]
            reporter.advance(sum(item.size for item in batch.examples))

        shares = self.ranks.all_gather_json(mine)
        if None in shares:
            return None
        lost = [Problem(**problem) for share in shares for problem in share["lost"]]
        results = sorted((r for share in shares for r in share["results"]), key=lambda r: r["ids"])
        outputs = {id: output for r in results for id, output in zip(r["ids"], r["outputs"], strict=True)}
        if not outputs:
            cause = "none of the validation examples can be read any more"
            fix = "Bring the files back, then run the same command."
            raise SurefitError(*lost[:3], Problem("empty-dataset", self.data.corpus.name, cause, fix))

        reporter.phase("scoring")
        terms = per_count(add_up(r["sums"] for r in results), add_up(r["counts"] for r in results))
        scored = sorted(outputs)
        scores = task.score(self.data.corpus, scored, [outputs[id] for id in scored])
        if terms:  # A cascade of models has no loss.
            loss = math.fsum(terms.values()) if all(map(math.isfinite, terms.values())) else math.nan
            scores = replace(scores, metrics={**scores.metrics, "loss": loss})
        truncated = sorted(id for r in results for id in r["truncated"])
        return Evaluation(
            scores, outputs, lost, truncated, dict(pair for r in results for pair in r["losses"])
        )

    def _results(self, loader: DataLoader, batch: LoadedBatch, part: slice) -> list[dict[str, Any]]:
        if not (items := batch.examples[part]):
            return []
        ids, examples = [item.id for item in items], [item.example for item in items]
        try:
            with torch.no_grad(), self.hardware.autocast():
                sums, outputs = self.task.evaluate(inputs := loader.micro_batch(batch, part))
            floats, each = read_sums([sums], [inputs[EXAMPLE_LOSSES]] if EXAMPLE_LOSSES in inputs else [])
            counts = add_up(map(self.task.counts, examples))
            cut = [id for id, output in zip(ids, outputs, strict=True) if isinstance(output, Truncated)]
            outputs = list(map(Truncated.unwrap, outputs))
            losses = list(zip(ids, each, strict=True)) if len(each) == len(ids) else []
            found = {"outputs": outputs, "sums": floats, "counts": counts, "truncated": cut, "losses": losses}
            return [{"ids": ids, **found}]
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        # Outside the handler, whose traceback still holds the tensors.
        inputs = {}
        self.hardware.release_memory()
        if len(items) == 1:
            cause = f"memory ran out on this one example ({items[0].size:g} {self.task.unit})"
            raise refuse(self.hardware.oom_id, self.data.corpus.where(ids[0]), cause, SAVE_MEMORY)
        middle = part.start + len(items) // 2
        halves = slice(part.start, middle), slice(middle, part.stop)
        return [result for half in halves for result in self._results(loader, batch, half)]


class Validator:
    """The evaluations of a training run."""

    def __init__(self, context: TrainContext, should_stop: Callable[[], bool]) -> None:
        self._context, self._should_stop = context, should_stop
        self._evaluator = Evaluator(context.task, context.valid, context.hardware, context.ranks)

    def run(self, state: TrainState) -> Evaluation | None:
        """None if asked to stop first."""
        context = self._context
        context.task.untrained = not state.step
        with uncompiled(context.settings.hardware):
            evaluation = self._evaluator.run(context.micro_budget, self._should_stop)
        context.task.untrained = False
        return evaluation

    def write_samples(self, state: TrainState) -> list[str]:
        """Sounds and pictures, if the task makes any. Returns their places in the run folder."""
        context, valid = self._context, self._context.valid
        folder = context.run.samples / f"step-{state.step:09d}"
        context.reporter.phase("making samples")
        readable = [int(id) for id in valid.ids if id not in valid.corpus.faults]
        try:
            with torch.no_grad(), context.hardware.autocast(), uncompiled(context.settings.hardware):
                context.task.write_samples(valid.corpus, readable, folder)
        except (SurefitError, OSError) as error:
            cause = f"the samples could not be made: {first_line(error)}"
            fix = "Nothing to do; training goes on."
            context.reporter.problem(warning("samples-failed", folder, cause, fix))
        return [path.relative_to(context.run.path).as_posix() for path in sorted(folder.glob("*"))]

    def report(self, state: TrainState, evaluation: Evaluation, **more: Any) -> None:
        scores, count = evaluation.scores, len(evaluation.outputs)
        shown = {name: getattr(scores, name) for name in ("metrics", "samples", "worst", "details")}
        self._context.reporter.event("eval", step=state.step, count=count, **shown, **more)
