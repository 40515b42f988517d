"""A VITS in transformers' layout, such as MMS-TTS."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import langcodes
import torch
from pydantic import BaseModel, Field, TypeAdapter

from surefit.core.files import write_json
from surefit.models.checkpoints import Tensors, read_object, reading_config
from surefit.models.hifigan.generator import Shape
from surefit.models.tts.text import Alphabet, Spelling
from surefit.models.tts.voice import WEIGHTS, Delivery, write_weights
from surefit.models.vits.layouts import to_layout
from surefit.models.vits.sizes import Sizes
from surefit.models.vits.voice import PREPARATION, VitsVoice, mel_for, read_licence

_SIZES = {
    "width": "hidden_size",
    "encoder_layers": "num_hidden_layers",
    "heads": "num_attention_heads",
    "feed_forward": "ffn_dim",
    "encoder_kernel": "ffn_kernel_size",
    "relative_window": "window_size",
    "encoder_norm_eps": "layer_norm_eps",
    "encoder_dropout": "hidden_dropout",
    "flows": "prior_encoder_num_flows",
    "flow_layers": "prior_encoder_num_wavenet_layers",
    "flow_kernel": "wavenet_kernel_size",
    "flow_dilation": "wavenet_dilation_rate",
    "posterior_layers": "posterior_encoder_num_wavenet_layers",
    "duration_flows": "duration_predictor_num_flows",
    "duration_layers": "depth_separable_num_layers",
    "duration_kernel": "duration_predictor_kernel_size",
    "duration_bins": "duration_predictor_flow_bins",
    "duration_bound": "duration_predictor_tail_bound",
    "duration_dropout": "duration_predictor_dropout",
}
_NORMED = ".parametrizations.weight.original"


class _Config(BaseModel):
    """Beside `_SIZES`. The defaults are transformers'."""

    hidden_act: Literal["relu"] = "relu"
    use_bias: Literal[True] = True
    use_stochastic_duration_prediction: Literal[True] = True
    depth_separable_channels: Literal[2] = 2
    vocab_size: Annotated[int, Field(ge=1, le=100_000)] = 38
    num_speakers: Annotated[int, Field(ge=1, le=100_000)] = 1
    speaker_embedding_size: int = 0
    flow_size: int = 192
    spectrogram_bins: int = 513
    sampling_rate: Annotated[int, Field(ge=4000, le=192_000)] = 16_000
    upsample_initial_channel: int = 512
    upsample_rates: tuple[int, ...] = (8, 8, 2, 2)
    upsample_kernel_sizes: tuple[int, ...] = (16, 16, 4, 4)
    resblock_kernel_sizes: tuple[int, ...] = (3, 7, 11)
    resblock_dilation_sizes: tuple[tuple[int, ...], ...] = ((1, 3, 5),) * 3
    leaky_relu_slope: float = 0.1
    speaking_rate: Annotated[float, Field(gt=0)] = 1.0
    noise_scale: float = 0.667
    noise_scale_duration: float = 0.8


class _Tokenizer(BaseModel):
    language: str | None = None
    add_blank: bool = True
    normalize: bool = True
    phonemize: bool = True
    is_uroman: bool = False


def describe(raw: dict[str, Any], path: Path) -> VitsVoice:
    """From config.json, and the tokenizer's files beside it."""
    with reading_config(settings := path.with_name("tokenizer_config.json")):
        tokenizer = _Tokenizer.model_validate(read_object(settings))
    with reading_config(vocabulary := path.with_name("vocab.json")):
        by_id = {
            id: each
            for each, id in TypeAdapter(dict[str, int]).validate_python(read_object(vocabulary)).items()
        }
    with reading_config(path):
        config = _Config.model_validate(raw)
        blocks = (config.upsample_kernel_sizes, config.resblock_kernel_sizes, config.resblock_dilation_sizes)
        decoder = Shape(
            config.flow_size,
            config.upsample_initial_channel,
            config.upsample_rates,
            *blocks,
            slope=config.leaky_relu_slope,
        )
        sizes = {ours: raw[theirs] for ours, theirs in _SIZES.items() if theirs in raw}
        sizes |= {"decoder": decoder, "speaker_width": config.speaker_embedding_size or Sizes.speaker_width}
        return VitsVoice(
            TypeAdapter(Sizes).validate_python({"posterior_layers": 16, **sizes, "is_original": True}),
            mel_for(config.sampling_rate, decoder.hop, 2 * config.spectrogram_bins - 2),
            PREPARATION,
            _spelling(tokenizer, by_id),
            Alphabet(
                tuple(by_id.get(id, f"<{id}>") for id in range(config.vocab_size)),
                0 if tokenizer.add_blank else None,
            ),
            tuple(map(str, range(config.num_speakers))) if config.num_speakers > 1 else (),
            Delivery(config.speaking_rate, config.noise_scale, rhythm=config.noise_scale_duration),
            licence=read_licence(path.with_name("README.md")),
            transformers=raw,
        )


def _spelling(tokenizer: _Tokenizer, symbols: Mapping[int, str]) -> Spelling:
    if tokenizer.phonemize:
        return Spelling("en-us", phonemes=True)
    code = (tokenizer.language or "").partition("-")[0]  # MMS has codes such as azj-script_latin.
    language = langcodes.standardize_tag(code) if langcodes.tag_is_valid(code) else None
    replacements = [
        pair
        for pair in (*Spelling.replacements, ("ț", "ţ"))
        if pair[0] not in symbols.values() and pair[1] in symbols.values()
    ]
    case: Any = "lower" if tokenizer.normalize else "keep"
    return Spelling(language, False, case, tuple(replacements), numbers=True, romanised=tokenizer.is_uroman)


def save(folder: Path, voice: VitsVoice, weights: Tensors) -> None:
    import transformers

    symbols, spelling = voice.alphabet.symbols, voice.spelling
    speakers = {"num_speakers": len(voice.speakers), "speaker_embedding_size": voice.sizes.speaker_width}
    alone = {"num_speakers": 1, "speaker_embedding_size": 0}
    config = {
        **(voice.transformers or {}),
        "vocab_size": len(symbols),
        **(speakers if voice.speakers else alone),
    }
    config |= dict.fromkeys(config.keys() & {"dtype", "torch_dtype"}, "float32")
    with torch.device("meta"):
        wanted = transformers.VitsModel(transformers.VitsConfig.from_dict(dict(config))).state_dict()
    theirs = to_layout(weights, "transformers")
    write_weights(
        folder / WEIGHTS, {name: _in_shape(name, wanted, theirs) for name in wanted}, {"format": "pt"}
    )
    write_json(folder / "config.json", config)
    write_json(folder / "vocab.json", {symbol: id for id, symbol in enumerate(symbols)})
    tokenizer = _Tokenizer(
        language=_iso_639_3(spelling.language) if spelling.language else None,
        add_blank=voice.alphabet.blank is not None,
        normalize=spelling.case != "keep",
        phonemize=spelling.phonemes,
        is_uroman=spelling.romanised,
    )
    special = {"tokenizer_class": "VitsTokenizer", "pad_token": symbols[0], "unk_token": "<unk>"}
    write_json(folder / "tokenizer_config.json", tokenizer.model_dump() | special)


def _iso_639_3(code: str) -> str:
    """A voice that reads characters takes any name for its language, and one without a code keeps it."""
    try:
        return langcodes.Language.get(code).to_alpha3()
    except (LookupError, ValueError):
        return code


def _in_shape(name: str, wanted: Tensors, weights: Tensors) -> torch.Tensor:
    """Weight normalisation keeps each filter as a length and a direction."""
    layer, is_normed, part = name.partition(_NORMED)
    if not is_normed:
        return weights[name].reshape(wanted[name].shape)
    weight = weights[f"{layer}.weight"].reshape(wanted[f"{layer}{_NORMED}1"].shape)
    length = torch.linalg.vector_norm(weight, dim=(1, 2), keepdim=True)
    return length if part == "0" else torch.where(length > 0, weight, 1.0)
