"""Text to IPA phonemes through eSpeak NG, which the `phonemes` extra brings with it."""

import logging
import os
import re
import threading
from functools import cache
from typing import Any, NamedTuple

from surefit.core.extras import install_command
from surefit.core.problems import first_line, nearest, refuse
from surefit.media.scripts import ascii_digits

_ALIASES = {"en": "en-us", "fr": "fr-fr", "no": "nb", "zh": "cmn", "zh-hk": "yue"}
_LANGUAGE_SWITCH = re.compile(r"\([a-z][\w-]*\)", re.ASCII)
_WITHOUT_PHONEMES = "Or train on characters, with data.phonemes=false."


class Reading(NamedTuple):
    phonemes: str
    foreign: bool
    """Whether eSpeak turned to another language for some word."""


class Phonemiser:
    def __init__(self, language: str) -> None:
        backend = _backend()
        self.language = _resolve(language, list(backend.supported_languages()))
        self.version = ".".join(map(str, backend.version()))
        quiet = logging.Logger("phonemizer", logging.CRITICAL)
        # Punctuation is the caller's business, so no mark is removed here.
        self._espeak = backend(
            self.language, punctuation_marks=re.compile("(?!)"), with_stress=True, logger=quiet
        )
        self._lock = threading.Lock()
        number = self("12")
        self.reads_digits = bool(number.phonemes) and not number.foreign
        """False if eSpeak has no numbers in this language, and would say nothing or speak English."""

    def __call__(self, text: str) -> Reading:
        # eSpeak passes over the digits of scripts other than the language's own in silence.
        text = ascii_digits(text)
        with self._lock:
            phonemes = " ".join(self._espeak.phonemize([text], strip=True))
        phonemes, switches = _LANGUAGE_SWITCH.subn("", phonemes)
        return Reading(" ".join(phonemes.split()), switches > 0)


@cache
def phonemiser(language: str) -> Phonemiser:
    """One for each language: making one loads a private copy of the eSpeak library."""
    return Phonemiser(language)


def _backend() -> Any:
    try:
        import espeakng_loader
        from phonemizer.backend import EspeakBackend
        from phonemizer.backend.espeak.wrapper import EspeakWrapper
    except ImportError as error:
        cause = "phonemes need eSpeak, which comes with an extra that is not installed"
        fix = f"Run {install_command('phonemes')}. {_WITHOUT_PHONEMES}"
        raise refuse("phonemizer-missing", "data.phonemes", cause, fix) from error
    try:
        if "PHONEMIZER_ESPEAK_LIBRARY" not in os.environ:
            EspeakWrapper.set_library(espeakng_loader.get_library_path())
            EspeakWrapper.set_data_path(espeakng_loader.get_data_path())
        EspeakBackend.version()
    except (OSError, RuntimeError) as error:
        cause = f"the eSpeak library cannot be loaded: {first_line(error)}"
        fix = f"Install espeak-ng and set PHONEMIZER_ESPEAK_LIBRARY to its library. {_WITHOUT_PHONEMES}"
        raise refuse("phonemizer-missing", "data.phonemes", cause, fix) from error
    return EspeakBackend


def _resolve(language: str, known: list[str]) -> str:
    code = language.lower().replace("_", "-")
    spelt = {name.lower(): name for name in known}
    for candidate in (code, code.partition("-")[0]):
        if found := spelt.get(candidate) or spelt.get(_ALIASES.get(candidate, "")):
            return found
    guess = nearest(code, known)
    hint = f"Did you mean {guess}? " if guess else ""
    fix = f"{hint}Give one of: {', '.join(sorted(known))}. {_WITHOUT_PHONEMES}"
    raise refuse("language-tag-wrong", "data.langs (--langs)", f"eSpeak has no language {language}", fix)
