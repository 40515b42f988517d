"""`report`."""

from surefit.cli.arguments import Json, Run
from surefit.cli.running import console_for, print_line
from surefit.core.files import to_json
from surefit.reporting.wording import printable


def report(run: Run, json: Json = False) -> int:
    """Write a run's report.html now, also while it trains."""
    with console_for("report", json) as console:
        from surefit.api import runs

        console.set_phase("writing the report")
        result = runs.report(run)
        print_line(console, to_json(result) if json else printable(str(run / "report.html")))
        return 0
