"""From ELAN to ELAN: drafts, filled copies, alignment and language models. Other libraries read the files."""

import json
import shutil
from unittest import mock
from urllib.parse import urlparse

import numpy as np
import pympi
import pytest
import soundfile
import transformers
from praatio import textgrid

import surefit
from surefit import SurefitError
from tests.data.speech.annotated import write_eaf, write_textgrid
from tests.data.speech.test_annotations import opened, rows
from tests.models.ctc.stand_ins import publish
from tests.speech import chords, hiss, talk
from tests.support import Command, Here, tones, write_speech

pytestmark = pytest.mark.xdist_group("linguist")


@pytest.fixture(scope="module")
def babbler(tmp_path_factory):
    """It writes something for any sound, so only the detector keeps it quiet."""
    publish(folder := tmp_path_factory.mktemp("babbler"), "wav2vec2")
    return folder


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    """It knows a language of tones."""
    folder = tmp_path_factory.mktemp("learnt")
    data = {
        "data.train": write_speech(folder, "train", 80),
        "data.valid": write_speech(folder, "valid", 10, seed=1),
    }
    settings = {
        "model.name": "tiny",
        "train.steps": 150,
        "batch.examples": 8,
        "eval.every": 150,
        "run.out": folder / "run",
        **data,
    }
    return Here("asr", settings).train().run.path, settings


@pytest.fixture
def recording(tmp_path):
    (tmp_path / "my field").mkdir()
    path = tmp_path / "my field" / "día 1.wav"
    return path, talk(
        [chords(12), hiss(1), 1, hiss(2), hiss(12, 0.05), hiss(2), 2, hiss(1.5), 3, hiss(1)], path
    )[1]


def test_a_draft_has_only_the_speech_and_trains_again_once_corrected(babbler, recording, tmp_path):
    (sound, spans), out = recording, tmp_path / "draft"
    [result] = surefit.load(babbler).predict(
        sound, out=out, settings={"decode.write": "eaf,textgrid,srt,vtt,txt"}
    )
    said = [(each["start"], each["end"], each["text"]) for each in result["segments"]]
    np.testing.assert_allclose([each[:2] for each in said], spans, atol=0.5)

    eaf = pympi.Eaf(str(out / "día 1.eaf"), suppress_version_warning=True)
    first, words, confidence = eaf.get_tier_names()
    assert [text for *_, text in eaf.get_annotation_data_for_tier(first)] == [text for *_, text in said]
    assert [each[2] for each in eaf.get_annotation_data_for_tier(words)] == [
        each["word"] for each in result["words"]
    ]
    assert all(0 < float(each[2]) <= 1 for each in eaf.get_annotation_data_for_tier(confidence))
    [link] = eaf.media_descriptors
    assert sound.samefile(out / link["RELATIVE_MEDIA_URL"]) and urlparse(link["MEDIA_URL"]).path.endswith(
        sound.name
    )
    grid = textgrid.openTextgrid(
        str(out / "día 1.TextGrid"), includeEmptyIntervals=False, reportingMode="error"
    )
    assert grid.validate() and grid.maxTimestamp == pytest.approx(soundfile.info(sound).duration, abs=0.01)
    np.testing.assert_allclose(
        [each[:2] for each in grid.tiers[0].entries], [each[:2] for each in said], atol=0.01
    )
    assert (out / "día 1.txt").read_text(encoding="utf-8").splitlines() == [text for *_, text in said]

    for name in ("día 1.eaf", "día 1.TextGrid", "día 1.srt"):
        assert opened(out / name)[0].clip(0).path.samefile(sound)
    grid.tiers[0].insertEntry((*grid.tiers[0].entries[0][:2], "corrected"), "replace", "silence")
    grid.save(str(out / "día 1.TextGrid"), "long_textgrid", includeBlankSpaces=True)
    assert [text for *_, text in rows(opened(out)[0])] == [
        "corrected",
        *(" ".join(text.split()) for *_, text in said[1:]),
    ]


def test_no_speech_is_said_only_of_a_recording_that_has_none(babbler, recording, tmp_path, capsys):
    soundfile.write(tmp_path / "hiss.wav", np.random.default_rng(0).normal(0, 0.02, 96_000), 16_000)
    model = surefit.load(babbler)
    [result] = model.predict(tmp_path / "hiss.wav")
    assert result["text"] == "" and "[no-speech]" in capsys.readouterr().err
    predictor = model._open.predictor
    predictor.model.lm_head.bias.data[predictor.model.config.pad_token_id] = 1000
    [result] = model.predict(recording[0])
    assert result["text"] == "" and "[no-speech]" not in capsys.readouterr().err


def test_empty_annotations_are_filled_in_a_copy_that_keeps_all_else(babbler, recording, tmp_path):
    sound, spans = recording
    marked = [(2, 9, ""), (*spans[0], ""), (*spans[1], "by hand"), (*spans[2], "")]
    source = write_eaf(
        sound.with_suffix(".eaf"), {"A": marked}, {"notes": ("A", list("wxyz"))}, link=f"./{sound.name}"
    )
    before, model = source.read_bytes(), surefit.load(babbler)
    for out, name in ((tmp_path / "out", source.name), (source.parent, "día 1-filled.eaf")):
        model.predict(source, out=out)
        copy, original = (
            pympi.Eaf(str(file), suppress_version_warning=True) for file in (out / name, source)
        )
        texts = [text for *_, text in copy.get_annotation_data_for_tier("A")]
        assert [bool(text) for text in texts] == [False, True, True, True] and texts[2] == "by hand"
        assert (copy.timeslots, copy.tiers["notes"], copy.properties) == (
            original.timeslots,
            original.tiers["notes"],
            original.properties,
        )
        assert "links to" not in opened(out / name)[1] and source.read_bytes() == before

    source = write_textgrid(
        sound.with_suffix(".TextGrid"), {"A": marked[1:], "B": [(0, 1, "x")]}, seconds=spans[2][1] + 1
    )
    assert "several tiers" in model.predict(source)[0]["error"]
    model.predict(source, out=tmp_path / "out", settings={"data.tier": "A"})
    copy, original = (
        textgrid.openTextgrid(str(file), False) for file in (tmp_path / "out" / source.name, source)
    )
    np.testing.assert_allclose([each[:2] for each in copy.tiers[0].entries], spans)
    assert copy.tiers[1:] == original.tiers[1:]


def long_pair(folder, name, seed):
    rng = np.random.default_rng(seed)
    lines = [" ".join("".join(rng.permutation(list("abcd"))[:3]) for _ in range(6)) for _ in range(16)]
    sounds = [tones(line, rng) for line in lines]
    soundfile.write(folder / f"{name}.wav", np.concatenate(sounds), 16000)
    (folder / f"{name}.txt").write_text("\n\n".join(lines), encoding="utf-8")
    return lines, np.cumsum([0, *map(len, sounds)]) / 16000


def test_long_recordings_are_refused_with_the_command_that_makes_them_trainable(learnt, tmp_path):
    (field := tmp_path / "field").mkdir()
    (lines, edges), _ = long_pair(field, "one", 0), long_pair(field, "two", 1)
    refusal = surefit.check("asr", model="tiny", train=field, out=tmp_path / "run")["problems"][-1]
    assert f"surefit align facebook/wav2vec2-base-960h {field} --out aligned" in refusal["fix"]
    assert surefit.evaluate(learnt[0], field)["cer"] < 0.15

    typed = [*lines[:3], "=dddd " * 12, *lines[5:]]
    typed[0] = f"¿{typed[0].replace('a', 'á').upper()} —?"
    (field / "one.txt").write_text("\r\n".join(typed), encoding="utf-16")
    command = Command("align", learnt[0], field, "--out", tmp_path / "aligned", "--json").finish()
    found = list(map(json.loads, command.out.splitlines()))
    assert [each["text"] for each in found[:15]] == [line.strip() for line in typed] and len(found) == 31
    assert found[3]["start"] is found[3]["end"] is None and "lines-not-spoken" in command.err
    expected = [edges[n : n + 2] for n in (0, 1, 2, *range(5, 16))]
    np.testing.assert_allclose(
        [(each["start"], each["end"]) for each in found[:3] + found[4:15]], expected, atol=0.4
    )
    for source in (tmp_path / "aligned" / "aligned.tsv", tmp_path / "aligned"):
        assert len(rows(opened(source)[0])) == 30
    assert rows(opened(tmp_path / "aligned" / "one.eaf")[0])[0][2] == typed[0]


def test_a_language_model_is_kept_only_if_it_helps(learnt, tmp_path):
    """The validation data is spelt in a way that only the text shows: it ends every word in d."""
    unsure = transformers.AutoModelForCTC.from_pretrained(
        base := shutil.copytree(learnt[0] / "model", tmp_path / "base")
    )
    c, d = transformers.AutoTokenizer.from_pretrained(base).convert_tokens_to_ids(["c", "d"])
    head = unsure.lm_head
    head.weight.data[d], head.bias.data[d] = head.weight.data[c], head.bias.data[c] - 0.1
    unsure.save_pretrained(base)
    settings = {
        **learnt[1],
        "model.name": base,
        "train.steps": 1,
        "optim.lr": 1e-9,
        "run.out": tmp_path / "run",
    }
    rng, rows = np.random.default_rng(0), ["path,transcript"]
    for number, text in enumerate(("abd bad", "bad cad", "cad abd bad")):
        soundfile.write(tmp_path / f"{number}.wav", tones(text.replace("d", "c"), rng), 16000)
        rows.append(f"{number}.wav,{text}")
    (valid := tmp_path / "valid.csv").write_text("\n".join(rows), encoding="utf-8")
    (text := tmp_path / "text.txt").write_text(
        "Abd, abd cad cad bad bad abd.\nbad cad\n" * 3000, encoding="utf-8"
    )
    settings |= {"data.valid": valid, "data.text": text}

    summary = surefit.train("asr", settings=settings)
    report, model = summary["language_model"], shutil.copytree(summary["model"], tmp_path / "moved")
    assert report["kept"] and report["with"]["wer"] < report["without"]["wer"] == summary["metrics"]["wer"]
    assert surefit.evaluate(model, valid)["wer"] == report["with"]["wer"]
    assert surefit.evaluate(model, valid, settings={"decode.lm": "none"})["wer"] == report["without"]["wer"]
    assert surefit.evaluate(base, valid, settings={"decode.lm": text})["wer"] < report["without"]["wer"]
    kept = model / "language_model.safetensors"
    assert surefit.evaluate(base, valid, settings={"decode.lm": kept})["wer"] == report["with"]["wer"]
    predictor = surefit.load(model)._open.predictor
    with mock.patch.object(predictor.reporter, "note") as note:
        predictor.graph()
    note.assert_called_once_with(
        f"The language model is not in the export. To predict with both, give decode.lm={kept}"
    )
    with pytest.raises(SurefitError, match="model-unreadable"):
        surefit.evaluate(base, valid, settings={"decode.lm": model / "model.safetensors"})

    text.write_text("cccc " * 1000, encoding="utf-8")
    run = Here("asr", {**settings, "decode.lm_weight": 0}).train().run
    assert not run.read(run.model / "surefit.json")["calibration"]["results"]["language_model"]["kept"]
    assert not list(run.model.glob("language_model*"))
    with pytest.raises(SurefitError, match="nowhere"):
        Here("asr", {**settings, "data.text": tmp_path / "nowhere.txt"})
