"""A terminal: lines fitted to its width, and the live display at the bottom."""

import re

from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

_LABEL = re.compile(r"  (?:fix: |(?:truth|output|before|after) +|[a-z ]{10} (?=\S))")
# A command stays on one line, so that it can be copied. Without quotes, it runs to the end of the text.
_WORD = re.compile(r"\s*(?:\S*`[^`]*`\S*|(?:\S*surefit [a-z]+|(?:uv |\S+ -m )?pip install) .*|\S+)")
_FIELD = re.compile(r"\s*\S+(?: \S+)*")


def fitted(line: str, width: int) -> list[str]:
    """Broken between words, with the rest indented under the text that follows a label."""
    if cell_len(line) <= width:
        return [line]
    label = match[0] if (match := _LABEL.match(line)) else ""
    # Two spaces set fields apart, as in "wer 0.5  cer 0.2", and a field is best kept whole.
    fields = _FIELD.findall(line[len(label) :])
    indent = " " * (len(label) or 2)
    room = width - len(indent)
    parts = [
        part
        for field in fields
        for part in ([field] if len(fields) > 1 and cell_len(field.strip()) <= room else _WORD.findall(field))
    ]
    rows = [label + "".join(parts[:1])]
    for part in parts[1:]:
        if cell_len(rows[-1] + part) <= width:
            rows[-1] += part
        else:
            rows.append(indent + part.lstrip())
    return rows


class Terminal:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._live = Live(
            console=console, transient=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
        )

    def print(self, line: str, style: str | None) -> None:
        rows = [row for part in line.split("\n") for row in fitted(part, self._console.width)]
        self._console.print(Text("\n".join(rows), style or ""), soft_wrap=True)

    def update(self, progress: str, done: float | None, phase: str) -> None:
        width = self._console.width
        rows: list[RenderableType] = []
        if done is not None:
            rows += [ProgressBar(total=1, completed=done, width=min(width, 72)), Text()]
        if progress:
            rows += [Text(row.strip(), "bold") for row in fitted(progress, width)]
        rows += [Text(row, "dim") for row in fitted(phase, width)]
        self._live.start()
        self._live.update(Group(*rows), refresh=True)

    def clear(self) -> None:
        self._live.stop()


def open_terminal() -> Terminal | None:
    console = Console(stderr=True)
    return Terminal(console) if console.is_interactive else None
