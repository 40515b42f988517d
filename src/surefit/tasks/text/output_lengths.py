"""What a model keeps about the lengths of its training pairs, for when it translates."""

import math
from statistics import fmean

import numpy as np

from surefit.data.text import TextCorpus
from surefit.media.sentences import sentence_starts
from surefit.models.text.model import TextModel

_LENGTH_SAMPLE = 2000
_MANY_PARAGRAPHS = 0.4


def learn_output_lengths(model: TextModel, train: TextCorpus) -> None:
    """A limit that the data's targets keep well within, so that a rambling search ends early."""
    samples, several = [], []
    for part in train.parts:
        lines = [part.line(row) for row in range(0, len(part), math.ceil(len(part) / _LENGTH_SAMPLE))]
        several += [bool(sentence_starts(part.source[line])) for line in lines]
        encoded = (
            model.processor.encode([side[line][:20_000] for line in lines], language, side is part.target)
            for side, language in zip(part.sides, part.direction, strict=True)
        )
        samples.append(np.array([[len(row) for row in rows] for rows in encoded]).clip(1, model.longest))
    ratio = round(2 * max(float(targets.sum() / sources.sum()) for sources, targets in samples), 2)
    excess = (np.quantile(targets - ratio * sources, 0.995) for sources, targets in samples)
    model.metadata.output_ratio, model.metadata.output_extra = ratio, 10 + math.ceil(max(0, *excess))
    model.metadata.longest_target = max(int(targets.max()) for _, targets in samples)
    model.metadata.takes_paragraphs = fmean(several) > _MANY_PARAGRAPHS
