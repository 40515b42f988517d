"""Noticing a run that is going wrong: skipped updates, lost examples, blank outputs and overfitting."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from statistics import fmean, median_low

from surefit.core.divergence import WINDOW, is_far_above
from surefit.core.problems import Problem, SurefitError, refuse, warning
from surefit.engine.checkpoint.best import BestModel, Record
from surefit.engine.context import TrainContext

_MOSTLY_EMPTY = 0.95
_WORSE_EVALUATIONS = 2
_CLEAR_CHANGE = 0.05
_WINDOW_STEPS, _WINDOW_SECONDS, _WAITING_SHARE = 20, 5.0, 0.3
_MOST_IN_A_ROW = 8
_EXAMPLES_NAMED = 8


class HealthMonitor:
    """Names each sign once."""

    def __init__(self, context: TrainContext, best: BestModel) -> None:
        self._context, self._best = context, best
        corpora = context.train.corpus, context.valid.corpus
        self._lost = {fault.where for corpus in corpora for fault in corpus.faults.values()}
        self._named: set[str] = set()
        self._losses: deque[float] = deque(maxlen=10_000)
        self._recent: deque[float] = deque(maxlen=WINDOW)
        self._start = -math.inf
        self._training_loss: dict[int, float] = {}
        """The mean since the evaluation before, by the step of each evaluation."""
        self._steps, self._seconds, self._waited = 0, 0.0, 0.0

    def after_step(self, step: int, terms: Mapping[str, float], seconds: float, waited: float) -> None:
        """`waited` is the part of `seconds` in which the examples were not ready."""
        self._losses.append(loss := sum(terms.values()))
        self._recent.append(loss)
        # An easy first batch must not set the mark, so the validation loss before training counts too.
        self._start = max(self._start, loss) if len(self._recent) == 1 else self._start
        if len(self._recent) == WINDOW:
            self._check_divergence(step, "loss", self._recent)
        self._steps += 1
        self._seconds += seconds
        self._waited += waited
        if self._steps < _WINDOW_STEPS or self._seconds < _WINDOW_SECONDS:
            return
        if (share := self._waited / self._seconds) > _WAITING_SHARE:
            cause = f"loading data is the bottleneck: the last steps waited for it {share:.0%} of the time"
            fix = "Copy the data to a local disk, store it in a form quicker to read, or add CPU cores."
            self._name(warning("loader-bottleneck", f"step {step}", cause, fix))
        self._steps, self._seconds, self._waited = 0, 0.0, 0.0

    def after_evaluation(self, evaluations: Sequence[Record], empty: float, share_done: float) -> None:
        step = evaluations[-1]["step"]
        if self._losses:
            self._training_loss[step] = fmean(self._losses)
            self._losses.clear()
        first, last = (evaluations[at]["metrics"].get("loss") for at in (0, -1))
        if first is not None and math.isfinite(first):
            self._start = max(self._start, first)
            # Overfitting raises the validation loss too, but then the training loss has fallen.
            is_learning = len(self._recent) == WINDOW and fmean(self._recent) < self._start
            if last is not None and share_done >= 1 and not is_learning:
                self._check_divergence(step, "validation loss", [last])
        is_late = step >= self._context.task.blank_steps or share_done >= 0.5
        if empty >= _MOSTLY_EMPTY and is_late and "loss-diverged" not in self._named:
            cause = f"the output is still blank for {empty:.0%} of the validation examples"
            fix = (
                "A model passes through this stage early on, so train for more updates. If it lasts, "
                "lower --lr and check that the labels belong to the inputs."
            )
            self._name(warning(self._context.task.blank_output_id, f"step {step}", cause, fix))
        self._check_overfitting(evaluations)

    def after_training(self, evaluations: Sequence[Record]) -> None:
        metric, merit, held = self._best.metric, self._best.merit, self._best.held()
        start, [best, *_] = evaluations[0], self._best.ranked(evaluations)
        last_loss = evaluations[-1]["metrics"]["loss"]
        if "loss-diverged" in self._named and is_far_above([last_loss], self._start):
            self._context.reporter.note(
                "This run diverged, as is said above. Start it again with a lower --lr."
            )
        is_saved = held is not None and held["step"] > 0
        trained = max(merit(best) or (), (merit(held) or ()) if held and is_saved else ())
        if self._context.starts_trained and (merit(start) or ()) > trained:
            metric = "loss" if start["metrics"][metric] == best["metrics"][metric] else metric
            before, after = (f"{record['metrics'][metric]:.4g}" for record in (start, best))
            cause = f"training did not improve the model: {metric} was {before} before, and at best {after}"
            kept = "" if is_saved else "The starting weights are kept as the model. "
            fix = f"{kept}Try a lower --lr or a longer run, and check that the data's two splits are alike."
            self._name(warning("no-improvement", f"step {evaluations[-1]['step']}", cause, fix))

    def _check_divergence(self, step: int, name: str, losses: Sequence[float]) -> None:
        if math.isfinite(self._start) and is_far_above(losses, self._start):
            rise = f"from {self._start:.4g} at the start to {median_low(losses):.4g}"
            lr = self._context.settings.optim.lr or 0
            fix = f"The learning rate is too high. Start again with --fresh and --lr {lr / 10:g}, or less."
            cause = f"training has diverged: the {name} rose {rise}"
            self._name(warning("loss-diverged", f"step {step}", cause, fix))

    def note_lost(self, problems: Sequence[Problem]) -> None:
        """Examples that can no longer be read."""
        new = {problem.where: problem for problem in problems if problem.where not in self._lost}
        self._lost |= new.keys()
        if new and self._context.ranks.is_main:
            for problem in new.values():
                self._context.reporter.problem(problem)
            with suppress(OSError):  # They are in the events as well; a full disk is named at the next save.
                self._context.run.note_skipped(new.values())

    def _check_overfitting(self, evaluations: Sequence[Record]) -> None:
        ranked, last = self._best.ranked(evaluations), evaluations[-1]
        if last not in ranked or self._best.evaluations_since_best(evaluations) < _WORSE_EVALUATIONS:
            return
        best, lowest = ranked[0], min(record["metrics"]["loss"] for record in ranked)
        then, now = (self._training_loss.get(record["step"]) for record in (best, last))
        if then is None or now is None or not _clearly_above(then, now):
            return
        if _clearly_above(last["metrics"]["loss"], lowest):
            cause = (
                f"validation is getting worse (loss {lowest:.3g} to {last['metrics']['loss']:.3g}) while "
                f"training improves ({then:.3g} to {now:.3g}): the model is memorising its data"
            )
            fix = (
                f"The best model, from step {best['step']}, is kept. More data, more dropout "
                "(model.dropout_scale) or a shorter run would help; train.patience stops a run early."
            )
            self._name(warning("overfitting", f"step {last['step']}", cause, fix))

    def _name(self, problem: Problem) -> None:
        if problem.id not in self._named and self._context.ranks.is_main:
            self._named.add(problem.id)
            self._context.reporter.problem(problem)


def _clearly_above(high: float, low: float) -> bool:
    return high - low > _CLEAR_CHANGE * abs(low)


class SkipCounter:
    """Updates that could not be applied: saying why, and giving up when it goes on."""

    def __init__(self, context: TrainContext) -> None:
        self._context = context
        self.in_a_row = 0
        self._outcome, self._suspects = "", ""

    @property
    def is_exhausted(self) -> bool:
        return self.in_a_row >= _MOST_IN_A_ROW

    def note(self, step: int, outcome: str, suspects: Sequence[int]) -> None:
        if outcome in ("applied", "overflow"):
            self.in_a_row = 0
            return
        self.in_a_row += 1
        more = f" and {len(suspects) - _EXAMPLES_NAMED} more" if len(suspects) > _EXAMPLES_NAMED else ""
        self._suspects = ", ".join(map(self._context.train.corpus.where, suspects[:_EXAMPLES_NAMED])) + more
        self._outcome = outcome
        if outcome == "non-finite":
            cause = f"the update was skipped: its loss or gradient is not finite, with {self._suspects}"
            fix = "If the same examples come up again, look at them. If many do, lower --lr."
            self._context.reporter.problem(warning("loss-not-finite", f"step {step}", cause, fix))

    def failure(self, step: int) -> SurefitError:
        context = self._context
        updates = f"the last {self.in_a_row} updates" if self.in_a_row > 1 else "the last update"
        if self._outcome == "empty":
            cause = f"none of the examples of {updates} could be read"
            fix = "Check that the disk with the data is still there, then run the same command."
            return refuse("data-path-missing", context.train.corpus.name, cause, fix)
        cause = f"the loss or its gradient was not finite in {updates}, last with {self._suspects}"
        if not self.in_a_row:
            cause = "the validation loss is not finite, so there is no model worth saving"
        if context.hardware.precision == "fp16":
            fix = "Values outgrow fp16. Run again with --precision fp32, or bf16 if the GPU has it."
            return refuse("fp16-overflow", f"step {step}", cause, fix)
        fix = (
            f"Unless those examples are at fault, training has diverged: start again with --fresh and a rate "
            f"below {context.settings.optim.lr:g} (--lr). Earlier saves are intact."
        )
        return refuse("loss-not-finite", f"step {step}", cause, fix)
