"""Assembling a verb's settings from what the user gave."""

import os
import re
from collections.abc import Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

from surefit.api.rows import as_path
from surefit.core.problems import Problem, SurefitError, collecting, nearest, refuse
from surefit.core.resolve import Layer, resolve
from surefit.core.run_folder import RunFolder
from surefit.core.settings import FLAGS, Settings
from surefit.core.settings_file import read_settings_file
from surefit.registry import task_names, task_spec

Source = str | os.PathLike[str]
Keys = Mapping[str, Any] | None
_MODEL_FLAGS = {"speaker": "decode.speaker"}


def overrides(flags: Mapping[str, Any], settings: Keys) -> Layer:
    """Flags by their short names, and settings by their keys, as one layer."""
    names = FLAGS | _MODEL_FLAGS
    flags = {flag: as_path(value) if flag in ("train", "valid") else value for flag, value in flags.items()}
    values = {
        key: as_path(value) if key in ("data.train", "data.valid") else value
        for key, value in (settings or {}).items()
    }
    problems = []
    for flag, value in flags.items():
        if flag not in names:
            guess = nearest(flag, names)
            fix = f"Did you mean {guess}?" if guess else "Give other keys as settings={'section.key': value}."
            problems.append(Problem("setting-unknown", flag, "there is no such argument", fix))
        elif value is not None and str(values.setdefault(names[flag], value)) != str(value):
            cause = f"it is given twice, as {value} and as {values[names[flag]]}"
            where = Layer({}).where(names[flag])
            problems.append(Problem("setting-conflict", where, cause, "Keep one of them."))
    if problems:
        raise SurefitError(*problems)
    return Layer(values)


def training_settings(sources: Sequence[Source], *given: Layer) -> Settings:
    """`sources` are a task's name, settings files and run folders, of which later ones win."""
    problems: list[Problem] = []
    layers: list[Layer] = []
    for source in sources:
        with collecting(problems):
            layers += _layers_of(os.fspath(source))
    if problems:
        raise SurefitError(*problems)
    layers += given
    task = next((str(layer.values["task"]) for layer in reversed(layers) if layer.values.get("task")), None)
    if task is None:
        fix = f"Name one of {', '.join(task_names())} after the verb, or put `task:` in the settings file."
        raise refuse("unknown-task", "task", "no task is given", fix)
    spec = task_spec(task)
    # With a fallback, the choice waits until it is known whether the default can be had.
    defaults = Layer(
        {"model.name": None if spec.fallback_model else spec.default_model, "run.out": f"runs/{task}"}
    )
    settings = resolve(spec.settings, [defaults, *layers])
    if not (settings.data.train or settings.data.mix):
        cause = "no training data is given"
        raise refuse("setting-missing", "data.train (--train)", cause, "Add --train PATH.")
    unset = {key: value for key, value in defaults.values.items() if attrgetter(key)(settings) is None}
    return resolve(spec.settings, [defaults, *layers, Layer(unset)]) if unset else settings


def _layers_of(source: str) -> list[Layer]:
    path = Path(source)
    if source in task_names() or (source.isidentifier() and not os.path.exists(source)):  # noqa: PTH110
        return [Layer({"task": source})]
    run = RunFolder(path)
    if os.path.isfile(run.config):  # noqa: PTH113
        return [*_layers_of(str(run.config)), Layer({"run.out": source})]
    values, lines = read_settings_file(path)
    return [Layer(values, path, lines, _format_of(path))]


def _format_of(path: Path) -> int | None:
    """If this is a run's config.yaml. Format 1 did not give its number."""
    with path.open("rb") as file:
        header = re.search(rb"# surefit \S+(?:, format (\d+))?\. To repeat this run", file.read(100))
    return int(header[1] or 1) if header else None
