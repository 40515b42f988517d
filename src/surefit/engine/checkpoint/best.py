"""Keeping the best model, and the runners-up that may be averaged into a better one."""

import math
import shutil
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from surefit.core.files import rename, write_json
from surefit.core.model_folder import CARD, CARD_FORMAT, MODEL_CARD, damaged_files, is_weights
from surefit.core.problems import warning
from surefit.core.resolve import flatten
from surefit.core.settings import describes_the_model
from surefit.core.units import parse_duration
from surefit.core.version import __version__
from surefit.core.written import WrittenFiles
from surefit.engine.checkpoint.files import bytes_in, discard, load_weights, save_folder, save_weights
from surefit.engine.checkpoint.model_card import write_model_card
from surefit.engine.checkpoint.state import (
    Tensors,
    TrainState,
    all_finite,
    model_state,
    split_state,
    with_weights,
)
from surefit.engine.context import TrainContext

Record = Mapping[str, Any]
"""Has `step` and `metrics`."""


class BestModel:
    """`model/` carries its own scores, so it stays right even when a kill loses the steps that made it."""

    def __init__(self, context: TrainContext) -> None:
        self._context, self._run = context, context.run
        self._space_timeout = parse_duration(context.settings.checkpoint.wait_for_space)
        self._kept = context.settings.train.average or 1
        self._start = context.run.candidates / "start"
        self.metric = context.settings.eval.metric or "loss"

    def merit(self, record: Record) -> tuple[float, float, int] | None:
        """Greater is better: by the score, then the lower loss, then the later step. None if not finite."""
        score, loss = (record["metrics"].get(name) for name in (self.metric, "loss"))
        if score is None or loss is None or not math.isfinite(score + loss):
            return None
        greater_is_better = self._context.task.metrics.get(self.metric) == "max"
        return score if greater_is_better else -score, -loss, record["step"]

    def ranked(self, evaluations: Sequence[Record]) -> list[Record]:
        """The evaluations after the start that can be trusted, best first."""
        trusted = [record for record in evaluations if record["step"] and self.merit(record)]
        return sorted(trusted, key=lambda record: self.merit(record) or (), reverse=True)

    def evaluations_since_best(self, evaluations: Sequence[Record]) -> int:
        merits = [(self.merit(record) or (-math.inf,))[:2] for record in evaluations if record["step"]]
        return len(merits) - 1 - merits.index(max(merits)) if merits else 0

    def held(self) -> Record | None:
        card = self._run.read(self._run.model / CARD)
        return card if "metrics" in card else None

    def offer(self, record: Record) -> bool:
        """Save the model as it is now, if these scores of it are the best yet."""
        if (start := self._start).exists():
            self._copy(start, self._run.model)
            discard(start, self._context.reporter)
        held = self.held()
        merit, to_beat = self.merit(record), self.merit(held) if held else None
        return merit is not None and (to_beat is None or merit >= to_beat) and self.save(record)

    def save_unscored(self, step: int) -> None:
        """For a run that stops before its first evaluation. The starting weights wait for that one."""
        if (held := self.held()) and not held["step"]:
            self._copy(self._run.model, self._start)
        self.save({"step": step, "metrics": {}})

    def _copy(self, source: Path, target: Path) -> None:
        def fill(folder: Path) -> None:
            for name in WrittenFiles(source).stamps:
                (folder / name).parent.mkdir(exist_ok=True)
                if name != MODEL_CARD:
                    shutil.copyfile(source / name, folder / name)
            write_model_card(self._context, self._run.read(source / CARD), folder)

        if not damaged_files(source):
            size = bytes_in(model_state(self._context.task.model))
            save_folder(target, fill, size, self._space_timeout, self._context.reporter)

    def begin(self, record: Record) -> None:
        """With the scores before training. Trained weights are the model to beat."""
        stale = self._run.model.exists() and not self._run.has_work()
        if self._context.starts_trained and (stale or not self.held()) and self.merit(record):
            self.save(record)
        elif stale:
            discard(self._run.model, self._context.reporter)

    def repair(self, state: TrainState) -> None:
        """If `model/` is damaged or gone, say so, and save the best weights that the run still holds.

        The model must hold the weights that would be scored at this step.
        """
        run, reporter, ranked = self._run, self._context.reporter, self.ranked(state.evaluations)
        damaged = (
            damaged_files(run.model, partial(reporter.advance, 0)) if ranked or run.model.exists() else []
        )
        if not damaged:
            return
        summary = run.read(run.summary)
        last_told = (
            {"step": summary["best_step"], "metrics": summary["metrics"]} if summary.get("metrics") else None
        )
        wanted = self.held() or next(iter(ranked), last_told) or {"step": state.step, "metrics": {}}
        cause = (
            f"this model's {', '.join(damaged)} is damaged or gone" if run.model.exists() else "it is gone"
        )
        if found := [name for name in {*damaged, CARD} if (run.model / name).exists()]:
            (place := run.place_for_damaged("model")).mkdir()
            for name in found:
                (place / name).parent.mkdir(exist_ok=True)
                rename(run.model / name, place / name)
        if not any(map(is_weights, damaged)):
            self.save(_card_fields(wanted), weights_from=run.model)
            outcome = "it is written again, and the weights are intact"
        else:
            restored = self._restore([wanted, *ranked, {"step": state.step, "metrics": {}}], state.step)
            outcome = f"it is restored from step {restored['step']}" if restored else "no checkpoint holds it"
            outcome += (
                f", as the best, of step {wanted['step']}, is lost" if restored not in (None, wanted) else ""
            )
        fix = "Nothing to do. If this recurs, check the disk."
        reporter.problem(warning("model-damaged", run.model, f"{cause}; {outcome}", fix))

    def _restore(self, records: Sequence[Record], step: int) -> Record | None:
        """Save the first of `records` whose weights can be had."""
        model, checkpoints = self._context.task.model, dict(self._run.saved_steps())
        for record in records:
            if "averaged" in record:
                weights, steps = self.average([each for each in records[1:] if each["metrics"]])
                weights = weights if steps == record["averaged"] else {}
            elif record["step"] == step > 0:
                weights = split_state(model)[0]
            elif not (weights := load_weights(self._candidate(record))) and record["step"] in checkpoints:
                weights = (
                    {} if self._context.settings.train.ema else load_weights(checkpoints[record["step"]])
                )
            if weights:
                with with_weights(model, weights.items()):
                    self.save(_card_fields(record))
                return record
        return None

    def save(self, record: Record, weights_from: Path | None = None) -> bool:
        context = self._context
        weights = model_state(context.task.model)
        if not all_finite(weights):
            return False

        def fill(folder: Path) -> None:
            context.task.save(folder)
            for file in folder.rglob("*.safetensors"):
                if weights_from and (intact := weights_from / file.relative_to(folder)).exists():
                    shutil.copyfile(intact, file)
            # As they were asked for, so that whoever uses the model gets the automatic choices for that use.
            asked = flatten(context.task.settings) | context.task.learnt_settings
            settings = {key: value for key, value in asked.items() if describes_the_model(key)}
            card = {"format": CARD_FORMAT, "surefit": __version__, "task": context.settings.task}
            write_json(folder / CARD, {**card, **record, "settings": settings})
            write_model_card(context, record, folder)

        context.reporter.phase("saving the model")
        save_folder(self._run.model, fill, bytes_in(weights), self._space_timeout, context.reporter)
        return True

    def keep_candidate(self, evaluations: Sequence[Record]) -> None:
        """Keep the weights behind the last evaluation, if it is among those to be averaged."""
        if self._kept > 1 and evaluations[-1] in self.ranked(evaluations)[: self._kept]:
            weights, _ = split_state(self._context.task.model)
            save_weights(
                self._candidate(evaluations[-1]), weights, self._space_timeout, self._context.reporter
            )

    def prune_candidates(self, evaluations: Sequence[Record], safe_step: int) -> None:
        """Drop those already beaten at `safe_step`. A resume from that step may still need the others."""
        past = self.ranked([record for record in evaluations if record["step"] <= safe_step])
        for record in past[self._kept :]:
            if self._candidate(record).exists():
                discard(self._candidate(record), self._context.reporter)

    def average(self, evaluations: Sequence[Record]) -> tuple[Tensors, list[int]]:
        """The mean of the best candidates, and their steps."""
        total: Tensors = {}
        steps = []
        for record in self.ranked(evaluations)[: self._kept]:
            if not (weights := load_weights(self._candidate(record))):
                continue  # They are an extra: the user may have deleted some for space.
            steps.append(record["step"])
            for name, tensor in weights.items():
                if name not in total:
                    total[name] = tensor.clone()
                elif tensor.is_floating_point():
                    total[name].lerp_(tensor, 1 / len(steps))
            self._context.reporter.advance(0)
        return total, sorted(steps)

    def _candidate(self, record: Record) -> Path:
        return self._run.candidates / f"step-{record['step']:09d}"


def _card_fields(record: Record) -> Record:
    return {key: record[key] for key in ("step", "metrics", "averaged") if key in record}
