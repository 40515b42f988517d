"""`suggest`."""

from typing import Annotated

import typer

from surefit.cli.arguments import Device, Json, Langs, Model, Precision, argument, flag
from surefit.cli.running import console_for, print_line, split_keys
from surefit.core.files import to_json
from surefit.reporting.wording import printable, short_path


def suggest(
    model: Model,
    words: Annotated[
        list[str], argument("INPUT... [key=value...]", "Unlabelled audio, text, images or videos.")
    ],
    count: Annotated[int, typer.Option("--count", metavar="N", help="How many to pick.", show_default=False)],
    out: Annotated[str, flag("--out", "DIR", "A folder for the drafts.")],
    langs: Langs = None,
    device: Device = None,
    precision: Precision = None,
    json: Json = False,
) -> int:
    """Pick what to label next, and draft its labels."""
    with console_for("suggest", json) as console:
        from surefit.api.settings import overrides
        from surefit.api.suggest import suggest_labels

        inputs, keys = split_keys(words)
        given = overrides({"langs": langs, "device": device, "precision": precision}, keys)
        for pick in suggest_labels(model, inputs, count, out, given, console.reporter()):
            part = f", frame {pick['frame']}" if "frame" in pick else ""
            part = f", {pick['start']:.2f} to {pick['end']:.2f} s" if "start" in pick else part
            print_line(
                console,
                to_json(pick)
                if json
                else printable(f"{pick['score']:.2f}  {short_path(pick['input'])}{part}"),
            )
        return 0
