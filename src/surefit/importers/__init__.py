"""Turning other toolkits' jobs into settings. Nothing here imports torch, or runs anything from a file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from surefit.core.problems import Problem, SurefitError, warning
from surefit.core.resolve import Layer, flatten, resolve, schema_keys
from surefit.importers import common
from surefit.importers.job import Job
from surefit.importers.secrets import scrubbed
from surefit.importers.sources import read_job
from surefit.importers.writing import as_written, check_name, write_settings
from surefit.registry import task_spec

_LONGEST_VALUE = 300
_PLACES = ("model.name", "data.train", "data.valid", "run.out")


def import_job(words: Sequence[str], out: str | Path | None = None) -> dict[str, Any]:
    """Write the settings file for an old config, script or command. Returns what `--json` prints."""
    secrets: list[str] = []
    words, out = [words] if isinstance(words, str) else words, None if out is None else Path(out)
    try:
        if out:
            check_name(out)
        toolkit, job = read_job(words)
        secrets = job.secrets
        toolkit.convert(job)
        job.close(common.CHANGED | toolkit.CHANGED, common.UNSUPPORTED | toolkit.UNSUPPORTED)
        if errors := [problem for problem in job.problems if problem.severity == "error"]:
            raise SurefitError(*errors)
        if "data.train" not in job.values:
            cause, fix = "the old job names no training data", "Give train --train PATH."
            job.problems.append(warning("setting-missing", "data.train", cause, fix))
        values = _new_values(job, Path(os.path.abspath(out or "_")).parent)  # noqa: PTH100
        path = write_settings(scrubbed(values, secrets), toolkit.NAME, out)
    except SurefitError as error:
        problems = (Problem.from_json(scrubbed(problem.to_json(), secrets)) for problem in error.problems)
        raise SurefitError(*problems) from None
    settings = [
        {
            "name": old.name,
            "value": _brief(scrubbed(old.value, secrets)),
            "source": old.source,
            "status": old.status,
            "to": {key: values[key] for key in old.to},
            "why": old.why,
        }
        for old in job.old
    ]
    return {
        "ok": True,
        "toolkit": toolkit.NAME,
        "task": job.task,
        "config": str(path.absolute()),
        "settings": scrubbed(settings, secrets),
        "problems": scrubbed([problem.to_json() for problem in job.problems], secrets),
    }


def _new_values(job: Job, folder: Path) -> dict[str, Any]:
    """Checked by the task's schema, with its types and in its order."""
    schema = task_spec(job.task).settings
    given = {key: as_written(value, folder) for key, value in {"task": job.task, **job.values}.items()}
    typed = flatten(resolve(schema, [Layer(given)]))
    # Paths stay as they are written, and so do whole numbers: 20 epochs, not 20.0.
    typed |= {key: value for key, value in given.items() if key in _PLACES or isinstance(value, int)}
    return {key: typed[key] for key in schema_keys(schema) if key in given}


def _brief(value: Any) -> Any:
    """Plain JSON. A long value, such as a list of layers, is cut short."""
    if isinstance(value, bool | int | None) or (isinstance(value, float) and abs(value) < float("inf")):
        return value
    text = str(value)
    if isinstance(value, list) and len(text) <= _LONGEST_VALUE:
        return [_brief(item) for item in value]
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
