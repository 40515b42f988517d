"""`audit`: the labels that are most likely to be wrong."""

from pathlib import Path
from typing import Any

from surefit.api.evaluate import Scored, run_model
from surefit.api.rows import Data
from surefit.api.settings import Keys, Source, overrides
from surefit.core.outputs import OutputFolder, check_writable
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer
from surefit.core.units import counted
from surefit.reporting.console import Console

PAGE, TABLE = "audit.html", "audit.tsv"
_SEEN_IN_TRAINING = "training found it unusually hard, though the model has learnt it by now"


def audit(
    model: Source, data: Data, *, out: Source | None = None, settings: Keys = None, **flags: Any
) -> list[dict[str, Any]]:
    """Every example, the most doubtful first, with `where`, `input`, `label`, `output`, `score` and `reason`.

    `out` gets a table of them all, and a page on which the first can be heard or seen. The data is only read.
    """
    with Console() as console:
        console.greet("audit")
        return audit_labels(model, data, out, overrides(flags, settings), console.reporter())


def audit_labels(
    model: Source, data: Data, out: Source | None, given: Layer, reporter: Reporter
) -> list[dict[str, Any]]:
    if out is not None:
        check_writable(Path(out).expanduser())
    scored = run_model(model, data, given, reporter, "train")
    from surefit.metrics.breakdown import ExampleRow

    reporter.phase("looking for wrong labels")
    scores, reasons = _judged(scored, reporter)
    # A label that cannot even be scored, such as one far too long for its clip, comes first.
    unscored = list(scored.corpus.faults.values())
    rows = [*scored.breakdown.rows, *(ExampleRow(each.where, "", "", "") for each in unscored)]
    scores += [max(scores) + 1] * len(unscored)
    reasons += [each.cause for each in unscored]
    order = sorted(range(len(scores)), key=lambda number: -scores[number])
    rows = [rows[number] for number in order]
    found: list[dict[str, Any]] = [
        {
            "where": row.where,
            "input": row.input,
            "label": row.label,
            "output": row.output,
            "score": round(scores[number], 3),
            "reason": reasons[number],
        }
        for number, row in zip(order, rows, strict=True)
    ]
    if out is not None:
        from surefit.reporting.page.audit import audit_page

        reporter.phase("writing the page")
        folder = OutputFolder(Path(out).expanduser(), reporter.problem)
        folder.write_table(TABLE, list(found[0]), (list(each.values()) for each in found))
        folder.write(PAGE, audit_page(scored.corpus.name, found, rows, TABLE))
    return found


def _judged(scored: Scored, reporter: Reporter) -> tuple[list[float], list[str]]:
    import numpy as np

    from surefit.engine.loss_history import trained_on, training_losses
    from surefit.metrics.suspicion import suspicion

    corpus, ids = scored.corpus, scored.ids
    doubts = scored.task.doubts(corpus, ids, scored.outputs)
    history, is_known = training_losses(scored.run, corpus, ids), trained_on(scored.run, corpus, ids)
    if seen := int(np.isfinite(history).sum()):
        reporter.note(
            f"The model was trained on {counted(seen, 'example')} here, so their losses in training count "
            "too."
        )
    elif is_known.any():
        reporter.note(
            "The model was trained on some of these, but its run has no record of their losses. It may "
            "know wrong labels by heart."
        )
    signs = {name: np.array([doubt.signs[name] for doubt in doubts]) for name in doubts[0].signs}
    losses = np.array([scored.evaluation.losses.get(id, np.nan) for id in ids])
    scores, from_training = suspicion(signs, losses, history, np.array([doubt.evidence for doubt in doubts]))
    reasons = (
        _SEEN_IN_TRAINING if only and not doubt.evidence else doubt.reason
        for doubt, only in zip(doubts, from_training, strict=True)
    )
    return scores.tolist(), list(reasons)
