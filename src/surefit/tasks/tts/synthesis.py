"""Speaking: from text of any length to samples."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from surefit.core.files import write_atomically
from surefit.core.problems import nearest, refuse, warning
from surefit.core.reporter import Reporter
from surefit.media.audio import write_wav
from surefit.media.mel import Frames, Samples
from surefit.models.hifigan.vocoder import Vocoder
from surefit.models.tts.text import is_speakable, show_symbols
from surefit.models.tts.voice import Voice
from surefit.models.vits.voice import VitsVoice
from surefit.tasks.tts.pictures import draw_spectrogram
from surefit.tasks.tts.settings import TtsSettings

LONGEST_TEXT = 100_000


@dataclass(frozen=True)
class Script:
    """A text made ready to speak."""

    text: str
    sentences: list[list[int]]


class Synthesiser(ABC):
    _pause_seconds = 0.25
    _names_marks = True
    """Whether punctuation that the voice lacks is worth a warning."""

    def __init__(self, voice: Voice, model: Any, settings: TtsSettings, reporter: Reporter) -> None:
        self._voice, self._model, self._reporter = voice, model, reporter
        self._settings, self._seed = settings.decode, settings.run.seed
        own, given = voice.delivery, settings.decode
        changes = given.model_dump(include={"variation", "contrast", "rhythm"}, exclude_none=True)
        self.delivery = replace(own, speed=own.speed * given.speed, **changes)

    @property
    def _device(self) -> torch.device:
        return next(self._model.parameters()).device

    @abstractmethod
    def _sound(self, ids: list[int], speaker: int) -> Samples: ...

    def sound(self, ids: list[int], speaker: int) -> Samples:
        """Of one sentence, in full precision."""
        with torch.autocast(self._device.type, enabled=False):
            samples = self._sound(ids, speaker)
        self._reporter.advance(0)
        return samples / max(1.0, float(np.abs(samples).max()))

    def chosen_speaker(self) -> int:
        name, known = self._settings.speaker, self._voice.speakers
        if name is None:
            return self._voice.delivery.speaker
        if name in known:
            return known.index(name)
        guess = nearest(name, known)
        listed = ", ".join(known[:50]) + (", and the rest in its config.json" if len(known) > 50 else "")
        fix = (f"Did you mean {guess}? " if guess else "") + f"Its speakers are: {listed}."
        cause = f"the model has no speaker called {name}"
        fix = fix if known else "Leave it out: the model has one voice."
        raise refuse("tts-unknown-speaker", "decode.speaker (--speaker)", cause, fix)

    def script(self, text: str, where: str) -> Script:
        if len(text) > LONGEST_TEXT:
            cause = f"the text has {len(text):,} characters, and one file takes at most {LONGEST_TEXT:,}"
            raise refuse("input-too-long", where, cause, "Put each paragraph on a line of its own.")
        alphabet, spelling = self._voice.alphabet, self._voice.spelling
        readings = spelling.readings(text)
        ids = [alphabet.encode(symbols) for symbols, _ in readings if is_speakable(alphabet.known(symbols))]
        unknown = alphabet.unknown(symbol for symbols, _ in readings for symbol in symbols)
        if unknown := [each for each in unknown if self._names_marks or unicodedata.category(each)[0] != "P"]:
            cause = f"the voice has no symbol for {show_symbols(unknown)}"
            has_digits = any(map(str.isdecimal, unknown))
            fix = "Write numbers out in words." if has_digits else "Spell it another way."
            if not ids:
                raise refuse("tts-unknown-characters", where, f"{cause}, which leaves nothing to say", fix)
            cause += ", so it is not spoken"
            self._reporter.problem(warning("tts-unknown-characters", where, cause, fix))
        if not ids:
            raise refuse("empty-text", where, "the text has no letters to speak", "Give some words.")
        if any(foreign for _, foreign in readings):
            cause = f"eSpeak read some words as another language than {spelling.language}"
            fix = "Spell them in that language's script."
            self._reporter.problem(warning("tts-foreign-words", where, cause, fix))
        return Script(text, ids)

    def speak(self, script: Script, speaker: int) -> Samples:
        pause = np.zeros(round(self._pause_seconds / self._settings.speed * self._voice.mel.rate), np.float32)
        pieces = []
        for ids in script.sentences:
            pieces += [pause, self.sound(ids, speaker)]
        return np.concatenate(pieces[1:])

    def write_samples(self, folder: Path, lines: Sequence[tuple[Script, int]]) -> None:
        """Each script, in its speaker's voice, to hear and to see."""
        mel = self._voice.mel
        for number, (script, speaker) in enumerate(lines, 1):
            write_wav(folder / f"sentence-{number}.wav", samples := self.speak(script, speaker), mel.rate)
            draw_spectrogram(folder / f"spectrogram-{number}.png", mel.to_log(mel.spectrogram(samples)))
        texts = "".join(f"{script.text}\n" for script, _ in lines)
        write_atomically(folder / "sentences.txt", texts, durable=False)


class GlowSynthesiser(Synthesiser):
    vocoder: Vocoder | None = None

    def frames(self, ids: list[int], speaker: int) -> Frames:
        device, delivery = self._device, self.delivery
        [spoken] = self._model.generate(
            torch.tensor([ids], device=device),
            [len(ids)],
            torch.tensor([speaker], device=device),
            speed=delivery.speed,
            variation=delivery.variation,
            contrast=delivery.contrast,
            seed=self._seed,
        )
        return spoken.nan_to_num().cpu().numpy()

    def vocode(self, frames: Frames) -> Samples:
        if self.vocoder:
            return self.vocoder(frames, self._voice.mel, self._device)
        return self._voice.mel.griffin_lim(frames, sharpen=self.delivery.sharpen)

    def _sound(self, ids: list[int], speaker: int) -> Samples:
        return self.vocode(self.frames(ids, speaker))


class VitsSynthesiser(Synthesiser):
    _pause_seconds = 0.0  # As in Piper.
    _names_marks = False  # MMS-TTS has none.

    def _sound(self, ids: list[int], speaker: int) -> Samples:
        return self._model.generate(ids, speaker, self.delivery, self._seed).nan_to_num().cpu().numpy()


class ExportSynthesiser(Synthesiser):
    """Its model is an `ExportedVoice`."""

    def __init__(self, voice: Voice, model: Any, settings: TtsSettings, reporter: Reporter) -> None:
        super().__init__(voice, model, settings, reporter)
        family = VitsSynthesiser if isinstance(voice, VitsVoice) else GlowSynthesiser
        self._pause_seconds, self._names_marks = family._pause_seconds, family._names_marks

    @property
    def _device(self) -> torch.device:
        return torch.device("cpu")

    def _sound(self, ids: list[int], speaker: int) -> Samples:
        return self._model.sound(ids, speaker, self.delivery)


def synthesiser_for(
    voice: Voice, model: Any, vocoder: Vocoder | None, settings: TtsSettings, reporter: Reporter
) -> Synthesiser:
    if isinstance(voice, VitsVoice):
        return VitsSynthesiser(voice, model, settings, reporter)
    synthesiser = GlowSynthesiser(voice, model, settings, reporter)
    synthesiser.vocoder = vocoder
    return synthesiser
