"""The live display at the bottom of a terminal."""

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text


class Terminal:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._live = Live(
            console=console, transient=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
        )

    def print(self, line: str, style: str | None) -> None:
        self._console.print(Text(line, style or ""), soft_wrap=True)

    def update(self, progress: str, done: float | None, phase: str) -> None:
        rows: list[RenderableType] = []
        if done is not None:
            rows += [ProgressBar(total=1, completed=done, width=min(self._console.width, 72)), Text()]
        if progress:
            rows.append(Text(progress, "bold", no_wrap=True, overflow="ellipsis"))
        rows.append(Text(phase, "dim", no_wrap=True, overflow="ellipsis"))
        self._live.start()
        self._live.update(Group(*rows), refresh=True)

    def clear(self) -> None:
        self._live.stop()

    close = clear


def open_terminal() -> Terminal | None:
    console = Console(stderr=True)
    return Terminal(console) if console.is_interactive else None
