"""`export`."""

from typing import Annotated

import typer

from surefit.cli.arguments import Json, Keys, Model, flag
from surefit.cli.running import console_for, only_keys, print_line
from surefit.core.files import to_json
from surefit.reporting.wording import printable


def export(
    model: Model,
    out: Annotated[str, flag("--out", "PATH", "The file to write, or for ct2 the folder.")],
    keys: Keys = None,
    format: Annotated[
        str,
        flag("--format", "NAME", "onnx for pose, CTC and voices; ct2 for Whisper and text; piper for VITS."),
    ] = "onnx",
    int8: Annotated[
        bool, typer.Option("--int8", help="ct2: a quarter of the size, and faster on a CPU.")
    ] = False,
    json: Json = False,
) -> int:
    """Write a model for use without PyTorch, and check the result."""
    with console_for("export", json) as console:
        from surefit.api.export import export_model
        from surefit.api.settings import overrides

        result = export_model(
            model, format, out, overrides({}, only_keys(keys or [])), console.reporter(), int8
        )
        line = (
            f"Wrote {', '.join(result['files'])}: from {', '.join(result['inputs'])} to "
            f"{', '.join(result['outputs'])}. It agrees with PyTorch to within {result['difference']:.0e}."
        )
        print_line(console, to_json(result) if json else printable(line))
        return 0
