"""Reading the training and validation data that the settings name, and mixing several corpora into one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from surefit.core.problems import Problem, collecting
from surefit.core.settings import Settings
from surefit.core.units import counted
from surefit.data.corpus import Corpus
from surefit.task import Split, TrainTask


def read_data(
    task: TrainTask, settings: Settings, problems: list[Problem]
) -> tuple[Corpus | None, Corpus | None]:
    """What cannot be read is None, with its reasons added to `problems`."""
    data, valid = settings.data, None
    given = [(part.train, part.weight) for part in data.mix] if data.mix else [(data.train, 1.0)]
    sources, weights = zip(
        *((each, weight) for value, weight in given for each in task.sources(value)), strict=True
    )
    parts = _read(task, sources, "train", problems)
    if data.valid:
        valid = _read(task, task.sources(data.valid), "valid", problems)
    elif parts:
        with collecting(problems):
            valid = [own for source in sources if (own := task.own_validation(source)) is not None]
    mixed: list[Corpus | None] = [None, None]
    for place, corpora in enumerate((parts, valid)):
        with collecting(problems):
            mixed[place] = (
                (corpora[0].joined(corpora[1:]) if corpora[1:] else corpora[0]) if corpora else None
            )
    if mixed[0] is not None:
        _weigh(task, mixed[0], parts, weights)
    return mixed[0], mixed[1]


def _read(task: TrainTask, sources: Sequence[Any], split: Split, problems: list[Problem]) -> list[Corpus]:
    """All of them, or none."""
    corpora = []
    for source in sources:
        with collecting(problems):
            corpora.append(task.read(source, split))
    return corpora if len(corpora) == len(sources) else []


def _weigh(task: TrainTask, mix: Corpus, parts: Sequence[Corpus], weights: Sequence[float]) -> None:
    if set(weights) != {1}:
        mix.weights = np.repeat(np.array(weights, np.float32), list(map(len, parts)))
    shown = [weight * len(part) for weight, part in zip(weights, parts, strict=True)]
    for part, weight, count in zip(parts, weights, shown, strict=True) if parts[1:] else ():
        share = f"{count / max(sum(shown), 1):.0%} of an epoch's examples"
        task.reporter.note(f"{part.name}: {counted(len(part), 'row')} at weight {weight:g}, {share}")
