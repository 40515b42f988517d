"""Turning what the user calls a model (a run, a folder or a hub name) into a folder on this machine."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from surefit.core.files import read_json
from surefit.core.hub import download
from surefit.core.problems import SurefitError, first_line, refuse, too_new, warning
from surefit.core.reporter import Reporter
from surefit.core.written import RECORD, WrittenFiles

CARD = "surefit.json"
"""Written beside a trained model: its task, its settings, and the step and scores that made it the best."""
CARD_FORMAT = 1
MODEL_CARD = "README.md"
CT2_WEIGHTS = "model.bin"
RETIRED_MODEL = ".model.old"
"""Where a run's `model/` waits while a better one takes its place."""

_WEIGHTS = (".safetensors", ".bin", ".pth", ".tar")
_SAMPLES, _SAMPLE_BYTES = 64, 16_384
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


def locate_model(name: str, reporter: Reporter, extra_files: tuple[str, ...] = ()) -> Path:
    """The model's folder, downloaded if need be. `extra_files` are further files wanted from a hub."""
    path = Path(name).expanduser()
    if path.is_dir():
        return _model_inside(path)
    if path.exists():
        fix = "Give a folder that holds it with its config.json."
        raise refuse("model-not-found", name, "this is a file, not a model", fix)
    if not _HUB_NAME.fullmatch(name):
        fix = "Give a run folder, a model folder, or a hub name such as facebook/wav2vec2-base-960h."
        raise refuse("model-not-found", name, "there is no such folder", fix)
    return download(name, reporter, extra_files)


def checkpoint_file(name: str) -> Path | None:
    """`name`, if it is one of Coqui's checkpoints: any number of them share the config.json beside them."""
    path = Path(name).expanduser().absolute()
    is_checkpoint = path.suffix in (".pth", ".tar") and path.is_file()
    return path if is_checkpoint and "model" in read_config(path.parent) else None


@contextmanager
def reading_model(folder: Path) -> Iterator[None]:
    """Name the model when one of its files cannot be loaded, whichever library complains."""
    try:
        yield
    except (SurefitError, MemoryError):
        raise
    except Exception as error:
        cause = f"the model cannot be loaded: {first_line(error)}"
        fix = "Copy or download it again. A model that needs its own code, or pickled objects, is not opened."
        raise refuse("model-unreadable", folder, cause, fix) from error


def read_config(folder: Path, name: str = "config.json") -> dict[str, Any]:
    """One of a model's JSON files, or nothing if it has no such file."""
    try:
        content = read_json(folder / name)
        if not isinstance(content, dict):
            raise ValueError("expected a JSON object")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError) as error:
        cause = f"this file is damaged: {first_line(error)}"
        raise refuse("model-unreadable", folder / name, cause, "Copy or download the model again.") from error
    return content


def read_card(folder: Path) -> dict[str, Any]:
    """What surefit recorded about a model that it trained; nothing for any other model."""
    card = read_config(folder, CARD)
    if card.get("format", CARD_FORMAT) != CARD_FORMAT:
        raise too_new(folder, "model")
    return card


def only_predicts(export: Path, runtime: str) -> SurefitError:
    cause = f"this is an export for {runtime}, which can only predict"
    return refuse("model-unsupported", export, cause, "Give the model that it was made from.")


def _model_inside(folder: Path) -> Path:
    if (folder / CT2_WEIGHTS).is_file():
        raise only_predicts(folder, "CTranslate2")
    for candidate in (folder, folder / "model", folder / RETIRED_MODEL):
        if (candidate / "config.json").is_file() or (candidate / CARD).is_file():
            return candidate
    if (folder / "config.yaml").is_file():
        fix = "Wait for its next evaluation, or run its training command again to finish it."
        raise refuse("model-not-found", folder, "this run has not saved a model yet", fix)
    fix = "Give a run folder, or the folder that holds the model's config.json and weights."
    raise refuse("model-not-found", folder, "this folder holds no config.json, so it is not a model", fix)


def damaged_files(folder: Path, tick: Callable[[], None] = lambda: None) -> list[str]:
    """Of a model that surefit saved: the files that are gone or changed. Edited text is no damage."""
    written, damaged = WrittenFiles(folder, tick=tick), []
    for name in written.stamps or (CARD, "model.safetensors"):  # Format 1 kept no record.
        try:
            if name == MODEL_CARD:
                continue
            if name.endswith(".json"):
                read_json(folder / name)
            elif not written.stamps:
                safe_open(folder / name, "numpy")
            elif not written.is_unedited(name):
                damaged.append(name)
        except (OSError, ValueError, SafetensorError):
            damaged.append(name)
    return damaged


def is_weights(name: str) -> bool:
    return name.endswith(".safetensors")


def warn_if_changed(name: str, reporter: Reporter) -> None:
    """Damaged weights may load without complaint, and give nonsense."""
    with suppress(SurefitError):  # Whoever opens it will say what is wrong.
        folder = _model_inside(Path(name)) if Path(name).is_absolute() else None
        if folder and (folder / RECORD).is_file() and (damaged := damaged_files(folder)):
            cause = f"{', '.join(damaged)} has changed or gone since surefit saved this model"
            fix = "Unless that was meant, copy the model again, or repeat its train command to restore it."
            reporter.problem(warning("model-damaged", folder, cause, fix))


def fingerprint(name: str | None) -> str | None:
    """Of a model on this machine. Samples of the weights are enough, since training changes them all over."""
    if not name or not (path := Path(name)).is_absolute():
        return None
    digest = hashlib.sha256()
    try:
        folder = None if path.is_file() else locate_model(name, Reporter())
        for file in (
            sorted(each for each in folder.iterdir() if each.suffix in _WEIGHTS) if folder else [path]
        ):
            with file.open("rb") as weights:
                for number in range(_SAMPLES):
                    weights.seek(file.stat().st_size * number // _SAMPLES)
                    digest.update(weights.read(_SAMPLE_BYTES))
    except (SurefitError, OSError):
        return None
    return digest.hexdigest()
