"""`compare`: which model is better, and how surely."""

from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

from surefit.api.evaluate import run_model
from surefit.api.rows import Data, as_path
from surefit.api.settings import Keys, Source, overrides
from surefit.core.problems import refuse, warning
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer
from surefit.core.units import counted
from surefit.reporting.console import Console

if TYPE_CHECKING:
    from surefit.metrics.breakdown import Breakdown

_FEWEST_GROUPS = 8
_EXAMPLES_SHOWN = 5
_SIGNIFICANT = 0.05
_NOUNS = {"seconds": "clip", "tokens": "sentence", "images": "image"}


def compare(
    *models: Source | Sequence[Source], data: Data, settings: Keys = None, **flags: Any
) -> dict[str, Any]:
    """Each model's score and each pair's difference, with 95% intervals, and a `verdict` in plain words."""
    names = [name for each in models for name in (each if isinstance(each, list | tuple) else [each])]
    with Console() as console:
        console.greet("compare")
        return compare_models(list(map(str, names)), data, overrides(flags, settings), console.reporter())


def compare_models(names: Sequence[str], data: Data, given: Layer, reporter: Reporter) -> dict[str, Any]:
    if len(names) < 2:
        raise refuse("usage", "compare", "it needs two models or more", "For one model, use `surefit eval`.")
    import numpy as np

    from surefit.metrics.bootstrap import Bootstrap

    asked = given.values.get("eval.metric")
    given = Layer({key: value for key, value in given.values.items() if key != "eval.metric"})
    breakdowns, metric, better, noun = _score_all(names, as_path(data), given, asked, reporter)
    reporter.phase("resampling")
    kind, units = _units(breakdowns[0])
    drawn = Bootstrap([each.tallies[metric] for each in breakdowns], units)
    scores = drawn.scores.tolist()

    def with_interval(draws: Any) -> dict[str, float]:
        return dict(zip(("low", "high"), drawn.interval(draws), strict=True))

    models = [
        {"model": name, "score": score, **with_interval(draws)}
        for name, score, draws in zip(names, scores, drawn.draws, strict=True)
    ]
    pairs = {}
    for a, b in combinations(range(len(names)), 2):
        differences = drawn.draws[a] - drawn.draws[b]
        pair = {
            "a": names[a],
            "b": names[b],
            "difference": scores[a] - scores[b],
            **with_interval(differences),
        }
        pairs[a, b] = pair | {"p": drawn.p_value(differences)}
    best, second = np.argsort(np.array(scores) * (-1 if better == "max" else 1), kind="stable")[:2].tolist()
    count, pair = len(breakdowns[0].rows), pairs[min(best, second), max(best, second)]
    evidence = counted(count, noun) + (f" from {counted(len(units), kind)}" if kind else "")
    if pair["p"] < _SIGNIFICANT:
        rival = names[second] + (", the next best," if names[2:] else "")
        verdict = (
            f"{names[best]} is better than {rival} by {abs(pair['difference']):.3g} in {metric}, on "
            f"{evidence}."
        )
    else:
        verdict = f"{evidence} cannot tell {names[best]} and {names[second]} apart."
    return {
        "metric": metric,
        "count": count,
        "models": models,
        "pairs": list(pairs.values()),
        "resampled_by": kind or "example",
        "examples": _most_different(breakdowns, names, metric, (best, second)),
        "verdict": verdict,
    }


def _score_all(
    names: Sequence[str], data: Source, given: Layer, metric: str | None, reporter: Reporter
) -> tuple[list["Breakdown"], str, str, str]:
    """On the examples that all can take; then the metric, its better way, and the noun for an example."""
    from surefit.engine.loss_history import trained_on

    by_model, first_task = [], ""
    for name in names:
        scored = run_model(name, data, given, reporter)
        task, breakdown = scored.task, scored.breakdown
        if task.settings.task != (first_task := first_task or task.settings.task):
            cause = f"it is for {task.settings.task}, but {names[0]} is for {first_task}"
            raise refuse("model-unsupported", name, cause, "Compare models of one task.")
        if (metric := metric or next(iter(breakdown.tallies))) not in breakdown.tallies:
            fix = f"Choose one of: {', '.join(breakdown.tallies)}."
            raise refuse("setting-invalid", "eval.metric", f"models cannot be compared by {metric}", fix)
        if known := int(trained_on(scored.run, scored.corpus, scored.ids).sum()):
            cause = (
                f"it was trained on {known:,} of these {counted(len(scored.ids), 'example')}, which "
                "flatters it"
            )
            reporter.problem(
                warning("valid-overlaps-train", name, cause, "Compare on data that no model has seen.")
            )
        by_model.append((scored.ids, breakdown.without_pictures()))
        better, noun = task.metrics.get(metric, "min"), _NOUNS[task.unit]
        del scored, task, breakdown  # So that only one model is in memory.
    shared = set.intersection(*(set(ids) for ids, _ in by_model))
    if not shared:
        raise refuse(
            "empty-dataset", data, "no example suits all the models", "Give data that they all can take."
        )
    if left := max(len(ids) for ids, _ in by_model) - len(shared):
        reporter.note(f"Left out: {counted(left, 'example')} that not every model can take.")
    return (
        [each.only([n for n, id in enumerate(ids) if id in shared]) for ids, each in by_model],
        metric or "",
        better,
        noun,
    )


def _units(breakdown: "Breakdown") -> tuple[str, list[list[int]]]:
    """One speaker's clips succeed or fail together, so they are drawn together."""
    for kind in ("speaker", "recording"):
        if len(members := breakdown.members(kind)) >= _FEWEST_GROUPS and "" not in members:
            return kind, list(members.values())
    return "", [[number] for number in range(len(breakdown.rows))]


def _most_different(
    breakdowns: Sequence["Breakdown"], names: Sequence[str], metric: str, pair: tuple[int, int]
) -> list[dict[str, Any]]:
    import numpy as np

    rows = breakdowns[0].rows
    scores = np.array(
        [[breakdowns[model].tallies[metric].of([n]) for n in range(len(rows))] for model in pair]
    )
    gaps = np.nan_to_num(np.abs(scores[0] - scores[1]))
    return [
        {
            "where": rows[n].where,
            "input": rows[n].input,
            "label": rows[n].label,
            "outputs": [
                {"model": names[model], "output": breakdowns[model].rows[n].output, "score": float(own[n])}
                for model, own in zip(pair, scores, strict=True)
            ],
        }
        for n in np.argsort(-gaps, kind="stable")[:_EXAMPLES_SHOWN].tolist()
        if gaps[n]
    ]
