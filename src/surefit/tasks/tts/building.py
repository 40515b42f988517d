"""A new voice that suits the data, and a stored one grown to fit it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from surefit.core.extras import has_extra
from surefit.core.problems import refuse
from surefit.data.speech import SpeechCorpus
from surefit.media.mel import Mel
from surefit.media.numbers import number_speller
from surefit.media.piper_phonemes import espeak_voice
from surefit.models.checkpoints import Tensors
from surefit.models.glow_tts import sizes as glow_sizes
from surefit.models.glow_tts.voice import GlowVoice
from surefit.models.tts.text import Alphabet, Spelling
from surefit.models.tts.voice import Delivery, Preparation, Voice
from surefit.models.vits import sizes as vits_sizes
from surefit.models.vits.model import ONLY_FOR_TRAINING
from surefit.models.vits.piper import BLANK, END, START
from surefit.models.vits.voice import PREPARATION, VitsVoice, mel_for
from surefit.tasks.tts.settings import TtsSettings

_HIGHEST_RATE = 24000
FIXED_BY_A_CHECKPOINT = ("rate", "bands", "hop", "window", "low", "high")
BUILT_IN: dict[str, glow_sizes.Sizes | vits_sizes.Sizes] = {**vits_sizes.BUILT_IN, **glow_sizes.BUILT_IN}


def new_voice(name: str, train: SpeechCorpus, settings: TtsSettings, vocoder_mel: Mel | None) -> Voice:
    """With no symbols or speakers yet. A vocoder's mel settings come before the data's."""
    language, phonemes, sizes = next(iter(settings.data.langs), None), settings.data.phonemes, BUILT_IN[name]
    if phonemes and not language:
        cause = "phonemes depend on the language, and none is given"
        raise refuse("setting-missing", "data.langs (--langs)", cause, "Add it, as in --langs fa.")
    try:
        voice: Voice
        if isinstance(sizes, glow_sizes.Sizes):
            mel = _as_given(vocoder_mel or Mel.for_rate(settings.audio.rate or _rate_of(train)), settings)
            spelling, delivery = (
                _spelling(language, bool(phonemes)),
                Delivery(contrast=1.3 if sizes.is_small else 1.0),
            )
            voice = GlowVoice(sizes, mel, Preparation(), spelling, Alphabet(), (), delivery)
        else:
            # At a lower rate, there would be fewer frames than symbols.
            mel = _as_given(
                mel_for(settings.audio.rate or max(_rate_of(train), 16000), sizes.decoder.hop), settings
            )
            if phonemes is None:
                phonemes = bool(language and has_extra("phonemes") and espeak_voice(language))
            spelling, alphabet = piper_spelling(language, phonemes), Alphabet((BLANK, START, END), 0, (1, 2))
            voice = VitsVoice(sizes, mel, PREPARATION, spelling, alphabet, (), Delivery(variation=0.667))
    except ValueError as error:
        raise refuse("setting-invalid", "audio", str(error), "Change the audio.* settings.") from error
    return voice.with_trim(settings.audio.trim_db)


def piper_spelling(language: str | None, phonemes: bool) -> Spelling:
    if not phonemes:
        return replace(_spelling(language, phonemes), like_piper=True)
    if not (voice := espeak_voice(language or "")):
        fix = (
            "Give the code of a language that is written alike, or learn from the letters with "
            "data.phonemes=false."
        )
        raise refuse("language-tag-wrong", "data.langs (--langs)", f"eSpeak has no language {language}", fix)
    return Spelling(voice, True, "keep", (), like_piper=True)


def _spelling(language: str | None, phonemes: bool) -> Spelling:
    if phonemes:
        return Spelling(language, True, "keep")  # Capitals tell eSpeak that "US" is not "us".
    case: Any = "turkish" if language in ("tr", "az") else "lower"
    return Spelling(language, False, case, numbers=bool(number_speller(language)))


def _as_given(mel: Mel, settings: TtsSettings) -> Mel:
    given = settings.audio.model_dump(include=set(FIXED_BY_A_CHECKPOINT), exclude_none=True)
    if given.get("window", mel.window) != mel.window:
        given["fft_size"] = 1 << (given["window"] - 1).bit_length()
    return replace(mel, **given)


def _rate_of(corpus: SpeechCorpus) -> int:
    rates, counts = np.unique(corpus.rates[corpus.rates > 0], return_counts=True)
    rate = int(rates[counts.argmax()]) if len(rates) else 22050
    return 22050 if rate % 22050 == 0 else min(max(rate, 4000), _HIGHEST_RATE)


def with_speakers(voice: Voice, heard: Sequence[str]) -> Voice:
    """A model with one voice stays that way if the data has one speaker, whatever the name."""
    names = sorted(set(heard))
    if not voice.speakers and len(names) < 2:
        return voice
    speakers = (*voice.speakers, *(name for name in names if name not in voice.speakers))
    if isinstance(voice, VitsVoice):  # A published voice may have hundreds, and the user wants their own.
        return replace(
            voice, speakers=speakers, delivery=replace(voice.delivery, speaker=speakers.index(names[0]))
        )
    return replace(voice, speakers=speakers)


@torch.no_grad()
def load_resized(model: torch.nn.Module, weights: Tensors) -> None:
    """Load a model that has more symbols or speakers than `weights`, so that it starts out as they were."""
    for name, tensor in model.state_dict().items():
        old = weights.get(name)
        if name in ("encoder.embedding.weight", "speakers.weight"):
            if old is not None:
                spread = functional.normalize(tensor, dim=1) * old.norm(dim=1).mean() * 0.3
                tensor.copy_(old.mean(dim=0) + spread)
                tensor[: len(old)] = old
        elif old is not None or not name.startswith((*ONLY_FOR_TRAINING, "has_posterior")):
            # All that can be new here reads the speaker, and ignores it until training says otherwise.
            tensor.zero_()
            if old is not None:
                tensor[tuple(map(slice, old.shape))] = old
