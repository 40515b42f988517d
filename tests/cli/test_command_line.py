"""The verbs as users meet them: output, exit codes, the run folder, and the Python API."""

import json
import sys

import pytest
import yaml

import surefit
from surefit.core.problems import Problem
from surefit.core.run_folder import RunFolder
from surefit.reporting.journal import AppendedFile
from surefit.reporting.wording import lines_for
from tests.support import Command, as_arguments, events, final_bits, summary


def test_help_imports_nothing_slow():
    imported = Command(
        "train", "--help", prefix=(sys.executable, "-X", "importtime", "-m", "surefit")
    ).finish()
    assert "--batch-size" in imported.out
    assert not [name for name in ("torch", "numpy", "transformers", "rich") if f" {name}\n" in imported.err]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["train", "asr", "--epoch", "3"], "Did you mean --epochs?"),
        (["train", "asr", "--gpus", "0,1"], "Did you mean --procs?"),
        (["train", "asr", "--optim.lr", "1"], "optim.lr=VALUE"),
        (["train", "ars", "--train", "a.csv"], "Did you mean asr?"),
        (["check", "asr", "--train", "a.csv", "data.limt=3"], "Did you mean data.limit?"),
        (["train", "asr"], "--train"),
        (["eval", "./nowhere/at/all", "--data", "a.csv"], "no such folder"),
        (["import", "python", "train.py", "--data", "x"], "Put `--` before"),
        (["status", "."], "not a run folder"),
    ],
)
def test_a_mistake_is_refused_with_its_fix(tmp_path, arguments, said):
    command = Command(*arguments, "--json", cwd=tmp_path).finish(2)
    [problem] = command.json["problems"]
    assert command.json["ok"] is False and said in problem["cause"] + problem["fix"] and said in command.err
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_life_of_a_run_folder(toy, tmp_path):
    run, arguments = toy["run.out"], ("train", "toy", *as_arguments(toy), "--steps", 4)
    first = Command(*arguments, "--json").finish()
    assert first.json == summary(run) and (first.json["status"], first.json["steps"]) == ("done", 4)
    assert first.json["model"] == str(run / "model") and "The model is in" in first.err
    assert [event["event"] for event in events(run)] == [
        "plan",
        "start",
        "eval",
        *["step"] * 4,
        "eval",
        "checkpoint",
        "end",
    ]
    assert all(event["time"] > 1e9 for event in events(run))
    assert yaml.safe_load((run / "config.yaml").read_text(encoding="utf-8"))["optim"]["lr"] == 0.01
    assert "step 4/4" in (run / "log.txt").read_text(encoding="utf-8")
    assert_tensorboard_has_the_losses(run)

    def record():
        return final_bits(run), [
            (run / name).read_bytes() for name in ("summary.json", "events.jsonl", "config.yaml")
        ]

    before = record()
    assert "optim.lr" in Command(*arguments, "--lr", 0.5).finish(2).err
    assert "finished at step 4" in Command("train", run).finish().err
    assert record() == before

    (run / "notes.txt").write_text("mine", encoding="utf-8")
    Command(*arguments, "--lr", 0.5, "--fresh").finish()
    assert final_bits(tmp_path / "run.old-1") == before[0] != final_bits(run)
    assert (run / "notes.txt").exists()


def assert_tensorboard_has_the_losses(run):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    board = EventAccumulator(str(run / "tensorboard")).Reload()
    assert [point.value for point in board.Scalars("train/loss")] == pytest.approx(
        [e["loss"] for e in events(run, "step")]
    )
    assert [point.step for point in board.Scalars("valid/error")] == [0, 4]


def test_a_folder_of_the_users_own_is_not_overwritten(toy):
    (toy["run.out"] / "model").mkdir(parents=True)
    with pytest.raises(surefit.SurefitError, match="not a run folder"):
        surefit.train("toy", settings=toy, fresh=True)


def test_check_gives_the_plan_and_every_problem_and_writes_nothing(toy):
    result = surefit.check("toy", settings=toy, epochs=2)
    plan = result["plan"]
    assert result["ok"] and (plan["train_examples"], plan["steps"], plan["device"]) == (25, 14, "cpu")
    assert plan["precision"] == "fp32" and plan["estimated_seconds"] >= 0
    toy["data.train"].with_name("train4.txt").unlink()
    result = surefit.check(
        "toy",
        settings={
            **toy,
            "data.valid": "absent",
            "model.freeze": "x",
            "batch.examples": None,
            "batch.seconds": 3,
        },
    )
    places = [problem["where"].replace("\\", "/").rpartition("/")[2] for problem in result["problems"]]
    assert not result["ok"] and sorted(places) == ["absent", "batch.seconds", "model.freeze", "train.list:4"]
    assert not toy["run.out"].exists()


def test_too_many_bad_rows_are_refused_and_listed(toy):
    for row in (4, 9):
        toy["data.train"].with_name(f"train{row}.txt").unlink()
    with pytest.raises(surefit.SurefitError, match=r"2 of 32 rows.*\n.*data.max_skipped=0.07"):
        surefit.train("toy", settings=toy)
    listed = (toy["run.out"] / "skipped.tsv").read_text(encoding="utf-8").splitlines()
    assert [line.split("\t")[0][-12:] for line in listed] == ["where", "train.list:4", "train.list:9"]
    assert surefit.check("toy", settings={**toy, "data.max_skipped": 0.07})["plan"]["train_examples"] == 23


@pytest.mark.slow
def test_a_script_needs_no_main_guard(toy, tmp_path):
    (tmp_path / "job.py").write_text(
        "import json, sys, surefit\n"
        "run = surefit.train('toy', settings=json.loads(sys.argv[1]), steps=2, procs=2)\n"
        "print(json.dumps([run['steps'], surefit.load(run['model']).predict(text='0.5')[0]['input']]))\n",
        encoding="utf-8",
    )
    assert Command(
        json.dumps(toy, default=str), prefix=(sys.executable, tmp_path / "job.py")
    ).finish().json == [2, "0.5"]


def test_users_text_cannot_command_a_terminal_or_a_spreadsheet(tmp_path):
    problem = Problem("x", "=cmd|' /c calc'!A0", "\x1b[2J\u202e\r\nhello", '"quoted\tcell')
    shown = lines_for({"event": "problem", **problem.to_json()})
    assert len(shown) == 2 and "\\x1b[2J\\u202e\\r\\nhello" in shown[0]
    RunFolder(tmp_path).note_skipped([problem])
    cells = (tmp_path / "skipped.tsv").read_text(encoding="utf-8").splitlines()[1].split("\t")
    assert (cells[0], cells[3]) == ("'=cmd|' /c calc'!A0", "'\"quoted cell")


def test_a_line_torn_by_a_kill_is_dropped_from_the_events(tmp_path):
    (tmp_path / "events.jsonl").write_bytes(b'{"event": "start"}\n{"event": "st')
    log = AppendedFile(tmp_path / "events.jsonl")
    log.add('{"event": "end"}')
    log.flush()
    assert [event["event"] for event in events(tmp_path)] == ["start", "end"]
