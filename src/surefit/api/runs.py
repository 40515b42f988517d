"""`status`, `stop` and `report`."""

from pathlib import Path
from typing import Any

from surefit.api.settings import Source
from surefit.launch.control import open_run, run_status, stop_run


def status(run: Source) -> dict[str, Any]:
    """Whether a run is running, stopped, done, failed or dead, and how far it is."""
    return run_status(open_run(Path(run)))


def stop(run: Source) -> dict[str, Any]:
    """Make a run save its work and stop, and wait for that. Returns its status."""
    stop_run(open_run(Path(run)))
    return status(run)


def report(run: Source) -> dict[str, Any]:
    """Write a run's report.html now, also while it trains. Returns its path as `report`, and the `status`."""
    from surefit.reporting.page import write_page

    state = status(run)["status"]
    return {"report": str(write_page(open_run(Path(run)), state).absolute()), "status": state}
