"""`doctor` and `explain`, as functions."""

import os
from pathlib import Path
from typing import Any

from surefit.api.settings import Source
from surefit.reporting.console import Console


def doctor(*, train: bool = False) -> dict[str, Any]:
    """Test this machine. Returns `ok`, `problems`, and what was found as `plan`."""
    from surefit.diagnose.doctor import examine

    with Console() as console:
        return examine(console.reporter(), train=train)


def explain(log: Source) -> dict[str, Any]:
    """A failure's cause and fix, from a training log or a run folder."""
    from surefit.diagnose.explain import explain_path

    source, explanation = explain_path(Path(os.path.expanduser(log)))  # noqa: PTH111
    return {**explanation.to_json(), "log": str(source)}
