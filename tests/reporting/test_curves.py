import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefit.reporting.page import write_page
from surefit.reporting.page.charts import downsample, draw
from surefit.reporting.page.history import History, Series, number
from surefit.reporting.page.scores import charts_of
from tests.reporting.folders import PLAN, Page, end, evaluation, start, step, write_run


def values(series):
    return dict(zip(series.steps, series.values, strict=True))


def test_a_resume_replaces_the_steps_that_were_lost(tmp_path):
    first = [start(), *(step(n, 9.0) for n in (1, 2, 3, 4, 5)), evaluation(5)]
    history = History(write_run(tmp_path, [*first, start(2), step(3, 2.0), step(4, 1.0)]).events)
    assert values(history.loss) == {1: 9, 2: 9, 3: 2, 4: 1}
    assert not values(history.scores["wer"]) and history.resumes == [2]
    assert history.seconds == 6 + 2  # Not the time between the two.


def test_steps_taken_again_without_a_restart_replace_the_earlier_ones(tmp_path):
    run = write_run(tmp_path, [start(), step(1, 3.0), step(2, 3.0), step(3, 3.0), step(2, 1.0)])
    assert values(History(run.events).loss) == {1: 3, 2: 1}


def test_a_long_run_gives_a_small_page_that_still_shows_each_accident(tmp_path):
    odd = {33_333: 500.0, 44_444: math.nan, 44_445: -2e-7}
    steps = [step(n, odd.get(n, 1 + n % 7 / 10), seconds_left=n) for n in range(1, 60_001)]
    run = write_run(tmp_path, [{**PLAN, "steps": 70_000}, start(), *steps])
    history = History(run.events)
    assert len(history.loss.steps) == 60_000 > len(history.terms["ctc"].steps)  # Most lines were skimmed.
    assert history.last_step["seconds_left"] == 60_000
    points = list(downsample(history.loss))
    assert (max(p.high for p in points), min(p.low for p in points)) == (500, -2e-7)
    page = write_page(run, "running")
    assert page.stat().st_size < 50_000 and "1 value, not finite" in Page(page).text


def test_a_value_that_is_not_finite_breaks_the_line(tmp_path):
    losses = [3.0, 2.0, math.inf, 2.0, 1.0]
    run = write_run(tmp_path, [start(), *(step(n, loss) for n, loss in enumerate(losses, 1)), end("failed")])
    chart = charts_of(History(run.events))[0]
    assert chart.lines[0].path == "M20,0 40,50M80,50 100,100" and chart.breaks == [60]
    assert chart.y_ticks[0] == (100, "1") and chart.y_ticks[-1] == (0, "3")


def test_the_scores_of_each_language_share_a_chart(tmp_path):
    metrics = {"bleu": 2.0, "bleu/en-de": 1.0, "bleu/en-hi": 3.0, "loss": 1.0}
    run = write_run(tmp_path, [start(), step(1), evaluation(1, True, metrics)])
    assert {chart.title: [line.name for line in chart.lines] for chart in charts_of(History(run.events))} == {
        "loss": ["training", "validation"],
        "bleu": ["all", "en-de", "en-hi"],
        "learning rate": ["rate"],
    }


@pytest.mark.parametrize(("log", "from_zero"), [(True, False), (False, True)])
@given(st.lists(st.floats(), min_size=1, max_size=8))
def test_any_values_are_drawn_inside_the_chart(log, from_zero, losses):
    series = Series()
    for count, loss in enumerate(losses, 1):
        series.add(count, number(loss))
    chart = draw("loss", {"": series}, len(losses), [], may_be_log=log, from_zero=from_zero)
    places = [float(place) for place in re.findall(r"[^M, ]+", chart.lines[0].path)]
    assert all(0 <= place <= 100 for place in [*places, *(y for y, _ in chart.y_ticks)])
    assert 2 <= len(chart.y_ticks) <= 8
