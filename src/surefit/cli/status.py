"""`status` and `stop`."""

from collections.abc import Mapping
from typing import Any

from surefit.cli.arguments import Json, Run
from surefit.cli.running import console_for, print_line
from surefit.core.files import to_json
from surefit.core.units import show_duration
from surefit.reporting.wording import metrics_text, printable

_WHY = {"dead": " Its process ended without warning.", "failed": " log.txt says why."}


def status(run: Run, json: Json = False) -> int:
    """Say whether a run is running, stopped, done, failed or dead, and how far it is."""
    with console_for(None, json) as console:
        from surefit.launch.control import open_run, run_status

        state = run_status(open_run(run))
        print_line(console, to_json(state) if json else printable(_status_line(state)))
        return 0


def stop(run: Run, json: Json = False) -> int:
    """Make a run save its work and stop."""
    with console_for(None, json) as console:
        from surefit.launch.control import open_run, stop_run

        folder = open_run(run)
        console.set_phase("waiting for the run to save and stop", announce=folder.is_busy())
        stop_run(folder)
    return status(run, json)


def _status_line(state: Mapping[str, Any]) -> str:
    planned = f" of {state['planned_steps']}" if state["planned_steps"] else ""
    line = f"{state['status']}: step {state['step']}{planned}"
    if state["status"] == "running":
        left = "" if state["seconds_left"] is None else f", {show_duration(state['seconds_left'])} left"
        return line + left + (f" (now {state['phase']})" if state["phase"] else "")
    if state["status"] == "done":
        return f"{line}; {metrics_text(state['metrics'])}"
    why = _WHY.get(state["status"], "")
    resumes = f"goes on from step {state['saved_step']}" if state["saved_step"] else "starts it again"
    return f"{line}.{why} The same train command {resumes}."
