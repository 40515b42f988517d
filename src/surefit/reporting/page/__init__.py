"""report.html: one page, with no scripts and no network, drawn from a run folder alone."""

import math
import time
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from surefit.core.files import write_atomically
from surefit.core.problems import first_line, refuse, too_new
from surefit.core.run_folder import RUN_FORMAT, RunFolder
from surefit.core.shell import command
from surefit.core.units import counted, show_duration
from surefit.core.version import __version__
from surefit.reporting.page.embedding import Embedder
from surefit.reporting.page.examples import earlier_files, examples_of, figures_of, sample_files
from surefit.reporting.page.history import History, number
from surefit.reporting.page.listings import read_settings, read_skipped
from surefit.reporting.page.scores import charts_of, keypoint_errors_of, scores_of
from surefit.reporting.wording import printable

_LONGEST_TEXT = 2000


def write_page(run: RunFolder, status: str) -> Path:
    """`status` is given because only the folder's lock can tell a run that goes on from a dead one."""
    if number(run.read(run.summary).get("format")) > RUN_FORMAT:
        raise too_new(run.path, "run")
    try:
        write_atomically(run.report, template("page.html").render(_contents(run, status)), durable=False)
    except OSError as error:
        cause = f"the report cannot be written: {first_line(error)}"
        fix = "Free some space, or copy the run to a folder that you can write to."
        raise refuse("out-unusable", run.report, cause, fix) from error
    return run.report


def _contents(run: RunFolder, status: str) -> dict[str, Any]:
    history, embedder = History(run.events), Embedder()
    shown = history.best or history.latest
    before = history.before if shown.get("step") else {}
    files, files_before = sample_files(run, shown, before)
    skipped = read_skipped(run.skipped)
    about_rows = {*skipped, "rows-skipped"} if skipped else set()  # They have a section of their own.
    latest = [problem for problem, launch in history.problems.items() if launch == history.launch]
    causes = [problem for problem in latest if status == "failed" and problem.severity == "error"]
    return {
        "version": __version__,
        "written": time.strftime("%Y-%m-%d %H:%M %Z"),
        "name": run.path.resolve().name,
        "status": "refused" if status == "failed" and history.refused else status,
        "history": history,
        "step": history.loss.steps[-1] if history.loss.steps else 0,
        "planned": number(history.plan.get("steps")),
        "seconds_left": number(history.last_step.get("seconds_left")),
        "saved_step": max((step for step, _ in run.saved_steps()), default=0),
        "predict": run.model.exists() and command("surefit", "predict", run.path.absolute(), "INPUT"),
        "causes": causes,
        "shown": shown,
        "scores": scores_of(history.before.get("metrics", {}), shown["metrics"] if shown.get("step") else {}),
        "keypoint_errors": keypoint_errors_of(shown),
        "charts": charts_of(history),
        # In the order in which they get the page's room for sounds and pictures.
        "figures": figures_of(
            files, embedder, earlier_files(run, history, int(number(shown.get("step") or 0)))
        ),
        "worst": examples_of(shown.get("worst"), embedder),
        "samples": examples_of(shown.get("samples"), embedder, before.get("samples")),
        "figures_before": figures_of([path for path in files_before if path.suffix != ".wav"], embedder),
        "problems": [
            (problem, launch < history.launch)
            for problem, launch in history.problems.items()
            if problem not in causes and (problem.id not in about_rows or problem.severity == "error")
        ],
        "unlisted": [(id, count) for id, count in history.unlisted.most_common(100) if id not in about_rows],
        "skipped": skipped,
        "settings": read_settings(run.config),
    }


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # `whole` escapes a value but spares it the limit on length.
    environment.filters.update(whole=Markup.escape, counted=counted, duration=show_duration, score=_score)
    return environment.get_template(name)


def _shown(value: Any) -> Any:
    """Every value on its way into the page: of bounded length, and with control characters spelt out."""
    if isinstance(value, Markup | int | float):
        return value
    text = str(value)
    return printable(text[:_LONGEST_TEXT]) + ("…" if len(text) > _LONGEST_TEXT else "")


def _score(value: float | None) -> str:
    return "–" if value is None else "not finite" if math.isnan(value) else f"{value:.4g}"
