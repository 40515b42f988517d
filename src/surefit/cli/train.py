"""`train` and `check`, which take the same arguments."""

from contextlib import suppress
from typing import Annotated, Any

import typer

from surefit.cli.arguments import BatchSize, Device, Json, Langs, Precision, argument, flag
from surefit.cli.running import console_for, print_line, split_keys
from surefit.core.files import to_json
from surefit.core.problems import verdict
from surefit.core.shell import command
from surefit.launch.exit_codes import FAILED, REFUSED
from surefit.reporting.console import Console
from surefit.reporting.wording import program, short_path


def train_or_check(
    context: typer.Context,
    words: Annotated[
        list[str] | None,
        argument("TASK|FILE... [key=value...]", "A task such as asr, settings files, and any setting."),
    ] = None,
    model: Annotated[
        str | None, flag("--model", "NAME", "A hub name, a folder, an earlier run, or tiny.")
    ] = None,
    train: Annotated[
        list[str] | None, flag("--train", "PATH", "The training data; repeat it to mix several.")
    ] = None,
    valid: Annotated[
        list[str] | None,
        flag("--valid", "PATH", "The validation data. Default: its own split, or a part held out."),
    ] = None,
    langs: Langs = None,
    out: Annotated[str | None, flag("--out", "DIR", "The run folder. Default: runs/TASK.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start over; the old run is moved aside.")] = False,
    seed: Annotated[str | None, flag("--seed", "N", "Fixes all randomness.")] = None,
    epochs: Annotated[str | None, flag("--epochs", "N", "Length in passes over the data,")] = None,
    steps: Annotated[str | None, flag("--steps", "N", "or in updates,")] = None,
    time: Annotated[str | None, flag("--time", "10m", "or by the clock.")] = None,
    batch_size: BatchSize = None,
    lr: Annotated[str | None, flag("--lr", "RATE", "The peak learning rate.")] = None,
    device: Device = None,
    precision: Precision = None,
    procs: Annotated[
        str | None, flag("--procs", "N", "Processes here. Default: one per GPU, else 1.")
    ] = None,
    nodes: Annotated[str | None, flag("--nodes", "N", "The number of machines.")] = None,
    node_rank: Annotated[str | None, flag("--node-rank", "R", "This machine's number, from 0.")] = None,
    coordinator: Annotated[str | None, flag("--coordinator", "HOST:PORT", "Where node 0 is reached.")] = None,
    json: Json = False,
) -> int:
    flags = {name: value for name, value in context.params.items() if name not in ("words", "fresh", "json")}
    for name, paths in (("train", train or []), ("valid", valid or [])):
        flags[name] = list(paths) if len(paths) > 1 else next(iter(paths), None)
    with console_for(context.info_name, json) as console:
        from surefit.api.settings import overrides, training_settings

        sources, keys = split_keys(words or [])
        settings = training_settings(sources, overrides(flags, keys))
        if context.info_name == "check":
            from surefit.api.check import run_checks

            result = run_checks(settings, fresh, console)
            line = "Ready to train." if result["ok"] else "Not ready: see the errors above."
            print_line(console, to_json(result) if json else line)
            return 0 if result["ok"] else REFUSED
        code, summary = run_training(settings, fresh, json, console)
        if code == 0:
            use = command(*program(), "predict", short_path(summary["model"]))
            console.say(f"To use it: {use} INPUT")
        return code


def run_training(settings: Any, fresh: bool, json: bool, console: Console) -> tuple[int, dict[str, Any]]:
    from surefit.launch.supervise import supervise

    outcome = supervise(settings, fresh, console)
    if json:
        summary = {} if outcome.code == REFUSED else outcome.summary
        failure = verdict(outcome.problems) if outcome.code in (FAILED, REFUSED) else {}
        with suppress(BrokenPipeError):
            print_line(console, to_json(summary | failure))
    return outcome.code, outcome.summary
