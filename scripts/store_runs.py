"""Store a short run of every model family in the format that this checkout writes.

From the repository's root, once for each new format: python -m scripts.store_runs [NAME...]
What is stored is never written again: tests/stored holds every later version to it.
"""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import torch
import transformers
from safetensors.torch import save_file

import surefit
from surefit.core.run_folder import RUN_FORMAT
from surefit.engine.checkpoint.frozen import FrozenWeights
from surefit.models.pose.resnet import ResNet
from tests.contract.case import load_case
from tests.models.ctc.stand_ins import publish
from tests.models.text.stand_ins import bart, indicbart, m2m100, marian, mbart25, mbart50, mt5, t5
from tests.stored.archive import ROOT, pack, predictions, scores
from tests.support import Here, losses
from tests.tasks.pose.test_lab import write_project
from tests.tasks.speech_to_text.stand_ins import write_speech2text, write_whisper
from tests.tasks.tts.vits_stand_ins import SHALLOW, write_mms, write_voice_without_posterior

STOP = 3
PERIOD = 251
WHOLE = {"batch.examples": 2, "eval.every": 100, "train.average": 1, "hardware.device": "cpu"}


def small_ctc(folder):
    publish(folder, "wav2vec2")


def small_speech2text(folder):
    write_speech2text(folder, ["low middle high"])
    narrowed(folder, transformers.Speech2TextForConditionalGeneration, conv_channels=8)


def small_whisper(folder):
    write_whisper(folder)
    narrowed(folder, transformers.WhisperForConditionalGeneration)


def narrowed(folder, model_class, **more):
    old = model_class.from_pretrained(folder)
    old.config.update({"d_model": 8, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "dropout": 0.1, **more})
    torch.manual_seed(0)
    new = model_class(old.config)
    new.generation_config = old.generation_config
    del old
    new.save_pretrained(folder)


def made(write):
    def make(folder):
        folder.mkdir()
        write(folder)

    return make


def piper_voice(folder):
    """One that reads characters, since phonemes would change with eSpeak."""
    with tempfile.TemporaryDirectory() as scratch:
        voice = write_voice_without_posterior(Path(scratch, "base"))
        surefit.export(voice, format="piper", out=folder / "voice.onnx")
    return folder / "voice.onnx"


def timm_resnet(folder):
    folder.mkdir()
    torch.manual_seed(0)
    weights = ResNet(18).state_dict()
    make_repetitive(weights.values())
    halves = {name: each.half() if each.is_floating_point() else each for name, each in weights.items()}
    save_file(halves, folder / "model.safetensors")
    (folder / "config.json").write_text('{"architecture": "resnet18"}', encoding="utf-8")


def small_dinov2(folder):
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 4, "num_attention_heads": 2, "image_size": 56}
    transformers.Dinov2Model(transformers.Dinov2Config(patch_size=14, **sizes)).save_pretrained(folder)


def with_text(folder):
    (folder / "text.txt").write_text("ab cd dca\nbad cab a\nd abc\n", encoding="utf-8")
    return {**load_case("asr").prepare(folder), "data.text": folder / "text.txt"}


def one_small_animal(folder):
    """With enough frames and keypoints for springs."""
    rng, body = np.random.default_rng(0), np.array([14, -14, 6 + 7j, 6 - 7j])
    names, settings = ("nose", "tail", "left_ear", "right_ear"), {"model.name": "tiny"}
    for split, count in (("train", 16), ("valid", 3)):
        poses = [
            body * np.exp(1j * rng.uniform(0, 6)) + rng.uniform(30, 90, 2) @ [1, 1j] for _ in range(count)
        ]
        frames = [[each.view(float).reshape(4, 2) + rng.normal(0, 1, (4, 2))] for each in poses]
        settings[f"data.{split}"] = write_project(folder / split, frames, names, (160, 128))
    return {**settings, "data.zoom": 1.5, "data.image_size": 64}


def two_frames(folder):
    return {"inputs": [folder / "valid" / "labeled-data" / name for name in ("0.png", "1.png")]}


@torch.no_grad()
def make_repetitive(weights):
    """Each large tensor repeats its first values, so that it takes next to no room in an archive."""
    for weight in weights:
        if weight.numel() > 4 * PERIOD:
            weight.copy_(weight.flatten()[torch.arange(weight.numel()) % PERIOD].view(weight.shape))


class Run(NamedTuple):
    case: str
    """One of the contract's, or of `OWN_CASES`."""
    base: Callable[[Path], Path | None] | None = None
    """Writes the model to start from into a folder. It returns the path of a model that is one file."""
    settings: Mapping[str, object] = {}
    finished_with: str = ""
    """A file that only a finished run's model has. Such a run ends at `STOP`, and is then made longer."""


OWN_CASES = {
    "asr_with_text": replace(load_case("asr"), prepare=with_text),
    "pose_project": replace(load_case("pose"), prepare=one_small_animal, inputs=two_frames),
}
# Frozen weights have no moments and are made repetitive, which keeps the files small.
VITS_FROZEN = {
    "model.freeze": ["original1", "convs", "couplings", "widen", "narrow", "ups", "posterior.start"]
}
HEAD_FROZEN = ["neck", "hidden", "shared", "points", "heat"]
RUNS = {
    "asr": Run("asr", None, {"model.freeze": ["layers.1", "feed_forward", "pos_conv_embed", "attention"]}),
    "asr_transformer": Run("asr_transformer", small_speech2text),
    "asr_whisper": Run("asr_whisper", small_whisper),
    "asr_lora": Run("asr_lora"),
    "st_transformer": Run("st_transformer", None, {"model.freeze": ["conv", "embed_tokens", "encoder_attn"]}),
    "st_whisper": Run("st_whisper", small_whisper),
    "translate": Run("translate", None, {"model.freeze": ["embed_positions", "shared", "*attn", "fc1"]}),
    "translate_lora": Run("translate_lora"),
    "translate_m2m100": Run("translate", made(m2m100)),
    "translate_marian": Run("translate", made(marian)),
    "translate_indicbart": Run("translate", made(indicbart), {"data.langs": "en-kn"}),
    "translate_mbart25": Run("translate", made(mbart25)),
    "translate_mbart50": Run("translate", made(mbart50)),
    "translate_bart": Run("translate", made(bart), {"data.prefix": "go:"}),
    "denoise": Run("denoise", made(t5), {"data.shuffle_sentences": False}),
    "denoise_mt5": Run("denoise", made(mt5), {"data.shuffle_sentences": False}),
    "tts": Run("tts", None, {"model.freeze": ["prenet"]}),
    "tts_vits": Run("tts_vits", None, VITS_FROZEN),
    "tts_piper": Run("tts_vits_adapted", piper_voice, VITS_FROZEN),
    "tts_mms": Run("tts_vits", lambda folder: write_mms(folder, 2, SHALLOW), VITS_FROZEN),
    "pose": Run("pose", None, {"model.freeze": ["stages.[123]", "blocks.[12]", "hidden", "shared"]}),
    "pose_timm": Run(
        "pose", timm_resnet, {"model.freeze": ["conv?", "downsample", "layer[34]", *HEAD_FROZEN]}
    ),
    "pose_dinov2": Run("pose", small_dinov2, {"model.freeze": ["embeddings", *HEAD_FROZEN]}),
    "pose_crops": Run(
        "pose_project",
        None,
        {"model.freeze": ["stages.[123]", "neck", "hidden", "shared"]},
        "calibration.json",
    ),
    "ctc_one_epoch": Run("asr", small_ctc, {"train.epochs": 1}),
    "ctc_given_masks": Run(
        "asr", small_ctc, {"train.epochs": 2, "data.time_mask": 0.4, "model.dropout_scale": 3}
    ),
    "ctc_language_model": Run("asr_with_text", small_ctc, {}, "language_model.safetensors"),
    "whisper_one_epoch": Run("asr_whisper", small_whisper, {"train.epochs": 1}),
    "whisper_three_epochs": Run("st_whisper", small_whisper, {"train.epochs": 3}),
}
PREDICTING = {"pose": {"decode.min_score": 0.001, "decode.max_objects": 2}}


def prepare(run, case, folder):
    length = {} if "train.epochs" in run.settings else {"train.steps": 2 * STOP}
    settings = {**case.prepare(folder), **WHOLE, **length, **run.settings, "run.out": folder / "run"}
    for clip in folder.rglob("*.wav"):  # In 8 bits, the noise of the made-up clips takes little room.
        soundfile.write(clip, *soundfile.read(clip), subtype="PCM_U8")
    if run.base:
        for name in ("whisper", "base"):
            shutil.rmtree(folder / name, ignore_errors=True)
        settings["model.name"] = run.base(folder / "base") or folder / "base"
    return settings


def train(run, task, settings):
    job = Here(task, {**settings, "train.steps": STOP} if run.finished_with else settings)
    if "model.freeze" in run.settings:  # A resume takes them from the run's own copy.
        model = job.context.task.model
        make_repetitive(weight for weight in model.parameters() if not weight.requires_grad)
        job.context.frozen = FrozenWeights(model, job.context.run, resuming=False)
    job.train(stop_after=None if run.finished_with else STOP)
    assert (job.run.model / run.finished_with).exists()


def store(name, target, folder):
    run = RUNS[name]
    case = OWN_CASES.get(run.case) or load_case(run.case)
    settings = prepare(run, case, folder)
    train(run, case.task, settings)
    request = {**case.inputs(folder), "settings": PREDICTING.get(case.task, {})}
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(folder / "run", Path(scratch, "run"))
        resumed = Here(case.task, {**settings, "run.out": Path(scratch, "run")}).train(stop_after=2 * STOP)
        found = scores(folder / "run", case.task, settings["data.valid"])
        record = {
            "task": case.task,
            "settings": settings,
            "finished": bool(run.finished_with),
            "losses": losses(resumed.events("step")),
            "scores": {name: value for name, value in found.items() if name != "signatures"},
            "request": request,
            "predictions": predictions(folder / "run", request, Path(scratch, "out")),
        }
    shutil.rmtree(folder / "run" / "samples", ignore_errors=True)
    pack(folder, target / f"{name}.tar.xz")
    text = json.dumps(record, default=str, ensure_ascii=False).replace(str(folder), ROOT)
    (target / f"{name}.json").write_text(text + "\n", encoding="utf-8")


def main():
    target = Path(__file__).resolve().parents[1] / "tests" / "stored" / f"models-{RUN_FORMAT}"
    target.mkdir(exist_ok=True)
    for name in sys.argv[1:] or RUNS:
        if (target / f"{name}.json").exists():
            sys.exit(f"{name} is stored in format {RUN_FORMAT} already.")
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
            os.environ["SUREFIT_CACHE"] = cache
            store(name, target, Path(folder).resolve())


if __name__ == "__main__":
    main()
