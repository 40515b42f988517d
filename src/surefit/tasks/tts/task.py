"""The text-to-speech task, as far as it is the same for every model."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from surefit.core.problems import refuse, warning
from surefit.core.reporter import Reporter
from surefit.core.units import counted, show_duration
from surefit.data.corpus import Ids
from surefit.data.speech import Clip, SpeechCorpus, SpeechReader
from surefit.kernels.upload import to_device
from surefit.media.audio import Samples, write_wav
from surefit.media.pitch import voiced_pitches
from surefit.metrics.breakdown import Breakdown, Tally
from surefit.metrics.pitch import pitch_distance
from surefit.models import Batch
from surefit.models.checkpoints import Tensors
from surefit.models.hifigan.vocoder import Vocoder
from surefit.models.tts.layers import AVERAGE_SPEAKER
from surefit.models.tts.text import show_symbols
from surefit.models.tts.voice import Voice
from surefit.task import Doubt, ExampleT, Scores, Split, TrainTask
from surefit.tasks.examples import clip_row
from surefit.tasks.tts.asr_scorer import AsrScorer
from surefit.tasks.tts.building import (
    BUILT_IN,
    FIXED_BY_A_CHECKPOINT,
    load_resized,
    new_voice,
    with_speakers,
)
from surefit.tasks.tts.checks import Checks
from surefit.tasks.tts.loading import as_asked, chosen_vocoder, load_voice, read_voice, unused_by
from surefit.tasks.tts.pictures import draw_alignment
from surefit.tasks.tts.settings import TtsSettings
from surefit.tasks.tts.synthesis import Script, synthesiser_for
from surefit.tasks.tts.transcripts import Transcripts

_UNNAMED_SPEAKER = "default"
_ODD_PACE = 0.4
_ILLUSTRATED = 3
_ENOUGH_FOR = (
    (60, "to move a published voice towards this speaker's pitch, and little more"),
    (20 * 60, "to give a published voice of the same language this speaker's pitch, timbre and pace"),
    (5 * 3600, "to adapt a published voice, and on a GPU its pronunciation too"),
    (float("inf"), "for a voice from scratch on a GPU, though adapting a published one is far quicker"),
)


@dataclass(frozen=True, eq=False)
class Recording:
    ids: list[int]
    samples: Samples
    speaker: int


def text_batch(recordings: Sequence[Recording]) -> Batch:
    return {
        "symbols": pad_sequence([torch.tensor(each.ids) for each in recordings], batch_first=True),
        "symbol_counts": [len(each.ids) for each in recordings],
        "speakers": torch.tensor([each.speaker for each in recordings]),
        "recordings": recordings,
    }


class TextToSpeech(TrainTask[TtsSettings, SpeechCorpus, ExampleT]):
    unit = "seconds"
    scores: ClassVar[tuple[str, ...]]
    voice: Voice
    _training = _has_new_language = _has_new_symbols = False

    def __init__(self, settings: TtsSettings, reporter: Reporter) -> None:
        super().__init__(settings, reporter)
        self.metrics = dict.fromkeys(self.scores, "min")
        if settings.eval.recogniser:
            self.metrics |= {"wer": "min", "cer": "min"}
        self._texts: WeakKeyDictionary[SpeechCorpus, Transcripts] = WeakKeyDictionary()
        self._reader = SpeechReader(settings.data, reporter)
        self._from_scratch = settings.model.name in BUILT_IN

    def read(self, source: Path, split: Split) -> SpeechCorpus:
        return self._reader.read(source, split)

    def own_validation(self, source: Path) -> SpeechCorpus | None:
        return self._reader.own_validation(source)

    def build(self, train: SpeechCorpus) -> None:
        name, weights, self._training = self.settings.model.name or "", None, True
        if self._from_scratch:
            self.voice = new_voice(name, train, self.settings, self._vocoder.mel if self._vocoder else None)
        else:
            stored, weights = read_voice(name, self.settings, self.reporter)
            self.voice = as_asked(stored, self.settings, training=True)
            self._has_new_language = not self.voice.spelling.has_language_of(stored.spelling)
            self._has_new_symbols = self.voice.spelling.phonemes != stored.spelling.phonemes
        spelling = self.voice.spelling
        reason = "if the voice reads characters, and CLDR has the language's numbers"
        numbers = self.choices.added("data.spell_numbers", spelling.numbers, reason, before=False)
        self.voice = replace(self.voice, spelling=replace(spelling, numbers=numbers))
        before, texts = self.voice, self._transcripts(train)
        added = before.alphabet.unknown(texts.counts)
        if weights and added:
            lacking = show_symbols(added)
            cause = f"the model lacks {lacking}; they are added, and must be learnt from this data"
            fix = "Nothing to do, unless they are slips in the text or it is in another language."
            where = train.where(min(texts.first_rows[symbol] for symbol in added))
            self.reporter.problem(warning("tts-unknown-characters", where, cause, fix))
        self._has_new_symbols |= any(map(str.isalpha, added))
        voice = replace(before, alphabet=before.alphabet.with_added(texts.counts))
        self._assemble(with_speakers(voice, list(map(self._speaker_name, train.clips()))), weights)
        self.reporter.note(
            f"The voice has {counted(len(voice.alphabet.symbols), 'symbol')} "
            f"({'phonemes' if voice.spelling.phonemes else 'characters'}), "
            f"{counted(len(self.voice.speakers) or 1, 'speaker')} and "
            f"{voice.mel.bands} mel bands at {voice.mel.rate} Hz."
        )
        given = self.settings.eval.sentences
        sentences = [given] if isinstance(given, str) else given
        self._sentences = [self.synthesiser.script(text, "eval.sentences") for text in sentences]
        self._explain(self.voice)

    @property
    def _follows_the_data(self) -> bool:
        return self._from_scratch and not self._vocoder

    def _note_choice(self, key: str, value: Any, reason: str = "") -> None:
        """What a new voice chose is kept for a resume. What a model fixes is only shown."""
        reason = reason or ("usual for a new voice" if self._from_scratch else "the voice's own")
        (self.choices.auto if self._follows_the_data else self.choices.explain)(key, value, reason)

    def _explain(self, voice: Voice) -> None:
        reason = "to suit the recordings" if self._follows_the_data else "fixed by the model or its vocoder"
        for name in FIXED_BY_A_CHECKPOINT:
            self._note_choice(f"audio.{name}", getattr(voice.mel, name), reason)
        self._note_choice("audio.trim_db", voice.preparation.trim_db)
        self._note_choice("data.phonemes", voice.spelling.phonemes)
        self._note_choice("decode.variation", voice.delivery.variation)
        speaker = voice.speakers[voice.delivery.speaker] if voice.speakers else "the only one"
        self.choices.explain("decode.speaker", speaker, "the first speaker")
        self.choices.explain("eval.sentences", "a few", "from the validation texts")
        if voice.spelling.phonemes:
            self.choices.explain(
                "data.langs", voice.spelling.language, "the text is read as in the voice's language"
            )

    def unused_keys(self) -> dict[str, str]:
        settings, unused = self.settings, self._reader.unused_keys() | unused_by(self.voice)
        if self._training and not settings.eval.sentences:
            unused["decode.speaker"] = "in training, it only speaks eval.sentences"
        if self._training or settings.eval.recogniser:
            unused.pop("data.langs", None)
        return unused

    def load_model(self, folder: Path) -> None:
        self._assemble(*load_voice(str(folder), self.settings, self.reporter))

    def _assemble(self, voice: Voice, weights: Tensors | None) -> None:
        self.voice, self.model = voice, voice.new_model(self.settings.model.dropout_scale)
        if weights:
            load_resized(self.model, weights)
        if self._vocoder:
            self._vocoder.check(voice.mel, self.reporter)
        self._speaker_ids = {name: id for id, name in enumerate(voice.speakers)}
        self.synthesiser = synthesiser_for(voice, self.model, self._vocoder, self.settings, self.reporter)
        self._speaker = self.synthesiser.chosen_speaker()
        recogniser = self.settings.eval.recogniser
        self._asr = AsrScorer(recogniser, voice.spelling.language, self.reporter) if recogniser else None

    @cached_property
    def _vocoder(self) -> Vocoder | None:
        return chosen_vocoder(self.settings, self.reporter)

    def _transcripts(self, corpus: SpeechCorpus) -> Transcripts:
        if corpus not in self._texts:
            self._texts[corpus] = Transcripts(corpus, self.voice.spelling, self.reporter)
        return self._texts[corpus]

    def _speaker_name(self, clip: Clip) -> str:
        names = {"column": clip.speaker, "folder": clip.path.parent.name, "one": ""}
        return names[self.settings.data.speakers] or _UNNAMED_SPEAKER

    def prepare(self, corpus: SpeechCorpus) -> None:
        corpus.note_unused_languages(self.reporter)
        speakers = list(map(self._speaker_name, corpus.clips()))
        checks = Checks(corpus, self._transcripts(corpus), self.voice, self.reporter)
        checks.run(self.settings.data.max_seconds, self._training)
        if self.voice.speakers and (unseen := set(speakers) - self._speaker_ids.keys()):
            self.reporter.note(
                f"{corpus.name} has {counted(len(unseen), 'speaker')} not heard in training, "
                "for whom the average voice is scored."
            )

    def _say_what_it_is_enough_for(self, corpus: SpeechCorpus, ids: Ids) -> None:
        seconds = float(corpus.sizes[ids].sum())
        use = next(use for most, use in _ENOUGH_FOR if seconds < most)
        self.reporter.note(
            f"Without its silences there is {show_duration(seconds)} of speech to learn from: enough {use}."
        )

    def _warn_of_too_little_speech(self, corpus: SpeechCorpus, seconds: float) -> None:
        cause = f"{show_duration(seconds)} of speech cannot teach a new voice to read: that takes hours"
        fix = (
            "Start from a published voice, as with --model piper:en_US-john-medium, "
            "or record 5 hours or more."
        )
        self.reporter.problem(warning("too-little-data", corpus.name, cause, fix))

    def _recording(self, corpus: SpeechCorpus, row: int) -> Recording:
        voice = self.voice
        ids = voice.alphabet.encode(self._texts[corpus][row])
        samples = voice.preparation(corpus.audio(row, voice.mel.rate), voice.mel)
        if voice.frames_in(len(samples)) < len(ids) or not len(samples):
            cause = "the clip has changed since it was checked, and is now too short for its text"
            raise refuse("audio-too-short", corpus.where(row), cause, "Leave the data as it is during a run.")
        return Recording(
            ids, samples, self._speaker_ids.get(self._speaker_name(corpus.clip(row)), AVERAGE_SPEAKER)
        )

    def _a_second(self) -> Recording:
        """To measure memory with."""
        rate = self.voice.mel.rate
        return Recording([0] * max(self.voice.frames_in(rate) // 3, 1), np.zeros(rate, np.float32), 0)

    def _listen(self, sound: Samples, recording: Recording) -> dict[str, Any]:
        rate = self.voice.mel.rate
        pitch = pitch_distance(voiced_pitches(sound, rate), voiced_pitches(recording.samples, rate))
        return {"pitch": pitch} | ({"heard": self._asr.hear(sound, rate, self.device)} if self._asr else {})

    def score(self, corpus: SpeechCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> Scores:
        names = [name for name in outputs[0] if name != "heard"]
        metrics = {
            name: float(np.array([each[name] for each in outputs], dtype=float).mean()) for name in names
        }
        if not self._asr:
            return Scores(metrics)
        scores = self._asr.score(corpus, ids, [output["heard"] for output in outputs])
        return replace(scores, metrics=metrics | scores.metrics)

    def breakdown(self, corpus: SpeechCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> Breakdown:
        labels = [corpus.clip(id).transcript for id in ids]
        heard = [each.get("heard", "") for each in outputs]
        tallies = {
            name: Tally.of_means([each[name] for each in outputs]) for name in outputs[0] if name != "heard"
        }
        return Breakdown([clip_row(corpus, *each) for each in zip(ids, labels, heard, strict=True)], tallies)

    def doubts(self, corpus: SpeechCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> list[Doubt]:
        paces = np.log([len(corpus.clip(id).transcript) + 3 for id in ids] / (corpus.sizes[list(ids)] + 0.3))
        reasons = (
            "the text, when spoken, sounds unlike this recording",
            "the transcript seems to have more than is said",
            "the transcript seems cut short",
        )
        return [
            Doubt(
                {"mcd": np.log(each["mcd"]), "pace": abs(pace)},
                reasons[int(np.sign(pace)) * (abs(pace) > _ODD_PACE)],
            )
            for each, pace in zip(outputs, (paces - np.median(paces)).tolist(), strict=True)
        ]

    @abstractmethod
    def _path(self, batch: Batch) -> torch.Tensor:
        """The symbol that each frame of the recordings is aligned with."""

    @torch.no_grad()
    def write_samples(self, corpus: SpeechCorpus, ids: Sequence[int], folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        lines, mel = [], self.voice.mel
        for number, row in enumerate(ids[:: max(len(ids) // _ILLUSTRATED, 1)][:_ILLUSTRATED], 1):
            batch = self.collate([self.load_example(corpus, row, np.random.default_rng(0), training=False)])
            [recording], [path] = batch["recordings"], self._path(to_device(batch, self.device)).cpu().numpy()
            spectrogram = mel.to_log(mel.spectrogram(recording.samples))[: len(path)]
            draw_alignment(folder / f"alignment-{number}.png", spectrogram, path)
            lines.append((Script(corpus.clip(row).transcript, [recording.ids]), recording.speaker))
            if not self._sentences:
                write_wav(folder / f"recording-{number}.wav", recording.samples, mel.rate)
        lines = [(script, self._speaker) for script in self._sentences] or lines
        self.synthesiser.write_samples(folder, lines)

    def describe(self, corpus: SpeechCorpus, example: int) -> str:
        return self._texts[corpus][example]
