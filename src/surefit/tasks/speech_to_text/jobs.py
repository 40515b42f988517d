"""Hearing the segments of many recordings in batches, while a thread reads and cuts the next ones."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from surefit.core.prefetch import ahead
from surefit.core.problems import Problem, SurefitError
from surefit.decoding.segments import Segment
from surefit.tasks.speech_to_text.utterance import Utterance

_SEGMENTS_AHEAD = 4
Hear = Callable[[Sequence[Segment], Sequence[str]], list[list[Utterance]]]


@dataclass
class Job:
    """A recording, or one empty annotation of it, on its way through the model."""

    segments: Iterable[Segment]
    language: str = ""
    utterances: list[Utterance] = field(default_factory=list)
    seconds: float = 0.0
    has_segments: bool = False
    problem: Problem | None = None

    def readable_segments(self) -> Iterator[Segment]:
        try:
            yield from self.segments
        except SurefitError as error:
            self.problem = error.problems[0]


def heard_in_batches(jobs: Iterable[Job], hear: Hear, size: int) -> Iterator[Job]:
    """In order. A batch may hold the segments of several jobs."""
    waiting: deque[Job] = deque()
    batch: list[tuple[Job, Segment]] = []

    def hear_batch() -> None:
        found = hear([segment for _, segment in batch], [job.language for job, _ in batch]) if batch else []
        for (job, _), utterances in zip(batch, found, strict=True):
            job.utterances += utterances
        batch.clear()

    pieces = ((job, segment) for job in jobs for segment in chain(job.readable_segments(), [None]))
    with ahead(pieces, max(size, _SEGMENTS_AHEAD)) as ready:
        for job, segment in ready:
            if segment:
                batch.append((job, segment))
                job.has_segments = True
                if len(batch) >= size:
                    hear_batch()
            else:
                waiting.append(job)
            while waiting and not (batch and batch[0][0] is waiting[0]):
                yield waiting.popleft()
    hear_batch()
    yield from waiting
