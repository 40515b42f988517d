"""Converting a Glow-TTS checkpoint that Coqui TTS wrote: all of it, or none."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from surefit.core.problems import refuse, warning
from surefit.core.reporter import Reporter
from surefit.models.checkpoints import Tensors, check_weights, read_object, read_pickle, reading_config
from surefit.models.glow_tts.coqui_config import GlowConfig
from surefit.models.glow_tts.voice import GlowVoice

_EMBEDDING = "encoder.emb.weight"
_OUR_NAMES = {
    r"emb_g": r"speakers",
    r"encoder\.emb": r"encoder.embedding",
    r"encoder\.prenet\.(conv|norm)_layers": r"encoder.prenet.\1s",
    r"encoder\.prenet\.proj": r"encoder.prenet.out",
    r"encoder\.encoder\.attn_layers\.(\d+)\.conv_q": r"encoder.layers.\1.attention.query",
    r"encoder\.encoder\.attn_layers\.(\d+)\.conv_k": r"encoder.layers.\1.attention.key",
    r"encoder\.encoder\.attn_layers\.(\d+)\.conv_v": r"encoder.layers.\1.attention.value",
    r"encoder\.encoder\.attn_layers\.(\d+)\.conv_o": r"encoder.layers.\1.attention.out",
    r"encoder\.encoder\.attn_layers\.(\d+)\.emb_rel_k": r"encoder.layers.\1.attention.distance_keys",
    r"encoder\.encoder\.attn_layers\.(\d+)\.emb_rel_v": r"encoder.layers.\1.attention.distance_values",
    r"encoder\.encoder\.norm_layers_1\.(\d+)": r"encoder.layers.\1.attention_norm",
    r"encoder\.encoder\.norm_layers_2\.(\d+)": r"encoder.layers.\1.norm",
    r"encoder\.encoder\.ffn_layers\.(\d+)\.conv_1": r"encoder.layers.\1.widen",
    r"encoder\.encoder\.ffn_layers\.(\d+)\.conv_2": r"encoder.layers.\1.narrow",
    r"encoder\.proj_m": r"encoder.mean",
    r"encoder\.proj_s": r"encoder.log_spread",
    r"encoder\.duration_predictor\.(conv|norm)_1": r"durations.\1s.0",
    r"encoder\.duration_predictor\.(conv|norm)_2": r"durations.\1s.1",
    r"encoder\.duration_predictor\.proj": r"durations.out",
}
_OUR_PARTS = {
    "gamma": "weight",
    "beta": "bias",
    "logs": "log_scale",
    "in_layers": "convs",
    "res_skip_layers": "skips",
    "cond_layer": "speaker",
}


def convert_checkpoint(
    raw: dict[str, Any], weights: Tensors, paths: tuple[Path, Path], language: str | None, reporter: Reporter
) -> tuple[GlowVoice, Tensors]:
    config_path, weights_path = paths
    with reading_config(config_path):
        config = GlowConfig.model_validate(raw)
        count = len(weights["emb_g.weight"]) if "emb_g.weight" in weights else 0
        voice = config.voice(_speakers(config, count, config_path.parent, reporter), language)
    listed = len(voice.alphabet.symbols)
    if _EMBEDDING in weights and len(weights[_EMBEDDING]) != listed:
        cause = f"config.json lists {listed} symbols, but {_EMBEDDING} has {len(weights[_EMBEDDING])}"
        fix = "Use the config.json saved with these weights. New symbols need no edit: training adds them."
        raise refuse("vocab-size-mismatch", weights_path, cause, fix)
    wanted = voice.shapes()
    ours = _converted(weights, wanted, voice.sizes.flow_width)
    check_weights(ours, wanted, weights_path)

    if config.text_cleaner in ("english_cleaners", "phoneme_cleaners"):
        by_espeak = f"eSpeak reads them in {voice.spelling.language}"
        instead = by_espeak if config.use_phonemes else "write them out"
        reporter.note(f"Coqui's {config.text_cleaner} turned numbers into English words. Here, {instead}.")
    if config.use_phonemes and config.phonemizer == "gruut":
        cause = "the checkpoint learnt gruut's phonemes, and eSpeak's are written a little differently"
        fix = "Fine-tune it before you rely on its pronunciation."
        reporter.problem(warning("tts-phonemizer-differs", config_path, cause, fix))
    return voice, ours


def _speakers(config: GlowConfig, count: int, folder: Path, reporter: Reporter) -> tuple[str, ...]:
    """The names, in the order of their ids. The config's own path to them is usually another machine's."""
    if not count:
        return ()
    named = re.split(r"[\\/]", config.speakers_file or "")[-1]
    for path in (folder / named, folder / "speakers.json", folder / "speakers.pth"):
        if path.is_file():
            ids = read_object(path) if path.suffix == ".json" else read_pickle(path)
            if not isinstance(ids, dict) or sorted(map(str, ids.values())) != sorted(map(str, range(count))):
                cause = f"the weights have {count} speakers, but this file does not number that many from 0"
                raise refuse("model-mismatch", path, cause, "Use the file that was saved with these weights.")
            return tuple(str(name) for name in sorted(ids, key=lambda name: int(ids[name])))
    if config.speakers and len(config.speakers) == count:
        return tuple(config.speakers)
    cause = f"the names of the checkpoint's speakers were not found, so they are called 0 to {count - 1}"
    fix = "Put its speakers.json or speakers.pth in this folder."
    reporter.problem(warning("tts-speakers-unnamed", folder, cause, fix))
    return tuple(map(str, range(count)))


def _converted(weights: Tensors, wanted: Mapping[str, torch.Size], flow_width: int) -> Tensors:
    """Under our names and in our layout. A tensor that has no place here keeps its name, to be reported."""
    ours = {}
    for theirs, tensor in weights.items():
        name = _our_name(theirs)
        if name not in wanted:
            ours[theirs] = tensor
            continue
        if tensor.ndim == 3:
            # Convolutions have their channels last here; all else loses its axes of length 1.
            tensor = tensor.transpose(1, 2) if len(wanted[name]) == 3 else tensor.squeeze(2)
            tensor = tensor.squeeze(0) if tensor.ndim > len(wanted[name]) else tensor
        if ".skips." in name and len(tensor) == 2 * flow_width:
            ours[name.replace(".skips.", ".residuals.")], tensor = tensor.chunk(2)
        ours[name] = tensor
    return ours


def _our_name(name: str) -> str:
    if flow := re.fullmatch(r"decoder\.flows\.(\d+)\.(?:wn\.)?(.*)", name):
        block, step = divmod(int(flow[1]), 3)
        name = f"decoder.blocks.{block}.{('norm', 'mixer', 'coupling')[step]}.{flow[2]}"
    for pattern, ours in _OUR_NAMES.items():
        name = re.sub(rf"^{pattern}\b", ours, name)
    return ".".join(_OUR_PARTS.get(part, part) for part in name.split("."))
