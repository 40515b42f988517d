import json
import os
import sys

import numpy as np
import pytest
import soundfile
from PIL import Image

import surefit
from surefit.core.extras import has_extra
from surefit.tasks.pose.demo import write_scenes
from tests.support import Command, Here, write_speech
from tests.tasks.text.corpora import write_text

BRIEFLY = {"model.name": "tiny", "train.steps": 1, "optim.lr": 1e-6}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three untrained models, each of which writes something for any input."""
    folder = tmp_path_factory.mktemp("models")
    asr = Here("asr", {**BRIEFLY, "data.train": write_speech(folder, "a", 4), "run.out": folder / "asr"})
    asr.context.task.model.lm_head.bias.data[0] = 0
    asr.train()
    scenes = {"data.train": write_scenes(folder, train=4, valid=1, side=64), "data.image_size": 64}
    Here("pose", {**BRIEFLY, **scenes, "run.out": folder / "pose"}).train()
    pairs = {"data.train": write_text(folder, "train", 8), "data.langs": "en-hi", "decode.max_tokens": 4}
    Here("translate", {**BRIEFLY, **pairs, "run.out": folder / "translate"}).train()
    (folder / "lines.txt").write_text("The well.\n", encoding="utf-8")
    return folder


INPUTS = {"asr": "clips/a0.wav", "pose": "images/val/0.jpg", "translate": "lines.txt"}
SETTINGS = {"asr": {"decode.subtitles": "srt"}, "pose": {"decode.min_score": 0.001, "decode.max_objects": 2}}


def load(folder, task):
    return surefit.load(folder / task, device="cpu", settings=SETTINGS.get(task))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("task", INPUTS)
@pytest.mark.parametrize("damaged", [False, True], ids=["missing", "damaged"])
def test_an_input_that_fails_leaves_the_earlier_results(folder, tmp_path, task, damaged):
    model, out, typo = load(folder, task), tmp_path / "out", tmp_path / os.path.basename(INPUTS[task])  # noqa: PTH119
    model.predict(folder / INPUTS[task], out=out)
    before = contents(out)
    if damaged:
        typo.write_bytes(bytes(range(256)))
    try:
        assert all("error" in result for result in model.predict(typo, out=out))
    except surefit.SurefitError:
        assert not damaged
    assert contents(out) == before


@pytest.mark.parametrize("task", INPUTS)
def test_no_edit_to_any_output_is_lost(folder, tmp_path, task):
    model = load(folder, task)
    model.predict(folder / INPUTS[task], out=tmp_path)
    outputs = {path: content for path, content in contents(tmp_path).items() if path.name[0] != "."}
    assert len(outputs) == {"asr": 2, "pose": 5 + has_extra("sleap"), "translate": 2}[task]
    before = set(contents(tmp_path))
    model.predict(folder / INPUTS[task], out=tmp_path)
    assert set(contents(tmp_path)) == before
    for path in outputs:
        path.write_bytes(b"corrected " + path.name.encode())
    model.predict(folder / INPUTS[task], out=tmp_path)
    after = contents(tmp_path)
    assert {b"corrected " + path.name.encode() for path in outputs} <= set(after.values())
    assert outputs.items() <= after.items()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the size of files, and /dev/full")
@pytest.mark.parametrize("redirect", ["--out OUT", "> /dev/full"])
@pytest.mark.slow
def test_a_write_that_fails_is_named(folder, tmp_path, redirect):
    script = f'ulimit -f 1; exec "$0" -B -m surefit predict "$1" "$2" "$2" "$2" --json {redirect}'
    shell = ("bash", "-c", script, sys.executable, folder / "asr", folder / "clips")
    assert "[out-unusable]" in Command(prefix=shell, cwd=tmp_path).finish(2).err


def test_samples_and_bytes_are_inputs(folder):
    model, path = load(folder, "asr"), folder / INPUTS["asr"]
    samples, rate = soundfile.read(path, dtype="float32")
    options = {"settings": {"decode.subtitles": []}}
    results = model.predict(path, samples, [path.read_bytes(), np.stack([samples] * 2)], rate=rate, **options)
    assert [result["input"] for result in results] == [str(path), "input-2", "input-3", "input-4"]
    assert {result["text"] for result in results} == {results[0]["text"]} != {""}
    [slow] = model.predict(samples, rate=rate // 2, **options)
    assert slow["words"][-1]["end"] > 1.5 * results[0]["words"][-1]["end"]


def test_images_are_inputs_and_text_models_say_that_they_are_not(folder):
    path = folder / INPUTS["pose"]
    with Image.open(path) as image:
        results = load(folder, "pose").predict(path, image, np.asarray(image), path.read_bytes())
    assert len({json.dumps(result["instances"]) for result in results}) == 1
    assert len(results) == 4 and results[0]["instances"]
    with pytest.raises(surefit.SurefitError, match="reads text"):
        load(folder, "translate").predict(np.zeros(100))


def test_a_forced_end_is_marked_in_predict_and_in_eval(folder, capsys):
    [result] = load(folder, "translate").predict(text="The well is dry.")
    assert result["truncated"] is True
    assert "[output-truncated]" in capsys.readouterr().err
    scores = surefit.evaluate(folder / "translate", folder / "train", device="cpu")
    assert scores["truncated"] == scores["count"]
    assert "[output-truncated]" in capsys.readouterr().err
