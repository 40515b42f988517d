"""`audit`."""

from typing import Annotated

from surefit.cli.arguments import Data, Device, Json, Keys, Langs, Model, Precision, flag
from surefit.cli.running import console_for, only_keys, print_line
from surefit.core.files import to_json
from surefit.reporting.wording import printable, short_path

_DOUBTS_SHOWN, _WIDTH = 20, 200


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
            f"To go through them, open {out}/{PAGE}"
            if out
            else "--out DIR writes a page to go through them on."
        )
        return 0
