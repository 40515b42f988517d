"""Scoring recordings that are too long to be one example: they are transcribed as `predict` would."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np

from surefit.core.units import counted
from surefit.data.speech import Clip, SpeechCorpus
from surefit.media.audio import Samples, stream_audio
from surefit.metrics.breakdown import Breakdown
from surefit.models import Batch, LossSums
from surefit.registry import load_predictor
from surefit.task import Doubt, Scores, Split, Task, Truncated
from surefit.tasks.speech_to_text.predictor import SpeechPredictor
from surefit.tasks.speech_to_text.settings import AsrSettings


class WithLongRecordings(Task[AsrSettings, SpeechCorpus, Any]):
    """Other rows are left to the task. A long recording's example is its `Clip`, and it has no loss."""

    unit = "seconds"

    def __init__(self, task: Any) -> None:
        super().__init__(task.settings, task.reporter)
        self._task, self.metrics, self._long = task, task.metrics, set[int]()

    def load_model(self, folder: Path) -> None:
        self._task.load_model(folder)
        self._folder, self.model = folder, self._task.model

    def read(self, source: Path, split: Split) -> SpeechCorpus:
        return self._task.read(source, split)

    def prepare(self, corpus: SpeechCorpus) -> None:
        self._task.prepare(corpus)
        # A limit that the user gave is meant to leave rows out.
        if "data.max_seconds" not in self.settings.given:
            too_long = (row for row, fault in corpus.faults.items() if fault.id == "audio-too-long")
            self._long = {
                row
                for row in too_long
                if self.settings.normalise(getattr(corpus.clip(row), self._task.column))
            }
        for row in self._long:
            del corpus.faults[row]
            corpus.sizes[row] = corpus.true_sizes[row]
        if self._long:
            self.reporter.note(
                f"{counted(len(self._long), 'long recording')} will be cut into utterances, as by predict."
            )

    def unused_keys(self) -> dict[str, str]:
        keys = () if self._long else ("decode.segment_seconds", "decode.find_speech")
        return self._task.unused_keys() | dict.fromkeys(
            keys, "no recording here is too long to be heard whole"
        )

    def load_example(
        self, corpus: SpeechCorpus, example: int, rng: np.random.Generator, training: bool
    ) -> Any:
        return (
            corpus.clip(example)
            if example in self._long
            else self._task.load_example(corpus, example, rng, training)
        )

    def counts(self, example: Any) -> dict[str, float]:
        return {} if isinstance(example, Clip) else self._task.counts(example)

    def collate(self, examples: Sequence[Any]) -> Batch:
        short = [example for example in examples if not isinstance(example, Clip)]
        recordings = [example if isinstance(example, Clip) else None for example in examples]
        return (self._task.collate(short) if short else {}) | {"recordings": recordings}

    def evaluate(self, batch: Batch) -> tuple[LossSums, list[Any]]:
        sums, outputs = self._task.evaluate(batch) if None in batch["recordings"] else ({}, [])
        short: Iterator[Any] = iter(outputs)
        return sums, [self._transcribe(clip) if clip else next(short) for clip in batch["recordings"]]

    def _transcribe(self, clip: Clip) -> Any:
        blocks = stream_audio(clip.path, self._predictor.rate, clip.offset, clip.duration, clip.channel)
        result = self._predictor.transcribe(map(self._ticked, blocks), clip.language)
        return Truncated(result["text"]) if result.get("truncated") else result["text"]

    def _ticked(self, block: Samples) -> Samples:
        self.reporter.advance(0)
        return block

    @cached_property
    def _predictor(self) -> SpeechPredictor:
        quiet = self.reporter.ticking(quiet=True)  # The task has said all that loading has to say.
        predictor = cast(SpeechPredictor, load_predictor(self._folder, self.settings, quiet))
        predictor.reporter = self.reporter.ticking()
        predictor.model.to(self.device).eval()
        return predictor

    def score(self, corpus: SpeechCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> Scores:
        return self._task.score(corpus, ids, outputs)

    def breakdown(self, corpus: SpeechCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> Breakdown:
        return self._task.breakdown(corpus, ids, outputs)

    def doubts(self, corpus: SpeechCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> list[Doubt]:
        return self._task.doubts(corpus, ids, outputs)

    def micro_batch(self, examples: int, total_size: float) -> float:
        return self._task.micro_batch(examples, total_size)

    def trainable(self) -> Any:
        return self._task.trainable()
