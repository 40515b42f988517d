"""A speech corpus: its rows, where their audio is, and what decoding it showed."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefit.core.cache import cache_key, file_stamp, locked_entry
from surefit.core.problems import Problem, SurefitError, bounded, warning
from surefit.core.reporter import Reporter
from surefit.core.shell import command
from surefit.core.units import counted
from surefit.data.corpus import Corpus
from surefit.data.speech.channels import channel_meanings
from surefit.data.speech.conflicts import conflicting_texts
from surefit.data.speech.index import RowIndex, Texts
from surefit.data.speech.listing import Listing, Query
from surefit.data.speech.locate import Locator
from surefit.data.speech.scan import Fault, Scan, Span, span_stamp
from surefit.media.audio import Samples, read_audio

_MOST_ADVICE = 20
USUAL_ALIGNER = "facebook/wav2vec2-base-960h"
_RELATIVE = "Correct the path, which is relative to the file that lists it."


class Clip(NamedTuple):
    path: Path
    offset: float
    duration: float | None
    """None runs to the end of the file. `SpeechCorpus.sizes` has every clip's real length."""
    transcript: str
    translation: str
    speaker: str
    language: str = ""
    """Of the speech, as the row has it: a code, a name or nothing."""
    channel: int | None = None
    """Counted from 0. None is all of them."""


class SpeechCorpus(Corpus):
    """`sizes` are in seconds. Texts are in NFC with single spaces, and otherwise as they were written."""

    rates: NDArray[np.int32]
    """Each file's own sample rate, or 0 if it is unreadable."""
    languages: dict[str, int]
    """Each language that rows name, as it is written, with the first row that names it."""
    faults_with_a_remedy = ("audio-too-long",)

    def __init__(self, listing: Listing, query: Query, reporter: Reporter) -> None:
        self.name = str(listing.name)
        self.langs, self._source = listing.langs, listing.name
        self.faults = {}
        self._query = query
        self._channels: NDArray[np.int16] | None = None
        reporter.phase(f"reading {listing.name.name}")
        with locked_entry("speech", cache_key(listing.name.absolute())) as entry:
            entry.mkdir(exist_ok=True)
            self._index = RowIndex(listing, query, entry, reporter)
            for problem in self._index.warnings:
                reporter.problem(problem)
            for guess in self._index.guesses:
                reporter.note(f"{listing.name.name}: {guess}")
            self.keys = self._index.records["key"].astype(np.uint64)
            self.languages = self._index.languages
            for row in np.flatnonzero(self._index.records["bad"]).tolist():
                self.faults[row] = self._index.problem(row)
            reporter.phase(f"looking for the files of {listing.name.name}", len(self))
            self._settle_channels(reporter)
            stamps, files = self._locate(reporter)
            scan = Scan(entry, stamps, files)
            scan.complete(self._span, listing.name.name, reporter)
        results, faults = scan.by_row()
        self._seconds = results["seconds"].astype(np.float32)
        self.sizes = self._seconds.copy()  # A task may change these.
        self.rates = results["rate"].astype(np.int32)
        self._spans = results["content"].astype(np.uint64)
        self.contents = self._spans ^ results["reading"] if results["reading"].any() else self._spans
        for row in np.flatnonzero((results["fault"] > 0) & (self.rates == 0)).tolist():
            id, cause, fix = faults[results["fault"][row]]
            self.reject(row, id, f"{self._index.texts(row).path}: {cause}", fix)
        self._tell_guesses(np.where(self.rates > 0, results["fault"], 0), faults, reporter)
        self._compare_durations(reporter)
        if count := int(self._index.records["normalised"].sum()):
            reporter.note(
                f"{listing.name.name} has a normalised column beside its transcripts, and that one is used "
                f"(they differ in {counted(count, 'row')})."
            )
        self._compare_texts(files ^ self.contents, reporter)
        self._files = files

    def joined(self, others: Sequence["SpeechCorpus"]) -> "SpeechCorpus":
        from surefit.data.speech.mix import SpeechMix

        return SpeechMix([self, *others])

    def recordings(self) -> NDArray[np.uint64] | None:
        starts = self._index.records["offset"]
        return self._files if (starts > 0).any() else None

    def recording_name(self, example: int) -> str:
        return self.clip(example).path.name

    def how_to_cut(self, example: int) -> str:
        """The fix for a clip that is too long."""
        if self._index.span(example) != (0, None):
            return "Cut it into sentences."
        aligning = command("surefit", "align", USUAL_ALIGNER, self._source, "--out", "aligned")
        return f"To cut whole recordings into sentences, run `{aligning}` and train on aligned/aligned.tsv."

    def revert_to_format_1(self) -> None:
        self.keys, self.contents = self._index.revert_to_format_1(self._query), self._spans
        self.languages, self._channels = {}, None

    def note_unused_languages(self, reporter: Reporter) -> None:
        if len(self.languages) > 1:
            cause = f"the rows name {len(self.languages)} languages, but this model treats them all alike"
            fix = "Nothing to do, if one model should learn them all. Otherwise split the table by language."
            reporter.problem(warning("language-column-unused", self.name, cause, fix))

    @property
    def checked_columns(self) -> tuple[str, ...]:
        return self._query.checked_columns

    @property
    def true_sizes(self) -> NDArray[np.float32]:
        return self._seconds

    def lengths(self, column: str) -> NDArray[np.uint32]:
        """The number of characters in each row's transcript or translation."""
        return self._index.records[column]

    def groups(self) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
        """Numbers for each row's language, and for its speaker or else its audio's folder."""
        records = self._index.records
        speakers = records["speaker"] if records["speaker"].any() else self._place_of_row
        return records["language"], speakers.astype(np.int64)

    def where(self, example: int) -> str:
        return self._index.where(example)

    def clip(self, example: int) -> Clip:
        """Safe on any thread, and for unusable rows too."""
        texts = self._index.texts(int(example))
        return Clip(
            Path(self._path(example, texts)), *self._index.span(example), *texts[1:], self._channel(example)
        )

    def clips(self) -> Iterator[Clip]:
        """Every row in order, faster than calling `clip` for each."""
        for row, (texts, _, offset, duration) in enumerate(self._index):
            yield Clip(Path(self._path(row, texts)), offset, duration, *texts[1:], self._channel(row))

    def audio(self, example: int, rate: int) -> Samples:
        clip = self.clip(example)
        try:
            samples = read_audio(clip.path, rate, clip.offset, clip.duration, clip.channel)
        except SurefitError as error:
            id, cause, fix = error.problems[0].id, error.problems[0].cause, error.problems[0].fix
        else:
            seconds, before = len(samples) / rate, self._seconds[example]
            if abs(seconds - before) < 0.01 + 1e-5 * before or not before:
                return samples
            id, fix = "audio-unreadable", "Leave the data as it is during a run."
            cause = f"the clip has changed from {before:.2f} s to {seconds:.2f} s since it was checked"
        raise SurefitError(Problem(id, self.where(example), f"{clip.path}: {cause}", fix))

    def _path(self, row: int, texts: Texts) -> str:
        if (place := self._place_of_row[row]) < 0:
            return texts.path
        folder, suffix = self._places[place]
        return folder + os.sep + (self._respelt.get(row) or texts.path.rpartition("/")[2] + suffix)

    def _span(self, row: int) -> Span:
        return self._path(row, self._index.texts(row)), *self._index.span(row), self._channel(row)

    def _channel(self, row: int) -> int | None:
        return None if self._channels is None or self._channels[row] < 0 else int(self._channels[row])

    def _settle_channels(self, reporter: Reporter) -> None:
        cells, records = self._index.channels, self._index.records
        if cells == [""]:
            return

        def file_of(cell: str) -> Path | None:
            rows = np.flatnonzero((records["channel"] == cells.index(cell)) & ~records["bad"])
            for row in rows[:_MOST_ADVICE].tolist():
                listed_in = self._index.files[records["file"][row]]
                if found := Locator().find(listed_in, self._index.texts(row).path):
                    return Path(found.folder, found.name)
            return None

        counts = dict(zip(cells, np.bincount(records["channel"]).tolist(), strict=True))
        by_cell = channel_meanings(counts, file_of, self.name, reporter.problem)
        meanings = [by_cell[cell] for cell in cells]
        numbers = np.array([meaning if isinstance(meaning, int) else -1 for meaning in meanings], np.int16)
        self._channels = numbers[records["channel"]]
        wrong = {place: meaning for place, meaning in enumerate(meanings) if isinstance(meaning, Problem)}
        for row in np.flatnonzero(np.isin(records["channel"], list(wrong))).tolist():
            problem = wrong[records["channel"][row]]
            self.reject(row, problem.id, problem.cause, problem.fix)

    def _locate(self, reporter: Reporter) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        """Find each row's file, and return the stamps of its span and of the file."""
        locator = Locator()
        stamps, files = np.zeros((2, len(self)), np.uint64)
        places: dict[tuple[str, str], int] = {}
        self._place_of_row = np.full(len(self), -1, np.int32)
        self._respelt: dict[int, str] = {}
        missing, warned = 0, False
        for row, (texts, listed_in, offset, duration) in enumerate(self._index):
            reporter.advance()
            if not texts.path:
                continue
            if not (found := locator.find(listed_in, texts.path)):
                missing += 1
                advice = locator.advice(listed_in, texts.path) if missing <= _MOST_ADVICE else None
                fix = f"{_RELATIVE} {advice}" if advice else _RELATIVE
                self.reject(row, "data-path-missing", f"{texts.path[:300]} does not exist", fix)
                continue
            if found.folder != found.others_in and not warned:
                cause = (
                    f"{texts.path} was found in {found.folder}, but the rows before it in {found.others_in}"
                )
                fix = "Check that it is the right file. To be sure, write each path from the table's folder."
                reporter.problem(warning("audio-folder-differs", self.where(row), cause, fix))
                warned = True
            written = texts.path.rpartition("/")[2]
            suffix = found.name[len(written) :] if found.name.startswith(written) else ""
            if found.name != written + suffix:
                self._respelt[row] = found.name
            self._place_of_row[row] = places.setdefault((found.folder, suffix), len(places))
            files[row] = file = file_stamp(found.folder + os.sep + found.name, found.status)
            stamps[row] = span_stamp(file, offset, duration, self._channel(row))
        self._places = list(places)
        return stamps, files

    def _tell_guesses(self, guesses: NDArray[np.int32], faults: list[Fault], reporter: Reporter) -> None:
        numbers, first_rows, counts = np.unique(guesses, return_index=True, return_counts=True)
        told = []
        for row, number, count in sorted(zip(first_rows.tolist(), numbers, counts, strict=True)):
            if number:
                id, cause, fix = faults[number]
                cause = f"{self._index.texts(row).path}: {cause} ({counted(count, 'row')} like this)"
                told.append(warning(id, self.where(row), cause, fix))
        for problem in bounded(told):
            reporter.problem(problem)

    def _compare_texts(self, sounds: NDArray[np.uint64], reporter: Reporter) -> None:
        def text_of(column: str, row: int) -> str:
            reporter.advance(0)
            return getattr(self._index.texts(row), column)

        for column in (column for column in ("transcript", "translation") if column in self._query.need):
            if problem := conflicting_texts(self, sounds, column, partial(text_of, column)):
                reporter.problem(problem)

    def _compare_durations(self, reporter: Reporter) -> None:
        """A duration without an offset cuts nothing, so say if the table seems to expect that it does."""
        records = self._index.records
        rows = np.flatnonzero(np.isnan(records["offset"]) & ~np.isnan(records["duration"]) & (self.rates > 0))
        stated, real = records["duration"][rows], self.sizes[rows]
        in_any_unit = (stated, stated / 1000, stated / self.rates[rows])
        rows = rows[np.all([abs(seconds - real) > 1 for seconds in in_any_unit], axis=0)]
        if len(rows):
            cause = (
                f"the duration is given as {records['duration'][rows[0]]:g}, but the file lasts "
                f"{self.sizes[rows[0]]:.2f} s and is used whole ({counted(len(rows), 'row')} like this)"
            )
            fix = "To use part of a file, give an offset too. Otherwise check that it is the right file."
            reporter.problem(warning("audio-duration-differs", self.where(int(rows[0])), cause, fix))
