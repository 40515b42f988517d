"""Every family of CTC model, at toy size, against transformers' own forward pass and pipeline."""

import json
import os
import pickle

import pytest
import soundfile
import torch
import transformers
from safetensors.torch import load_file, save_file

import surefit
from tests.models.ctc.stand_ins import FAMILIES, TOKENS, publish
from tests.support import Here, losses, write_speech


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speech")
    return {
        "data.train": write_speech(folder, "train", 6),
        "data.valid": write_speech(folder, "valid", 4, seed=1),
    }


@pytest.fixture
def settings(data, tmp_path):
    return {**data, "model.name": tmp_path / "published", "run.out": tmp_path / "run", "train.steps": 2}


def test_a_cache_that_was_asked_for_and_has_no_room_is_warned_of(settings, monkeypatch):
    publish(settings["model.name"], "wav2vec2")
    monkeypatch.setattr("surefit.core.cache.SPARE_DISK", 10**15)
    run = Here("asr", {**settings, "data.cache_gb": 5}).train()
    [warned] = run.problems("setting-unused")
    assert warned["where"] == "data.cache_gb" and "SUREFIT_CACHE" in warned["cause"]
    assert not run.context.task._network.front_end_cache._places


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_trains_and_its_padded_batches_equal_plain_transformers_on_each_clip(settings, family):
    publish(settings["model.name"], family)
    run = Here("asr", {**settings, "optim.lr": 1e-6}).train()
    clips = sorted(settings["data.valid"].parent.glob("clips/valid*"))
    sounds = [soundfile.read(clip, dtype="float32")[0] for clip in clips]
    run.context.task.save(run.run.model)  # The best model may be the one that it started from.
    pipeline = transformers.pipeline("automatic-speech-recognition", model=str(run.run.model), device="cpu")

    network = run.context.task._network
    network.model.eval()
    heard = [network.prepare_input(sound) for sound in sounds]
    with torch.no_grad():
        batched = [row[:frames] for row, frames in zip(*network.logits(network.collate(heard)), strict=True)]
        for sound, logits in zip(sounds, batched, strict=True):
            inputs = pipeline.feature_extractor(sound, sampling_rate=16000, return_tensors="pt")
            torch.testing.assert_close(logits, pipeline.model(**inputs).logits[0], atol=2e-4, rtol=1e-4)
            assert network.frames(len(sound)) == len(logits)
    texts = [result["text"] for result in surefit.load(run.run.path, device="cpu").predict(clips)]
    assert any(texts) and texts == [pipeline(sound)["text"] for sound in sounds]


def test_known_characters_keep_their_rows_and_new_ones_start_from_the_nearest_sound(settings, tmp_path):
    old = publish(settings["model.name"], "wav2vec2").lm_head
    clip = settings["data.train"].parent / "clips" / "train0.wav"
    (tmp_path / "a.csv").write_text(f"path,text\n{clip},Ab ñ\n{clip},з q\n", encoding="utf-8")
    task = Here("asr", {**settings, "data.train": tmp_path / "a.csv"}).context.task
    ids, new = task.recogniser.vocabulary.ids, task.model.lm_head
    assert set(ids) == {"<pad>", "<unk>", "|", *"abqñз"}
    for token, source in {"<pad>": "<pad>", "|": "|", "a": "A", "b": "B", "ñ": "N", "з": "Z"}.items():
        assert torch.equal(new.weight[ids[token]], old.weight[TOKENS.index(source)])


def test_a_model_that_was_only_pre_trained_gets_a_head_but_cannot_predict(settings):
    publish(settings["model.name"], "xls-r", transformers.AutoModelForPreTraining)
    assert Here("asr", settings).train().status == "done"
    with pytest.raises(surefit.SurefitError, match="only pre-trained"):
        surefit.load(settings["model.name"])


def test_mms_starts_from_the_adapter_of_the_chosen_language(settings):
    folder = settings["model.name"]
    model = publish(folder, "mms")
    vocabularies = {
        "eng": {token: id for id, token in enumerate(TOKENS)},
        "quz": {"<pad>": 0, "|": 1, "a": 2},
    }
    (folder / "vocab.json").write_text(json.dumps(vocabularies), encoding="utf-8")
    adapter = {
        name: torch.rand_like(weight)
        for name, weight in model.state_dict().items()
        if "adapter_layer" in name
    }
    save_file(
        {**adapter, "lm_head.weight": torch.eye(3, 16), "lm_head.bias": torch.zeros(3)},
        folder / "adapter.quz.safetensors",
    )
    task = Here("asr", {**settings, "data.langs": "quz"}).context.task
    assert all(torch.equal(task.model.state_dict()[name], weight) for name, weight in adapter.items())
    assert torch.equal(task.model.lm_head.weight[task.recogniser.vocabulary.ids["a"]], torch.eye(16)[2])
    with pytest.raises(surefit.SurefitError, match="Did you mean quz"):
        Here("asr", {**settings, "data.langs": "qu"})


def test_the_front_end_is_frozen_and_gradient_checkpointing_changes_nothing(settings, tmp_path):
    before = publish(settings["model.name"], "wav2vec2").state_dict()
    plain = Here("asr", settings).train()
    saving = Here(
        "asr", {**settings, "model.gradient_checkpointing": True, "run.out": tmp_path / "b"}
    ).train()
    assert saving.context.task.model.is_gradient_checkpointing
    assert losses(saving.events("step")) == pytest.approx(losses(plain.events("step")), rel=1e-5)
    after = plain.context.task.model.state_dict()
    assert all(torch.equal(before[name], after[name]) for name in before if "feature_extractor" in name)


def test_the_dropout_scale_belongs_to_the_run_and_not_to_the_saved_model(settings):
    publish(settings["model.name"], "wav2vec2")
    run = Here("asr", {**settings, "model.dropout_scale": 0}).train()
    assert run.context.task.model.config.layerdrop == 0
    assert transformers.AutoConfig.from_pretrained(run.run.model).layerdrop == 0.1


@pytest.mark.parametrize(("epochs", "rate"), [(0.5, 0), (1, 0), (2, 0.05), (10, 0.1)])
def test_dropout_comes_in_with_the_second_and_third_epochs(settings, epochs, rate):
    publish(settings["model.name"], "wav2vec2")
    del settings["train.steps"]
    assert Here("asr", {**settings, "train.epochs": epochs}).context.task.model.config.hidden_dropout == rate


def test_missing_weights_are_refused(settings):
    publish(settings["model.name"], "wav2vec2")
    file = settings["model.name"] / "model.safetensors"
    save_file(
        {name: weight.clone() for name, weight in load_file(file).items() if "layers.1." not in name},
        file.with_suffix(".new"),
    )
    file.with_suffix(".new").replace(file)
    with pytest.raises(surefit.SurefitError, match="model-incomplete"):
        Here("asr", settings)


def test_neither_a_pickle_nor_a_models_own_code_is_run(settings, tmp_path):
    folder, proof = settings["model.name"], tmp_path / "ran"

    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(proof),)

    publish(folder, "wav2vec2")
    (folder / "own.py").write_text(f"import os; os.mkdir({str(proof)!r})", encoding="utf-8")
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    config["auto_map"] = {"AutoConfig": "own.Config", "AutoModelForCTC": "own.Model"}
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    surefit.load(folder)
    (folder / "model.safetensors").unlink()
    (folder / "pytorch_model.bin").write_bytes(pickle.dumps(Trap(), protocol=2))
    with pytest.raises(surefit.SurefitError, match="model-unreadable"):
        surefit.load(folder)
    assert not proof.exists()
