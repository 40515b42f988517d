import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import surefit
from surefit.core.problems import SurefitError
from surefit.predictor import Request
from tests.support import predictor_of
from tests.tasks.tts.stand_in import CONFIG, weights, write_checkpoint
from tests.tasks.tts.voices import TEXTS, batch_of, built, opened, saved, write_corpus

CORNERS = ([0, 3, 6, -1], [0, 7, 12, -1])


def speak(task, text="Cab, ba!", speaker=0):
    [ids] = task.synthesiser.script(text, "test").sentences
    return task.synthesiser.frames(ids, speaker)


def refusal(path, settings=None):
    with pytest.raises(SurefitError) as caught:
        opened(path, settings)
    return caught.value.problems[0]


@pytest.mark.parametrize("old_norm_names", [False, True])
def test_a_coqui_checkpoint_gives_what_coqui_gives(tmp_path, old_norm_names):
    """The expected values are from coqui-tts 0.28.0, given these same files."""
    task = opened(write_checkpoint(tmp_path, model=weights(old_norm_names)))
    assert task.synthesiser.script("Cab, ba!", "test").sentences == [[6, 4, 5, 8, 5, 4, 7]]
    frames = speak(task)
    assert frames.shape == (26, 20)
    np.testing.assert_allclose(frames[CORNERS], [2.57428, -0.02631, -0.1874, -0.06198], atol=1e-4)
    features = task.voice.mel.spectrogram(np.sin(np.arange(2000) ** 1.5 / 40).astype(np.float32))
    np.testing.assert_allclose(features[CORNERS], [1.81901, 0.38237, -4.0, -0.08688], atol=1e-4)


def test_fine_tuning_adds_symbols_and_speakers_and_starts_from_the_same_voice(tmp_path):
    path = write_checkpoint(tmp_path / "coqui")
    rows = [{"text": text, "speaker": "xy"[len(text) % 2]} for text in [*TEXTS, "abž"]]
    task, corpus = built(write_corpus(tmp_path, rows), path)
    task.initialise(batch_of(task, corpus, range(4)))
    assert task.voice.alphabet.symbols[4:] == (*"abc! ", "ž")
    assert task.voice.speakers == ("x", "y")
    [added] = [problem for problem in task.problems if "U+017E" in problem["cause"]]
    assert added["where"].endswith("clips.csv:14")
    np.testing.assert_allclose(speak(task, speaker=1), speak(opened(path)), atol=1e-5)
    again = opened(saved(task, tmp_path / "model"))
    assert again.voice == task.voice
    np.testing.assert_array_equal(speak(again, "žab"), speak(task, "žab"))


def changed(**tensors):
    return {name: value for name, value in (weights() | tensors).items() if value is not None}


@pytest.mark.parametrize(
    ("config", "model", "cause"),
    [
        ({"hidden_channels_dp": 12}, None, "of the wrong shape (durations.convs.0.weight"),
        ({"num_flow_blocks_dec": 1}, None, "left over (decoder.flows.3."),
        ({"num_flow_blocks_dec": 3}, None, "missing (decoder.blocks.2."),
        ({"num_flow_blocks_dec": 10**9}, None, "from 1 to 64"),
        ({}, changed(**{"encoder.proj_m.bias": None}), "1 tensor missing (encoder.mean.bias)"),
        ({}, changed(**{"encoder.proj_m.bias": torch.full((20,), torch.nan)}), "NaN"),
        ({"characters": CONFIG["characters"] | {"characters": "abcd"}}, None, "lists 10 symbols, but"),
        ({"characters": CONFIG["characters"] | {"is_sorted": False}}, None, "is_unique but not is_sorted"),
        ({"encoder_type": "gated_conv"}, None, "encoder_type is 'gated_conv'"),
        ({"sigmoid_scale": True}, None, "sigmoid_scale"),
        ({"text_cleaner": "uroman_cleaners"}, None, "uroman_cleaners"),
        ({"audio": CONFIG["audio"] | {"stats_path": "stats.npy"}}, None, "stats_path"),
        ({"audio": CONFIG["audio"] | {"hop_length": 0}}, None, "hop (0)"),
        ({"model": "vits"}, None, "type is vits"),
        ({}, {"a": "b"}, "no table of weights"),
    ],
)
def test_a_mismatch_is_named(tmp_path, config, model, cause):
    assert cause in refusal(write_checkpoint(tmp_path, config, model)).cause


@pytest.mark.parametrize("model", ["vits", "tacotron2", "fast_pitch", "xtts"])
def test_coquis_other_models_are_not_taken_for_glow_tts(tmp_path, model):
    path = write_checkpoint(tmp_path, {"model": model})
    assert "of Coqui's checkpoints only Glow-TTS's are read" in refusal(path).cause
    with pytest.raises(SurefitError, match=rf"(?s){model}.*model-unsupported|model-unsupported.*{model}"):
        surefit.load(path)


def test_settings_cannot_contradict_a_checkpoint(tmp_path):
    path = write_checkpoint(tmp_path)
    assert "made with 8000" in refusal(path, {"audio.rate": 16000}).cause
    assert refusal(path, {"data.phonemes": True}).where == "data.phonemes"


def test_damaged_and_absent_files_are_named(tmp_path):
    path, config = write_checkpoint(tmp_path), tmp_path / "config.json"
    path.write_bytes(path.read_bytes()[:3000])
    assert refusal(path).where == str(path)
    config.write_text('{\n "punctuations": "!"?"\n}', encoding="utf-8")
    problem = refusal(path)
    assert (problem.where, "column 21" in problem.cause) == (f"{config}:2", True)
    config.unlink()
    assert "no config.json beside" in refusal(path).cause


def test_a_config_saved_by_notepad_is_read(tmp_path):
    path = write_checkpoint(tmp_path)
    expected = opened(path).voice
    (tmp_path / "config.json").write_text(json.dumps(CONFIG, indent=1), encoding="utf-16", newline="\r\n")
    assert opened(path).voice == expected


def test_nothing_in_a_pickle_is_run(tmp_path):
    class Trap:
        def __init__(self, action):
            self.action = action

        def __reduce__(self):
            return self.action, (tmp_path / "ran", "w")

    state = defaultdict(dict, {0: {"loss": np.float64(1.5)}})
    optimiser = torch.optim.RAdam([torch.zeros(1)])
    path = write_checkpoint(tmp_path, extra=Trap(open), state=state, optimizer=optimiser)
    assert speak(opened(path)).shape == (26, 20)
    assert "without running code" in refusal(write_checkpoint(tmp_path, extra=Trap(Path.open))).cause
    assert not (tmp_path / "ran").exists()


def test_a_folder_will_do_unless_it_holds_several_checkpoints(tmp_path):
    first = write_checkpoint(tmp_path).rename(tmp_path / "checkpoint_1.pth")
    assert opened(tmp_path).voice.mel.bands == 20
    (tmp_path / "checkpoint_2.pth").write_bytes(first.read_bytes())
    assert "checkpoint_1.pth, checkpoint_2.pth" in refusal(tmp_path).cause


def test_a_voice_from_a_newer_version_is_refused(tmp_path):
    config = saved(opened(write_checkpoint(tmp_path)), tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_bytes()) | {"format": 2}), encoding="utf-8")
    assert refusal(config.parent).id == "format-too-new"


@pytest.fixture(scope="module")
def hifigan(tmp_path_factory):
    from transformers import SpeechT5HifiGan, SpeechT5HifiGanConfig

    torch.manual_seed(0)
    model = SpeechT5HifiGan(SpeechT5HifiGanConfig(upsample_initial_channel=32, initializer_range=0.12)).eval()
    model.mean.normal_(-2)
    model.scale.uniform_(0.5, 2)
    model.save_pretrained(folder := tmp_path_factory.mktemp("hifigan"))
    return model, folder


def test_a_transformers_vocoder_sets_the_features_and_sounds_as_it_does_there(tmp_path, hifigan):
    from transformers import SpeechT5FeatureExtractor

    model, folder = hifigan
    task, corpus = built(write_corpus(tmp_path), settings={"decode.vocoder": folder})
    samples = corpus.audio(0, 16000)
    theirs = SpeechT5FeatureExtractor()(audio_target=samples, sampling_rate=16000)["input_values"][0]
    np.testing.assert_allclose(task.voice.mel.spectrogram(samples), theirs, atol=1e-3)
    expected = model(torch.tensor(theirs)).detach().numpy()
    assert expected.std() > 0.01
    np.testing.assert_allclose(task.synthesiser.vocode(theirs), expected, atol=1e-4)

    other_scale = replace(task.voice.mel, gain=0.7, offset=2.4)
    converted = task._vocoder(other_scale.spectrogram(samples), other_scale, torch.device("cpu"))
    np.testing.assert_allclose(converted, expected, atol=1e-3)
    [result] = predictor_of(task).predict(Request(texts=["abc"], out=tmp_path))
    assert Path(result["audio"]).is_file()


def test_a_vocoder_for_other_features_is_refused_with_the_differences(tmp_path, hifigan):
    problem = refusal(write_checkpoint(tmp_path), {"decode.vocoder": hifigan[1]})
    assert problem.id == "tts-vocoder-mismatch"
    assert (
        "sample rate is 16000, the voice's 8000; its number of bands is 80, the voice's 20" in problem.cause
    )
    assert "not a HiFi-GAN" in refusal(tmp_path, {"decode.vocoder": tmp_path}).cause


def test_predict_opens_the_very_checkpoint_that_is_named(tmp_path):
    path = write_checkpoint(tmp_path).rename(tmp_path / "checkpoint_7.pth")
    (tmp_path / "best_model.pth").write_bytes(b"damaged")
    [result] = surefit.load(path, device="cpu").predict(text=["Cab ba!"], out=tmp_path / "out")
    assert result["seconds"] == 26 * 64 / 8000
