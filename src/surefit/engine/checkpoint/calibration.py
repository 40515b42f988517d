"""Adding to the finished model what is fitted on validation data afterwards, such as a language model."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import torch

from surefit.core.files import write_json
from surefit.core.model_folder import CARD, MODEL_CARD, is_weights
from surefit.core.units import parse_duration
from surefit.core.written import WrittenFiles
from surefit.engine.checkpoint.files import save_folder
from surefit.engine.checkpoint.model_card import write_model_card
from surefit.engine.context import TrainContext


def calibrate_model(context: TrainContext) -> None:
    """Once for each saved model and source. So a run that was killed before this does it when repeated."""
    task, run, card = context.task, context.run, context.run.read(context.run.model / CARD)
    source = task.calibration_source()
    if not card or source in (None, card.get("calibration", {}).get("source")):
        return
    with torch.no_grad(), context.hardware.autocast():
        found = task.calibrate(run.model, context.valid.corpus, context.valid.ids)
    stale = card.get("calibration", {}).get("files", [])

    def fill(folder: Path) -> None:
        for name in WrittenFiles(run.model).stamps.keys() - {CARD, MODEL_CARD, *stale}:
            (folder / name).parent.mkdir(exist_ok=True)
            _link_or_copy(run.model / name, folder / name)
        for name, content in found.files.items():
            (folder / name).write_bytes(content)
        calibration = {"source": source, "files": list(found.files), "results": found.results}
        write_json(folder / CARD, {**card, "calibration": calibration})
        write_model_card(context, card, folder)

    size, space_timeout = sum(map(len, found.files.values())), context.settings.checkpoint.wait_for_space
    save_folder(run.model, fill, size, parse_duration(space_timeout), context.reporter)


def _link_or_copy(source: Path, target: Path) -> None:
    with suppress(OSError, NotImplementedError):  # Not every file system has links.
        if is_weights(source.name):
            return os.link(source, target)
    shutil.copyfile(source, target)
    return None
