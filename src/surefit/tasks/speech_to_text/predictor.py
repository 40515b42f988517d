"""Turning recordings into text with any speech model: from the inputs to utterances, results and files."""

import io
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, cast

from surefit.core.outputs import OutputFolder
from surefit.core.problems import SurefitError, refuse, warning
from surefit.core.resolve import unused_settings
from surefit.core.units import counted
from surefit.data.speech import Recording, recordings
from surefit.data.speech.blanks import Blanks, find_blanks, is_annotation_file
from surefit.data.speech.inputs import NOT_FOR_PREDICTING
from surefit.data.table import TABLE_SUFFIXES
from surefit.decoding import truncation
from surefit.decoding.segments import Segment, end_to_end, split_at_pauses, with_opening
from surefit.decoding.utterances import find_utterances
from surefit.decoding.voice_activity import has_speech
from surefit.media.annotations import Annotation
from surefit.media.audio import Samples, stream_audio
from surefit.media.decoders import open_decoder
from surefit.media.in_memory import stream_sound
from surefit.predictor import InMemory, Predictor, Request, Result
from surefit.tasks.speech_to_text.jobs import Job, heard_in_batches
from surefit.tasks.speech_to_text.settings import AsrSettings
from surefit.tasks.speech_to_text.transcript_files import write_filled, write_transcript
from surefit.tasks.speech_to_text.utterance import Utterance, joined, transcript_json

ONE_LANGUAGE = {"data.langs": "this model is not told the language"}
UTTERANCE_SECONDS = 10.0
_LOOPS_NAMED = 10
_OPENING_SECONDS = 30


class SpeechPredictor(Predictor[AsrSettings]):
    rate: int
    """The sample rate that the model hears."""
    segments_at_once = 1
    """On a CPU."""

    @property
    def context_seconds(self) -> float:
        """Up to this length, `hear` is given a recording's utterances end to end."""
        return 0

    @property
    def needs_opening(self) -> bool:
        """Whether `hear` is given, with each part of a recording, the first speech of that recording."""
        return False

    @abstractmethod
    def segment_lengths(self) -> tuple[float, float]:
        """In seconds: the pieces that a long recording is cut into, and the longest that is heard whole."""

    @abstractmethod
    def hear(self, segments: Sequence[Segment], languages: Sequence[str]) -> list[list[Utterance]]:
        """What is said in each. `languages` are what their rows in a table say."""

    def result_of(self, utterances: Sequence[Utterance]) -> Result:
        return transcript_json(utterances, has_words=self.settings.task != "st")

    def transcribe(self, blocks: Iterable[Samples], language: str = "") -> Result:
        """The `text` of a recording of any length, its `segments`, and its `words` unless it translates."""
        [job] = self._heard([Job(self._cut(blocks), language)])
        if job.problem:
            raise SurefitError(job.problem)
        return self.result_of(job.utterances)

    def predict(self, request: Request) -> Iterator[Result]:
        if request.texts or not request.inputs:
            fix = "Give audio files, a folder of them, or a file that lists them."
            raise refuse("usage", "INPUT", "this model listens to audio, and needs some", fix)
        decode, data, report = self.settings.decode, self.settings.data, self.reporter.problem
        if decode.formats and not request.out:
            key = "decode.write" if decode.write else "decode.subtitles"
            raise refuse("usage", key, "these files need a folder to go in", "Add --out DIR.")
        found = request.expanded(
            lambda paths: recordings(paths, data.encoding, report, tuple(data.columns.items()))
        )
        outputs = OutputFolder(request.out, report) if request.out else None
        self._report_unused_by_inputs(request.inputs, found)
        for are_blanks, run in groupby(enumerate(found, 1), lambda pair: _is_annotated(pair[1])):
            if are_blanks:
                yield from (self._filled(cast(Recording, given).path, outputs) for _, given in run)
            else:
                yield from self._transcripts(list(run), len(found), outputs)

    def utterances_in(self, given: Sequence[Recording]) -> Iterator[list[Utterance]]:
        """For each. One that cannot be read has none, and draws a warning."""
        for job in self._heard(self._jobs(list(enumerate(given, 1)), given, len(given))):
            if job.problem:
                self.reporter.problem(job.problem.as_warning())
            yield [] if job.problem else job.utterances

    def _jobs(
        self, inputs: Sequence[tuple[int, Recording | InMemory]], named: Sequence[Recording], count: int
    ) -> Iterator[Job]:
        for (number, given), recording in zip(inputs, named, strict=True):
            job = Job((), recording.language)
            job.segments = self._cut(self._blocks(given, str(recording.path), f"{number} of {count}", job))
            yield job

    def _report_unused_by_inputs(self, given: Sequence[Any], found: Sequence[Recording | InMemory]) -> None:
        unused = {} if any(map(_is_annotated, found)) else {"data.tier": "it is for ELAN and Praat files"}
        if not any(str(each).lower().endswith(TABLE_SUFFIXES) for each in given):
            unused["data.columns"] = "it is for tables"
        elif set(self.settings.data.columns) <= set(NOT_FOR_PREDICTING):
            unused["data.columns"] = "predict reads none of these columns"
        for problem in unused_settings(self.settings.given, unused):
            self.reporter.problem(problem)

    def _transcripts(
        self, inputs: Sequence[tuple[int, Recording | InMemory]], count: int, outputs: OutputFolder | None
    ) -> Iterator[Result]:
        named = [
            given
            if isinstance(given, Recording)
            else Recording(Path(given.name or f"input-{n}"), language=given.language)
            for n, given in inputs
        ]
        for (_, given), recording, job in zip(
            inputs, named, self._heard(self._jobs(inputs, named, count)), strict=True
        ):
            shown = str(recording.path)
            if job.problem:
                yield self.failed(shown, job.problem) | recording.part
                continue
            result = {"input": shown, **recording.part, **self.result_of(job.utterances)}
            result["seconds"] = round(job.seconds, 3)
            self._name_troubles(shown, job.utterances)
            if job.seconds > 1 and not job.has_segments and self.settings.decode.find_speech is not False:
                fix = "For song, or speech under loud noise, set decode.find_speech=false."
                cause = "no speech was found in it, so nothing is written"
                self.reporter.problem(warning("no-speech", shown, cause, fix))
            media = recording.path if isinstance(given, Recording) else None
            yield result | self._write(
                outputs, recording.path.stem, job.utterances, recording.offset, job.seconds, media
            )

    def _filled(self, path: Path, outputs: OutputFolder | None) -> Result:
        """An ELAN or Praat file, with what is said in each of its empty annotations."""
        try:
            blanks = find_blanks(path, self.settings.data.tier, self.settings.data.encoding, self.reporter)
        except SurefitError as error:
            return self.failed(str(path), error.problems[0])
        self.reporter.phase(f"filling {path.name}", len(blanks.annotations))
        opening, utterances = self._opening_of(blanks) if self.needs_opening else None, {}
        jobs = self._heard(Job(self._inside(blanks, each, opening)) for each in blanks.annotations)
        for blank, job in zip(blanks.annotations, jobs, strict=True):
            self.reporter.advance()
            if job.problem:
                self.reporter.problem(job.problem.at(f"{path}:{blank.line}").as_warning())
            elif job.utterances:
                start = blank.start + blanks.media.link.origin
                utterances[blank.id] = (
                    joined(job.utterances)
                    .later_by(start)
                    ._replace(start=start, end=start + blank.end - blank.start)
                )
        said = sorted(utterances.values(), key=lambda each: each.start)
        self._name_troubles(str(path), said)
        asked = counted(len(blanks.annotations), "empty annotation")
        self.reporter.note(f"{path.name}: {len(said):,} of {asked} had speech.")
        result = {"input": str(path), **self.result_of(said)}
        if not outputs:
            self.reporter.note("With --out DIR, a filled copy is written there.")
            return result
        copy = write_filled(
            outputs, blanks, {id: each.text for id, each in utterances.items()}, self.settings.data.encoding
        )
        others = [format for format in self.settings.decode.formats if format != path.suffix[1:].lower()]
        written = self._write(outputs, copy.stem, said, 0, 0, blanks.media.path, others)
        return result | written | {"files": [str(copy), *written.get("files", ())]}

    def _opening_of(self, blanks: Blanks) -> Samples | None:
        jobs = (Job(self._inside(blanks, each, None)) for each in blanks.annotations)
        parts = (segment._replace(is_part=True) for job in jobs for segment in job.readable_segments())
        return next((each.opening for each in with_opening(parts, _OPENING_SECONDS * self.rate)), None)

    def _inside(self, blanks: Blanks, blank: Annotation, opening: Samples | None) -> Iterator[Segment]:
        start, seconds = blank.start + blanks.media.link.origin, blank.end - blank.start
        for segment in self._cut(stream_audio(blanks.media.path, self.rate, start, seconds)):
            # In a TextGrid, the pauses are empty intervals too.
            if (
                not blanks.has_pauses
                or self.settings.decode.find_speech is False
                or has_speech(segment.samples, self.rate)
            ):
                yield segment._replace(opening=opening)

    def _cut(self, blocks: Iterable[Samples]) -> Iterator[Segment]:
        usual, longest = self.segment_lengths()
        if self.settings.decode.find_speech is False:
            segments = split_at_pauses(blocks, self.rate, usual, longest)
        else:
            segments = find_utterances(blocks, self.rate, usual, longest)
        if self.needs_opening:
            return with_opening(segments, _OPENING_SECONDS * self.rate)
        return end_to_end(segments, self.context_seconds * self.rate) if self.context_seconds else segments

    def _heard(self, jobs: Iterable[Job]) -> Iterator[Job]:
        return heard_in_batches(jobs, self.hear, self.segments_at_once * self.batch_scale)

    def _blocks(self, given: Recording | InMemory, name: str, place: str, job: Job) -> Iterator[Samples]:
        verb, report = "translating" if self.settings.task == "st" else "transcribing", self.reporter.problem
        if isinstance(given, InMemory):
            if given.rate is None and not isinstance(given.content, bytes | io.IOBase):
                self.reporter.note(f"{name} is taken to be at {self.rate} Hz; rate= gives another.")
            seconds, blocks = None, stream_sound(given.content, self.rate, name, given.rate, report)
        else:
            with open_decoder(given.path) as decoder:
                seconds = given.duration or decoder.seconds
            blocks = stream_audio(given.path, self.rate, given.offset, given.duration, given.channel, report)
        self.reporter.phase(f"{verb} {Path(name).name} (file {place})", seconds)
        for block in blocks:
            job.seconds += len(block) / self.rate
            if isinstance(given, InMemory) and job.seconds > given.most_seconds:
                cause = f"it is longer than the limit of {given.most_seconds:g} seconds"
                raise refuse("audio-too-long", name, cause, "Send it in parts, or use `surefit predict`.")
            yield block
            self.reporter.advance(len(block) / self.rate)

    def _name_troubles(self, name: str, utterances: Sequence[Utterance]) -> None:
        report = self.reporter.problem
        if any(each.truncated for each in utterances):
            report(truncation(name))
        for each in [each for each in utterances if each.loop][:_LOOPS_NAMED]:
            cause = (
                f"from {each.start:.1f} s to {each.end:.1f} s, the model repeats {each.loop!r} over and over"
            )
            fix = "Correct that stretch by hand. More training, or decode.no_repeat_ngram=4, makes it rarer."
            report(warning("output-repeats", name, cause, fix))

    def _write(
        self,
        outputs: OutputFolder | None,
        stem: str,
        utterances: Sequence[Utterance],
        offset: float,
        seconds: float,
        media: Path | None,
        formats: Sequence[str] | None = None,
    ) -> Result:
        """Times are the whole recording's, also for a span of it. With `formats`, the stem is settled."""
        if not outputs or not (wanted := self.settings.decode.formats if formats is None else formats):
            return {}
        stem = outputs.stem_for(stem) if formats is None else stem
        moved, tier = [each.later_by(offset) for each in utterances], self.settings.column
        files = list(map(str, write_transcript(outputs, stem, wanted, moved, offset + seconds, media, tier)))
        subtitles = [file for file in files if file.endswith((".srt", ".vtt"))]
        return {"files": files} | ({"subtitles": subtitles} if subtitles else {})


def _is_annotated(given: Recording | InMemory) -> bool:
    return isinstance(given, Recording) and is_annotation_file(given.path)
