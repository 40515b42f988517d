"""The Python API. Each function returns what its verb prints with `--json`, and shows progress on stderr."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from surefit.api.checking import run_checks
from surefit.api.settings import Source, overrides, training_settings
from surefit.api.using import OpenModel
from surefit.core.problems import SurefitError, verdict
from surefit.core.reporter import Reporter
from surefit.launch.node import FAILED, REFUSED
from surefit.launch.signals import INTERRUPTED
from surefit.launch.supervise import supervise
from surefit.report.console import Console

Keys = Mapping[str, Any] | None


def train(
    task: Source, *files: Source, settings: Keys = None, fresh: bool = False, **flags: Any
) -> dict[str, Any]:
    """Train, or resume, and return the run's summary.

    `task` is a task's name or a settings file. `flags` are the command line's, as in `model="tiny"` and
    `batch_size=8`; `settings` takes any key, as in `{"data.limit": 200}`. Raises SurefitError if the run is
    refused or fails. After Ctrl-C it saves, then raises KeyboardInterrupt.
    """
    resolved = training_settings([task, *files], overrides(flags, settings))
    with Console() as console:
        console.greet(f"train {resolved.task}")
        outcome = supervise(resolved, fresh, console)
    if outcome.code in (FAILED, REFUSED):
        raise SurefitError(*(problem for problem in outcome.problems if problem.severity == "error"))
    if outcome.signal and outcome.code:
        raise KeyboardInterrupt if outcome.code == INTERRUPTED else SystemExit(outcome.code)
    return outcome.summary


def check(
    task: Source, *files: Source, settings: Keys = None, fresh: bool = False, **flags: Any
) -> dict[str, Any]:
    """Make all of `train`'s checks. Returns `ok`, `problems` and `plan`, and does not raise for a problem."""
    with Console() as console:
        console.greet("check")
        try:
            resolved = training_settings([task, *files], overrides(flags, settings))
        except SurefitError as error:
            return verdict(error.problems)
        return run_checks(resolved, fresh, console)


def evaluate(model: Source, data: Source, *, settings: Keys = None, **flags: Any) -> dict[str, Any]:
    """Score a run folder, a model folder or a hub model. Returns `count` and the task's scores."""
    with Console() as console:
        console.greet("eval")
        return OpenModel(model, overrides(flags, settings), console.reporter()).evaluate(data)[0]


def load(model: Source, *, settings: Keys = None, **flags: Any) -> "Model":
    """Open a run folder, a model folder or a hub model, to predict with."""
    return Model(model, flags, settings)


class Model:
    """What `load` returns."""

    def __init__(self, name: Source, flags: Mapping[str, Any], settings: Keys) -> None:
        self._name, self._given = name, overrides(flags, settings)
        self._reporter = Reporter()
        self._opened_with: Mapping[str, Any] = {}
        with Console() as console, console.following(self._reporter):
            self._open = OpenModel(name, self._given, self._reporter)

    def predict(
        self,
        *inputs: Source | Sequence[Source],
        text: str | Sequence[str] = (),
        out: Source | None = None,
        settings: Keys = None,
        **flags: Any,
    ) -> list[dict[str, Any]]:
        """One result for each input, in order. An input that cannot be read has `error` in its result.

        Settings and flags given here reopen the model when they differ from the last call's.
        """
        paths = [
            path for item in inputs for path in ([item] if isinstance(item, str | os.PathLike) else item)
        ]
        changes = overrides(flags, settings).values
        with Console() as console, console.following(self._reporter):
            if changes != self._opened_with:
                given = overrides({}, {**self._given.values, **changes})
                self._open, self._opened_with = OpenModel(self._name, given, self._reporter), changes
            return list(self._open.predict(paths, [text] if isinstance(text, str) else text, out))
