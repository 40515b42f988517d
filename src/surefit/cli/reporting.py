"""The `report` verb."""

from pathlib import Path

from surefit.cli.running import print_line, run_verb
from surefit.core.files import to_json
from surefit.report.console import Console
from surefit.report.wording import printable


def report(path: Path, json: bool) -> int:
    def work(console: Console) -> int:
        from surefit.launch.control import open_run, run_status
        from surefit.report.page import write_page

        run = open_run(path)
        console.set_phase("writing the report")
        status = run_status(run)["status"]
        page = write_page(run, status)
        result = {"report": str(page.absolute()), "status": status}
        print_line(console, to_json(result) if json else printable(str(page)))
        return 0

    return run_verb("report", json, work)
