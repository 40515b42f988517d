"""What each verb prints, and its exit code. The slow imports come after the first line."""

import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from surefit.core.files import to_json
from surefit.core.problems import Problem, SurefitError, nearest, refuse, verdict
from surefit.core.units import show_duration
from surefit.report.console import Console
from surefit.report.wording import command, metrics_text, printable, program, sample_lines, short_path

Flags = Mapping[str, Any]
_REFUSED = 2


def train(words: Sequence[str], flags: Flags, fresh: bool, json: bool) -> int:
    def work(console: Console) -> int:
        code, summary = _train(_training_settings(words, flags), fresh, json, console)
        if code == 0:
            console.say(
                printable(f"To use it: {command(*program(), 'predict', short_path(summary['model']))} INPUT")
            )
        return code

    return _run("train", json, work)


def check(words: Sequence[str], flags: Flags, fresh: bool, json: bool) -> int:
    def work(console: Console) -> int:
        from surefit.api.checking import run_checks

        result = run_checks(_training_settings(words, flags), fresh, console)
        if json:
            _print(console, to_json(result))
        else:
            _print(console, "Ready to train." if result["ok"] else "Not ready: see the errors above.")
        return 0 if result["ok"] else _REFUSED

    return _run("check", json, work)


def demo(task: str, words: Sequence[str], flags: Flags, fresh: bool, json: bool) -> int:
    def work(console: Console) -> int:
        from surefit.api.demo import prepare_demo
        from surefit.api.settings import overrides

        job, settings = prepare_demo(task, overrides(flags, _only_keys(words)), console.reporter())
        console.say(job.about)
        code, _ = _train(settings, fresh, json, console)
        if code == 0:
            run, inputs = short_path(settings.run.out), map(short_path, job.predict)
            console.say("Next, try it:")
            console.say(printable(f"  {command(*program(), 'predict', run, *inputs)}"))
        return code

    return _run(f"demo {task}", json, work)


def evaluate(model: str, data: str, words: Sequence[str], flags: Flags, json: bool) -> int:
    def work(console: Console) -> int:
        from surefit.api.settings import overrides
        from surefit.api.using import OpenModel

        scores, samples = OpenModel(model, overrides(flags, _only_keys(words)), console.reporter()).evaluate(
            data
        )
        for line in sample_lines(samples):
            console.say(printable(line))
        _print(console, to_json(scores) if json else printable(metrics_text(scores)))
        return 0

    return _run("eval", json, work)


def predict(
    model: str, words: Sequence[str], texts: Sequence[str], out: str | None, flags: Flags, json: bool
) -> int:
    def work(console: Console) -> int:
        from surefit.api.settings import overrides
        from surefit.api.using import PREDICTIONS, OpenModel

        inputs, keys = _split(words)
        opened = OpenModel(model, overrides(flags, keys), console.reporter())
        if not inputs and not texts:
            if opened.task.unit != "tokens" or sys.stdin is None or sys.stdin.isatty():
                raise refuse(
                    "usage", "predict", "there is no input", "Give a file, or for text --text or `-`."
                )
            inputs = ["-"]
        failed = False
        for result in opened.predict(inputs, texts, out):
            failed |= "error" in result
            names_input = opened.task.unit != "tokens" and [result["input"]] != inputs
            _print(console, to_json(result) if json else _result_line(result, names_input))
        if out:
            console.say(printable(f"The results are in {Path(out) / PREDICTIONS}"))
        return _REFUSED if failed else 0

    return _run("predict", json, work)


def status(path: Path, json: bool) -> int:
    def work(console: Console) -> int:
        from surefit.launch.control import open_run, run_status

        state = run_status(open_run(path))
        _print(console, to_json(state) if json else printable(_status_line(state)))
        return 0

    return _run(None, json, work)


def stop(path: Path, json: bool) -> int:
    def work(console: Console) -> int:
        from surefit.launch.control import open_run, stop_run

        run = open_run(path)
        console.set_phase("waiting for the run to save and stop", announce=run.is_busy())
        stop_run(run)
        return 0

    return _run(None, json, work) or status(path, json)


def misuse(error: Any, json: bool) -> int:
    """A command line that could not be parsed."""
    context = error.ctx
    where = context.command_path if context else "surefit"
    cause, fix = error.format_message(), f"See `{where} --help`."
    if option := getattr(error, "option_name", None):
        options = (
            [name for parameter in context.command.params for name in parameter.opts if name[0] == "-"]
            if context
            else []
        )
        if option not in options and options:
            cause = f"there is no flag {option}"
            guess = _FOREIGN_FLAGS.get(option) or nearest(option, options)
            if "." in option:
                fix = f"Settings take no dashes: write {option.lstrip('-')}=VALUE."
            elif guess in options:
                fix = f"Did you mean {guess}? {fix}"

    def work(console: Console) -> int:
        raise refuse("usage", where, cause, fix)

    return _run(None, json, work)


_FOREIGN_FLAGS = {
    "--gpus": "--procs",
    "--gpu": "--device",
    "--learning-rate": "--lr",
    "--output-dir": "--out",
    "--fp16": "--precision",
    "--bf16": "--precision",
}


def _run(job: str | None, json: bool, work: Callable[[Console], int]) -> int:
    with Console() as console:
        if job:
            console.greet(job)
        try:
            return work(console)
        except SurefitError as error:
            for problem in error.problems:
                console.show({"event": "problem", **problem.to_json()})
            if json:
                _print(console, to_json(verdict([*console.warnings, *error.problems])))
            return _REFUSED
        except BrokenPipeError:  # As with `| head`: the reader has what it wants.
            return 0


def _train(settings: Any, fresh: bool, json: bool, console: Console) -> tuple[int, dict[str, Any]]:
    from surefit.launch.supervise import supervise

    outcome = supervise(settings, fresh, console)
    if json:
        summary = {} if outcome.code == _REFUSED else outcome.summary
        with suppress(OSError):
            _print(
                console, to_json(summary | verdict(outcome.problems) if outcome.code in (1, 2) else summary)
            )
    return outcome.code, outcome.summary


def _training_settings(words: Sequence[str], flags: Flags) -> Any:
    from surefit.api.settings import overrides, training_settings

    sources, keys = _split(words)
    return training_settings(sources, overrides(flags, keys))


def _split(words: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Other words, and `key=value` settings. A file that exists is never taken for a setting."""
    others, keys = [], {}
    for word in words:
        key, equals, value = word.partition("=")
        if equals and re.fullmatch(r"[\w.-]+", key) and not os.path.exists(word):  # noqa: PTH110
            keys[key] = value
        else:
            others.append(word)
    return others, keys


def _only_keys(words: Sequence[str]) -> dict[str, str]:
    others, keys = _split(words)
    if others:
        fix = "Write settings as key=value, with no spaces."
        raise SurefitError(
            *(Problem("usage", word, "this argument is not understood", fix) for word in others)
        )
    return keys


def _print(console: Console, line: str) -> None:
    with console.paused():
        sys.stdout.write(line + "\n")
        sys.stdout.flush()


def _result_line(result: Mapping[str, Any], names_input: bool) -> str:
    if "audio" in result:
        return printable(str(result["audio"]))
    if "text" not in result and "error" not in result:
        return to_json(result)
    text = printable(result.get("text", ""))
    return f"{printable(str(result['input']))}\t{text}" if names_input else text


def _status_line(state: Mapping[str, Any]) -> str:
    line = f"{state['status']}: step {state['step']}" + (
        f" of {state['planned_steps']}" if state["planned_steps"] else ""
    )
    if state["status"] == "running":
        left = "" if state["seconds_left"] is None else f", {show_duration(state['seconds_left'])} left"
        return line + left + (f" (now {state['phase']})" if state["phase"] else "")
    if state["status"] == "done":
        return f"{line}; {metrics_text(state['metrics'])}"
    why = {"dead": " Its process ended without warning.", "failed": " log.txt says why."}.get(
        state["status"], ""
    )
    return f"{line}.{why} The same train command goes on from step {state['saved_step']}."
