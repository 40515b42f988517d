"""Which language token Whisper is given when it is used."""

import json

import numpy as np
import pytest

import surefit
from surefit.media.audio import write_wav
from tests.data.speech.annotated import write_eaf
from tests.tasks.speech_to_text.corpora import RATE, say, silence
from tests.tasks.speech_to_text.driving import built, saved

TONES = {"decode.find_speech": False, "decode.max_tokens": 2}
GUESSED = "The recording is taken to be in"


@pytest.fixture
def talk(tmp_path):
    words = [say([word]) for word in ("low", "middle", "high")]
    write_wav(tmp_path / "talk.wav", np.concatenate([np.append(each, silence(0.75)) for each in words]), RATE)
    return tmp_path / "talk.wav"


@pytest.mark.parametrize(
    ("trained_with", "token", "asked", "expected"),
    [
        ("qu", "es", "de", "de"),
        ("qu", "detect", "de", "de"),
        ("qu", "es", "qu", "es"),
        ("qu", "es", "ay", "es"),
        ("de", "es", "deu", "es"),
    ],
)
def test_another_language_than_the_trained_one_wins_over_a_borrowed_token(
    whisper, mustc, tmp_path, trained_with, token, asked, expected
):
    folder = saved(built("asr", whisper, mustc, data__langs="es"), tmp_path / "model")
    card = {"format": 1, "task": "asr", "settings": {"data.langs": [trained_with], "model.language": token}}
    (folder / "surefit.json").write_text(json.dumps(card), encoding="utf-8")

    def language(**settings):
        return surefit.load(folder, langs=asked, settings=settings)._open.predictor.seq2seq.choice.language

    assert language() == expected
    assert language(**{"model.language": "zh"}) == "zh"


def test_the_empty_annotations_of_a_recording_get_one_language(whisper, talk, capsys):
    source = write_eaf(
        talk.with_suffix(".eaf"), {"A": [(at, at + 0.5, "") for at in range(3)]}, link=f"./{talk.name}"
    )
    [result] = surefit.predict(whisper, source, settings=TONES)
    assert len(result["segments"]) == 3 and capsys.readouterr().err.count(GUESSED) == 1
    surefit.predict(whisper, source, langs="de", settings=TONES)
    assert GUESSED not in capsys.readouterr().err


def test_eval_says_which_language_it_took_a_long_recording_for(whisper, talk, capsys):
    talk.with_suffix(".csv").write_text("path,transcript\ntalk.wav,low middle high\n", encoding="utf-8")
    surefit.evaluate(whisper, talk.with_suffix(".csv"), settings=TONES)
    assert capsys.readouterr().err.count(GUESSED) == 1
