"""`audit`, `compare` and `suggest`: the verbs between one round of labelling and the next."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from surefit.cli.arguments import Device, Json, Keys, Langs, Model, Precision, argument, flag
from surefit.cli.running import console_for, only_keys, print_line, split_keys
from surefit.core.files import to_json
from surefit.reporting.wording import printable, short_path

_DOUBTS_SHOWN, _WIDTH = 20, 200
Data = Annotated[str, flag("--data", "PATH", "Labelled data.")]


def audit(
    model: Model,
    data: Data,
    keys: Keys = None,
    out: Annotated[
        str | None, flag("--out", "DIR", "A folder for a page to hear or see them on, and a table.")
    ] = None,
    langs: Langs = None,
    device: Device = None,
    precision: Precision = None,
    json: Json = False,
) -> int:
    """List the labels that are most likely to be wrong."""
    with console_for("audit", json) as console:
        from surefit.api.audit import PAGE, audit_labels
        from surefit.api.settings import overrides

        given = overrides({"langs": langs, "device": device, "precision": precision}, only_keys(keys or []))
        found = audit_labels(model, data, out, given, console.reporter())
        for each in found if json else found[:_DOUBTS_SHOWN]:
            lines = (
                f"{each['score']:5.1f}  {short_path(each['where'])}: {each['reason']}",
                *(f"       {name:7}{each[name][:_WIDTH]}" for name in ("label", "output")),
            )
            print_line(console, to_json(each) if json else "\n".join(map(printable, lines)))
        console.say(
            printable(
                f"To go through them, open {out}/{PAGE}"
                if out
                else "--out DIR writes a page to go through them on."
            )
        )
        return 0


def compare(
    words: Annotated[
        list[str], argument("MODEL MODEL... [key=value...]", "Run folders, model folders or hub names.")
    ],
    data: Data,
    langs: Langs = None,
    device: Device = None,
    precision: Precision = None,
    json: Json = False,
) -> int:
    """Say which model is better, and how surely."""
    with console_for("compare", json) as console:
        from surefit.api.compare import compare_models
        from surefit.api.settings import overrides

        names, keys = split_keys(words)
        given = overrides({"langs": langs, "device": device, "precision": precision}, keys)
        result = compare_models(names, data, given, console.reporter())
        print_line(console, to_json(result) if json else "\n".join(map(printable, _comparison(result))))
        return 0


def _comparison(result: dict[str, Any]) -> Iterator[str]:
    if result["examples"]:
        yield "Where they differ most:"
    for example in result["examples"]:
        yield f"  {short_path(example['where'])}: {example['label'][:_WIDTH]}"
        yield from (
            f"    {each['model']} ({each['score']:.3g}): {each['output'][:_WIDTH]}"
            for each in example["outputs"]
        )
    yield f"{result['metric']}, with 95% intervals by resampling each {result['resampled_by']}:"
    for each in result["models"]:
        yield f"  {each['model']}: {each['score']:.4g} ({each['low']:.4g} to {each['high']:.4g})"
    for each in result["pairs"]:
        yield (
            f"  {each['a']} minus {each['b']}: {each['difference']:+.3g} ({each['low']:+.3g} to "
            f"{each['high']:+.3g}), p = {each['p']:.2g}"
        )
    yield result["verdict"]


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
