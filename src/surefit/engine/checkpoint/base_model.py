"""Knowing the models that a run began with by their content, so that they may move, change or go."""

from pathlib import Path

from surefit.core.model_folder import CARD, damaged_files, fingerprint
from surefit.core.problems import refuse
from surefit.core.published_models import is_available
from surefit.core.reporter import Reporter
from surefit.core.resolve import flatten, model_keys
from surefit.core.run_folder import RunFolder, RunRecord
from surefit.core.settings import Settings

_BASE = "model.name"


def local_models(settings: Settings) -> dict[str, str]:
    values = flatten(settings)
    return {key: found for key in model_keys(settings) if (found := fingerprint(values[key]))}


def is_the_same_model(key: str, name: str | None, began: RunRecord) -> bool:
    """For a name that is spelt otherwise than when the run began."""
    first = Path(began.chosen[key] or "")
    if not name or not first.is_absolute():
        return False
    if not (found := fingerprint(name)):  # A relative name is made absolute only while it exists.
        return first.parts[-len(Path(name).parts) :] == Path(name).parts
    # Format 1 has no fingerprint. Its checkpoints hold every weight, and are held to the model's shapes.
    return found == began.models[key] if key in began.models else not first.exists()


def model_to_build(name: str, run: RunFolder, began: RunRecord, reporter: Reporter) -> str:
    """The checkpoint has the weights, so the run's own model can stand in for one that is gone or changed."""
    if Path(began.chosen[_BASE] or "").is_absolute() or _BASE in began.models:
        found = fingerprint(name)
        is_there = found is not None and found == began.models.get(_BASE, found)
    else:
        is_there = is_available(name, reporter)
    if is_there or not (run.model / CARD).is_file():
        return name
    if damaged_files(run.model) or not (run.saved_steps() or run.read(run.summary).get("status") == "done"):
        cause = f"{name} is gone or has changed, and the run's own model or its checkpoints are lost too"
        raise refuse(
            "resume-model-changed", run.path, cause, "Put that model back, or start over with --fresh."
        )
    reporter.note(f"{name} is gone or has changed. The run holds all that it needs to go on without it.")
    return str(run.model.absolute())
