"""The training loop. Every task, and every rank, runs this one.

In each step every rank makes its own passes. Then all vote on whether to apply, retry or skip the update.
"""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Literal, TypeVar

import torch

from surefit.core.memory import keep_freed_memory, return_freed_memory
from surefit.core.problems import Problem, SurefitError, warning
from surefit.core.units import parse_duration
from surefit.engine.checkpoint.best import BestModel
from surefit.engine.checkpoint.calibration import calibrate_model
from surefit.engine.checkpoint.manager import CheckpointManager
from surefit.engine.checkpoint.record import write_record
from surefit.engine.checkpoint.state import copy_of, load_model_state, split_state, with_weights
from surefit.engine.context import TrainContext, add_up, per_count
from surefit.engine.dataloader import BatchSpec, LoadedBatch
from surefit.engine.device import is_out_of_memory
from surefit.engine.distributed.batch_norm import BatchNorms
from surefit.engine.loss_history import LossHistory
from surefit.engine.monitor import HealthMonitor, SkipCounter
from surefit.engine.optim import EMA, LRScheduler, Optimizer
from surefit.engine.passes import Passes
from surefit.engine.validator import Evaluation, Validator
from surefit.task import TrainTask

T = TypeVar("T")


@dataclass(frozen=True)
class StepResult:
    outcome: Literal["applied", "overflow", "non-finite", "empty", "abandoned"]
    lr: float = 0.0
    terms: dict[str, float] = field(default_factory=dict)
    examples: int = 0
    size: float = 0.0
    grad_norm: float = 0.0
    suspects: list[int] = field(default_factory=list)
    """The examples behind a non-finite update."""


class Trainer:
    def __init__(
        self, context: TrainContext, should_stop: Callable[[], bool], flush_events: Callable[[], None]
    ) -> None:
        self.context, self.should_stop = context, should_stop
        self.task, self.ranks, self.reporter = context.task, context.ranks, context.reporter
        self.model, self.settings, self.parallel = context.task.model, context.settings, context.parallel
        self.batch_norms = BatchNorms(self.model, self.ranks, self.task.syncs_batch_norm)
        self.optimizer = Optimizer(context.objectives, self.settings.optim, context.hardware)
        self.passes = Passes(context, self.optimizer, self.batch_norms, should_stop)
        self.scheduler = LRScheduler.of(self.settings.optim, context.length)
        self.ema = EMA(self.model, self.settings.train.ema or 0)
        self.validator = Validator(context, should_stop)
        self.best = BestModel(context)
        self.monitor = HealthMonitor(context, self.best)
        self.skips = SkipCounter(context)
        self.checkpoints = CheckpointManager(context, self.optimizer, self.ema, self.best, flush_events)
        self.state = self.checkpoints.load()
        self.loss_history = LossHistory(context.run, context.train.corpus, bool(self.state.step))

    def run(self) -> Literal["done", "stopped"]:
        state = self.state
        if self.context.resuming:
            self.on_main(lambda: self.best.repair(state))
        if state.concluded and self.is_finished():
            self.reporter.note(f"This run finished at step {state.step}. To go on, give a greater length.")
            return self.finish()
        if self.ranks.is_main:
            write_record(self.context)
            self.checkpoints.store_frozen_weights()
        self.parallel.begin_training(self.context.objectives)
        if not self.parallel.shards:
            keep_freed_memory()
        self.reporter.event("start", step=state.step, world_size=self.ranks.size)
        if not state.step and not self.context.starts_trained:
            self.initialise()

        try:
            done = bool(state.evaluations or self.validate()) and self.train() and self.conclude()
        finally:
            self.checkpoints.finish_writing()
            self.loss_history.save()
        self.checkpoints.save(state)
        if done:
            return self.finish()
        self.ensure_model_saved()
        return "stopped"

    def finish(self) -> Literal["done"]:
        self.ensure_model_saved()
        if self.ranks.is_main:
            fix = "The model works without it. To try just this again, free memory and run the same command."
            self.if_memory_allows(lambda: calibrate_model(self.context), "calibrating the model", fix)
        return "done"

    def train(self) -> bool:
        """Update until the run is long enough. Like the other stages, False if asked to stop first."""
        state, ranks = self.state, self.ranks
        if not state.step and self.context.starts_trained:  # It has been scored as it came.
            self.initialise()
        specs = (self.batch_spec(step, ranks.rank, ranks.size) for step in itertools.count(state.step + 1))
        batches = self.context.loader.batches(specs)
        self.began = state.step, state.seconds
        self.clock_zero = time.monotonic() - state.seconds
        while True:
            # Ranks must take the same branches, so they share one clock and one answer about stopping.
            votes = ranks.all_gather_json([self.clock(), self.should_stop()])
            state.seconds = votes[0][0]
            if self.is_finished():
                return True
            if any(stop for _, stop in votes):
                return False
            if self.validation_is_due():
                if not self.validate():
                    return False
                continue
            if not self.skips.in_a_row:
                self.checkpoints.save_if_due(state)
            self.advance(batches)

    def advance(self, batches: Iterator[LoadedBatch]) -> None:
        """Take the next step, and account for it."""
        state, started = self.state, time.monotonic()
        self.reporter.phase(f"loading data for step {state.step + 1}")
        batch = next(batches)
        waited = time.monotonic() - started
        try:
            result = self.train_step(batch)
        except SurefitError:
            if not self.parallel.shards:  # There, the other ranks may still be inside their passes.
                self.checkpoints.save(state)  # The weights are as the last update left them.
            raise
        if result.outcome == "abandoned":
            return
        state.step, state.concluded = state.step + 1, False
        self.skips.note(state.step, result.outcome, result.suspects)
        if not self.skips.in_a_row:
            self.report(result, time.monotonic() - started)
            self.monitor.after_step(state.step, result.terms, time.monotonic() - started, waited)
        elif self.skips.is_exhausted:
            failure = self.skips.failure(state.step)
            if result.outcome == "empty":  # The weights are sound, so keep them, and take these steps again.
                state.rewind(self.skips.in_a_row)
                self.checkpoints.save(state)
            raise failure

    def train_step(self, batch: LoadedBatch) -> StepResult:
        """One update, from this rank's share of its batch. It is applied whole or not at all."""
        step, mine = self.state.step + 1, batch.examples
        share = {
            "counts": add_up(self.task.counts(item.example) for item in mine),
            "examples": len(mine),
            "size": sum(item.size for item in mine),
            "lost": [problem.to_json() for problem in batch.lost],
        }
        shares = self.ranks.all_gather_json(share)
        self.monitor.note_lost([Problem(**problem) for share in shares for problem in share["lost"]])
        counts = add_up(share["counts"] for share in shares)
        examples, size = (sum(share[key] for share in shares) for key in ("examples", "size"))
        if not examples:
            return StepResult("empty")

        self.model.train()
        self.task.step = step
        while True:
            votes = self.ranks.all_gather_json(self.passes.accumulate_gradients(step, batch, counts))
            if not (failures := [vote["too_big"] for vote in votes if "too_big" in vote]):
                break
            self.passes.discard_gradients()
            self.passes.shrink_micro_batches(failures, step)
        if any("abandoned" in vote for vote in votes):
            self.passes.discard_gradients()
            return StepResult("abandoned")
        terms = per_count(add_up(vote["sums"] for vote in votes), counts)
        if not math.isfinite(sum(terms.values())):
            suspects = self.passes.find_suspects(mine, test_alone=True)
            self.passes.discard_gradients()
            return StepResult("non-finite", suspects=suspects)

        self.parallel.reduce_grads(self.optimizer.parameters)
        lr = self.scheduler.rate(step, self.state.seconds)
        norm = self.optimizer.step(lr)
        if not math.isfinite(norm) and not self.optimizer.overflowed:
            self.passes.discard_gradients()
            return StepResult("non-finite", suspects=self.passes.find_suspects(mine, test_alone=False))
        self.ema.update(step)
        if self.ranks.is_main:
            self.loss_history.add(
                *([each for vote in votes for each in vote[key]] for key in ("ids", "losses"))
            )
        return StepResult("applied" if math.isfinite(norm) else "overflow", lr, terms, examples, size, norm)

    def validate(self) -> bool:
        """Score the model, and keep it if it is the best so far."""
        state, started = self.state, time.monotonic()
        with self.ema.in_place_of_the_weights() if state.step else nullcontext():
            with self.parallel.whole_model():
                if not (evaluation := self.score()):
                    return False
                files = self.write_samples() if self.ranks.is_main else []
            record = {"step": state.step, "metrics": evaluation.scores.metrics}
            with self.parallel.whole_model_on_main():
                if self.ranks.is_main:
                    if not state.step:
                        self.best.begin(record)
                    is_best = state.step > 0 and self.best.offer(record)
                    self.best.keep_candidate([*state.evaluations, record])
                    self.validator.report(state, evaluation, best=is_best, files=files)
        return_freed_memory()
        ended = state.seconds + (time.monotonic() - started if state.step else 0)
        state.evaluations.append({**record, "seconds": self.ranks.broadcast(ended)})
        share_done = self.context.length.share(state.step, state.seconds)
        self.monitor.after_evaluation(state.evaluations, evaluation.scores.empty, share_done)
        return True

    def validate_average(self) -> bool:
        """Keep the mean of the best models if it beats them all."""
        mean, steps = self.best.average(self.state.evaluations) if self.ranks.is_main else ({}, [])
        if len(self.ranks.broadcast(steps)) < 2:
            return True
        with with_weights(self.model, self.ranks.broadcast_tensors(mean)):
            with self.parallel.whole_model():
                if not (evaluation := self.score()):
                    return False
            record = {"step": self.state.step, "metrics": evaluation.scores.metrics, "averaged": steps}
            with self.parallel.whole_model_on_main():
                if self.ranks.is_main and self.best.offer(record):
                    self.validator.report(self.state, evaluation, best=True, averaged=steps)
                elif self.ranks.is_main:
                    note = f"The average of the {len(steps)} best models scored no better than the best one."
                    self.reporter.note(note)
        return True

    def score(self) -> Evaluation | None:
        self.ranks.broadcast_into(self.batch_norms.statistics)
        return_freed_memory()
        if evaluation := self.validator.run(self.state):
            self.monitor.note_lost(evaluation.lost)
        return_freed_memory()
        return evaluation

    def write_samples(self) -> list[str]:
        write, fix = self.validator.write_samples, "Nothing to do; training goes on."
        return self.if_memory_allows(lambda: write(self.state), "making samples", fix) or []

    def if_memory_allows(self, work: Callable[[], T], name: str, fix: str) -> T | None:
        """For work that a run can do without."""
        try:
            return work()
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        self.context.hardware.release_memory()  # Outside the handler, whose traceback holds the tensors.
        cause = f"memory ran out while {name}, so that is left out"
        self.reporter.problem(warning(self.context.hardware.oom_id, f"step {self.state.step}", cause, fix))
        return None

    def conclude(self) -> bool:
        state, best, skipped = self.state, self.best, self.skips.in_a_row
        if state.evaluations[-1]["step"] != state.step and not self.validate():
            return False
        diverged = skipped and best.merit(state.evaluations[-1]) is None
        if skipped >= state.step or diverged or not best.ranked(state.evaluations):
            raise self.skips.failure(state.step)
        if not self.validate_average():
            return False
        if self.is_out_of_patience():
            patience = self.settings.train.patience
            self.reporter.note(f"Stopped early: {best.metric} did not improve in {patience} evaluations.")
        self.monitor.after_training(state.evaluations)
        state.concluded = True
        return True

    def ensure_model_saved(self) -> None:
        """A run that ends before its first evaluation still leaves something to use."""
        held, was_scored = self.best.held() or {}, any(record["step"] for record in self.state.evaluations)
        is_kept = held.get("metrics") and (held["step"] or was_scored or self.state.concluded)
        if self.ranks.broadcast(bool(self.state.step and not is_kept)):
            self.on_main(lambda: self.best.save_unscored(self.state.step))

    def on_main(self, save: Callable[[], None]) -> None:
        """All ranks call it. Rank 0 saves, from the weights that would be scored now."""
        with self.ema.in_place_of_the_weights(), self.parallel.whole_model_on_main():
            if self.ranks.is_main:
                save()

    def initialise(self) -> None:
        if type(self.task).initialise is TrainTask.initialise:
            return
        loader, weights = self.context.loader, {}
        with self.parallel.whole_model():
            if self.ranks.is_main:
                self.reporter.phase("initialising from the first batch")
                self.passes.seed()
                if examples := loader.batch(self.batch_spec(1)).examples:
                    self.model.train()
                    with torch.no_grad():
                        self.task.initialise(loader.collate(examples))
                weights = copy_of(split_state(self.model)[0])
        load_model_state(self.model, self.ranks.broadcast_tensors(weights))

    def batch_spec(self, step: int, rank: int = 0, world_size: int = 1) -> BatchSpec:
        batch = self.context.batches.batch(step).share(rank, world_size)
        # An example that one epoch shows twice should not be augmented alike both times.
        draw = (batch.epoch, step) if self.context.batches.repeats_examples else (batch.epoch,)
        return BatchSpec(batch, self.settings.run.seed, draw, self.context.micro_budget)

    def clock(self) -> float:
        return time.monotonic() - self.clock_zero

    def is_finished(self) -> bool:
        return self.context.length.reached(self.state.step, self.state.seconds) or self.is_out_of_patience()

    def is_out_of_patience(self) -> bool:
        patience = self.settings.train.patience or math.inf
        return self.best.evaluations_since_best(self.state.evaluations) >= patience

    def validation_is_due(self) -> bool:
        state, last, every = self.state, self.state.evaluations[-1], self.settings.eval.every or 1
        if isinstance(every, int):
            return state.step > last["step"] and state.step % every == 0
        return state.step > last["step"] and state.seconds - last["seconds"] >= parse_duration(every)

    def report(self, result: StepResult, seconds: float) -> None:
        step, now, length = self.state.step, self.clock(), self.context.length
        pace = (now - self.began[1]) / (step - self.began[0])
        left = (length.steps - step) * pace if length.steps else max(length.seconds - now, 0)
        self.reporter.event(
            "step",
            step=step,
            loss=sum(result.terms.values()),
            lr=result.lr,
            examples=result.examples,
            terms=result.terms,
            grad_norm=result.grad_norm,
            epoch=round(step / self.context.batches.steps_per_epoch, 4),
            size=round(result.size, 3),
            seconds=round(seconds, 4),
            steps=length.steps,
            seconds_left=round(left, 1),
        )
