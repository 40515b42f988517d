"""Asking a run how it stands, or to stop, from another process or another machine."""

import os
import time
from pathlib import Path
from typing import Any

from surefit.core.problems import first_line, refuse
from surefit.core.run_folder import RunFolder


def open_run(path: Path) -> RunFolder:
    run = RunFolder(os.path.expanduser(path))  # noqa: PTH111
    if not run.is_run():
        raise refuse("run-not-found", path, "this is not a run folder", "Give the folder that --out named.")
    return run


def run_status(run: RunFolder) -> dict[str, Any]:
    busy = run.is_busy()
    summary, live = run.read(run.summary), run.read(run.live)
    saved = max((step for step, _ in run.saved_steps()), default=0)
    status = summary.get("status", "dead")
    # A supervisor that ended in order removed its state, and left a final status.
    if busy or status == "running":
        status = "running" if busy else "dead"
    step = summary.get("steps", saved)
    if status == "running":
        step = live.get("step") or saved
    elif status == "dead":
        step = max(live.get("step", 0), saved)
    return {
        "status": status,
        "step": step,
        "planned_steps": live.get("planned_steps") or summary.get("planned_steps"),
        "saved_step": saved,
        "seconds_left": live.get("seconds_left") if busy else None,
        "phase": live.get("phase") if busy else None,
        "metrics": summary.get("metrics", {}),
        "model": str(run.model) if run.model.exists() else None,
    }


def stop_run(run: RunFolder) -> None:
    """Returns when the run has saved and ended. A file carries the request, so it works on any system."""
    while run.is_busy():
        try:
            run.stop_request.touch()
        except OSError as error:
            cause = f"the request cannot be written: {first_line(error)}"
            raise refuse("out-unusable", run.path, cause, "Press Ctrl-C in the run's terminal.") from error
        time.sleep(0.2)
    run.stop_request.unlink(missing_ok=True)
