"""Judging a plan before it is carried out: enough updates, enough disk, a sensible length."""

from collections.abc import Iterator
from typing import Any

from surefit.core.files import free_space
from surefit.core.problems import Problem, warning
from surefit.core.run_folder import RunFolder
from surefit.core.units import counted, show_bytes, show_duration
from surefit.engine.job import Job
from surefit.engine.saving import bytes_in
from surefit.engine.weights import weights_of
from surefit.task import Recipe

_DAY = 86400


def advise(job: Job, recipe: Recipe, plan: dict[str, Any], run: RunFolder) -> Iterator[Problem]:
    if plan["steps"] < recipe.fewest_updates:
        yield warning(
            "too-few-updates",
            "the plan",
            f"this run makes only {counted(plan['steps'], 'update')}, and a model like this needs at least "
            f"{recipe.fewest_updates:,} to learn; its scores may not move at all",
            f"Train for longer, as with --steps {recipe.wanted_updates}, or lower --batch-size.",
        )
    if plan["estimated_seconds"] > _DAY and not job.settings.train.time:
        hardware = "A GPU" if job.hardware.device.type == "cpu" else "More GPUs"
        yield warning(
            "long-run",
            "the plan",
            f"on this {plan['device']} the run will take about {show_duration(plan['estimated_seconds'])}",
            f"{hardware} would help most. Or fit it to the time you have (--time 8h), choose a smaller or a "
            "pretrained model, or take part of the data (data.limit=N).",
        )
    if job.ranks.leads:
        yield from _disk(job, plan["trainable_parameters"], run)


def _disk(job: Job, trainable: int, run: RunFolder) -> Iterator[Problem]:
    model = bytes_in(weights_of(job.task.model))
    checkpoint = model + 8 * trainable
    averaged = job.settings.train.average or 1
    # A new save is written before an old one is removed.
    at_most = (3 - min(len(run.saved_steps()), 2)) * checkpoint + (
        2 + (averaged if averaged > 1 else 0)
    ) * model
    free = free_space(run.path)
    if free < at_most:
        cause = f"the run's saves need up to {show_bytes(at_most)}, and the disk has {show_bytes(free)} free"
        fix = "Free some space, or give --out a folder on another disk."
        problem = Problem("disk-space", str(run.path), cause, fix)
        yield problem if free < checkpoint + model else problem.as_warning()
