"""model/README.md, as the Hugging Face hub shows it. It names no path of this machine."""

import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from surefit.core.hub import hub_name
from surefit.core.model_folder import MODEL_CARD, locate_model
from surefit.core.problems import SurefitError
from surefit.core.reporter import Reporter
from surefit.core.units import counted, show_duration
from surefit.core.version import __version__
from surefit.data.splits import Subset
from surefit.engine.context import TrainContext
from surefit.registry import task_spec

_SEAL = "<!-- surefit rewrites this card, unless it is edited: {:08x} -->\n"


def write_model_card(context: TrainContext, record: Mapping[str, Any], folder: Path) -> None:
    """A card that someone has edited is carried over as it is."""
    with suppress(OSError):
        content = (context.run.model / MODEL_CARD).read_bytes()
        body = content.rpartition(b"<!--")[0]
        if content != body + _SEAL.format(zlib.crc32(body)).encode():
            (folder / MODEL_CARD).write_bytes(content)
            return
    body = _card(context, record).encode("utf-8", "replace")
    (folder / MODEL_CARD).write_bytes(body + _SEAL.format(zlib.crc32(body)).encode())


def _card(context: TrainContext, record: Mapping[str, Any]) -> str:
    settings, spec = context.settings, task_spec(context.settings.task)
    start = context.task.settings.model.name or ""
    base, licence = _base_model(start) if context.starts_trained else (None, None)
    languages = [
        code for each in settings.data.langs for code in re.findall(r"(?:^|-)([a-z]{2,3})(?![a-z])", each)
    ]
    scores = {name: value for name, value in record["metrics"].items() if isinstance(value, float | int)}
    about = {
        "library_name": "surefit",
        "pipeline_tag": spec.hub_task,
        "language": list(dict.fromkeys(languages)),
        "license": licence,
        "base_model": base,
        "metrics": [name for name in scores if name != "loss" and "/" not in name],
        "tags": ["surefit", settings.task],
    }
    origin = _origin(start, base, licence) if context.starts_trained else "from scratch"
    source = "held out from the same data" if context.valid.corpus is context.train.corpus else "given apart"
    inputs = spec.example_input + (
        f" --langs {settings.data.langs[0]}" if spec.example_takes_langs and settings.data.langs else ""
    )
    lines = [
        f"---\n{yaml.safe_dump({key: value for key, value in about.items() if value}, sort_keys=False)}---\n",
        f"# A model for {spec.hub_task.replace('-', ' ') or settings.task}\n",
        f"Trained with surefit {__version__} for {counted(record['step'], 'update')}, {origin}.\n",
        "## Data\n",
        f"- Training: {_size(context, context.train)}.",
        f"- Validation: {_size(context, context.valid)}, {source}.\n",
        "## Scores\n",
        *(["| On the validation data | |", "|---|---|"] if scores else ["It has not been scored yet."]),
        *(f"| {name} | {value:.4g} |" for name, value in scores.items()),
        "\n## Limits\n",
        (
            "- The validation data also picked this model among the run's, so these scores are somewhat "
            "flattering."
        ),
        (
            "- It was tested only on data like its training data. Elsewhere it may be wrong without any "
            "sign of it."
        ),
        "- The terms of the training data, and of any base model, may limit its use.\n",
        "## Use\n",
        "`MODEL` is this folder, or its name on the hub.\n",
        f"```\nsurefit predict MODEL {inputs}\nsurefit serve MODEL\n```\n\n",
    ]
    return "\n".join(lines)


def _origin(name: str, base: str | None, licence: str | None) -> str:
    if re.fullmatch(r"\w{2,}:[\w.-]+", name):  # Published under a prefix, with no card that is read here.
        return f"from `{name}`, whose own licence applies"
    source = f"`{base}`" if base else "a local model"
    return f"from {source}, whose licence is {f'`{licence}`' if licence else 'not stated'}"


def _size(context: TrainContext, subset: Subset) -> str:
    seconds = float(subset.corpus.true_sizes[subset.ids].sum(dtype=float))
    return counted(len(subset), "example") + (
        f", {show_duration(seconds)} of audio" if context.task.unit == "seconds" else ""
    )


def _base_model(name: str) -> tuple[str | None, str | None]:
    """Its name on the hub, and its licence. An earlier run passes on those of its own base."""
    about: Any = {}
    with suppress(SurefitError, OSError, ValueError, IndexError, yaml.YAMLError):
        if "/" in name or Path(name).is_absolute():
            folder = locate_model(name, Reporter())
            name = hub_name(folder) or ""
            about = yaml.safe_load((folder / MODEL_CARD).read_text(encoding="utf-8").split("---")[1])
    about = about if isinstance(about, dict) else {}
    base = name if name and not Path(name).is_absolute() else about.get("base_model")

    def checked(value: Any, form: str) -> str | None:
        return value if isinstance(value, str) and re.fullmatch(form, value) else None

    return checked(base, r"\w[\w.-]*/[\w.-]+"), checked(about.get("license"), r"[\w.-]+")
