"""`doctor`."""

from typing import Annotated

import typer

from surefit.cli.arguments import Json
from surefit.cli.running import console_for, print_line
from surefit.core.files import to_json
from surefit.launch.exit_codes import REFUSED
from surefit.reporting.wording import lines_for, printable


def doctor(
    train: Annotated[bool, typer.Option("--train", help="Also train each task for a few seconds.")] = False,
    json: Json = False,
) -> int:
    """Test this machine. The output is fit to paste into a bug report."""
    with console_for("doctor", json) as console:
        from surefit.diagnose.doctor import examine, report_lines

        result = examine(console.reporter(), train=train)
        events = [{"event": "problem", **problem} for problem in result["problems"]]
        if json:
            for event in events:
                console.show(event)
            print_line(console, to_json(result))
        else:
            # The problems are part of the report, so they go wherever it is piped.
            lines = [*map(printable, report_lines(result["plan"])), ""]
            lines += [line for event in events for line in lines_for(event)]
            last = "This machine is ready to train." if result["ok"] else "Not ready: see the errors above."
            print_line(console, "\n".join([*lines, last]))
        return 0 if result["ok"] else REFUSED
