"""Finding a model that `export` wrote, and what was stored with it so that `predict` can use it."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from surefit.core.cache import file_stamp
from surefit.core.extras import require_extra
from surefit.core.model_folder import CARD, CARD_FORMAT, CT2_WEIGHTS, read_card, reading_model
from surefit.core.piper_voices import config_of
from surefit.core.problems import refuse, too_new
from surefit.core.resolve import flatten
from surefit.core.settings import Settings, describes_the_model
from surefit.core.version import __version__

ONNX_KEY = "surefit"
ORIGINAL = "surefit"
"""The folder, inside an export for CTranslate2, with the model's own files but for its weights."""
_EXPORT_AGAIN = "Give the model that it was made from, or export that again."


@dataclass(frozen=True)
class Export:
    path: Path
    runtime: str
    card: dict[str, Any]
    """As `card_for` made it. An ONNX file's also has its graph's metadata."""

    @property
    def original(self) -> Path:
        return self.path / ORIGINAL if self.path.is_dir() else self.path


def card_for(settings: Settings) -> dict[str, Any]:
    """Without the settings that name files, which would not travel with the export."""
    kept = {
        key: value
        for key, value in flatten(settings).items()
        if describes_the_model(key) and not (isinstance(value, str) and Path(value).is_absolute())
    }
    return {"format": CARD_FORMAT, "surefit": __version__, "task": settings.task, "settings": kept}


def find_export(name: str | Path) -> Export | None:
    """A Piper voice is none: surefit reads its weights, and can train them."""
    path = Path(name).expanduser().absolute()
    if (path / CT2_WEIGHTS).is_file():
        require_extra("ct2", path, "a model for CTranslate2")
        if not (path / ORIGINAL / CARD).is_file():
            cause = f"this model for CTranslate2 lacks the folder `{ORIGINAL}`, which `export` puts in it"
            raise refuse("model-incomplete", path, cause, _EXPORT_AGAIN)
        return Export(path, "CTranslate2", read_card(path / ORIGINAL))
    if path.suffix.lower() != ".onnx" or not path.is_file() or config_of(path).exists():
        return None
    require_extra("export", path, "an ONNX file")
    with reading_model(path):
        if (card := _onnx_card(path, file_stamp(path))) is None:
            return None
        if "settings" not in card:
            cause = "an earlier version of surefit wrote this file, without all that `predict` needs"
            raise refuse("model-incomplete", path, cause, _EXPORT_AGAIN)
        if card["format"] != CARD_FORMAT:
            raise too_new(path, "export")
    return Export(path, "ONNX Runtime", card)


@lru_cache(maxsize=4)
def _onnx_card(path: Path, stamp: int) -> dict[str, Any] | None:
    import onnx

    properties = {each.key: each.value for each in onnx.load(path, load_external_data=False).metadata_props}
    return json.loads(properties[ONNX_KEY]) if ONNX_KEY in properties else None
