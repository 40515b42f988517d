"""Scores before and after training, and the curves between."""

import math
from dataclasses import dataclass
from itertools import islice

from surefit.core.reporter import Event
from surefit.reporting.page.charts import Chart, draw
from surefit.reporting.page.history import History, Series, number

_MOST_SCORES, _MOST_CHARTS, _MOST_LINES = 200, 12, 8
_LOWER, _HIGHER = -1, 1
_KNOWN = {
    "wer": ("word error rate", _LOWER),
    "cer": ("character error rate", _LOWER),
    "loss": ("validation loss", _LOWER),
    "mcd": ("mel-cepstral distortion", _LOWER),
    "pitch": ("semitones from the speaker's pitch", _LOWER),
    "distance": ("from the speaker: mcd, pitch and any cer together", _LOWER),
    "bleu": ("word overlap, 0 to 100", _HIGHER),
    "chrf": ("character overlap, 0 to 100", _HIGHER),
    "rouge1": ("word overlap", _HIGHER),
    "rouge2": ("word-pair overlap", _HIGHER),
    "rouge_l": ("longest shared sequence", _HIGHER),
    "ap": ("keypoint average precision", _HIGHER),
    "ap50": ("keypoint average precision, loosely matched", _HIGHER),
    "box_ap": ("box average precision", _HIGHER),
    "box_ap50": ("box average precision, loosely matched", _HIGHER),
    "error": ("mean distance from the label, in pixels", _LOWER),
    "median_error": ("median distance, in pixels", _LOWER),
    "pck": ("share of correct keypoints", _HIGHER),
}


@dataclass(frozen=True)
class Score:
    name: str
    before: float | None
    after: float | None

    @property
    def meaning(self) -> str:
        meaning, better = _KNOWN.get(self.name.lower(), ("", 0))
        return meaning and f"{meaning}; {'lower' if better == _LOWER else 'higher'} is better"

    @property
    def change(self) -> str:
        """Empty for a score whose good direction is not known here."""
        if self.before is None or self.after is None or math.isnan(self.after - self.before):
            return ""
        if self.after == self.before:
            return "unchanged"
        family = self.name.partition("/")[0]  # `bleu` of `bleu/en-de`.
        gain = (self.after - self.before) * _KNOWN.get(family.lower(), ("", 0))[1]
        return "better" if gain > 0 else "worse" if gain < 0 else ""


def scores_of(before: dict[str, float], after: dict[str, float]) -> list[Score]:
    return [Score(name, before.get(name), after.get(name)) for name in islice(after | before, _MOST_SCORES)]


def keypoint_errors_of(evaluation: Event) -> list[tuple[str, float, float]]:
    """Each keypoint's name, its error, and that as a percentage of the worst."""
    details = evaluation.get("details")
    given = details.get("keypoint_errors") if isinstance(details, dict) and evaluation.get("step") else None
    errors = (
        {name: number(each) for name, each in given.items() if number(each) >= 0}
        if isinstance(given, dict)
        else {}
    )
    worst = max(errors.values(), default=0) or 1
    return [
        (name, error, round(100 * error / worst, 1)) for name, error in islice(errors.items(), _MOST_SCORES)
    ]


def charts_of(history: History) -> list[Chart]:
    families: dict[str, dict[str, Series]] = {"loss": {"training": history.loss}}
    for name, series in history.scores.items():
        family, _, part = name.partition("/")
        if family == "loss" and part:
            family = "validation loss"
        families.setdefault(family, {})[part or ("validation" if family == "loss" else "all")] = series
    if len(history.terms) > 1:
        families["parts of the training loss"] = history.terms
    families = dict(islice(families.items(), _MOST_CHARTS)) | {"learning rate": {"rate": history.rate}}

    ends = [series.steps[-1] for family in families.values() for series in family.values() if series.steps]
    last_step, charts = max(ends, default=0), []
    for title, named in families.items():
        if last_step > 0 and any(series.steps for series in named.values()):
            lines = dict(islice(named.items(), _MOST_LINES))
            best = None if title == "learning rate" else history.best.get("step")
            axis = {"from_zero": "loss" not in title and title != "mcd", "may_be_log": "loss" in title}
            charts.append(draw(title, lines, last_step, history.resumes, best, **axis))
    return charts
