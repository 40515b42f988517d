"""Finding tasks by name: the built-in ones, and those that other packages add."""

import pkgutil
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surefit.core.exports import find_export
from surefit.core.model_folder import checkpoint_file, locate_model, read_card, read_config
from surefit.core.piper_voices import is_piper_voice, locate_piper_voice
from surefit.core.problems import nearest, refuse
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer, resolve, schema_keys
from surefit.core.settings import Settings
from surefit.predictor import Predictor
from surefit.task import Demo, Task, TaskSpec

if TYPE_CHECKING:
    from surefit.suggester import Suggester

_ENTRY_POINT_GROUP = "surefit.tasks"
BUILT_IN = {
    "asr": "surefit.tasks.speech_to_text.settings:ASR",
    "tts": "surefit.tasks.tts.settings:SPEC",
    "st": "surefit.tasks.speech_to_text.settings:ST",
    "denoise": "surefit.tasks.text.settings:DENOISE",
    "translate": "surefit.tasks.text.settings:TRANSLATE",
    "pose": "surefit.tasks.pose.settings:SPEC",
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


def create_task(settings: Settings, reporter: Reporter) -> Task:
    return pkgutil.resolve_name(task_spec(settings.task).create)(settings, reporter)


def load_predictor(folder: Path, settings: Settings, reporter: Reporter) -> Predictor:
    return pkgutil.resolve_name(task_spec(settings.task).predictor)(folder, settings, reporter)


def suggester_for(task: str) -> Callable[..., "Suggester"]:
    if not (name := task_spec(task).suggester):
        fix = "`suggest` is for speech recognition, translation and pose."
        raise refuse("model-unsupported", task, "this task learns from data that nobody has to label", fix)
    return pkgutil.resolve_name(name)


def demo_writer(task: str) -> Callable[[Path], Demo]:
    if not (name := task_spec(task).demo):
        raise refuse("unknown-task", task, "this task has no demo", "Try `surefit demo asr`.")
    return pkgutil.resolve_name(name)


def find_model(name: str, given: Layer, reporter: Reporter) -> tuple[Path, Settings]:
    """What to open, and the settings that the model was trained with, under the user's."""
    if export := find_export(name):
        return export.path, _settings_of(export.card, export.original, given)
    if is_piper_voice(name):
        voice = locate_piper_voice(name, reporter)
        return voice, resolve(
            task_spec("tts").settings, [given, Layer({"task": "tts", "model.name": str(voice)})]
        )
    checkpoint = checkpoint_file(name)
    folder = checkpoint.parent if checkpoint else locate_model(name, reporter).absolute()
    return checkpoint or folder, _settings_of(read_card(folder), folder, given)


def _settings_of(card: Mapping[str, Any], folder: Path, given: Layer) -> Settings:
    task = str(given.values.get("task") or card.get("task") or _task_for(folder))
    schema = task_spec(task).settings
    known = schema_keys(schema)
    stored = {key: value for key, value in card.get("settings", {}).items() if key in known}
    layers = [
        Layer(stored, format=card.get("format")),
        given,
        Layer({"task": task, "model.name": str(folder)}),
    ]
    return resolve(schema, layers)


def _task_for(folder: Path) -> str:
    config = read_config(folder)
    model_type = config.get("model_type") or config.get("model")  # The second is Coqui's name for it.
    for name in task_names():
        if model_type in task_spec(name).model_types:
            return name
    cause = f"no task opens a model of the type {model_type!r}"
    raise refuse("model-unsupported", folder, cause, "The README lists the models for each task.")
