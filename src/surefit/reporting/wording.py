"""Events as lines of text, for the console and the log alike."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from surefit.core.problems import Problem
from surefit.core.reporter import Event
from surefit.core.units import counted, show_bytes, show_duration

_SAMPLE_WIDTH = 200
# Control characters, and the marks that reorder the rest of a line.
_UNSAFE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """One line in which nothing can command the terminal."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def program() -> list[str]:
    """How to call surefit from the user's shell, where its environment may not be activated."""
    scripts = Path(sys.executable).parent
    if any(Path(folder) == scripts for folder in os.get_exec_path()):
        return ["surefit"]
    script = scripts / "surefit"
    if script.exists() or script.with_suffix(".exe").exists():
        return [short_path(script)]
    return [short_path(sys.executable), "-m", "surefit"]


def short_path(path: object) -> str:
    """Paths below the working folder, without it."""
    try:
        here = str(Path.cwd()) + os.sep
    except OSError:
        return str(path)
    return re.sub(rf"(?<![^\s(]){re.escape(here)}", "", str(path)) if len(here) > 4 else str(path)


def metrics_text(metrics: Mapping[str, Any]) -> str:
    return "  ".join(f"{name} {_number(value)}" for name, value in metrics.items())


def step_text(event: Event, loss: float, speed: float, unit: str) -> str:
    total = f"/{event['steps']}" if event["steps"] else ""
    pace = f"{speed:,.1f} s of audio/s" if unit == "seconds" else f"{speed:,.0f} {unit}/s"
    left = show_duration(event["seconds_left"])
    return f"step {event['step']}{total}  loss {loss:.4g}  lr {event['lr']:.1e}  {pace}  {left} left"


def lines_for(event: Event) -> list[str]:
    match event["event"]:
        case "note":
            lines = short_path(event["text"]).split("\n")
        case "problem":
            problem = Problem.from_json(event)
            what = f"{problem.severity}: {problem.where}: {problem.cause} [{problem.id}]"
            lines = [short_path(what), short_path(f"  fix: {problem.fix}")]
        case "plan":
            lines = ["Plan", *(f"  {label:<11}{text}" for label, text in plan_rows(event))]
        case "start" if event["step"]:
            lines = [f"Resuming from step {event['step']}."]
        case "eval":
            lines = _evaluation(event)
        case "checkpoint":
            lines = [f"Saved a checkpoint at step {event['step']}."]
        case "end":
            lines = _ending(event)
        case _:
            lines = []
    return [printable(line) for line in lines]


def _number(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else "nan" if value is None else str(value)


def plan_rows(plan: Event) -> list[tuple[str, str]]:
    """The plan for a model's config alone has no job in it, and those of earlier versions have no memory."""
    trained, weights = plan["trainable_parameters"], f"{_millions(plan['parameters'])} weights"
    if trained != plan["parameters"]:
        weights += f", {_millions(trained)} of them trained"
    return [
        ("model", f"{short_path(plan['model'])} ({weights})"),
        *(_job_rows(plan) if "steps" in plan else ()),
        *([("memory", _memory_text(plan))] if "memory" in plan else ()),
        *(("" if number else "automatic", line) for number, line in enumerate(_choice_lines(plan))),
    ]


def _memory_text(plan: Event) -> str:
    parts = ", ".join(f"{name} {show_bytes(size)}" for name, size in plan["memory"].items() if size)
    peak, limit = show_bytes(plan["peak_memory_bytes"]), show_bytes(plan["memory_limit_bytes"])
    return f"about {peak} of {limit} at the peak: {parts}"


def _job_rows(plan: Event) -> list[tuple[str, str]]:
    size = f"{plan['train_size']:,.0f} {plan['unit']}"
    if plan["unit"] == "seconds":
        size = f"{show_duration(plan['train_size'])} of audio"
    training = f"{counted(plan['train_examples'], 'example')} ({size})"
    if plan["unit"] == "images":
        training = counted(plan["train_examples"], "image")
    source = f"from {short_path(plan['valid_source'])}"
    if plan["valid_source"] == "held out":
        source = "held out from the training data"
    processes = counted(plan["world_size"], "process", "processes")
    backend = f" over {plan['backend']}" if plan["backend"] else ""
    batch = counted(round(plan["examples_per_step"]), "example")
    epochs = f"{plan['epochs']:,.0f}" if plan["epochs"] >= 100 else f"{plan['epochs']:.3g}"
    epochs += " epoch" if epochs == "1" else " epochs"
    about = "about " if plan.get("by_the_clock") else ""
    updates = f"{about}{plan['steps']:,} ({epochs}), about {batch} each, peak rate {plan['lr']:g}"
    resumed = f", going on from step {plan['resume_step']}" if plan["resume_step"] else ""
    example = (plan["example"] or "").splitlines()
    seconds = plan["estimated_seconds"]
    return [
        ("training", training),
        ("validation", f"{counted(plan['valid_examples'], 'example')} {source}"),
        *(("" if number else "example", line) for number, line in enumerate(example)),
        ("device", f"{plan['device']} ({plan['device_name']}), {processes}{backend}"),
        ("precision", f"{plan['precision']}: {plan['precision_reason']}"),
        ("updates", updates + resumed),
        ("time", "not known without the device" if seconds is None else f"about {show_duration(seconds)}"),
        ("run folder", short_path(plan["out"])),
    ]


def _choice_lines(plan: Event) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for key, choice in plan.get("choices", {}).items():
        value = choice["value"]
        text = str(value).lower() if isinstance(value, bool) else _number(value)
        if key != "hardware.precision":  # It has a row of its own.
            by_reason.setdefault(choice["reason"], []).append(f"{key}={short_path(text)}")
    return [f"{', '.join(values)}: {reason}" for reason, values in by_reason.items()]


def _millions(count: int) -> str:
    return f"{count / 1e6:.1f}M" if count >= 100_000 else f"{count:,}"


def sample_lines(samples: list[dict[str, str]]) -> list[str]:
    def cut(text: str) -> str:
        return text if len(text) <= _SAMPLE_WIDTH else text[:_SAMPLE_WIDTH] + "..."

    lines = []
    for sample in samples:
        lines += [f"  truth   {cut(sample['truth'])}", f"  output  {cut(sample['output']) or '(nothing)'}"]
    return lines


def _evaluation(event: Event) -> list[str]:
    when = f"Step {event['step']}" if event["step"] else "Before training"
    if "averaged" in event:
        when = f"Average of steps {', '.join(map(str, event['averaged']))}"
    lines = [f"{when}: {metrics_text(event['metrics'])}" + ("  (best so far)" if event["best"] else "")]
    if event.get("files"):
        lines.append(f"  wrote {event['files'][0].rpartition('/')[0]} in the run folder")
    return lines + sample_lines(event["samples"])


def _ending(event: Event) -> list[str]:
    steps, model = event["steps"], event["model"]
    if event["status"] == "done":
        lines = [f"Done after {counted(steps, 'step')}."]
        if event["before"]:
            lines.append(f"  before  {metrics_text(event['before'])}")
        if event["metrics"]:
            step = event["best_step"]
            best = f"(the best, at step {step})" if step else "(the starting weights: no step did better)"
            lines.append(f"  after   {metrics_text(event['metrics'])}  {best}")
        if lm := event.get("language_model"):
            fate = "which is kept" if lm["kept"] else "which does not help, and is left out"
            lines.append(f"  after   {metrics_text(lm['with'])}  (with the language model, {fate})")
    elif event["refused"]:
        return ["Refused; nothing was trained."]
    else:
        saved = f"Step {steps} is saved; the same command goes on from there."
        lines = [f"{event['status'].capitalize()}. {saved if steps else 'There is no checkpoint yet.'}"]
    return [*lines, f"The model is in {short_path(model)}"] if model else lines
