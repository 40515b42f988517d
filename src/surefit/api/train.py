"""`train`."""

from typing import Any

from surefit.api.settings import Keys, Source, overrides, training_settings
from surefit.core.problems import SurefitError
from surefit.core.settings import Settings
from surefit.launch.exit_codes import FAILED, INTERRUPTED, REFUSED
from surefit.launch.supervise import supervise
from surefit.reporting.console import Console


def train(
    task: Source, *files: Source, settings: Keys = None, fresh: bool = False, **flags: Any
) -> dict[str, Any]:
    """Train, or resume, and return the run's summary.

    `task` is a task's name or a settings file. `flags` are the command line's, as in `model="tiny"` and
    `batch_size=8`; `settings` takes any key, as in `{"data.limit": 200}`. `train` and `valid` may be rows in
    memory. Raises SurefitError if the run is refused or fails. After Ctrl-C it saves, then raises
    KeyboardInterrupt.
    """
    return train_with(training_settings([task, *files], overrides(flags, settings)), fresh)


def train_with(resolved: Settings, fresh: bool) -> dict[str, Any]:
    with Console() as console:
        console.greet(f"train {resolved.task}")
        outcome = supervise(resolved, fresh, console)
    if outcome.code in (FAILED, REFUSED):
        raise SurefitError(*(problem for problem in outcome.problems if problem.severity == "error"))
    if outcome.signal and outcome.code:
        raise KeyboardInterrupt if outcome.code == INTERRUPTED else SystemExit(outcome.code)
    return outcome.summary
