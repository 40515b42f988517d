"""Filling in the settings that the user left automatic."""

import math
from typing import Any

from surefit.core.resolve import flatten, with_values
from surefit.core.settings import ALTERNATIVES, Settings
from surefit.core.units import parse_duration
from surefit.engine.record import FirstStart
from surefit.task import Recipe, Task

_EVALUATION_SHARE = 0.1
_FEWEST_STEPS_BETWEEN_EVALUATIONS = 10
_LENGTH_KEYS, _BATCH_KEYS = ALTERNATIVES


def with_recipe(
    settings: Settings, task: Task[Any, Any, Any], recipe: Recipe, first: FirstStart | None
) -> Settings:
    """What the first start chose stands, even if a later version would choose otherwise."""
    automatic: dict[str, Any] = {
        "optim.lr": recipe.lr,
        "optim.schedule": recipe.schedule,
        "optim.warmup": recipe.warmup,
        "optim.weight_decay": recipe.weight_decay,
        "optim.clip": recipe.clip,
        "train.average": recipe.average,
        "train.ema": recipe.ema,
        "eval.metric": next(iter(task.metrics), "loss"),
    }
    values = flatten(settings)
    if first:
        automatic |= {key: first.chosen[key] for key in (*automatic, *_BATCH_KEYS) if key in first.chosen}
    if not any(values[key] for key in _LENGTH_KEYS):
        automatic["train.epochs"] = (
            first and first.asked["train.epochs"] is None and first.chosen["train.epochs"]
        ) or recipe.epochs
    return with_values(settings, {key: value for key, value in automatic.items() if values[key] is None})


def has_batch(settings: Settings) -> bool:
    return bool(settings.batch.examples or settings.batch.seconds or settings.batch.tokens)


def with_batch(settings: Settings, unit: str, recipe: Recipe, size_of_run: float) -> Settings:
    """The largest batch that still gives the run enough updates. `size_of_run` counts every epoch."""
    updates = max(recipe.wanted_updates, settings.train.steps or 0)
    budget = min(max(size_of_run / updates, recipe.smallest_batch), recipe.largest_batch)
    key = "batch.examples" if unit == "images" else f"batch.{unit}"
    return with_values(settings, {key: max(round(budget), 1)})


def evaluation_interval(
    settings: Settings, steps: int, size_of_run: float, size_of_evaluation: float
) -> int | str:
    """As many evaluations as cost a tenth of the run, and enough for averaging and early stopping."""
    affordable = int(_EVALUATION_SHARE * size_of_run / max(size_of_evaluation, 1e-9))
    averaged = settings.train.average or 1
    needed = max(2 * averaged if averaged > 1 else 1, 3 * (settings.train.patience or 0))
    count = max(min(affordable, max(10, min(steps // 500, 100))), needed)
    if settings.train.time:
        return f"{math.ceil(parse_duration(settings.train.time) / count)}s"
    return max(math.ceil(steps / count), _FEWEST_STEPS_BETWEEN_EVALUATIONS)
