"""When checkpoints are taken, writing them while training goes on, and resuming from one."""

import copy
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict

from surefit.core.memory import memory_left
from surefit.core.model_folder import damaged_files, is_weights
from surefit.core.problems import refuse
from surefit.core.reporter import Reporter
from surefit.core.units import parse_duration
from surefit.engine.checkpoint import files
from surefit.engine.checkpoint.best import BestModel
from surefit.engine.checkpoint.frozen import shapes_of
from surefit.engine.checkpoint.record import START_OVER
from surefit.engine.checkpoint.state import (
    TrainState,
    all_finite,
    copy_of,
    load_model_state,
    split_state,
)
from surefit.engine.checkpoint.streaming import Fetch
from surefit.engine.context import TrainContext
from surefit.engine.optim import EMA, Optimizer

_HEAD_START = 0.1
"""A write begins this share of the interval early. Training waits for it only once the interval is over."""
_SPARE_COPIES = 4
"""A write in the background needs a copy of the tensors, and memory must have room for several."""


class CheckpointManager:
    """Every rank calls it; only rank 0 touches the disk."""

    def __init__(
        self,
        context: TrainContext,
        optimizer: Optimizer,
        ema: EMA,
        best: BestModel,
        flush_events: Callable[[], None],
    ) -> None:
        self._context, self._optimizer, self._ema, self._best = context, optimizer, ema, best
        self._flush_events = flush_events
        self._space_timeout = parse_duration(context.settings.checkpoint.wait_for_space)
        self._saved_step = 0
        self._unsaved_since: float | None = None
        self._writing: tuple[Future[None], TrainState, float] | None = None

    def load(self) -> TrainState:
        """Put the newest whole checkpoint, if any, into the model and the optimizer of every rank."""
        context, ranks, model = self._context, self._context.ranks, self._context.task.model
        is_reader = ranks.is_main and context.resuming
        checkpoint = files.load_newest(context.run, context.reporter) if is_reader else None
        if checkpoint:
            self._check_model(checkpoint)
        state = checkpoint.state if checkpoint else self._finished_state() if is_reader else TrainState()
        state = TrainState(**ranks.broadcast(asdict(state)))
        load_model_state(model, ranks.broadcast_tensors(checkpoint.weights if checkpoint else {}))
        optimizer_state = ranks.broadcast_tensors(checkpoint.optimizer_state if checkpoint else {})
        self._optimizer.load_state(self._ema.load_state(optimizer_state), state.scaler)
        self._saved_step = state.step
        return state

    def _finished_state(self) -> TrainState:
        """With no checkpoint. People delete them once a run is done, and that must not start it again."""
        context, run = self._context, self._context.run
        summary = run.read(run.summary)
        steps = summary.get("steps") if summary.get("status") == "done" else None
        if not steps or any(map(is_weights, damaged_files(run.model))):
            return TrainState()
        first = context.record.asked["train.time"]
        state = TrainState(steps, parse_duration(first) if first else 0.0, concluded=True)
        if context.length.reached(state.step, state.seconds):
            return state
        cause = f"this run finished at step {steps}, and no checkpoint is left to go on from"
        fix = f"To go on from its model, give --model {run.path} and another --out. {START_OVER}"
        raise refuse("checkpoint-missing", run.checkpoints, cause, fix)

    def _check_model(self, checkpoint: files.Checkpoint) -> None:
        context, (changing, frozen) = self._context, split_state(self._context.task.model)
        assert context.frozen
        if not checkpoint.frozen:
            context.frozen.take_from(checkpoint.weights)
            changing |= frozen
        is_other = checkpoint.frozen not in (None, context.frozen.digest)
        if is_other or shapes_of(changing) != shapes_of(checkpoint.weights):
            cause = f"{context.settings.model.name} is no longer the model that this run began with"
            raise refuse(
                "resume-model-changed", context.run.path, cause, f"Put that model back. {START_OVER}"
            )

    def store_frozen_weights(self) -> None:
        if self._context.frozen:
            self._context.frozen.store(self._space_timeout, self._context.reporter)

    def save_if_due(self, state: TrainState) -> None:
        context, every = self._context, self._context.settings.checkpoint.every
        if isinstance(every, int):  # A count of steps leaves no time to write in.
            if state.step > self._saved_step and state.step % every == 0:
                self.save(state)
            return
        self._unsaved_since = self._unsaved_since or time.monotonic()
        interval = parse_duration(every)
        if self._writing and (self._writing[0].done() or time.monotonic() - self._unsaved_since >= interval):
            self.finish_writing()
        due = time.monotonic() - self._unsaved_since >= (1 - _HEAD_START) * interval
        due = due and state.step > self._saved_step and not self._writing
        if context.ranks.broadcast(due) if context.parallel.shards else due:
            self.save(state, in_background=context.saves_in_background)

    def save(self, state: TrainState, in_background: bool = False) -> None:
        context, ranks, shards = self._context, self._context.ranks, self._context.parallel.shards
        if not (ranks.is_main or shards) or not state.step:
            return
        self.finish_writing()
        context.reporter.phase(f"saving step {state.step}")
        optimizer_state, state.scaler = self._optimizer.state()
        tensors = weights, moments = split_state(context.task.model)[0], optimizer_state | self._ema.state()
        is_finite = all(map(all_finite, tensors))
        if not all(ranks.all_gather_json(is_finite) if shards else [is_finite]):
            cause = "the weights are no longer finite, so they were not saved; earlier saves are intact"
            raise refuse("loss-not-finite", f"step {state.step}", cause, f"Lower --lr. {START_OVER}")
        with context.parallel.gather_on_demand([*weights.values(), *moments.values()]) as fetch:
            if context.frozen:  # Only rank 0 has them.
                self._write(
                    files.Checkpoint(state, weights, moments, context.frozen.digest), fetch, in_background
                )

    def _write(self, checkpoint: files.Checkpoint, fetch: Fetch, in_background: bool) -> None:
        self._flush_events()  # Steps that will not be repeated must be on record first.
        tensors = checkpoint.weights, checkpoint.optimizer_state
        if in_background and memory_left() > _SPARE_COPIES * sum(map(files.bytes_in, tensors)):
            weights, moments = map(copy_of, tensors)
            self._begin_writing(
                files.Checkpoint(copy.deepcopy(checkpoint.state), weights, moments, checkpoint.frozen)
            )
        else:
            files.save_checkpoint(
                self._context.run, checkpoint, self._space_timeout, self._context.reporter, fetch
            )
            self._note_saved(checkpoint.state, time.monotonic())

    def finish_writing(self) -> None:
        """Wait for a write in the background, and raise its error if it had one."""
        if self._writing:
            (write, state, taken), self._writing = self._writing, None
            self._context.reporter.phase(f"saving step {state.step}")
            write.result()
            self._note_saved(state, taken)

    def _begin_writing(self, checkpoint: files.Checkpoint) -> None:
        # A reporter of its own, so that the writer's progress cannot hide a step that is stuck.
        aside = Reporter(*self._context.reporter.listeners)
        writer = ThreadPoolExecutor(1, thread_name_prefix="checkpoint")
        write = writer.submit(
            files.save_checkpoint, self._context.run, checkpoint, self._space_timeout, aside
        )
        writer.shutdown(wait=False)
        self._writing = write, checkpoint.state, time.monotonic()

    def _note_saved(self, state: TrainState, taken: float) -> None:
        self._best.prune_candidates(state.evaluations, safe_step=self._saved_step)
        self._saved_step, self._unsaved_since = state.step, taken
        self._context.reporter.event("checkpoint", step=state.step)
