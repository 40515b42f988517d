"""A notebook's cell: plain lines, and one progress display that is redrawn in its place."""

import html
import sys
from typing import Any


class Cell:
    """It stands where a `Terminal` would."""

    def __init__(self) -> None:
        self._display: Any = None
        self._shown = ""

    def print(self, line: str, style: str | None) -> None:
        """On standard output, since a notebook shows standard error as if it were all errors."""
        sys.stdout.write(line + "\n")
        sys.stdout.flush()

    def update(self, progress: str, done: float | None, phase: str) -> None:
        from IPython.display import display

        bar = "" if done is None else f'<progress value="{done:.3f}" style="width: 24em"></progress>'
        text = "\n".join(filter(None, (progress, phase)))
        if text != self._shown:
            self._shown = text
            content = {"text/html": f"{bar}<pre>{html.escape(text)}</pre>", "text/plain": text}
            if self._display:
                self._display.update(content, raw=True)
            else:
                self._display = display(content, raw=True, display_id=True)

    def clear(self) -> None:
        if self._display:
            self._shown = ""
            self._display.update({"text/plain": "", "text/html": ""}, raw=True)


def open_cell() -> Cell | None:
    """In Jupyter, Colab and Kaggle, a kernel has replaced the standard streams."""
    return Cell() if type(sys.stdout).__module__.startswith("ipykernel") else None
