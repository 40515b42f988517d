"""`demo`."""

from typing import Annotated

import typer

from surefit.cli.arguments import Device, Json, Keys, argument, flag
from surefit.cli.running import console_for, only_keys
from surefit.cli.train import run_training
from surefit.core.shell import command
from surefit.reporting.wording import program, short_path


def demo(
    task: Annotated[str, argument("[TASK]", "Default: asr.")] = "asr",
    keys: Keys = None,
    model: Annotated[str | None, flag("--model", "NAME", "Another model; `tiny` needs no download.")] = None,
    out: Annotated[str | None, flag("--out", "DIR", "The run folder. Default: runs/demo-TASK.")] = None,
    device: Device = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start over.")] = False,
    json: Json = False,
) -> int:
    """Run a whole job on small built-in data."""
    if "=" in task:
        task, keys = "asr", [task, *(keys or [])]
    with console_for(f"demo {task}", json) as console:
        from surefit.api.demo import prepare_demo
        from surefit.api.settings import overrides

        given = overrides({"model": model, "out": out, "device": device}, only_keys(keys or []))
        job, settings = prepare_demo(task, given, console.reporter())
        console.say(job.about)
        code, _ = run_training(settings, fresh, json, console)
        if code == 0:
            run, inputs = short_path(settings.run.out), map(short_path, job.predict)
            console.say("Next, try it:")
            console.say(f"  {command(*program(), 'predict', run, *inputs)}")
        return code
