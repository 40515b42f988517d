"""Making, opening and saving CTC models in the form that plain transformers reads."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file

from surefit.core.files import write_json
from surefit.core.hub import WANTS_WEIGHTS, hub_name
from surefit.core.model_folder import locate_model, read_card, read_config, reading_model
from surefit.core.problems import refuse
from surefit.core.reporter import Reporter
from surefit.models.ctc import CTC_MODEL_TYPES, TINY
from surefit.models.ctc.model import CtcModel
from surefit.models.ctc.vocabulary import BLANK, SPACE, UNKNOWN, Vocabulary, inherit_head, new_head
from surefit.models.lora import save_network
from surefit.models.pretrained import LOCAL_ONLY, load_config, load_weights, scale_dropout

_NEW_PARTS = ("lm_head.*", "*.masked_spec_embed", "*.adapter.*", "*.adapter_layer.*")


@dataclass(frozen=True)
class Recogniser:
    network: CtcModel
    vocabulary: Vocabulary
    familiar: float = 1.0
    """The share of the training text whose characters the model could write before."""
    dropout: Mapping[str, float] | None = None
    """The model's own rates, before `model.dropout_scale`."""

    @cached_property
    def spellings(self) -> list[str]:
        return self.vocabulary.spellings(self.network.model.lm_head.out_features)


def build_recogniser(
    name: str,
    language: str | None,
    counts: Mapping[str, int],
    dropout_scale: float,
    trains_front_end: bool,
    keeps_symbols: bool,
    may_be_new_language: bool,
    reporter: Reporter,
) -> Recogniser:
    """The model to be trained, with an output for each character in `counts`.

    If it `keeps_symbols`, a model that surefit trained also keeps those that the new text lacks.
    """
    old, symbols = None, counts
    if name == TINY:
        network, dropout = _tiny(dropout_scale)
    else:
        folder = locate_model(name, reporter)
        by_language = read_config(folder, "vocab.json")
        if (
            may_be_new_language
            and language not in by_language
            and any(isinstance(v, dict) for v in by_language.values())
        ):
            reporter.note(f"The model has no adapter for {language}, so a new one starts from its usual one.")
            language = None
        network, old, dropout = _load(folder, name, language, dropout_scale, reporter)
        if old and keeps_symbols and read_card(folder):
            symbols = {**dict.fromkeys(old.ids.keys() - {BLANK, UNKNOWN, SPACE}, 1), **counts}
    model, vocabulary = network.model, Vocabulary.of_characters(symbols)
    head = new_head(model.lm_head.in_features, vocabulary)
    if old:
        inherit_head(head, vocabulary, symbols, model.lm_head, old)
    model.lm_head = head
    model.config.update({"vocab_size": head.out_features, "pad_token_id": vocabulary.blank})
    if network.reads_waveform and not trains_front_end:
        model.freeze_feature_encoder()
    letters = {character: count for character, count in counts.items() if character != " "}
    known = sum(count for character, count in letters.items() if old and old.find(character) is not None)
    return Recogniser(network, vocabulary, known / max(sum(letters.values()), 1), dropout)


def open_recogniser(folder: Path, language: str | None, reporter: Reporter) -> Recogniser:
    network, vocabulary, _ = _load(folder, str(folder), language, 1.0, reporter)
    if vocabulary is None:
        cause = (
            "this model was only pre-trained: it has no output layer or vocabulary, so it cannot transcribe"
        )
        fix = "Fine-tune it first, with `surefit train asr --model`."
        raise refuse("model-incomplete", folder, cause, fix)
    return Recogniser(network, vocabulary)


def save_recogniser(recogniser: Recogniser, folder: Path) -> None:
    network = recogniser.network
    save_network(network.model, folder)
    write_json(folder / "config.json", {**read_config(folder), **(recogniser.dropout or {})})
    write_json(folder / "vocab.json", dict(recogniser.vocabulary.ids))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(
        str(folder / "vocab.json"),
        pad_token=BLANK,
        unk_token=UNKNOWN,
        word_delimiter_token=SPACE,
        bos_token=None,
        eos_token=None,
        clean_up_tokenization_spaces=False,
    )
    kind = transformers.Wav2Vec2Processor if network.reads_waveform else transformers.Wav2Vec2BertProcessor
    kind(feature_extractor=network.extractor, tokenizer=tokenizer).save_pretrained(folder)
    network.extractor.save_pretrained(folder)  # Versions of transformers before 5 look only here.


def language_adapter(model: Any) -> dict[str, torch.nn.Parameter]:
    """The weights that MMS keeps for each language."""
    return {
        name: p
        for name, p in model.named_parameters()
        if ".adapter_layer." in name or name.startswith("lm_head.")
    }


def save_language_adapter(model: Any, language: str, folder: Path) -> None:
    """As transformers' `load_adapter` reads it."""
    weights = {name: weight.detach().cpu() for name, weight in language_adapter(model).items()}
    save_file(weights, folder / f"adapter.{language}.safetensors", {"format": "pt"})


@torch.no_grad()
def _tiny(dropout_scale: float) -> tuple[CtcModel, dict[str, float]]:
    """`--model tiny`: a wav2vec2 so small that it trains in seconds."""
    # Three convolutions give the same frames as the usual seven: 25 ms long and 20 ms apart.
    config = transformers.Wav2Vec2Config(
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
        conv_dim=(32, 32, 32),
        conv_kernel=(100, 4, 4),
        conv_stride=(20, 4, 4),
        num_conv_pos_embeddings=16,
        num_conv_pos_embedding_groups=4,
    )
    dropout = scale_dropout(config, dropout_scale)
    model = transformers.Wav2Vec2ForCTC(config)
    # The front end starts as a filter bank. From noise it would need thousands of updates to hear pitch.
    bands, *pooling = (layer.conv.weight for layer in model.wav2vec2.feature_extractor.conv_layers)
    channels, _, width = bands.shape
    turns_per_sample = torch.logspace(math.log10(150), math.log10(6000), channels)[:, None] / 16_000
    bands[:, 0] = torch.hann_window(width) * torch.sin(math.tau * turns_per_sample * torch.arange(width))
    for weight in pooling:
        weight.copy_(torch.eye(channels)[..., None] / 2)
    return CtcModel(model, transformers.Wav2Vec2FeatureExtractor()), dropout


def _load(
    folder: Path, name: str, language: str | None, dropout_scale: float, reporter: Reporter
) -> tuple[CtcModel, Vocabulary | None, dict[str, float]]:
    if (model_type := read_config(folder).get("model_type")) not in CTC_MODEL_TYPES:
        fix = "Choose a speech model, such as facebook/wav2vec2-base-960h; docs/asr.md lists the kinds."
        raise refuse("model-unsupported", name, f"asr cannot use a model of the type {model_type}", fix)
    config = load_config(folder)
    dropout = scale_dropout(config, dropout_scale)
    config.vocab_size = config.vocab_size or 32  # Models that were only pre-trained may leave it out.
    model, lacking = load_weights(transformers.AutoModelForCTC, folder, config, _NEW_PARTS)
    if any(key.endswith("masked_spec_embed") for key in lacking):
        torch.nn.init.zeros_(model.base_model.masked_spec_embed)
    vocabulary = Vocabulary.read(folder, config.pad_token_id or 0, language)
    has_adapters = getattr(config, "adapter_attn_dim", None)
    if language and has_adapters and language in read_config(folder, "vocab.json") and WANTS_WEIGHTS.get():
        _load_adapter(model, folder, language, reporter)
    elif "lm_head.weight" in lacking:
        vocabulary = None
    return CtcModel(model, _extractor(folder, config)), vocabulary, dropout


def _load_adapter(model: Any, folder: Path, language: str, reporter: Reporter) -> None:
    """MMS keeps a small set of weights, output layer included, for each language."""
    file = f"adapter.{language}.safetensors"
    if not (folder / file).exists() and (name := hub_name(folder)):
        folder = locate_model(name, reporter, (file,))
    with reading_model(folder / file):
        weights = load_file(folder / file)
        outputs, width = weights["lm_head.weight"].shape
        model.lm_head = torch.nn.Linear(width, outputs)
        if strangers := model.load_state_dict(weights, strict=False).unexpected_keys:
            raise ValueError(f"the model has no weight called {strangers[0]}")


def _extractor(folder: Path, config: Any) -> Any:
    if any((folder / name).exists() for name in ("preprocessor_config.json", "processor_config.json")):
        with reading_model(folder):
            return transformers.AutoFeatureExtractor.from_pretrained(folder, **LOCAL_ONLY)
    if config.model_type == "wav2vec2-bert":
        return transformers.SeamlessM4TFeatureExtractor()
    masks_padding = getattr(config, "feat_extract_norm", "") == "layer"
    return transformers.Wav2Vec2FeatureExtractor(return_attention_mask=masks_padding)
