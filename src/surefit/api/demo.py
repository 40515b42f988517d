"""`demo`: a task's own small job."""

from pathlib import Path
from typing import Any

from surefit.api.settings import Keys, overrides, training_settings
from surefit.api.train import train_with
from surefit.core.environment import prepare_for_torch
from surefit.core.files import writing
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer
from surefit.core.run_folder import RunFolder
from surefit.core.settings import Settings
from surefit.core.written import WrittenFiles, move_out
from surefit.registry import demo_writer
from surefit.reporting.console import Console
from surefit.task import Demo


def demo(task: str = "asr", *, settings: Keys = None, fresh: bool = False, **flags: Any) -> dict[str, Any]:
    """Train on small built-in data, and return the run's summary."""
    with Console() as console:
        _, resolved = prepare_demo(task, overrides(flags, settings), console.reporter())
    return train_with(resolved, fresh)


def prepare_demo(task: str, given: Layer, reporter: Reporter) -> tuple[Demo, Settings]:
    """Write the data into the run folder, where the user can look at it and copy its form."""
    prepare_for_torch()
    write_data = demo_writer(task)
    out = Path(given.values.get("run.out") or f"runs/demo-{task}").expanduser()
    reporter.phase("writing the demo's data")
    RunFolder(out).check_usable()
    folder = out.absolute() / "demo-data"
    with writing(out, "the demo's data"):
        folder.mkdir(parents=True, exist_ok=True)
        move_out(written := WrittenFiles(folder), reporter.problem)
        demo = write_data(folder)
        written.add_all()
    return demo, training_settings([task], Layer({**demo.settings, "run.out": out}), given)
