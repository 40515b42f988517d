"""`eval`."""

from collections.abc import Iterator
from typing import Annotated, Any

from surefit.cli.arguments import BatchSize, Device, Json, Keys, Langs, Model, Precision, flag
from surefit.cli.running import console_for, only_keys, print_line
from surefit.core.files import to_json
from surefit.reporting.wording import metrics_text, printable, sample_lines, short_path

_GROUPS_SHOWN = 40


def evaluate(
    model: Model,
    data: Annotated[str, flag("--data", "PATH", "The data to score on.")],
    keys: Keys = None,
    out: Annotated[
        str | None, flag("--out", "DIR", "A folder for a table with a row for each example.")
    ] = None,
    langs: Langs = None,
    batch_size: BatchSize = None,
    device: Device = None,
    precision: Precision = None,
    json: Json = False,
) -> int:
    """Score a model on labelled data."""
    flags = {"langs": langs, "batch_size": batch_size, "device": device, "precision": precision}
    with console_for("eval", json) as console:
        from surefit.api.evaluate import score_model
        from surefit.api.settings import overrides

        given = overrides(flags, only_keys(keys or []))
        scores, samples = score_model(model, data, given, console.reporter(), out)
        for line in sample_lines(samples):
            console.say(line)
        if "files" in scores:
            console.say(f"Wrote {' and '.join(scores['files'])}")
        print_line(console, to_json(scores) if json else "\n".join(map(printable, _score_lines(scores))))
        return 0


def _score_lines(scores: dict[str, Any]) -> Iterator[str]:
    tables = ("by", "files", "keypoint_errors")
    yield metrics_text({name: value for name, value in scores.items() if name not in tables})
    errors = {name: {"error": error} for name, error in scores.get("keypoint_errors", {}).items()}
    for kind, groups in ({"keypoint": errors} | scores.get("by", {})).items():
        yield from (
            f"  {kind} {short_path(name)}: {metrics_text(own)}"
            for name, own in list(groups.items())[:_GROUPS_SHOWN]
        )
        if len(groups) > _GROUPS_SHOWN:
            yield f"  and {len(groups) - _GROUPS_SHOWN:,} more"
