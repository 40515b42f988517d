"""Against Piper and sherpa-onnx themselves. docs/contributing.md says how to install them."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import surefit
from surefit.core.piper_voices import locate_piper_voice
from surefit.core.reporter import Reporter
from surefit.media.piper_phonemes import piper_sentences
from surefit.media.pitch import voiced_pitches
from surefit.models.vits.piper import _described, _language
from surefit.models.vits.pitch_shift import PitchShifter
from tests.support import Here
from tests.tasks.tts.vits_stand_ins import SHALLOW, brief_pitch_search, write_mms
from tests.tasks.tts.voices import TEXTS, opened, sound_of, write_corpus

pytestmark = pytest.mark.slow
NO_NOISE = {"decode.variation": 0, "decode.rhythm": 0}
AWKWARD = [
    "Hello, world! How are you? Fine; thanks: bye",
    "Dr. Smith paid $5.50 on 3/4/2021, e.g. at 10:30 a.m. (really!).",
    'Wait... what? "Yes," he said. "No."',
    "A — B – c - d, and the earliest lady in my eye",
    "¿Qué? ¡Sí! Bien… vale?, ser la",
    "Hi!! You?! U.S.A. is big. it is. Mr. X,",
    "你好，世界。नमस्ते। سلام، حال؟ ...",
    "Drei Gruppen, terra africa",
]


def apart(*job, variable="SUREFIT_PIPER_PYTHON"):
    if not (python := os.environ.get(variable)):
        pytest.skip(f"{variable} is not set")
    command = [python, "-I", Path(__file__).with_name("piper_side.py")]
    done = subprocess.run(command, input=json.dumps(job, default=str), capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert "W:onnxruntime" not in done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def published(name):
    try:
        return locate_piper_voice(f"piper:{name}", Reporter())
    except surefit.SurefitError as error:
        pytest.skip(str(error))


def speak(model, text, speaker=0):
    synthesiser = opened(model, NO_NOISE).synthesiser
    script = synthesiser.script(text, "test")
    return script.sentences, synthesiser.speak(script, speaker)


def assert_alike(theirs, ours):
    assert ours.std() > 1e-3
    np.testing.assert_allclose(theirs["samples"], ours, rtol=0, atol=1e-3)


def assert_same_phonemes(texts):
    ours = [[each.phonemes for each in piper_sentences(text, voice)] for voice, text in texts]
    assert ours == apart("phonemes", texts)


def test_phonemes_are_pipers():
    texts = [(voice, text) for voice in ("en", "en-us", "de", "es") for text in AWKWARD]
    assert_same_phonemes([*texts, ("it", "La rosa rara. Resta qui, ragazzo! Tre gruppi, terra africa")])


def test_phonemes_are_pipers_on_real_text(real_data):
    def lines(path):
        return (real_data / path).read_text(encoding="utf-8").splitlines()[:300]

    texts = [(code, line) for code in ("en", "de") for line in lines(f"multi30k/train.{code}")]
    rows = [line.split("\t") for line in lines("kichwa/train.tsv")]
    assert_same_phonemes(texts + [pair for _, *both in rows for pair in zip(("qu", "es"), both, strict=True)])


@pytest.mark.parametrize("name", ["en_US-john-medium", "en_US-ljspeech-medium", "en_GB-cori-high"])
def test_a_published_voice_speaks_as_in_piper(name):
    text = "It cost $5. Say [[ bˈætmæn ]] now!"
    ids, ours = speak(f"piper:{published(name).stem}", text)
    theirs = apart("piper", published(name), text)
    assert ids == theirs["ids"]
    assert_alike(theirs, ours)


def test_a_voice_is_moved_to_another_pitch():
    task = opened(published("en_US-john-medium"))
    texts = task.synthesiser.script(
        "Many men will allow a lawyer to remain in the morning room.", ""
    ).sentences
    moved = PitchShifter(task.model, task.voice.delivery, texts, lambda: None).shift_to({0: 190})
    sound = task.synthesiser.speak(task.synthesiser.script("We were away a year ago, all alone.", ""), 0)
    assert moved[0] == pytest.approx((120, 190), rel=0.15)
    assert np.median(voiced_pitches(sound, task.voice.mel.rate)) == pytest.approx(190, rel=0.15)


def test_from_pipers_file_through_training_to_piper_and_sherpa(tmp_path):
    base, text = tmp_path / "base" / "three.onnx", "Ab, ca bad."
    base.parent.mkdir()
    apart("write_voice_of_three_speakers", base, sysconfig.get_path("purelib"))
    base.with_name("MODEL_CARD").write_text("## Dataset\n\n* License: CC BY 4.0\n", encoding="utf-8")
    assert_alike(apart("piper", base, text, 2), speak(base, text, 2)[1])

    rows = [{"text": text, "speaker": "ann"} for text in TEXTS]
    data = write_corpus(
        tmp_path, [{**row, "samples": np.tile(sound_of(row["text"], 16000), 3)} for row in rows], 16000
    )
    settings = {"model.name": base, "data.train": data, "train.steps": 3, "run.out": tmp_path / "run"}
    with brief_pitch_search():
        run = Here("tts", settings).train()
    assert any("CC BY 4.0" in event["text"] for event in run.events("note"))
    shutil.rmtree(base.parent)

    out = tmp_path / "голос" / "voice.onnx"
    files = surefit.export(tmp_path / "run", format="piper", out=out)["files"]
    assert {Path(file).name for file in files} == {
        "voice.onnx",
        "voice.onnx.json",
        "tokens.txt",
        "espeak-ng-data",
    }
    config = json.loads(out.with_name("voice.onnx.json").read_bytes())
    assert (config["speaker_id_map"]["ann"], config["license"]) == (3, "CC BY 4.0")
    _, ours = speak(tmp_path / "run", text, 3)
    assert_alike(apart("piper", out, text), ours)
    assert_alike(apart("sherpa", out, text, 3), ours)
    np.testing.assert_allclose(speak(out, text, 3)[1], ours, atol=1e-6)
    assert_alike(apart("sherpa", out, text, 3, variable="SUREFIT_SHERPA_1_PYTHON"), ours)


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("de", ("de_DE", "Deutsch", "German", "Germany")),
        ("en-gb-x-rp", ("en_GB", "English", "English", "United Kingdom")),
        ("fa", ("fa_IR", "فارسی", "Persian", "Iran")),
        ("ay", ("ay_BO", "Aymara", "Aymara", "Bolivia")),
        ("my own tongue", ("und_US", "Unknown language", "Unknown language", "United States")),
    ],
)
def test_a_config_names_the_language_with_no_package_beyond_the_plain_install(code, names, monkeypatch):
    monkeypatch.setitem(sys.modules, "language_data.names", None)
    described = _described(_language(code))
    assert (
        tuple(described[key] for key in ("code", "name_native", "name_english", "country_english")) == names
    )


def test_a_voice_on_characters_runs_in_piper_and_sherpa(tmp_path, capsys):
    mms = write_mms(tmp_path / "mms", sizes=SHALLOW)
    surefit.export(mms, format="piper", out=tmp_path / "voice.onnx")
    assert "export-text-differs" in capsys.readouterr().err
    for program in ("piper", "sherpa"):
        assert_alike(apart(program, tmp_path / "voice.onnx", "Bad Cab"), speak(mms, "Bad Cab")[1])
