"""Long recordings, subtitles and the cascade, through the Python API."""

import numpy as np
import pytest

import surefit
from surefit.api.predict import OpenModel
from surefit.core.problems import SurefitError
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer, with_values
from surefit.media.audio import read_audio, write_wav
from tests.data.speech.annotated import write_eaf
from tests.models.ctc.stand_ins import publish
from tests.tasks.speech_to_text.corpora import RATE, SENTENCES, say, silence
from tests.tasks.speech_to_text.driving import built, examples, overfit, saved

TONES = {"decode.find_speech": False}


@pytest.fixture(scope="module")
def translator(mustc, tmp_path_factory):
    job = built("translate", "tiny", mustc / "data/train/txt/train", data__langs="en-de")
    overfit(job, 100, rate=1e-3)
    folder = saved(job, tmp_path_factory.mktemp("translator") / "model")
    (folder / "surefit.json").write_text(
        '{"task": "translate", "settings": {"data.langs": ["en-de"]}}', "utf-8"
    )
    return folder


@pytest.fixture
def talk(tmp_path):
    path = tmp_path / "talk.wav"
    write_wav(path, np.concatenate([part for _ in range(6) for part in (silence(2), say(["middle"]))]), RATE)
    return path


def test_a_long_recording_is_transcribed_whole_with_times(recogniser, talk, monkeypatch):
    monkeypatch.setattr("surefit.decoding.segments._MARGIN_FRAMES", 0)  # This model has never heard silence.
    [result] = surefit.load(recogniser, settings=TONES).predict([talk])
    assert [word["word"] for word in result["words"]] == result["text"].split()
    middles = [(segment["start"] + segment["end"]) / 2 for segment in result["segments"]]
    np.testing.assert_allclose(middles, 2.125 + 2.25 * np.arange(6), atol=0.03)
    assert all(min(abs(word["start"] - middle) for middle in middles) < 0.15 for word in result["words"])


def test_whisper_times_every_word_within_its_piece(whisper, talk):
    [result] = surefit.load(whisper, settings=TONES).predict([talk])
    assert len(result["segments"]) == 6
    assert " ".join(word["word"] for word in result["words"]) == result["text"]
    times = [time for word in result["words"] for time in (word["start"], word["end"])]
    assert times == sorted(times)
    assert 1.8 < times[0] < times[-1] <= 13.5


@pytest.mark.parametrize("task", ["asr", "st"])
def test_subtitles_are_written_for_ctc_models_and_translators(task, mustc, talk, tmp_path):
    job = built(task, "tiny", mustc)
    if task == "st":
        overfit(job, 30)
    else:
        job.task.model.lm_head.bias.data[0] = 0  # With no leaning to the blank, random weights babble.
    twin = tmp_path / "other" / "Talk.wav"
    twin.parent.mkdir()
    twin.write_bytes(talk.read_bytes())
    model = surefit.load(saved(job, tmp_path / "model"), settings={"decode.subtitles": "srt,vtt", **TONES})
    first, second = model.predict([talk, twin], out=tmp_path / "out")
    assert second["subtitles"] == [str(tmp_path / "out" / name) for name in ("Talk-2.srt", "Talk-2.vtt")]
    blocks = (tmp_path / "out" / "talk.srt").read_text(encoding="utf-8").strip().split("\n\n")
    shown = "".join(block.split("\n", 2)[2] for block in blocks)
    assert "".join(shown.split()) == "".join(first["text"].split()) != ""
    with pytest.raises(SurefitError, match="--out"):
        model.predict([talk])


def test_a_cascade_predicts_and_scores(recogniser, translator, mustc, tmp_path):
    settings = {"decode.translator": translator}
    write_wav(tmp_path / "a.wav", say(SENTENCES[0].split()), RATE)
    [result] = surefit.load(recogniser, settings=settings).predict([tmp_path / "a.wav"])
    assert (result["transcript"], result["text"]) == ("low high", "tief höher")
    scores = surefit.evaluate(recogniser, data=mustc, settings=settings)
    assert (scores["count"], scores["chrf"], scores["transcript_wer"]) == (3, 100, 0)
    assert "loss" not in scores


@pytest.mark.slow
def test_a_cascade_hears_the_same_through_an_exported_recogniser(translator, talk, tmp_path):
    publish(model := tmp_path / "published", "wav2vec2")
    surefit.export(model, out=tmp_path / "asr.onnx")
    settings = {"decode.translator": translator, "data.langs": "en-de", **TONES}
    [plain], [exported] = (
        surefit.predict(each, talk, settings=settings) for each in (model, tmp_path / "asr.onnx")
    )
    assert (exported["transcript"], exported["text"]) == (plain["transcript"], plain["text"])
    assert plain["transcript"] and plain["text"]


def test_a_cascade_is_scored_on_what_predict_writes(recogniser, translator, talk):
    settings = {"decode.translator": translator, **TONES}
    [result] = surefit.predict(recogniser, talk, settings=settings)
    assert len(result["segments"]) == 6
    rows = f"path\ttranscript\ttranslation\ntalk.wav\t{result['transcript']}\t{result['text']}\n"
    talk.with_suffix(".tsv").write_text(rows, encoding="utf-8")
    scores = surefit.evaluate(recogniser, talk.with_suffix(".tsv"), settings=settings)
    assert (scores["chrf"], scores["transcript_wer"]) == (100, 0)


def test_a_cascade_is_scored_in_each_rows_language(whisper, translator, talk, capsys):
    rows = "path,offset,duration,translation,language\ntalk.wav,0,6,Mitte,de\ntalk.wav,6,6,Mitte,es\n"
    talk.with_suffix(".csv").write_text(rows, encoding="utf-8")
    settings = {"decode.translator": translator, "decode.max_tokens": 2, **TONES}
    surefit.evaluate(whisper, talk.with_suffix(".csv"), settings=settings)
    said = capsys.readouterr().err
    assert "taken to be in" not in said and "language-column-unused" not in said


def test_a_prompt_that_changes_reaches_a_cascades_recogniser(whisper, translator, talk):
    settings = {"decode.translator": translator, "decode.max_tokens": 2, **TONES}
    opened = OpenModel(whisper, Layer(settings), Reporter())
    cascade = opened.predictor
    cascade.settings = with_values(cascade.settings, {"decode.prompt": "low"})
    list(opened.predict([str(talk)], [], None, None))
    assert cascade.recogniser.seq2seq.expects[1] == "low"


def test_a_recogniser_hears_the_same_in_a_cascade(translator, talk, tmp_path):
    publish(model := tmp_path / "published", "wav2vec2")
    [alone], [followed] = (
        surefit.predict(model, np.tile(read_audio(talk, RATE), 3), rate=RATE, settings=TONES | more)
        for more in ({}, {"decode.translator": translator})
    )
    assert followed["transcript"].split() == alone["text"].split()


def test_a_filled_annotation_keeps_the_transcript_of_all_its_sentences(recogniser, translator, talk):
    source = write_eaf(talk.with_suffix(".eaf"), {"A": [(0, 13.5, "")]}, link=f"./{talk.name}")
    whole, filled = surefit.predict(
        recogniser, talk, source, settings={"decode.translator": translator, **TONES}
    )
    assert filled["transcript"] == whole["transcript"] != ""


def test_a_cascade_needs_a_text_translator_and_is_not_trained(recogniser, translator, mustc):
    with pytest.raises(SurefitError, match="not for translating text"):
        surefit.load(recogniser, settings={"decode.translator": recogniser})
    with pytest.raises(SurefitError, match="not trained as one model"):
        built("asr", recogniser, mustc, decode__translator=translator)


@pytest.mark.parametrize("keys", [{}, {"data__speed": 0.1}])
def test_augmentation_follows_the_generator_and_can_be_turned_off(whisper, mustc, keys):
    for model in ("tiny", whisper):
        for augment in (True, False):
            job = built("st", model, mustc, data__augment=augment, **keys)
            one, again, other = (examples(job, True, seed)[2].features for seed in (1, 1, 2))
            assert np.array_equal(one, again)
            assert np.array_equal(one, other) != augment
