"""`explain`."""

import shutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from surefit.cli.arguments import Json, argument
from surefit.cli.running import console_for, print_line
from surefit.core.files import to_json
from surefit.core.problems import refuse
from surefit.logs.explanation import EMPTY, Explanation, Finding, RootFailure
from surefit.reporting.console import Console
from surefit.reporting.wording import printable

_WIDEST = 110
_WITHOUT_A_FINDING = {
    "finished": "No problem found.",
    "training": (
        "No error in this log. It ends in mid-training: the job is still going, hangs, or was stopped from "
        "outside."
    ),
    "unknown": (
        "No error in this log, and no sign that the job finished. If it failed, give the whole log, with "
        "`2>&1`."
    ),
    "failed": "No known cause. The job failed, but this log shows only what followed.",
}
_DURING = {
    "importing": "while importing its modules",
    "settings": "while reading its settings",
    "data": "while reading its data",
    "loading weights": "while loading weights",
    "training": "in training or evaluation",
    "saving": "while saving",
}


def explain(
    log: Annotated[str, argument("LOG", "A log file, a run folder, or - for standard input.")],
    json: Json = False,
) -> int:
    """Find a failure's cause and fix in a training log, also another toolkit's."""
    with console_for(None, json) as console:
        from surefit.diagnose.explain import explain_path

        console.set_phase("reading the log")
        source, explanation = ("-", _explain_input(console)) if log == "-" else explain_path(Path(log))
        if json:
            print_line(console, to_json({**explanation.to_json(), "log": str(source)}, ascii_only=True))
        else:
            heading = [] if log == "-" or Path(log) == source else [printable(f"From {source}"), ""]
            print_line(console, "\n".join([*heading, *_answer(explanation)]).rstrip())
        return 0


def _explain_input(console: Console) -> Explanation:
    from surefit.diagnose.explain import explain_stream

    if sys.stdin is None:
        raise refuse("usage", "explain", "there is no standard input", "Give the path of a log.")
    if typed := sys.stdin.isatty():
        end = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
        console.say(f"Paste the log, then press {end}.")
    with console.paused() if typed else nullcontext():
        return explain_stream(sys.stdin.buffer, "standard input")


def _answer(explanation: Explanation) -> Iterator[str]:
    findings, error = explanation.findings, explanation.first_error
    if error:
        yield f"No known cause. The first real error is on line {error.line:,}:"
        yield from (f"  > {printable(error.text)}", *_place(explanation.failure), "")
    elif not findings and EMPTY not in explanation.notes:
        yield from (_wrapped(_WITHOUT_A_FINDING[explanation.status], ""), "")
    for number, finding in enumerate(findings):
        title = "Cause" if finding.severity == "error" else "Problem"
        title = title if finding.confidence == "known" else f"Likely {title.lower()}"
        yield from _finding("Also" if number or error else title, finding)
    for role, title in (("secondary", "Secondary errors, not the cause:"), ("harmless", "Harmless:")):
        if items := [item for item in explanation.noise if item.role == role]:
            yield title
            for item in items:
                yield f"  line {item.line:,}: {printable(item.text)}"
                yield _wrapped(item.why, "    ")
            yield ""
    yield from (_wrapped(note, "") for note in explanation.notes)


def _place(failure: RootFailure | None) -> Iterator[str]:
    if failure and failure.stage:
        yield f"  The job failed {_DURING[failure.stage]}."
    if failure and failure.own_frame:
        yield f"  The last frame outside installed packages: {printable(failure.own_frame)}"


def _finding(title: str, finding: Finding) -> Iterator[str]:
    yield f"{title}: {finding.id}" + (f", on line {finding.line:,}" if finding.line else "")
    if finding.text and finding.cause not in finding.text:
        yield f"  > {printable(finding.text)}"
    yield _wrapped(finding.cause, "  ")
    yield from (_wrapped(f"Fix: {finding.fix}", "  "), "")


def _wrapped(text: str, indent: str) -> str:
    return textwrap.fill(
        printable(text),
        min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST),
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
