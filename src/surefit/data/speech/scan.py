"""Decoding every clip once, and remembering what was found for as long as its file stays the same."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from surefit.core.cache import file_digest, is_intact, write_checked
from surefit.core.environment import core_count
from surefit.core.files import read_json, to_json
from surefit.core.problems import Problem, SurefitError
from surefit.core.reporter import Reporter
from surefit.core.textfile import inaccessible
from surefit.data.corpus import row_hash
from surefit.media.decoders import Decoder, open_decoder
from surefit.media.spans import measure_span

FORMAT = 3

_FOUND = [("content", "<u8"), ("reading", "<u4"), ("seconds", "<f4"), ("rate", "<i4"), ("fault", "<i4")]
RESULT = np.dtype([("stamp", "<u8"), *_FOUND])
"""`content` is a hash of the file and the span, and `reading` one of any choice of channel or scale, or 0.
`fault` is 0, or a place in the list of faults. In a clip that has a rate, it is only a guess to be told."""
Fault = tuple[str, str, str]
"""A problem's id, cause and fix."""
Span = tuple[str, float, float | None, int | None]
"""A file, an offset, a duration and a channel."""
_Outcome = tuple[int, int, float, int, Problem | None]

# These say nothing about the file itself, so the next start tries again.
_PASSING = ("extra-missing", "file-unreadable", "data-path-missing", "out-of-memory")
_CLIPS_IN_A_JOB = 32
_MOST_THREADS = 16


def span_stamp(file: int, offset: float, duration: float | None, channel: int | None) -> int:
    if not offset and duration is None and channel is None:
        return file
    return row_hash(f"{file} {offset} {duration} {channel}") or 1


class Scan:
    """What is known of each distinct clip, given each row's span stamp and file stamp (0 for no file)."""

    def __init__(self, entry: Path, stamps: NDArray[np.uint64], files: NDArray[np.uint64]) -> None:
        self._folder = entry / f"scan-{FORMAT}"
        distinct, self._first_rows, self._clip_of_row = np.unique(
            stamps, return_index=True, return_inverse=True
        )
        self._files = files[self._first_rows]
        self._results = np.zeros(len(distinct), RESULT)
        self._results["stamp"] = distinct
        self._known = distinct == 0
        self._faults: dict[Fault, int] = {("", "", ""): 0}
        if is_intact(self._folder):
            earlier, faults = np.load(self._folder / "results.npy"), read_json(self._folder / "faults.json")
            _, here, there = np.intersect1d(
                distinct, earlier["stamp"], assume_unique=True, return_indices=True
            )
            self._results[here], self._known[here] = earlier[there], True
            used, places = np.unique(self._results["fault"], return_inverse=True)
            self._results["fault"] = np.array([self._number(*faults[number]) for number in used])[places]

    def by_row(self) -> tuple[NDArray[np.void], list[Fault]]:
        return self._results[self._clip_of_row], list(self._faults)

    def complete(self, span_of_row: Callable[[int], Span], name: str, reporter: Reporter) -> None:
        """Decode the clips that are new or have changed."""
        unknown = np.flatnonzero(~self._known)
        if not len(unknown):
            return
        reporter.phase(f"checking the audio of {name}", len(unknown))
        threads = min(core_count(), _MOST_THREADS)
        stop = threading.Event()
        running: deque[tuple[NDArray[np.intp], Future[list[_Outcome]]]] = deque()
        with ThreadPoolExecutor(threads, "surefit-scan") as pool:
            try:
                for clips in self._jobs(unknown):
                    spans = [span_of_row(row) for row in self._first_rows[clips].tolist()]
                    running.append((clips, pool.submit(_inspect_all, spans, stop)))
                    if len(running) > 2 * threads:
                        self._record(*running.popleft(), reporter)
                while running:
                    self._record(*running.popleft(), reporter)
            finally:
                stop.set()
                write_checked(self._folder, self._save)  # Also after Ctrl-C, so that a long scan can go on.

    def _jobs(self, clips: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
        """The clips in the listing's order, except that those of one file stay together."""
        clips = clips[np.argsort(self._first_rows[clips])]
        _, first, file = np.unique(self._files[clips], return_index=True, return_inverse=True)
        order = np.argsort(first[file], kind="stable")
        clips, file = clips[order], file[order]
        start = 0
        for boundary in np.flatnonzero(np.diff(file, append=-1)) + 1:
            if boundary - start >= _CLIPS_IN_A_JOB or boundary == len(clips):
                yield clips[start:boundary]
                start = int(boundary)

    def _record(self, clips: NDArray[np.intp], job: Future[list[_Outcome]], reporter: Reporter) -> None:
        self._results[[name for name, _ in _FOUND]][clips] = [
            (*found, self._number(fault.id, fault.cause, fault.fix) if fault else 0)
            for *found, fault in job.result()
        ]
        self._known[clips] = True
        reporter.advance(len(clips))

    def _number(self, id: str, cause: str, fix: str) -> int:
        return self._faults.setdefault((id, cause, fix), len(self._faults))

    def _save(self, folder: Path) -> None:
        lasting = np.array([id not in _PASSING for id, _, _ in self._faults])
        np.save(folder / "results.npy", self._results[self._known & lasting[self._results["fault"]]])
        (folder / "faults.json").write_text(to_json(list(self._faults), ascii_only=True), encoding="utf-8")


def _inspect_all(spans: list[Span], stop: threading.Event) -> list[_Outcome]:
    """A file is hashed and opened once for all its spans."""
    outcomes: list[_Outcome] = []
    for path, group in groupby(spans, key=lambda span: span[0]):
        with ExitStack() as stack:
            decoder, digest = None, b""
            for _, offset, duration, channel in group:
                if stop.is_set():
                    return outcomes
                try:
                    decoder = decoder or stack.enter_context(open_decoder(path))
                    digest = digest or file_digest(path)
                    outcomes.append(_inspect(decoder, digest, offset, duration, channel))
                except (SurefitError, OSError) as error:
                    refusal = inaccessible(path, error) if isinstance(error, OSError) else error
                    outcomes.append((0, 0, 0, 0, refusal.problems[0]))
                    stack.close()  # A decoder that has failed may fail the next span too.
                    decoder = None
    return outcomes


def _inspect(
    decoder: Decoder, digest: bytes, offset: float, duration: float | None, channel: int | None
) -> _Outcome:
    frames, mix = measure_span(decoder, offset, duration, channel)
    # The file's bytes, not its samples: lossy decoders round differently from one machine to the next.
    content = row_hash(digest, f"{offset:.3f} {duration or 0:.3f}") or 1
    guess, channel = mix.guess(decoder.path), channel if decoder.channels > 1 else None
    reading = 0
    if guess or channel is not None:
        reading = row_hash(f"{channel} {mix.only} {mix.scale} {mix.has_spikes}") % 2**32 or 1
    return content, reading, frames / decoder.rate, decoder.rate, guess
