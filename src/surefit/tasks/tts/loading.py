"""Opening a stored voice, of any family and from any source."""

import re
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from surefit.core.piper_voices import is_piper_voice, locate_piper_voice
from surefit.core.problems import Problem, SurefitError, refuse
from surefit.core.reporter import Reporter
from surefit.media.numbers import number_speller
from surefit.models import glow_tts, vits
from surefit.models.checkpoints import Tensors, check_weights, find_checkpoint, read_object, read_weights
from surefit.models.glow_tts.coqui import convert_checkpoint
from surefit.models.glow_tts.voice import GlowVoice
from surefit.models.hifigan.vocoder import Vocoder, load_vocoder
from surefit.models.tts.text import Spelling
from surefit.models.tts.voice import Voice
from surefit.models.vits import sizes, storage
from surefit.models.vits.piper import read_piper_voice
from surefit.models.vits.voice import VitsVoice
from surefit.tasks.tts.building import BUILT_IN, FIXED_BY_A_CHECKPOINT, piper_spelling
from surefit.tasks.tts.settings import GRIFFIN_LIM, TtsSettings

_VITS_TYPES = (vits.MODEL_TYPE, vits.TRANSFORMERS_TYPE)


def is_vits(name: str, reporter: Reporter) -> bool:
    if name in BUILT_IN or is_piper_voice(name) or _is_a_mistyped_size(name):
        return name in sizes.BUILT_IN or is_piper_voice(name)
    with suppress(SurefitError):  # Loading it will name the trouble.
        return read_object(find_checkpoint(name, reporter)[0]).get("model_type") in _VITS_TYPES
    return False


def load_voice(name: str, settings: TtsSettings, reporter: Reporter) -> tuple[Voice, Tensors]:
    voice, weights = read_voice(name, settings, reporter)
    return as_asked(voice, settings), weights


def read_voice(name: str, settings: TtsSettings, reporter: Reporter) -> tuple[Voice, Tensors]:
    voice, weights = _read(name, next(iter(settings.data.langs), None), reporter)
    if isinstance(voice, VitsVoice) and voice.licence:
        reporter.note(f"The published voice that this one is made from has the licence: {voice.licence}")
    return voice, weights


def as_asked(voice: Voice, settings: TtsSettings, training: bool = False) -> Voice:
    fixed = {f"audio.{key}": getattr(voice.mel, key) for key in FIXED_BY_A_CHECKPOINT}
    # Piper's phonemes include the Latin letters, so its voices can go on to learn from either.
    if not (training and voice.spelling.like_piper):
        fixed["data.phonemes"] = voice.spelling.phonemes
    conflicts = []
    for key, own in fixed.items():
        if (given := attrgetter(key)(settings)) not in (None, own):
            cause = f"{key} is {given}, but the model was made with {own}"
            conflicts.append(Problem("setting-conflict", key, cause, "Leave it out."))
    if conflicts:
        raise SurefitError(*conflicts)
    voice = replace(voice, spelling=_respelt(voice.spelling, settings))
    return voice.with_trim(settings.audio.trim_db)


def _respelt(spelling: Spelling, settings: TtsSettings) -> Spelling:
    language = next(iter(settings.data.langs), None)
    phonemes, numbers = settings.data.phonemes, settings.data.spell_numbers
    phonemes = spelling.phonemes if phonemes is None else phonemes
    if (
        spelling.like_piper
        and spelling.phonemes
        and "-" not in (language or "-")
        and (spelling.language or "").startswith(f"{language}-")
    ):
        language = None  # `en` does not ask an American voice for eSpeak's `en`, which is British.
    if spelling.like_piper and (phonemes != spelling.phonemes or (phonemes and language)):
        spelling = piper_spelling(language or spelling.language, phonemes)
    elif language:
        spelling = replace(spelling, language=language)
    return spelling if numbers is None else replace(spelling, numbers=numbers)


def _read(name: str, language: str | None, reporter: Reporter) -> tuple[Voice, Tensors]:
    if is_piper_voice(name):
        reporter.phase(f"loading {(path := locate_piper_voice(name, reporter)).name}")
        return read_piper_voice(path)
    if _is_a_mistyped_size(name):
        raise refuse(
            "model-not-found", name, "there is no such model", f"The sizes are: {', '.join(BUILT_IN)}."
        )
    config_path, path = find_checkpoint(name, reporter)
    reporter.phase(f"loading {path.name}")
    config = read_object(config_path)
    if config.get("model_type") in _VITS_TYPES:
        return storage.read_voice(config, config_path, path)
    if config.get("model_type") == glow_tts.MODEL_TYPE:
        voice, weights = GlowVoice.parse(config, config_path), read_weights(path)
        check_weights(weights, voice.shapes(), path)
        return voice, weights
    if config.get("model") == glow_tts.MODEL_TYPE:
        return convert_checkpoint(config, read_weights(path), (config_path, path), language, reporter)
    if "model" in config and "model_type" not in config:
        cause = f"this model's type is {config['model']}, and of Coqui's checkpoints only Glow-TTS's are read"
    else:
        cause = f"this model's type is {config.get('model_type')}, not Glow-TTS or transformers' VITS"
    fix = f"Give a Piper voice, an MMS-TTS voice, Coqui's Glow-TTS, or one of: {', '.join(BUILT_IN)}."
    raise refuse("model-unsupported", config_path, cause, fix)


def _is_a_mistyped_size(name: str) -> bool:
    return bool(re.fullmatch(r"(glow|vits)[\w-]*", name, re.IGNORECASE)) and not Path(name).exists()


def chosen_vocoder(settings: TtsSettings, reporter: Reporter) -> Vocoder | None:
    name = settings.decode.vocoder
    return (
        None
        if name == GRIFFIN_LIM or is_vits(settings.model.name or "", reporter)
        else load_vocoder(name, reporter)
    )


def unused_by(voice: Voice) -> dict[str, str]:
    """The keys that have no effect on a voice, each with the reason."""
    if isinstance(voice, VitsVoice):
        unused = dict.fromkeys(
            ("decode.contrast", "decode.vocoder", "data.feature_noise"), "it is for Glow-TTS"
        )
    else:
        unused = dict.fromkeys(
            (
                "decode.rhythm",
                "model.discriminator_width",
                "train.priming_steps",
                "train.anchored_steps",
                "train.adapt_text",
            ),
            "it is for VITS",
        )
    if not voice.spelling.phonemes and not voice.spelling.numbers:
        unused["data.langs"] = "this voice reads characters"
    if not number_speller(voice.spelling.language):
        unused["data.spell_numbers"] = "it needs --langs, and a language whose numbers CLDR can spell"
    return unused
