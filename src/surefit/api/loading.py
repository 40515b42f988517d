"""What the verbs that use a finished model share."""

import fnmatch
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from surefit.api.settings import Source
from surefit.core.environment import prepare_for_torch
from surefit.core.exports import Export, find_export
from surefit.core.model_folder import only_predicts, warn_if_changed
from surefit.core.problems import refuse
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer, flatten, model_keys, unused_settings
from surefit.core.settings import HardwareSettings, Settings
from surefit.registry import find_model

if TYPE_CHECKING:
    from surefit.engine.device import Hardware

_ALWAYS_READ = (
    "task",
    "model.name",
    "data.langs",
    "data.encoding",
    "hardware.device",
    "hardware.precision",
    "hardware.threads",
)
_READ_BY_EVAL = ("data.limit", "data.max_skipped", "eval.limit", "run.seed", "batch.*", "hardware.loaders")


def begin_loading(
    name: Source, given: Layer, verb: str, reporter: Reporter
) -> tuple[Path, Settings, "Hardware"]:
    prepare_for_torch()
    folder, settings = find_model(str(name), given, reporter)
    hardware = settings.hardware
    if export := find_export(folder):
        if verb in ("eval", "export"):
            raise only_predicts(export.path, export.runtime)
        hardware = _on_the_cpu(hardware, export)
    report_unused(
        settings.given - keys_read(settings, verb), {"*": "this command does not read it"}, reporter
    )
    reporter.phase(f"loading the model {name}")
    values = flatten(settings)
    for key in model_keys(settings):
        warn_if_changed(values[key] or "", reporter)
    from surefit.engine.device import choose_hardware

    return folder, settings, choose_hardware(hardware, reporter)


def _on_the_cpu(hardware: HardwareSettings, export: Export) -> HardwareSettings:
    needed = {"device": "cpu", "precision": "fp32"}
    for key, value in needed.items():
        if getattr(hardware, key) not in ("auto", value):
            cause = f"surefit runs an export for {export.runtime} on the CPU, in its own precision"
            fix = "Leave it out, or give the model that the export was made from."
            raise refuse("setting-conflict", f"hardware.{key} (--{key})", cause, fix)
    return hardware.model_copy(update=needed)


def keys_read(settings: Settings, verb: str) -> set[str]:
    """Those that were given, and that the verb reads."""
    by_verb = {"eval": (*_READ_BY_EVAL, *settings.EVAL_KEYS), "align": ("text.*", "data.columns")}
    by_verb["suggest"] = (*settings.PREDICT_KEYS, "data.train", "data.valid", "data.mix")
    own = by_verb.get(verb, settings.PREDICT_KEYS)
    return {key for pattern in (*_ALWAYS_READ, *own) for key in fnmatch.filter(settings.given, pattern)}


def report_unused(keys: Iterable[str], reasons: Mapping[str, str], reporter: Reporter) -> None:
    for problem in unused_settings(keys, reasons):
        reporter.problem(problem)
