import base64
import io
import json
import re

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from surefit.core.problems import Problem, SurefitError
from surefit.reporting.page import write_page
from tests.reporting.folders import (
    PLAN,
    Page,
    end,
    evaluation,
    problem,
    start,
    step,
    write_noise,
    write_run,
    write_tones,
)


def example(output="heard", **more):
    return {"where": "valid.csv:2", "truth": "said", "output": output, **more}


def page_of(folder, events, status="done"):
    return Page(write_page(write_run(folder, events), status))


def test_scores_and_examples_are_those_of_the_best_model(tmp_path):
    def scored(step, best, wer, output):
        return evaluation(step, best, {"wer": wer, "bleu": wer, "own": wer}, samples=[example(output)])

    events = [start(), scored(0, False, 0.9, "first"), step(1), scored(1, True, 0.25, "good")]
    text = page_of(tmp_path, [*events, step(2), scored(2, False, 0.5, "late")]).text
    assert "0.9 0.25 better bleu" in text and "0.9 0.25 worse own 0.9 0.25 Curves" in text
    assert "best model, at step 1" in text and "truth said output good before first" in text
    assert "late" not in text


def test_an_average_borrows_the_last_samples_and_says_so(tmp_path):
    events = [
        start(),
        step(1),
        evaluation(1, True, files=["samples/a.png"]),
        evaluation(1, True, averaged=[1]),
    ]
    run = write_run(tmp_path, events)
    write_noise(run.samples / "a.png", (4, 4))
    page = Page(write_page(run, "done"))
    assert "average of several models" in page.text and "of the model at step 1" in page.text
    assert len(page.all("img")) == 1


def test_a_picture_made_only_at_the_start_is_shown_beside_the_later_ones(tmp_path):
    first, later = ["samples/0/labels.png", "samples/0/found.png"], ["samples/1/found.png"]
    run = write_run(
        tmp_path, [start(), evaluation(0, files=first), step(1), evaluation(1, True, files=later)]
    )
    for name in (*first, *later):
        (run.path / name).parent.mkdir(exist_ok=True)
        write_noise(run.path / name, (4, 4))
    assert "found labels Before training found" in Page(write_page(run, "done")).text


def test_a_sentence_is_played_from_the_speaker_and_before_during_and_after_training(tmp_path):
    def names(at):
        return [f"samples/{at}/{kind}-1.wav" for kind in ("sentence", "recording")]

    later = [event for at in range(1, 7) for event in (step(at), evaluation(at, True, files=names(at)))]
    run = write_run(tmp_path, [start(), evaluation(0, files=names(0)), *later])
    for name in (name for at in range(7) for name in names(at)):
        (run.path / name).parent.mkdir(parents=True, exist_ok=True)
        write_tones(run.path / name, [440])
    page = Page(write_page(run, "done"))
    captions = ["The recording", "Before training", "At step 2", "At step 4", "The model"]
    assert re.search(r"\s*".join(captions), page.text)
    assert len(page.all("audio")) == 5


def test_a_failure_is_explained_first_and_a_mended_refusal_is_forgotten(tmp_path):
    refused = [problem("data-path-missing", "a typo", "error"), end("failed", refused=True)]
    assert (
        "nothing was trained. error · here · data-path-missing a typo"
        in page_of(tmp_path, refused, "failed").text
    )

    warnings = [problem(f"kind-{n % 30}", f"warning {n}") for n in range(3000)]
    failed = [
        *refused,
        PLAN,
        start(),
        step(1),
        *warnings,
        problem("disk-full", "no room", "error"),
        end("failed"),
    ]
    page = page_of(tmp_path, failed, "failed")
    assert "Failed after step 1 of 100. There is no checkpoint yet. error · here · disk-full" in page.text
    assert "a typo" not in page.text and "3,000 problems" in page.text and len(page.all("article")) < 300

    text = page_of(tmp_path, [*failed, PLAN, start(1), step(2), end("done")]).text
    assert "disk-full · before the latest start no room" in text


def test_bad_rows_are_counted_by_kind_and_not_repeated_as_problems(tmp_path):
    run = write_run(tmp_path, [problem("text-empty", "it is empty", where="=a.csv:0")])
    run.note_skipped(Problem("text-empty", f"=a.csv:{n}", "it is empty", "Fill it in.") for n in range(5000))
    run.note_skipped([Problem("audio-empty", "b.csv:3", "no sound", "Record it.")])
    text = Page(write_page(run, "stopped")).text
    assert "text-empty 5,000 rows Fix: Fill it in. =a.csv:0 it is empty" in text and "4,980 more" in text
    assert text.count("=a.csv:0") == 1 and "b.csv:3 no sound" in text


def sounds(page):
    return [
        soundfile.read(io.BytesIO(base64.b64decode(a["src"].partition(",")[2]))) for a in page.all("audio")
    ]


def test_a_clip_is_cut_from_its_recording_and_a_lost_one_is_named(tmp_path):
    talk = write_tones(tmp_path / "talk.flac", [300, 900, *[500] * 33])
    (tmp_path / "junk.wav").write_text("not sound", encoding="utf-8")
    clips = [(talk, 1, 1), (talk, 0, None), (tmp_path / "gone.wav", 0, 1), (tmp_path / "junk.wav", 0, 1)]
    worst = [example(audio={"path": str(path), "offset": at, "seconds": span}) for path, at, span in clips]
    page = page_of(tmp_path / "run", [start(), step(1), evaluation(1, True, worst=worst)])
    (part, rate), (whole, _) = sounds(page)
    assert np.abs(np.fft.rfft(part)).argmax() * rate / len(part) == pytest.approx(900, abs=5)
    assert [len(part) / rate, len(whole) / rate] == pytest.approx([1, 30], abs=0.15)
    for remark in ("The first 30 seconds", "gone.wav is no longer there", "junk.wav cannot be read"):
        assert remark in page.text


def test_pictures_stop_at_the_pages_budget(tmp_path):
    run = write_run(tmp_path, [evaluation(0, files=["samples/big.png"] * 12)])
    write_noise(run.samples / "big.png", (1000, 1000))
    path = write_page(run, "running")
    assert path.stat().st_size < 8_100_000
    assert (page := Page(path)).all("img") and "big.png is left out" in page.text


def test_only_the_runs_own_samples_are_embedded(tmp_path):
    private = write_noise(tmp_path / "private.png", (4, 4))
    run = write_run(
        tmp_path / "run", [evaluation(0, files=["../private.png", str(private), "samples/a.png"])]
    )
    (run.samples / "a.png").write_text("not a picture", encoding="utf-8")
    page = Page(write_page(run, "done"))
    assert not page.all("img") and "a.png cannot be read" in page.text and "private" not in page.text


def test_damaged_lines_are_counted_and_a_half_written_one_is_not(tmp_path):
    run = write_run(tmp_path, [start(), step(1)])
    with run.events.open("ab") as file:
        file.write(
            b'\0\xff\n[1]\n{"event": "step", "time": 3, "step": 2, "loss": 1, "lr": 1}\r\n{"event": "st'
        )
    text = Page(write_page(run, "dead")).text
    assert "without warning after step 2" in text and "2 lines of events.jsonl could not be read" in text


def test_a_run_without_events_has_a_page_and_one_from_a_later_version_is_refused(tmp_path):
    run = write_run(tmp_path, [])
    run.events.unlink()
    assert "Getting ready" in Page(write_page(run, "running")).text
    run.summary.write_text(json.dumps({"format": 99}), encoding="utf-8")
    with pytest.raises(SurefitError, match="format-too-new"):
        write_page(run, "done")


SOUND = [
    PLAN,
    start(),
    step(1, seconds_left=3),
    evaluation(
        1, True, samples=[example()], worst=[example(audio={"path": "a.wav"})], files=["samples/a.wav"]
    ),
    {"event": "note", "text": "a note"},
    problem("kind", "a cause"),
]
FIELDS = [(place, name) for place, event in enumerate(SOUND) for name in event]
ODD = [None, "", "text", -1, 10**30, 1e308, [], [None], {}, {"a": None}, [{"truth": 1}]]


@given(st.dictionaries(st.sampled_from(FIELDS), st.sampled_from(ODD), min_size=1, max_size=4))
def test_a_field_of_the_wrong_kind_does_not_cost_the_page(tmp_path, changes):
    events = [dict(event) for event in SOUND]
    for (place, name), value in changes.items():
        events[place][name] = value
    assert "Written by surefit" in page_of(tmp_path, events, "running").text
