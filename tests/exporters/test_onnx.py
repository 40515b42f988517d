import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import transformers

import surefit
from surefit.api.predict import OpenModel
from surefit.cli.main import app
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer
from surefit.exporters.parity import compare
from surefit.media.image import read_image
from surefit.tasks.pose.demo import write_scenes
from tests.models.ctc.stand_ins import publish
from tests.support import Here, write_speech
from tests.tasks.tts import voices
from tests.tasks.tts.vits_stand_ins import SHALLOW, write_mms

onnxruntime = pytest.importorskip("onnxruntime")
BRIEFLY = {"model.name": "tiny", "train.steps": 1}


def export(run, out, *flags):
    return app(["export", str(run), "--out", str(out), *flags], standalone_mode=False)


def opened(path):
    session = onnxruntime.InferenceSession(path)
    return session, json.loads(session.get_modelmeta().custom_metadata_map["surefit"])


@pytest.mark.slow
def test_an_exported_pose_model_finds_what_predict_finds(tmp_path, capsys):
    described, run = write_scenes(tmp_path, train=4, valid=1, side=64), tmp_path / "run"
    Here("pose", {**BRIEFLY, "data.train": described, "data.image_size": 64, "run.out": run}).train()
    path = tmp_path / "модель" / "pose.onnx"
    assert export(run, path, "--json") == 0
    assert (
        json.loads(capsys.readouterr().out)["files"] == [str(path)] == list(map(str, path.parent.iterdir()))
    )

    session, metadata = opened(path)
    assert (metadata["classes"], session.get_inputs()[0].shape) == (["newt", "beetle"], ["batch", 3, 64, 64])
    image = tmp_path / "images" / "val" / "0.jpg"
    pixels = read_image(image)[0].transpose(2, 0, 1)[None].astype(np.float32) / 255
    scores, classes, boxes, keypoints = (output[0, 0] for output in session.run(None, {"images": pixels}))
    best = surefit.load(run, settings={"decode.min_score": 0}, device="cpu").predict(image)[0]["instances"][0]
    assert [scores, classes, *boxes] == pytest.approx([best["score"], best["class"], *best["box"]], abs=0.01)
    assert keypoints == pytest.approx(np.array(best["keypoints"]), abs=0.01)

    [found] = surefit.predict(path, image, settings={"decode.min_score": 0})
    assert found["instances"][0]["keypoints"] == pytest.approx(np.array(best["keypoints"]), abs=0.011)
    with pytest.raises(surefit.SurefitError, match="settled when the model was exported"):
        surefit.load(path, settings={"data.image_size": 96})

    graph = OpenModel(run, Layer({"hardware.device": "cpu"}), Reporter()).predictor.graph()
    with torch.no_grad():
        graph.module.network.head.points.bias[0] += 0.5
    with pytest.raises(surefit.SurefitError, match="export-mismatch"):
        compare(graph, lambda images: session.run(None, {"images": images}), run)


@pytest.mark.slow
def test_an_exported_ctc_model_writes_what_predict_writes(tmp_path):
    clips, run = write_speech(tmp_path, "train", 3), tmp_path / "run"
    Here("asr", {**BRIEFLY, "optim.lr": 1e-6, "data.train": clips, "run.out": run}).train()
    assert export(run, tmp_path) == 0
    session, metadata = opened(tmp_path / "model.onnx")
    sound, rate = soundfile.read(tmp_path / "clips" / "train0.wav", dtype="float32")
    labels = session.run(None, {"audio": sound[None]})[0][0].argmax(axis=1)
    text = "".join(metadata["spellings"][label] for label in labels[np.diff(labels, prepend=-1) != 0])
    assert rate == metadata["sample_rate"]
    assert (
        text.strip() == surefit.load(run, device="cpu").predict(tmp_path / "clips" / "train0.wav")[0]["text"]
    )


@pytest.mark.slow
def test_predict_and_align_take_an_exported_ctc_model_and_nothing_else_does(tmp_path):
    clips = write_speech(tmp_path, "train", 3)
    publish(model := tmp_path / "model", "w2v-bert")
    [path] = surefit.export(model, out=tmp_path / "ctc.onnx")["files"]
    sound, quiet = tmp_path / "clips" / "train0.wav", np.full(100, 0.1, np.float32)
    ours, theirs = (surefit.predict(each, sound, quiet, rate=16_000) for each in (model, path))
    assert ours[0]["words"] and [each["words"] for each in theirs] == [each["words"] for each in ours]
    (text := tmp_path / "text.txt").write_text("ab\n", encoding="utf-8")
    ours, theirs = (surefit.align(each, sound, text, out=tmp_path / "aligned") for each in (model, path))
    assert theirs[0] == pytest.approx(ours[0], abs=0.002)
    assert str(tmp_path) not in json.dumps(opened(path)[1])

    for use, words in (
        (lambda: surefit.evaluate(path, clips), "can only predict"),
        (lambda: surefit.export(path, out=tmp_path / "again.onnx"), "can only predict"),
        (lambda: surefit.load(path, device="cuda"), "on the CPU"),
        (lambda: surefit.load(path, settings={"task": "st"}), "st cannot use"),
    ):
        with pytest.raises(surefit.SurefitError, match=words):
            use()
    (cut := tmp_path / "cut.onnx").write_bytes(Path(path).read_bytes()[:999])
    with pytest.raises(surefit.SurefitError, match="model-unreadable"):
        surefit.load(cut)


def test_what_cannot_be_exported_is_refused_and_nothing_is_lost(toy, tmp_path, capsys):
    Here("toy", {**toy, "train.steps": 1}).train()
    (tmp_path / "notes.txt").write_text("mine", encoding="utf-8")
    for format, out, words in (
        ("onnx", "a.onnx", "cannot be exported as ONNX yet"),
        ("tflite", "a.tflite", "as tflite yet"),
        ("onnx", "notes.txt", "not an ONNX file"),
    ):
        assert export(toy["run.out"], tmp_path / out, "--format", format, "--json") == 2
        assert words in json.loads(capsys.readouterr().out)["problems"][-1]["cause"]
    assert not list(tmp_path.glob("a.*"))
    assert (tmp_path / "notes.txt").read_text(encoding="utf-8") == "mine"


@pytest.mark.slow
def test_an_exported_glow_tts_says_what_predict_says(tmp_path):
    config = transformers.SpeechT5HifiGanConfig(upsample_initial_channel=16, initializer_range=0.2)
    transformers.SpeechT5HifiGan(config).save_pretrained(vocoder := tmp_path / "vocoder")
    rows = [{"text": "ab c", "speaker": name} for name in ("ann", "bo")]
    settings = {"decode.vocoder": vocoder, "decode.variation": 0}
    task, _ = voices.built(voices.write_corpus(tmp_path, rows), settings=settings)
    voices.shaken(task.model, 0.05).durations.out.bias.data.fill_(1.5)
    surefit.export(voices.saved(task, tmp_path / "model"), out=tmp_path / "glow.onnx", settings=settings)

    session, metadata = opened(tmp_path / "glow.onnx")
    [ids] = task.synthesiser.script("cab bac", "test").sentences
    assert [metadata["alphabet"]["symbols"][id] for id in ids[1::2]] == list("cab bac")
    mel, audio = session.run(None, {"input": [ids], "scales": np.float32([0, 1]), "sid": [1]})
    np.testing.assert_allclose(mel[0], task.synthesiser.frames(ids, 1), atol=1e-3)
    np.testing.assert_allclose(audio[0], task.synthesiser.sound(ids, 1), atol=1e-3)
    asked = {"text": "cab bac. ab", "speaker": "bo", "out": tmp_path / "spoken"}
    ours, theirs = (
        soundfile.read(surefit.predict(each, settings=own | {"decode.speed": 0.5}, **asked)[0]["audio"])[0]
        for each, own in ((tmp_path / "model", settings), (tmp_path / "glow.onnx", {}))
    )
    np.testing.assert_allclose(theirs, ours, atol=2e-3)
    with pytest.raises(surefit.SurefitError, match="Piper runs only VITS"):
        surefit.export(tmp_path / "model", format="piper", out=tmp_path / "voice.onnx")


@pytest.mark.slow
@pytest.mark.parametrize("family", ["ours", "transformers'"])
def test_an_exported_vits_says_what_predict_says_without_pipers_config(tmp_path, family):
    if family == "ours":
        rows = [{"text": "abcd dcba", "speaker": name} for name in ("ann", "bo")]
        task, _ = voices.built(voices.write_corpus(tmp_path, rows, 16000), "vits-tiny")
        voices.shaken(task.model, 0.05)
        model, asked = voices.saved(task, tmp_path / "model"), {"speaker": "bo"}
    else:
        model, asked = write_mms(tmp_path / "model", sizes=SHALLOW), {}
    settings = {"decode.variation": 0, "decode.rhythm": 0, "decode.speed": 0.5}
    surefit.export(model, out=(exported := tmp_path / "vits.onnx"), settings=settings)
    assert not exported.with_name("vits.onnx.json").exists()

    def said(model, settings):
        [result] = surefit.predict(model, text="Cab bac. Ab", out=tmp_path, settings=settings, **asked)
        return soundfile.read(result["audio"])[0]

    ours = said(model, settings)
    assert ours.std() > 1e-3
    np.testing.assert_allclose(said(exported, {}), ours, atol=2e-3)
    faster = {"decode.speed": 1}
    np.testing.assert_allclose(said(exported, faster), said(model, settings | faster), atol=2e-3)
