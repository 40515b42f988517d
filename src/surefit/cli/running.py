"""What all verbs share: a console, refusals shown as problems, and settings among the arguments."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import typer

from surefit.core.files import to_json
from surefit.core.problems import Problem, SurefitError, first_line, refuse, verdict
from surefit.launch.exit_codes import REFUSED
from surefit.reporting.console import Console


@contextmanager
def console_for(job: str | None, json: bool) -> Iterator[Console]:
    """Shows a refusal as problems, and ends the command with its exit code."""
    with Console() as console:
        if job:
            console.greet(job)
        try:
            yield console
        except SurefitError as error:
            for problem in error.problems:
                console.show({"event": "problem", **problem.to_json()})
            with suppress(SurefitError, BrokenPipeError):  # The trouble may be with standard output.
                if json:
                    print_line(console, to_json(verdict([*console.warnings, *error.problems])))
            raise typer.Exit(REFUSED) from None
        except BrokenPipeError:  # As with `| head`: the reader has what it wants.
            raise typer.Exit from None


def split_keys(words: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Other words, and `key=value` settings. A file that exists is never taken for a setting."""
    others, keys = [], {}
    for word in words:
        key, equals, value = word.partition("=")
        if equals and re.fullmatch(r"[\w.-]+", key) and not os.path.exists(word):  # noqa: PTH110
            keys[key] = value
        else:
            others.append(word)
    return others, keys


def only_keys(words: Sequence[str]) -> dict[str, str]:
    others, keys = split_keys(words)
    if others:
        fix = "Write settings as key=value, with no spaces."
        problems = [Problem("usage", word, "this argument is not understood", fix) for word in others]
        raise SurefitError(*problems)
    return keys


def print_line(console: Console, line: str) -> None:
    with writing_to_standard_output(console):
        sys.stdout.write(line + "\n")


@contextmanager
def writing_to_standard_output(console: Console) -> Iterator[None]:
    try:
        with console.paused():
            yield
            sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        cause, fix = f"the results cannot be written: {first_line(error)}", "Free some space where they go."
        raise refuse("out-unusable", "standard output", cause, fix) from error
