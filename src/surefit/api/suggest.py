"""`suggest`: what to label next, with drafts."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surefit.api.predict import OpenModel
from surefit.api.settings import Keys, Source, overrides
from surefit.core.outputs import OutputFolder, check_writable
from surefit.core.problems import SurefitError, refuse, warning
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer, schema_keys, with_values
from surefit.core.run_folder import RunFolder
from surefit.core.units import counted
from surefit.predictor import Request
from surefit.registry import create_task, suggester_for
from surefit.reporting.console import Console

if TYPE_CHECKING:
    from surefit.data.corpus import Corpus


def suggest(
    model: Source,
    *inputs: Source | Sequence[Source],
    count: int,
    out: Source,
    settings: Keys = None,
    **flags: Any,
) -> list[dict[str, Any]]:
    """Pick `count` of the unlabelled `inputs`, and write drafts of their labels into `out`.

    Each pick has `input`, its `frame` or its `start` and `end`, and the model's uncertainty as `score`.
    """
    paths = [str(path) for each in inputs for path in (each if isinstance(each, list | tuple) else [each])]
    with Console() as console:
        console.greet("suggest")
        return suggest_labels(model, paths, count, out, overrides(flags, settings), console.reporter())


def suggest_labels(
    model: Source, inputs: Sequence[str], count: int, out: Source, given: Layer, reporter: Reporter
) -> list[dict[str, Any]]:
    if count < 1 or not inputs:
        raise refuse(
            "usage", "suggest", "it needs unlabelled inputs, and a --count of 1 or more", "Give both."
        )
    check_writable(folder := Path(out).expanduser())
    if folder.is_dir() and any(not each.name.startswith(".") for each in folder.iterdir()):
        cause = "it is not empty, and new drafts would be mixed with corrected ones"
        raise refuse("usage", folder, cause, "Give a new --out for each round of labelling.")
    opened = OpenModel(model, given, reporter, "suggest")
    from surefit.suggester import choose

    suggester = suggester_for(opened.predictor.settings.task)(
        opened.predictor, _labelled(opened, reporter), count
    )
    with opened.modes():
        candidates = list(suggester.candidates(Request(inputs)))
        if suggester.already_labelled:
            reporter.note(f"Passed over: {suggester.already_labelled:,} that are labelled already.")
        if not candidates:
            raise refuse("empty-dataset", inputs[0], "nothing here is left to label", "Give other inputs.")
        picks = choose(candidates, suggester.labelled_features(), count)
    first, *others = suggester.write_drafts(picks, OutputFolder(folder, reporter.problem))
    beside = f", and {counted(len(others), 'more file')}" if others else ""
    reporter.note(f"Picked {len(picks):,} of {len(candidates):,}. The model's drafts are in {first}{beside}.")
    reporter.note(f"Correct them, then train with one more --train {folder}")
    return [{"input": pick.input, **pick.part, "score": round(pick.uncertainty, 4)} for pick in picks]


def _labelled(opened: OpenModel, reporter: Reporter) -> list["Corpus"]:
    """The data that the model was trained and validated on, and any that the user names."""
    run, settings = RunFolder.of_model(opened.folder), opened.predictor.settings
    keys, asked = schema_keys(type(settings)), run.read(run.record).get("asked", {})
    stored = {key: value for key, value in asked.items() if key.startswith("data.") and key in keys}
    corpora = []
    for own in (with_values(settings, stored), settings):
        task = create_task(own, reporter.ticking(quiet=True)).trainable()
        data = own.data
        for value in filter(None, [data.train, data.valid, *(part.train for part in data.mix or ())]):
            for source in task.sources(value):
                try:
                    corpora += [task.read(source, "train"), task.own_validation(source)]
                except SurefitError as error:
                    cause = (
                        "what is labelled here cannot be read, and may be picked again: "
                        f"{error.problems[0].cause}"
                    )
                    fix = "If it has moved, give its place as data.train=PATH."
                    reporter.problem(warning(error.problems[0].id, error.problems[0].where, cause, fix))
    return [corpus for corpus in corpora if corpus is not None]
