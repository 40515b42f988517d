"""The arguments that several verbs take."""

from pathlib import Path
from typing import Annotated, Any

import typer


def flag(name: str, value: str, help: str) -> Any:
    """Values stay text here; the settings' schema converts and checks them."""
    return typer.Option(name, metavar=value, help=help, show_default=False)


def argument(form: str, help: str) -> Any:
    return typer.Argument(metavar=form, help=help, show_default=False)


Json = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
Data = Annotated[str, flag("--data", "PATH", "Labelled data.")]
Langs = Annotated[str | None, flag("--langs", "CODES", "Languages, as in hi,kn or en-de.")]
BatchSize = Annotated[str | None, flag("--batch-size", "N", "Examples per batch, over all processes.")]
Device = Annotated[str | None, flag("--device", "NAME", "auto, cpu, mps, cuda or cuda:1,3.")]
Precision = Annotated[str | None, flag("--precision", "NAME", "auto, fp32, tf32, bf16 or fp16.")]
Model = Annotated[str, argument("MODEL", "A run folder, a model folder or a hub name.")]
Run = Annotated[Path, argument("RUN", "A run folder.")]
Keys = Annotated[list[str] | None, argument("[key=value...]", "Any setting.")]
