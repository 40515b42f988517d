"""Small VITS voices with random weights."""

import json
from unittest import mock

import torch
import transformers

from surefit.models.vits import pitch_shift
from tests.tasks.tts.voices import built, saved, shaken, write_corpus

LETTERS = "_abcd 'é"
SHALLOW = {
    "num_hidden_layers": 1,
    "resblock_kernel_sizes": [3],
    "resblock_dilation_sizes": [[1]],
    "prior_encoder_num_wavenet_layers": 1,
    "posterior_encoder_num_wavenet_layers": 1,
    "depth_separable_num_layers": 1,
    "duration_predictor_num_flows": 2,
}
"""For tests that pay for each layer, and do not look at their order."""


def brief_pitch_search():
    """A stand-in hums one note, so seconds of it take the search through every step that minutes do."""
    return mock.patch.multiple(pitch_shift, _SECONDS_TO_STUDY=20, _SECONDS_TO_TRY=7)


def shorten_pitch_search():
    """For the rest of the process."""
    brief_pitch_search().start()


def write_mms(folder, speakers=1, sizes=(), **tokenizer):
    """As MMS-TTS is published."""
    torch.manual_seed(0)
    config = transformers.VitsConfig(
        vocab_size=len(LETTERS),
        hidden_size=16,
        num_hidden_layers=2,
        ffn_dim=16,
        flow_size=8,
        upsample_initial_channel=32,
        resblock_kernel_sizes=[3, 5],
        resblock_dilation_sizes=[[1, 3], [1, 2]],
        prior_encoder_num_flows=2,
        prior_encoder_num_wavenet_layers=2,
        posterior_encoder_num_wavenet_layers=2,
        depth_separable_num_layers=2,
        duration_predictor_num_flows=3,
        num_speakers=speakers,
        speaker_embedding_size=4 * (speakers > 1),
    )
    config.update(dict(sizes))
    model = shaken(transformers.VitsModel(config), 0.02)
    for layer in (model.posterior_encoder.conv_proj, model.decoder.conv_post):
        layer.weight.data *= 0.05
    model.save_pretrained(folder)
    (folder / "vocab.json").write_text(
        json.dumps({letter: id for id, letter in enumerate(LETTERS)}), encoding="utf-8"
    )
    options = {"language": "spa", "phonemize": False, "pad_token": "_", **tokenizer}
    transformers.VitsTokenizer(folder / "vocab.json", **options).save_pretrained(folder)
    (folder / "README.md").write_text("---\nlicense: cc-by-nc-4.0\n---\n", encoding="utf-8")
    return folder


def write_voice_without_posterior(folder):
    """What a Piper voice becomes when it is read."""
    folder.mkdir()
    task, _ = built(write_corpus(folder, ["abcd dcba"], rate=16000), "vits-tiny")
    shaken(task.model, 0.05).has_posterior.fill_(False)
    return saved(task, folder / "voice")
