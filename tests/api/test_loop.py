"""eval --out, audit, compare and suggest, where they differ by task. The contract has the rest."""

import re
import shutil

import numpy as np
import pytest
import soundfile
from PIL import Image

import surefit
from surefit.suggester import Candidate, choose
from tests.contract.case import load_case
from tests.support import Command, Here, read_table, tones, write_speech
from tests.tasks.pose.test_lab import one_animal

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speech")
    settings = load_case("asr").prepare(folder) | {"data.train": write_speech(folder, "many", 60)}
    for name, steps in (("bad", 1), ("good", 150)):
        Here("asr", settings | {"train.steps": steps, "eval.every": steps, "run.out": folder / name}).train()
    return folder


@pytest.mark.xdist_group("loop")
def test_audit_finds_swapped_transcripts_and_edits_nothing(speech, tmp_path):
    rows = [line.split(",") for line in write_speech(tmp_path, "new", 40, 5).read_text().splitlines()]
    rows[7][1], rows[8][1] = rows[8][1], rows[7][1]
    rows[20][1], rows[30][1] = "abcd " * 40, "=<b>"
    (data := tmp_path / "new.csv").write_text(before := "".join(",".join(row) + "\n" for row in rows))
    found = surefit.audit(speech / "good", data, out=tmp_path / "out")
    assert {each["where"].rpartition(":")[2] for each in found[:4]} >= {"8", "9", "21", "31"}
    page = (tmp_path / "out/audit.html").read_text(encoding="utf-8")
    assert "<audio" in page and "new.csv:31" in page and "=<b>" not in page
    assert not any(row["label"].startswith("=") for row in read_table(tmp_path / "out/audit.tsv"))
    assert data.read_text() == before


@pytest.mark.xdist_group("loop")
def test_compare_draws_speakers_and_warns_of_training_data(speech):
    header, *rows = (speech / "many.csv").read_text().splitlines()
    lines = [f"{header},speaker", *(f"{row},s{n % 10}" for n, row in enumerate(rows))]
    (data := speech / "speakers.csv").write_text("\n".join(lines))
    command = Command("compare", speech / "bad", speech / "good", "--data", data, "--json").finish()
    found = command.json
    assert found["resampled_by"] == "speaker" and found["pairs"][0]["low"] > 0 and found["examples"]
    assert found["verdict"].startswith(f"{speech / 'good'} is better") and "trained on 60 of" in command.err
    scores = surefit.evaluate(speech / "good", data, out=speech / "scores")
    assert len(scores["by"]["speaker"]) == len(read_table(speech / "scores/groups.tsv")) == 10


@pytest.mark.xdist_group("loop")
def test_speech_drafts_leave_out_what_is_labelled_and_train(speech, tmp_path):
    (pool := tmp_path / "pool").mkdir()
    rng = np.random.default_rng(1)
    for text in ("abc da", "bad cab", "dc ba", "ca db"):
        soundfile.write(pool / f"{text}.wav", tones(text, rng), 16000)
    shutil.copy(speech / "clips/many0.wav", pool / "renamed.wav")
    picks = surefit.suggest(speech / "good", pool, count=9, out=tmp_path / "drafts")
    assert len(picks) == 4 and not any("renamed" in each["input"] for each in picks)
    assert all("surefit" in path.read_text(encoding="utf-8") for path in (tmp_path / "drafts").glob("*.eaf"))
    assert surefit.evaluate(speech / "good", tmp_path / "drafts")["count"] == 4


def test_text_drafts_train_and_a_second_round_does_not_replace_them(tmp_path):
    settings = load_case("translate").prepare(tmp_path) | {"train.steps": 1, "eval.limit": 1}
    Here("translate", settings | {"run.out": tmp_path / "run"}).train()
    known = (tmp_path / "train.en").read_text(encoding="utf-8").splitlines()[0]
    (tmp_path / "pool.txt").write_text(f"{known}\nThe sea is far.\nA cat & a <dog>.\n", encoding="utf-8")
    given = {"count": 5, "out": tmp_path / "drafts", "langs": "en-hi", "settings": {"decode.max_tokens": 4}}
    picks = surefit.suggest(tmp_path / "run", tmp_path / "pool.txt", **given)
    assert {each["input"] for each in picks} == {"The sea is far.", "A cat & a <dog>."}
    draft = tmp_path / "drafts/drafts.xlf"
    corrected = re.sub(r"<target[^>]*>.*?</target>", "<target>घर दूर</target>", draft.read_text("utf-8"))
    draft.write_text(corrected, encoding="utf-8")
    scored = surefit.audit(tmp_path / "run", draft, langs="en-hi", settings=given["settings"])
    assert [each["label"] for each in scored] == ["घर दूर"] * 2
    with pytest.raises(surefit.SurefitError, match="new --out"):
        surefit.suggest(tmp_path / "run", tmp_path / "pool.txt", **given)
    assert draft.read_text(encoding="utf-8") == corrected


def test_pose_drafts_are_read_as_labels(tmp_path):
    sleap_io = pytest.importorskip("sleap_io")
    project, others = (one_animal(tmp_path / each, lambda n: 1) for each in "ab")
    for path in others.rglob("*.png"):
        Image.open(path).point(lambda level: level - 1).save(path)
    settings = {"model.name": "tiny", "data.train": project, "train.steps": 120, "eval.every": 120}
    run = Here("pose", settings | {"run.out": tmp_path / "run"}).train().run.path
    pool, out = [project / "labeled-data", others / "labeled-data"], tmp_path / "out"
    picks = surefit.suggest(run, pool, count=3, out=out, settings={"decode.write": "dlc,slp,yolo"})
    assert len(picks) == 3 and all(str(others) in each["input"] for each in picks)
    labels = sleap_io.load_slp(str(out / "drafts.slp"))
    for frame in labels:  # As a double click in SLEAP does.
        frame.instances += [sleap_io.Instance.from_numpy(frame[0].numpy(), labels.skeleton)]
    sleap_io.save_slp(labels, str(out / "corrected.slp"))
    for name in ("config.yaml", "corrected.slp", "data.yaml"):
        assert len(surefit.audit(run, out / name)) == 3


def test_picks_are_unsure_varied_and_unlike_what_is_labelled():
    rng = np.random.default_rng(0)
    centres = 10 * np.eye(4, dtype=np.float32)
    pool = [
        Candidate(str(kind), doubt + rng.random() / 10, centres[kind] + rng.normal(0, 0.1, 4), None)
        for kind, doubt in enumerate((0.9, 0.6, 0.5, 0.1))
        for _ in range(20)
    ]
    assert {each.input for each in choose(pool, [], 3)} == {"0", "1", "2"}
    assert "0" not in {each.input for each in choose(pool, [centres[0]], 3)}
