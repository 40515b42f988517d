"""What a run was first started with, so that a resume can be held to it."""

import math
import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from surefit.core.choices import Choices
from surefit.core.files import read_json, write_atomically, write_json, writing
from surefit.core.outputs import OutputFolder
from surefit.core.problems import Problem, SurefitError, first_line, refuse
from surefit.core.reporter import Reporter
from surefit.core.resolve import flatten, schema_keys, with_values
from surefit.core.run_folder import RUN_FORMAT, RunFolder, RunRecord
from surefit.core.settings import FREE, MAYBE_PATH, Settings
from surefit.core.units import counted
from surefit.core.version import __version__
from surefit.data.corpus import Corpus
from surefit.data.splits import Subset
from surefit.engine.checkpoint.base_model import is_the_same_model
from surefit.engine.context import TrainContext

Arrays = dict[str, NDArray[Any]]
START_OVER = "Add --fresh to start over (the old run is moved aside), or give another --out."
_REPEAT = "surefit train config.yaml --out NEW_FOLDER"
_OF_THIS_LAUNCH = ("launch.nodes", "launch.node_rank", "launch.coordinator")


def read_record(run: RunFolder, settings: Settings) -> RunRecord | None:
    """That of the run which these settings resume. None if the folder holds no work."""
    if not run.has_work():
        return None
    try:
        stored = read_json(run.record)
        if stored["format"] > RUN_FORMAT:
            cause = f"a newer version of surefit ({stored['surefit']}) wrote this run"
            raise refuse("format-too-new", run.path, cause, "Upgrade surefit.")
        first_format = stored.get("first_format", stored["format"])
        first_version = stored.get("first_version", "0.1.0")
        asked, chosen, models = dict(stored["asked"]), dict(stored["chosen"]), dict(stored.get("models", {}))
        record = RunRecord(asked, chosen, stored["device"], first_format, models, first_version)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(run, error) from error
    _check_same_settings(run, record, settings)
    return record


def write_record(context: TrainContext) -> None:
    with writing(context.run.path, "the run folder", SafetensorError):
        if not context.resuming:
            _write_selection(context.run, context.train, context.valid)
        _write_settings(context.run, context.record, context.settings, context.task.choices, context.reporter)


def _write_selection(run: RunFolder, train: Subset, valid: Subset) -> None:
    arrays: Arrays = {}
    for split, subset in (("train", train), ("valid", valid)):
        arrays |= {f"{split}.ids": subset.ids, f"{split}.sizes": subset.sizes}
    for split, corpus in _corpora(train.corpus, valid.corpus).items():
        arrays |= {f"{split}.keys": corpus.keys, f"{split}.contents": corpus.contents}
    write_atomically(
        run.data_record, save({name: np.ascontiguousarray(each) for name, each in arrays.items()})
    )


def _write_settings(
    run: RunFolder, record: RunRecord, settings: Settings, choices: Choices, reporter: Reporter
) -> None:
    write_json(run.record, {"format": RUN_FORMAT, "surefit": __version__, **vars(record)})
    lines = [f"# surefit {__version__}, format {RUN_FORMAT}. To repeat this run: {_REPEAT}"]
    for key, value in flatten(settings).items():
        section, _, name = key.rpartition(".")
        if key in _OF_THIS_LAUNCH:
            continue
        if section and f"{section}:" not in lines:
            lines.append(f"{section}:")
        line = yaml.safe_dump({name: value}, allow_unicode=True, width=math.inf).rstrip("\n")
        if choice := choices.get(key):
            shown = f"{'auto' if choice.binding else _shown(choice.value)}: {choice.reason}"
            line += f"  # {''.join(filter(str.isprintable, shown))}"
        lines.append(textwrap.indent(line, "  " if section else ""))
    outputs = OutputFolder(run.path, lambda kept: reporter.note(f"{kept.where}: {kept.cause}."))
    outputs.write(run.config.name, "\n".join(lines) + "\n")


def _check_same_settings(run: RunFolder, began: RunRecord, settings: Settings) -> None:
    now = flatten(settings)
    changes = [
        f"{key} was {_shown(began.asked[key], began.chosen.get(key))} and is now {_shown(now[key])}"
        for key, info in schema_keys(type(settings)).items()
        # A key that the record lacks came with a later version.
        if key in began.asked
        and FREE not in info.metadata
        and now[key] not in (began.asked[key], began.chosen[key])
        and not (MAYBE_PATH in info.metadata and is_the_same_model(key, now[key], began))
        and not (now[key] is None and began.asked[key] == _old_defaults(began, settings).get(key))
        and not (now[key] is None and began.asked[key] == settings.EARLIER_DEFAULTS.get(key))
    ]
    before, after = ([part["weight"] for part in each.get("data.mix") or ()] for each in (began.asked, now))
    if before != after and {*before, *after} != {1}:
        changes.append(f"the weights of data.mix were {before or 'equal'} and are now {after or 'equal'}")
    if changes:
        cause = f"this folder holds a run with other settings: {'; '.join(changes)}"
        raise refuse("resume-settings-changed", run.path, cause, f"To resume, put them back. {_ways_on(run)}")


def as_first_asked(settings: Settings, began: RunRecord) -> Settings:
    """A resume from the run's config.yaml gives automatic choices as values. Make them automatic again."""
    automatic = [
        key
        for key, info in schema_keys(type(settings)).items()
        if began.asked.get(key, "") is None and FREE not in info.metadata and key not in settings.given
    ]
    return with_values(settings, dict.fromkeys([*automatic, *_old_defaults(began, settings)]))


def _old_defaults(began: RunRecord, settings: Settings) -> dict[str, Any]:
    """Format 1 chose these keys whatever their values, and a run goes on as it began."""
    return settings.FORMAT_1_DEFAULTS if began.first_format == 1 else {}


def stored_selection(run: RunFolder, train: Corpus, valid: Corpus) -> Arrays:
    """The examples that the run began with, once the data is known to be unchanged."""
    try:
        stored = load_file(run.data_record)
    except (OSError, SafetensorError) as error:
        raise _damaged(run, error) from error
    corpora = _corpora(train, valid)
    changes = {corpus.name: _difference(stored, split, corpus) for split, corpus in corpora.items()}
    if "valid.keys" in stored and "valid" not in corpora:
        changes["data.valid"] = "the run began with validation data, and now has none"
    fix = f"To resume, restore the data. {_ways_on(run)}"
    problems = [
        Problem("resume-data-changed", name, f"the data has changed since {run.path} began: {change}", fix)
        for name, change in changes.items()
        if change
    ]
    if problems:
        raise SurefitError(*problems)
    return {name: array for name, array in stored.items() if name.endswith((".ids", ".sizes"))}


def _ways_on(run: RunFolder) -> str:
    go_on = f"To go on from its weights, give --model {run.path} and another --out. "
    return f"{go_on if run.model.exists() else ''}{START_OVER}"


def _corpora(train: Corpus, valid: Corpus) -> dict[str, Corpus]:
    return {"train": train} if valid is train else {"train": train, "valid": valid}


def _difference(stored: Mapping[str, NDArray[Any]], split: str, corpus: Corpus) -> str | None:
    if f"{split}.keys" not in stored:
        return "the run began without this data"
    keys, contents = stored[f"{split}.keys"], stored[f"{split}.contents"]
    if np.array_equal(keys, corpus.keys):
        # A file that is unreadable, then or now, hashes to 0: that is a skip, not a change.
        replaced = np.flatnonzero((contents != corpus.contents) & (contents != 0) & (corpus.contents != 0))
        cause = f"the content of {counted(len(replaced), 'file')} differs{_places(corpus, replaced)}"
        return cause if len(replaced) else None
    new = np.flatnonzero(~np.isin(corpus.keys, keys))
    gone = int((~np.isin(keys, corpus.keys)).sum())
    parts = [f"it had {counted(len(keys), 'row')} and has {len(corpus):,}"]
    if len(new):
        parts.append(f"{len(new):,} new or edited{_places(corpus, new)}")
    if gone:
        parts.append(f"{gone:,} removed or edited")
    return "; ".join(parts if len(parts) > 1 else [*parts, "rows were reordered or repeated"])


def _places(corpus: Corpus, ids: NDArray[Any]) -> str:
    return f" ({', '.join(corpus.where(int(id)) for id in ids[:5])}{', ...' if len(ids) > 5 else ''})"


def _shown(value: Any, chosen: Any = None) -> str:
    if value is not None:
        return str(value).lower() if isinstance(value, bool) else str(value)
    return "automatic" if chosen is None else f"automatic ({chosen})"


def _damaged(run: RunFolder, error: Exception) -> SurefitError:
    cause = f"the record of how this run began cannot be read: {first_line(error)}"
    fix = (
        "Restore run.json and data.safetensors, or go on from its weights with --model RUN and another --out."
    )
    return refuse("run-damaged", run.path, cause, fix)
