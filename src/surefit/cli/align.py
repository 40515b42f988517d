"""`align`."""

from pathlib import Path
from typing import Annotated

from surefit.cli.arguments import Device, Json, Langs, Model, Precision, argument, flag
from surefit.cli.running import console_for, print_line, split_keys
from surefit.core.files import to_json
from surefit.core.problems import refuse
from surefit.core.shell import command
from surefit.core.units import counted
from surefit.reporting.wording import printable, program


def align(
    model: Model,
    words: Annotated[
        list[str],
        argument(
            "RECORDING TRANSCRIPT [key=value...]", "Or a folder of recordings, each with a .txt of its name."
        ),
    ],
    out: Annotated[str, flag("--out", "DIR", "A folder for the table, and the ELAN and Praat files.")],
    langs: Langs = None,
    device: Device = None,
    precision: Precision = None,
    json: Json = False,
) -> int:
    """Find where each line of an untimed text is spoken, with a CTC model."""
    with console_for("align", json) as console:
        from surefit.api.align import align_texts
        from surefit.api.settings import overrides

        paths, keys = split_keys(words)
        if len(paths) not in (1, 2):
            fix = "Give a recording and its text, or one folder of such pairs."
            raise refuse(
                "usage", "align", f"{counted(len(paths), 'path')} cannot be a recording and its text", fix
            )
        given, placed = overrides({"langs": langs, "device": device, "precision": precision}, keys), []
        for line in align_texts(model, paths[0], next(iter(paths[1:]), None), out, given, console.reporter()):
            placed.append(line["start"] is not None)
            times = (
                f"{line['start']:8.2f} {line['end']:8.2f}  {line['score']:.2f}"
                if placed[-1]
                else "not spoken".rjust(23)
            )
            print_line(console, to_json(line) if json else f"{times}  {printable(line['text'])}")
        console.say(f"{sum(placed):,} of {counted(len(placed), 'line')} have their times, in {out}.")
        if any(placed):
            train = command(*program(), "train", "asr", "--train", Path(out) / "aligned.tsv")
            console.say(f"To train on them: {train}")
        return 0
