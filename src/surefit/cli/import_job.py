"""`import`: every old setting, under what became of it."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from surefit.cli.arguments import Json, argument, flag
from surefit.cli.running import console_for, print_line
from surefit.core.files import to_json
from surefit.core.shell import command
from surefit.reporting.wording import printable, program, short_path

_STATUSES = ("carried", "changed", "unsupported")
_WIDTH = 110
_LONGEST_VALUE = 70


def import_job(
    words: Annotated[
        list[str] | None, argument("CONFIG | -- OLD COMMAND LINE", "Another toolkit's config or command.")
    ] = None,
    out: Annotated[str | None, flag("--out", "FILE", "The settings file to write.")] = None,
    json: Json = False,
) -> int:
    """Turn a job from another toolkit into surefit's settings."""
    with console_for("import", json) as console:
        from surefit.importers import import_job as translate_job
        from surefit.importers.places import plain

        result = translate_job(words or [], None if out is None else Path(plain(out)))
        for line in [to_json(result)] if json else map(printable, _listing(result["settings"])):
            print_line(console, line)
        for problem in result["problems"]:
            console.show({"event": "problem", **problem})
        config, statuses = short_path(result["config"]), [each["status"] for each in result["settings"]]
        counts = ", ".join(f"{statuses.count(status)} {status}" for status in _STATUSES)
        lines = (
            f"Wrote {config}, a job for {result['task']} from {result['toolkit']}: {counts}.",
            "What the old job left at its defaults now has surefit's, fitted to the model and the data.",
            f"Next: {command(*program(), 'check', config)}",
        )
        for line in lines:
            console.say(line)
        return 0


def _listing(settings: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    for status in _STATUSES:
        # Settings that met the same fate are listed together.
        groups: dict[tuple[str, str], list[str]] = {}
        for setting in (each for each in settings if each["status"] == status):
            to = ", ".join(f"{key}={_shown(value, 1000)}" for key, value in setting["to"].items())
            is_switch = setting["value"] is True and setting["name"].startswith("-")
            old = setting["name"] if is_switch else f"{setting['name']}={_shown(setting['value'])}"
            groups.setdefault((to, setting["why"]), []).append(old)
        if groups:
            yield f"{status.title()}:"
            for (to, why), names in sorted(groups.items(), key=lambda group: not group[0][0]):
                parts = [*(f"{name}," for name in names[:-1]), names[-1]]
                yield from _filled([*parts, f"-> {to}"] if to else parts)
                yield from textwrap.wrap(
                    why, _WIDTH, initial_indent=" " * 6, subsequent_indent=" " * 6, break_on_hyphens=False
                )
            yield ""


def _filled(parts: list[str]) -> Iterator[str]:
    """Lines that break only between parts."""
    line = " "
    for part in parts:
        if len(line) + len(part) >= _WIDTH and line.strip():
            yield line
            line = " "
        line += f" {part}"
    yield line


def _shown(value: Any, longest: int = _LONGEST_VALUE) -> str:
    if isinstance(value, list):
        text = f"[{', '.join(_shown(item, longest) for item in value)}]"
    else:
        text = value if isinstance(value, str) and value else to_json(value)
    return text if len(text) <= longest else f"{text[: longest // 2]}...{text[-longest // 2 :]}"
