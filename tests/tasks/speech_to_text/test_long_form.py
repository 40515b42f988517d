"""Whisper for other programs: timestamps in training, prompts, and the export to CTranslate2."""

import numpy as np
import pytest

import surefit
from surefit import SurefitError
from surefit.media.audio import read_audio
from surefit.metrics.error_rates import error_rates
from surefit.tasks.speech_to_text.long_form import Said, long_window
from tests.speech import spoken
from tests.tasks.speech_to_text.driving import built, examples
from tests.tasks.speech_to_text.stand_ins import write_whisper


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    return write_whisper(tmp_path_factory.mktemp("timed"), timestamps=True)


def test_a_windows_timestamps_are_where_its_clips_are(timed, mustc):
    whisper, endings = built("asr", timed, mustc, data__langs="es").task.seq2seq, set()
    zero, said = whisper.vocabulary.first_time, Said(np.ones(8000, np.float32), [5, 6])
    for seed in range(60):
        sound, target, given = long_window(
            whisper, whisper.prompt, said, lambda: said, np.random.default_rng(seed)
        )
        if target.index(whisper.vocabulary.start) == whisper.network.config.max_target_positions // 2:
            endings.add("after the longest prompt")
        own = target[target.index(whisper.vocabulary.start) :]
        times = [(token - zero) / 50 for token in own if token >= zero]
        assert len(sound) == 32_000 and own[-1] == whisper.end and whisper.vocabulary.no_timestamps not in own
        if 5 not in own:
            endings.add("no speech")
            assert abs(sound).max() < 0.5
            continue
        assert target[given:] == own[1:], "the language is learnt too"
        assert times[0] <= 1, "other programs allow no later start"
        if whisper.tokenizer.decode(own[own.index(zero + round(50 * times[0])) + 1]) == " ":
            assert times[1] == times[2] > 1
            times = times[2:]
            endings.add("late")
        edges = np.flatnonzero(np.diff(sound > 0.5, prepend=False, append=len(times) % 2 == 1)) / 16_000
        np.testing.assert_allclose(times, edges, atol=0.011)
        endings.add("cut off" if len(times) % 2 else "whole")
    assert endings == {"no speech", "cut off", "whole", "late", "after the longest prompt"}


@pytest.mark.parametrize(
    ("keys", "expected"), [({"data__timestamps": 1}, {True}), ({"data__augment": False}, {False})]
)
def test_only_training_examples_have_timestamps(timed, mustc, keys, expected):
    job = built("asr", timed, mustc, data__langs="es", **keys)
    plain = job.task.seq2seq.vocabulary.no_timestamps
    assert {plain not in each.target for each in examples(job, training=True)} == expected
    assert all(plain in each.target for each in examples(job))
    batch = job.task.collate(own := examples(job, training=True))
    assert len(batch["labels"]) == sum(job.task.counts(each)["text"] for each in own)


def test_a_prompt_and_a_word_list_come_before_the_output(timed, tmp_path):
    (tmp_path / "words.txt").write_text("Ab\n\nCd\n", encoding="utf-8")
    model, sound, seen = surefit.load(timed, langs="es"), spoken(1)[:24_000], []
    whisper = model._open.predictor.seq2seq
    whisper.network.get_decoder().embed_tokens.register_forward_pre_hook(
        lambda _, ids: seen.append(ids[0][0])
    )
    model.predict(
        sound, rate=16_000, settings={"decode.words": tmp_path / "words.txt", "decode.prompt": "so"}
    )
    assert whisper.tokenizer.decode(seen[0]).startswith(
        "<|startofprev|> Ab, Cd. so<|startoftranscript|><|es|>"
    )


@pytest.mark.slow
def test_faster_whisper_opens_the_export_and_writes_what_surefit_writes(real_data, tmp_path):
    from faster_whisper import WhisperModel

    clip, name = next((real_data / "ljspeech").rglob("*0002.*")), "openai/whisper-tiny"
    exported = surefit.export(name, format="ct2", int8=True, out=tmp_path / "ct2")
    assert (tmp_path / "ct2" / "model.bin").stat().st_size < 50e6 and exported["difference"] > 0
    segments, _ = WhisperModel(str(tmp_path / "ct2"), local_files_only=True).transcribe(
        str(clip), beam_size=1
    )
    assert "comparatively modern" in next(segments).text

    ours, theirs = (surefit.predict(each, clip)[0] for each in (name, tmp_path / "ct2"))
    assert theirs["text"] == ours["text"]
    assert theirs["segments"][0]["confidence"] == pytest.approx(ours["segments"][0]["confidence"], abs=0.1)
    assert [each["start"] for each in theirs["words"]] == pytest.approx(
        [each["start"] for each in ours["words"]], abs=0.2
    )


@pytest.mark.slow
def test_a_sample_of_the_padding_transcribes_a_long_recording_as_all_of_it_does(real_data, capsys):
    clips = sorted((real_data / "ljspeech" / "wavs").iterdir())[:5]
    sound = np.concatenate(
        [part for each in clips for part in (read_audio(each, 16_000), np.zeros(16_000, np.float32))]
    )
    model = surefit.load("openai/whisper-tiny")
    [sampled], [exact] = (
        model.predict(sound, rate=16_000, settings=each) for each in ({}, {"data.whisper_padding": 30})
    )
    assert len(exact["segments"]) > 3 and sampled["segments"] != exact["segments"]
    assert error_rates([exact["text"]], [sampled["text"]])["cer"] < 0.02
    assert capsys.readouterr().err.count("The recording is taken to be in `en`") == 2


def test_only_whisper_is_exported_as_ct2_and_never_over_a_model(timed, recogniser, tmp_path):
    for model, out, id in ((recogniser, tmp_path, "export-unsupported"), (timed, timed, "out-unusable")):
        with pytest.raises(SurefitError, match=id):
            surefit.export(model, format="ct2", out=out)


@pytest.mark.slow
def test_utterances_that_a_published_ctc_model_hears_together_keep_their_own_words_and_times(real_data):
    clip = read_audio(next((real_data / "ljspeech").rglob("*0002.*")), 16_000)
    sound = np.concatenate([clip, np.zeros(15 * 16_000, np.float32)] * 2)
    model = surefit.load("facebook/wav2vec2-base-960h")
    [together], [apart] = (
        model.predict(sound, rate=16_000, settings=each) for each in ({}, {"decode.segment_seconds": 10})
    )
    assert [each["text"] for each in together["segments"]] == ["IN BEING COMPARATIVELY MODERN"] * 2
    assert together["segments"] != apart["segments"]
    starts = [[word["start"] for word in each["words"]] for each in (together, apart)]
    assert starts[0] == pytest.approx(starts[1], abs=0.07)
