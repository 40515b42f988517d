"""A Piper voice's config: reading a voice by it, and writing one."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import langcodes
from babel import Locale, UnknownLocaleError
from pydantic import BaseModel, Field, TypeAdapter

from surefit.core.extras import require_extra
from surefit.core.piper_voices import CARD, config_of
from surefit.core.problems import refuse
from surefit.models.checkpoints import Tensors, read_object, reading_config
from surefit.models.tts.text import Alphabet, Spelling
from surefit.models.tts.voice import Delivery
from surefit.models.vits.layouts import from_layout
from surefit.models.vits.piper_graph import PiperGraph
from surefit.models.vits.sizes import Sizes
from surefit.models.vits.voice import PREPARATION, VitsVoice, mel_for, read_licence

BLANK, START, END = "_", "^", "$"
_Id = Annotated[int, Field(ge=0, lt=100_000)]


class _Audio(BaseModel):
    sample_rate: Annotated[int, Field(ge=4000, le=192_000)]


class _Espeak(BaseModel):
    voice: str


class _Inference(BaseModel):
    noise_scale: Annotated[float, Field(ge=0, le=10)] = 0.667
    length_scale: Annotated[float, Field(ge=0.05, le=20)] = 1.0
    noise_w: Annotated[float, Field(ge=0, le=10)] = 0.8


class _Config(BaseModel):
    audio: _Audio
    espeak: _Espeak
    inference: _Inference = _Inference()
    phoneme_type: str = "espeak"
    phoneme_id_map: dict[str, Annotated[list[_Id], Field(max_length=1)]]
    vowel_clusters: list[Any] | None = None
    speaker_id_map: dict[str, _Id] = {}
    default_speaker_id: _Id = 0
    license: str = ""


def read_piper_voice(path: Path) -> tuple[VitsVoice, Tensors]:
    require_extra("piper", path, "reading a Piper voice")
    with reading_config(config_of(path)):
        config = _Config.model_validate(read_object(config_of(path)))
    if config.phoneme_type not in ("espeak", "text") or config.vowel_clusters:
        kind = "merged vowels" if config.vowel_clusters else f"{config.phoneme_type} phonemes"
        fix = "Start from a voice whose phoneme_type is espeak or text. It need not be of your language."
        raise refuse("model-unsupported", config_of(path), f"this voice reads {kind}", fix)
    graph = PiperGraph(path)
    try:
        own = json.loads(graph.metadata.get("surefit", "{}")).get("sizes")
        weights = (
            {name.removeprefix("model."): each for name, each in graph.stored.items()}
            if own
            else graph.weights()
        )
        sizes = TypeAdapter(Sizes).validate_python(own) if own else graph.sizes(weights)
        tables = (
            ("encoder.embedding.weight", "speakers.weight") if own else ("enc_p.emb.weight", "emb_g.weight")
        )
        symbols, speakers = len(weights[tables[0]]), len(weights.get(tables[1], ()))
    except (LookupError, ValueError, ArithmeticError, AttributeError, TypeError) as error:
        cause = f"this is not a VITS as Piper exports it: {error!r:.200}"
        fix = (
            "Give the voice as it was published. One that was quantised or optimised has lost its weights' "
            "names."
        )
        raise refuse("model-unsupported", path, cause, fix) from error
    with reading_config(config_of(path)):
        voice = _voice(config, sizes, symbols, speakers)
    shapes = voice.shapes()
    weights = (
        {name: weights[name] for name in shapes if name in weights}
        if own
        else from_layout(weights, shapes, "piper")
    )
    return replace(voice, licence=config.license or read_licence(path.with_name(CARD))).checked(weights, path)


def _voice(config: _Config, sizes: Sizes, symbols: int, speakers: int) -> VitsVoice:
    ids = {symbol: found[0] for symbol, found in config.phoneme_id_map.items() if found}
    if (highest := max(ids.values(), default=0)) >= symbols:
        raise ValueError(f"phoneme_id_map has the id {highest}, and the voice has only {symbols} symbols")
    by_id = {id: symbol for symbol, id in reversed(ids.items())}
    alphabet = Alphabet(
        tuple(by_id.get(id, f"<{id}>") for id in range(symbols)),
        ids.get(BLANK),
        (ids[START], ids[END]) if START in ids and END in ids else None,
        tuple((symbol, id) for symbol, id in ids.items() if by_id[id] != symbol),
    )
    names, scales = {id: name for name, id in config.speaker_id_map.items()}, config.inference
    return VitsVoice(
        sizes,
        mel_for(config.audio.sample_rate, sizes.decoder.hop),
        PREPARATION,
        Spelling(config.espeak.voice, config.phoneme_type == "espeak", "keep", (), like_piper=True),
        alphabet,
        tuple(names.get(id, str(id)) for id in range(speakers)),
        Delivery(
            1 / scales.length_scale,
            scales.noise_scale,
            rhythm=scales.noise_w,
            speaker=config.default_speaker_id,
        ),
    )


def piper_ids(voice: VitsVoice) -> dict[str, list[int]]:
    """Piper does not tidy a text, so what surefit would replace gets the id of its replacement."""
    alphabet, spelling = voice.alphabet, voice.spelling
    ids = {symbol: [id] for symbol, id in alphabet.ids.items() if len(symbol) == 1}
    if not spelling.phonemes:
        capitals = [] if spelling.case == "keep" else [(symbol.upper(), symbol) for symbol in ids]
        for written, read in (*spelling.replacements, *capitals):
            if len(written) == 1 and spelling.clean(written) == read and read in ids:
                ids.setdefault(written, ids[read])
    start, end = ([id] for id in alphabet.ends) if alphabet.ends else ([], [])
    return ids | {BLANK: [] if alphabet.blank is None else [alphabet.blank], START: start, END: end}


def piper_config(voice: VitsVoice, name: str) -> dict[str, Any]:
    delivery, code = voice.delivery, voice.spelling.language or "und"
    return {
        "dataset": name,
        "audio": {
            "sample_rate": voice.mel.rate,
            "quality": "high" if voice.sizes.decoder.paired else "medium",
        },
        "espeak": {"voice": code},
        "language": _described(_language(code)),
        "inference": {
            "noise_scale": delivery.variation,
            "length_scale": 1 / delivery.speed,
            "noise_w": delivery.rhythm,
        },
        "phoneme_type": "espeak" if voice.spelling.phonemes else "text",
        "phoneme_map": {},
        "phoneme_id_map": piper_ids(voice),
        "num_symbols": len(voice.alphabet.symbols),
        "num_speakers": len(voice.speakers) or 1,
        "speaker_id_map": {name: id for id, name in enumerate(voice.speakers)},
        "default_speaker_id": delivery.speaker,
        "hop_length": voice.mel.hop,
        "piper_version": "1.0.0",
        **({"license": voice.licence} if voice.licence else {}),
    }


def _described(language: langcodes.Language) -> dict[str, str]:
    """As lists of voices show it. Where Babel has no name, the code stands in."""
    family, region = language.language or "und", language.maximize().territory or "ZZ"
    english = Locale("en")
    native = name = english.languages.get(family, family)
    with suppress(UnknownLocaleError):
        native = Locale(family).language_name or name
    return {
        "code": f"{family}_{region}",
        "family": family,
        "region": region,
        "name_native": native,
        "name_english": name,
        "country_english": english.territories.get(region, region),
    }


def _language(code: str) -> langcodes.Language:
    """eSpeak has subtags of its own, and a voice that reads characters takes any name for its language."""
    try:
        return langcodes.Language.get(code if langcodes.tag_is_valid(code) else code.partition("-")[0], False)
    except ValueError:
        return langcodes.Language.get("und")
