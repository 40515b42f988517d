"""Building the model, once its config shows that it can fit."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from fnmatch import fnmatchcase

import torch

from surefit.core.hub import has_weights, without_weights
from surefit.core.model_folder import locate_model
from surefit.core.problems import Problem, SurefitError, nearest, refuse, warning
from surefit.data.corpus import Corpus
from surefit.engine.device import Hardware
from surefit.engine.setup.strategy import MemoryPlanner
from surefit.task import TrainTask

_USUAL_SIZES = {"seconds": 15.0, "tokens": 128.0, "images": 1.0}


class OnlyMemoryPlanned(Exception):
    """`check` has reported all that a config.json alone allows."""


def build_model(
    task: TrainTask, corpora: Sequence[Corpus], hardware: Hardware | None, processes: int
) -> None:
    """The first corpus is for training. Without `hardware`, which was refused, memory is not planned."""
    settings, reporter, outline = task.settings, task.reporter, None
    if not len(corpora[0]):
        raise refuse(
            "empty-dataset", corpora[0].name, "there are no rows here", "Check that this is the right file."
        )
    reporter.phase(f"loading the model {settings.model.name}")
    with suppress(SurefitError):  # Building it will name the trouble.
        if outline := task.outline():
            _freeze(outline, settings.model.freeze)
    if outline and hardware:
        planner = MemoryPlanner(task, hardware, processes)
        # Rows that are too long are not known yet, so this refuses only what no data would let fit.
        planner.choose(outline, 1)
    task.on_gpu = bool(hardware and hardware.device.type != "cpu")
    task.planned_device = str(hardware.device) if hardware and not hardware.absent else "cpu"
    is_only_planned = bool(outline and hardware and hardware.absent)
    torch.manual_seed(settings.run.seed)
    with without_weights() if is_only_planned else nullcontext():
        try:
            task.build(corpora[0])
        except SurefitError as error:
            lacks_files = {problem.id for problem in error.problems} <= {
                "model-unreadable",
                "model-incomplete",
            }
            if (
                outline
                and is_only_planned
                and lacks_files
                and not has_weights(locate_model(settings.model.name or "", reporter))
            ):
                _plan_memory_alone(task, outline, planner)
                raise OnlyMemoryPlanned from error
            raise
    for corpus in corpora:
        task.prepare(corpus)
    _freeze(task.model, settings.model.freeze)


def _plan_memory_alone(task: TrainTask, outline: torch.nn.Module, planner: MemoryPlanner) -> None:
    name, size = task.settings.model.name, _USUAL_SIZES[task.unit]
    cause = f"only its config can be read, so only memory is planned, for examples of {size:g} {task.unit}"
    task.reporter.problem(
        warning("model-incomplete", name, cause, "Training needs its weights and tokenizer too.")
    )
    planner.choose(outline, size)
    planner.record_choices()
    facts = planner.describe(planner.peak([(1, size)], [(1, size)]))
    task.reporter.event(
        "plan", task=task.settings.task, model=name, unit=task.unit, **facts, choices=task.choices.to_json()
    )


def _freeze(model: torch.nn.Module, patterns: Sequence[str]) -> None:
    """A pattern matches whole dotted parts anywhere in a name, so `layers.1` leaves `layers.10` alone."""
    parameters = list(model.named_parameters(remove_duplicate=False))
    problems = []
    for pattern in patterns:
        matched = [parameter for name, parameter in parameters if fnmatchcase(f".{name}.", f"*.{pattern}.*")]
        for parameter in matched:
            parameter.requires_grad_(False)
        if not matched:
            parts = dict.fromkeys(".".join(name.split(".")[:-1][:2]) or name for name, _ in parameters)
            guess = nearest(pattern, {part for name, _ in parameters for part in name.split(".")})
            fix = (f"Did you mean {guess}? " if guess else "") + f"The model's parts are: {', '.join(parts)}."
            problems.append(Problem("setting-invalid", "model.freeze", f"{pattern} matches no weight", fix))
    if problems:
        raise SurefitError(*problems)
    if not any(parameter.requires_grad for _, parameter in parameters):
        raise refuse("setting-invalid", "model.freeze", "every weight is frozen", "Leave something to train.")
