"""Finding tasks by name: the built-in ones, and those that other packages add."""

import pkgutil
from importlib.metadata import entry_points
from typing import Any

from surefit.core.problems import nearest, refuse
from surefit.core.reporter import Reporter
from surefit.core.settings import Settings
from surefit.task import Task, TaskSpec

_ENTRY_POINT_GROUP = "surefit.tasks"
BUILT_IN = {
    "asr": "surefit.tasks.asr.settings:SPEC",
    "tts": "surefit.tasks.tts.settings:SPEC",
    "denoise": "surefit.tasks.text.settings:DENOISE",
    "translate": "surefit.tasks.text.settings:TRANSLATE",
}


def task_names() -> list[str]:
    return [*BUILT_IN, *sorted(entry_points(group=_ENTRY_POINT_GROUP).names - BUILT_IN.keys())]


def task_spec(name: str) -> TaskSpec:
    if name in BUILT_IN:
        return pkgutil.resolve_name(BUILT_IN[name])
    for entry in entry_points(group=_ENTRY_POINT_GROUP, name=name):
        return entry.load()
    names = task_names()
    guess = nearest(name, names)
    hint = f"Did you mean {guess}? " if guess else ""
    raise refuse("unknown-task", name, "there is no such task", f"{hint}The tasks are: {', '.join(names)}.")


def create_task(settings: Settings, reporter: Reporter) -> Task[Any, Any, Any]:
    return pkgutil.resolve_name(task_spec(settings.task).create)(settings, reporter)
