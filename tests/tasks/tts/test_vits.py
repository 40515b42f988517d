import io
import json
import subprocess
import sys
import wave

import numpy as np
import onnx
import pytest
import torch
import transformers

import surefit
from surefit.core.problems import SurefitError
from surefit.models.vits import losses
from surefit.models.vits.piper import piper_config
from surefit.models.vits.voice import read_licence
from tests.support import Here
from tests.tasks.tts.vits_stand_ins import brief_pitch_search, write_mms, write_voice_without_posterior
from tests.tasks.tts.voices import TEXTS, batch_of, built, opened, saved, sound_of, write_corpus

NO_NOISE = {"decode.variation": 0, "decode.rhythm": 0}


@pytest.fixture(scope="module", autouse=True)
def brief_search():
    with brief_pitch_search():
        yield


def assert_speaks_as_in_transformers(folder, text, speaker=None):
    model, report = transformers.VitsModel.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values())
    model.noise_scale = model.noise_scale_duration = 0
    ids = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt").input_ids
    [expected] = model(ids, speaker_id=speaker).waveform.detach().numpy()
    synthesiser = opened(folder, NO_NOISE).synthesiser
    script = synthesiser.script(text, "test")
    assert script.sentences == ids.tolist() and expected.std() > 1e-3
    np.testing.assert_allclose(synthesiser.speak(script, speaker or 0), expected, atol=1e-4)


@pytest.mark.parametrize("speaker", [None, 2])
def test_an_mms_voice_speaks_as_in_transformers(tmp_path, speaker):
    assert_speaks_as_in_transformers(write_mms(tmp_path, 3 if speaker else 1), "Bad, cab é!", speaker)


def test_the_posterior_encoder_is_transformers(tmp_path):
    theirs, ours = transformers.VitsModel.from_pretrained(write_mms(tmp_path)), opened(tmp_path).model
    samples, mask = 0.1 * torch.randn(1, 2560), torch.ones(1, 10, 1)
    _, *expected = theirs.posterior_encoder(ours.spectra.magnitudes(samples).mT, mask.mT)
    torch.testing.assert_close([each.mT for each in ours.encode(samples, mask, None)], expected)


@pytest.mark.parametrize("priming", [0, 2])
def test_an_mms_voice_grows_and_stays_in_transformers_layout(tmp_path, priming):
    rows = [{"text": f"{text}x", "speaker": "ab"[number % 2]} for number, text in enumerate(TEXTS)]
    settings = {"model.name": write_mms(tmp_path / "mms"), "data.train": write_corpus(tmp_path, rows, 16000)}
    run = Here(
        "tts", {**settings, "train.steps": 2, "train.priming_steps": priming, "run.out": tmp_path / "run"}
    )
    run.train()
    assert any("cc-by-nc-4.0" in event["text"] for event in run.events("note"))
    (grown := tmp_path / "grown").mkdir()
    run.context.task.save(grown)
    assert_speaks_as_in_transformers(grown, "Box", 1)
    assert opened(grown).voice.speakers == ("a", "b")


@pytest.mark.parametrize("language", ["kichwa", "xx"])
def test_a_language_without_a_code_is_saved_and_exported(tmp_path, language):
    data = write_corpus(tmp_path, TEXTS[:2], 16000)
    task, _ = built(data, write_mms(tmp_path / "mms"), {"data.langs": language})
    voice = opened(saved(task, tmp_path / "voice")).voice
    assert voice.spelling.language == piper_config(voice, "voice")["espeak"]["voice"] == language


def test_new_speakers_and_symbols_leave_a_voice_as_it_was(tmp_path):
    base = write_voice_without_posterior(tmp_path / "base")
    rows = [{"text": "abx", "speaker": name} for name in ("ann", "bo")]
    grown, _ = built(write_corpus(tmp_path, rows, 16000), base)
    [ids] = grown.synthesiser.script("bad", "test").sentences
    assert grown.voice.alphabet.symbols[-1] == "x"
    np.testing.assert_allclose(
        grown.synthesiser.sound(ids, 1), opened(base).synthesiser.sound(ids, 0), atol=1e-6
    )


@pytest.mark.parametrize(
    ("step", "adapts_text", "learning"),
    [
        (1, True, {"posterior", "durations"}),
        (2, False, {"posterior", "decoder"}),
        (2, True, {"posterior", "decoder", "encoder", "durations", "flow"}),
        (3, False, {"posterior", "decoder", "encoder", "durations", "flow", "discriminators"}),
    ],
)
def test_each_stage_trains_only_its_own_parts(tmp_path, step, adapts_text, learning):
    stages = {"train.priming_steps": 1, "train.anchored_steps": 1, "train.adapt_text": adapts_text}
    task, corpus = built(
        write_corpus(tmp_path, rate=16000), write_voice_without_posterior(tmp_path / "base"), stages
    )
    task.will_train_for(1, 3)
    task.step = step
    sum(task.loss(batch_of(task, corpus, [0, 3])).values()).backward()
    reached = [name for name, weight in task.model.named_parameters() if weight.grad is not None]
    assert {name.partition(".")[0] for name in reached} == learning
    assert step > 1 or all(name.startswith(losses.ONLY_FOR_TRAINING) for name in reached)
    assert bool(task.model.has_posterior) == (step > 1)


@pytest.mark.parametrize(
    ("text", "given", "adapts"),
    [("abcd", {}, False), ("abcd", {"data.langs": "qu"}, False), ("abx", {}, True)],
)
def test_a_cpu_leaves_pronunciation_alone_unless_there_are_new_symbols(tmp_path, text, given, adapts):
    base = write_voice_without_posterior(tmp_path / "base")
    task, corpus = built(write_corpus(tmp_path, [{"text": text}], 16000), base, given)
    task.step = 1
    assert ("duration" in task.loss(batch_of(task, corpus, [0]))) == adapts


def test_a_voice_takes_the_speakers_pace_before_any_update(tmp_path):
    base, paces = write_voice_without_posterior(tmp_path / "base"), []
    for seconds in (0.04, 0.2):
        rows = [{"text": "abcd dcba", "samples": sound_of("abcd dcba", 16000, seconds=seconds * 1.3)}] * 2
        task, corpus = built(write_corpus(tmp_path, rows, 16000), base)
        task.will_train_on(corpus, corpus.usable())
        task.initialise({})
        paces.append(len(task.synthesiser.speak(task.synthesiser.script("abcd dcba", ""), 0)))
    assert paces[1] > 1.1 * paces[0]


def test_it_learns_the_recordings_from_scratch(tmp_path):
    task, corpus = built(write_corpus(tmp_path, rate=16000), "vits-tiny", {"model.dropout_scale": 0})
    batch, optimiser, history = (
        batch_of(task, corpus, range(4)),
        torch.optim.Adam(task.model.parameters(), 5e-3),
        [],
    )
    for _ in range(25):
        history.append(losses.paper_losses(task.model, batch, True, adversarial=False))
        sum(history[-1].values()).backward()
        optimiser.step()
        optimiser.zero_grad()
    assert all(history[-1][term] < 0.8 * history[0][term] for term in ("mel", "duration"))


def test_a_voice_without_a_posterior_is_scored_without_a_loss(tmp_path):
    scores = surefit.evaluate(
        write_voice_without_posterior(tmp_path / "base"), write_corpus(tmp_path, TEXTS[:2], 16000)
    )
    assert "loss" not in scores and scores["distance"] == pytest.approx(scores["mcd"] + scores["pitch"])


def test_numbers_are_spoken_as_they_are_learnt(tmp_path):
    task, corpus = built(
        write_corpus(tmp_path, [{"text": "2 a", "samples": sound_of("dos aaaa")}]),
        "vits-tiny",
        {"data.langs": "es", "data.phonemes": False},
    )
    assert task.describe(corpus, 0) == "dos a"
    assert task.synthesiser.script("2", "").sentences == task.synthesiser.script("Dos", "").sentences


@pytest.mark.slow
def test_speech_goes_to_standard_output(tmp_path):
    command = [sys.executable, "-m", "surefit", "predict", write_mms(tmp_path / "mms"), "--out", "-"]
    done = subprocess.run(command, input=b"bad cab\n\nabba\n", capture_output=True, cwd=tmp_path)
    lines = surefit.load(tmp_path / "mms").predict(text=["bad cab", "abba"], out=tmp_path / "out")
    with wave.open(io.BytesIO(done.stdout)) as sound:
        assert len(sound.readframes(10**9)) == 2 * sound.getnframes() == len(done.stdout) - 44
        assert sound.getnframes() / 16000 == pytest.approx(sum(line["seconds"] for line in lines), abs=0.002)
    assert done.returncode == 0 and not list(tmp_path.glob("*.wav"))


CONFIG = {"audio": {"sample_rate": 22050}, "espeak": {"voice": "en"}, "phoneme_id_map": {"_": [0]}}
EMPTY_GRAPH = onnx.helper.make_model(onnx.helper.make_graph([], "empty", [], [])).SerializeToString()


@pytest.mark.parametrize(
    ("content", "config", "message"),
    [
        (b"", None, "no voice.onnx.json beside"),
        (b"version https://git-lfs", CONFIG, "not a whole ONNX file"),
        (EMPTY_GRAPH, CONFIG, "not a VITS as Piper exports it"),
        (EMPTY_GRAPH, {**CONFIG, "phoneme_type": "pinyin"}, "reads pinyin phonemes"),
        (EMPTY_GRAPH, {**CONFIG, "audio": {}}, "audio.sample_rate"),
    ],
    ids=["no config", "pointer", "other graph", "pinyin", "no rate"],
)
def test_what_is_no_piper_voice_is_named(tmp_path, content, config, message):
    (tmp_path / "voice.onnx").write_bytes(content)
    if config:
        (tmp_path / "voice.onnx.json").write_text(json.dumps(config), encoding="utf-8")
    with pytest.raises(SurefitError, match=message):
        surefit.load(tmp_path / "voice.onnx")


@pytest.mark.parametrize(
    ("card", "licence"),
    [
        ("---\r\nlicense: 'cc-by-4.0'\r\n---\r\n\r\n* License: another\r\n", "cc-by-4.0"),
        ("## Dataset\n\n* License: CC BY 4.0\n", "CC BY 4.0"),
        ("\n" * 99_000, ""),
    ],
    ids=["hub", "Piper", "blank lines"],
)
def test_the_licence_is_read_from_either_kind_of_card(tmp_path, card, licence):
    (tmp_path / "card").write_bytes(card.encode())
    assert read_licence(tmp_path / "card") == licence
