"""ROUGE for any script. Google's rouge-score keeps only a-z and 0-9, so it scores every Hindi summary 0."""

from collections import Counter
from collections.abc import Sequence

import regex
from rapidfuzz.distance import LCSseq

from surefit.media.scripts import UNSPACED
from surefit.metrics.breakdown import Tally

ROUGE = ("rouge1", "rouge2", "rouge_l")
_WORD = regex.compile(rf"[{UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d]--[{UNSPACED}]]+", regex.VERSION1)


def rouge_scores(truths: Sequence[str], outputs: Sequence[str]) -> dict[str, float]:
    """The mean F1 of each kind, from 0 to 100, on lower-case words without stemming."""
    return {name: tally.of(range(len(truths))) for name, tally in rouge_tallies(truths, outputs).items()}


def rouge_tallies(truths: Sequence[str], outputs: Sequence[str]) -> dict[str, Tally]:
    pairs = [[_WORD.findall(text.lower()) for text in pair] for pair in zip(truths, outputs, strict=True)]
    scores = [
        (_ngrams(truth, own, 1), _ngrams(truth, own, 2), _subsequence(truth, own)) for truth, own in pairs
    ]
    columns = zip(ROUGE, zip(*scores, strict=True), strict=True)
    return {name: Tally.of_means([100 * score for score in each]) for name, each in columns}


def _ngrams(truth: list[str], output: list[str], order: int) -> float:
    wanted, given = (
        Counter(tuple(words[at : at + order]) for at in range(len(words) - order + 1))
        for words in (truth, output)
    )
    return 2 * (wanted & given).total() / max(wanted.total() + given.total(), 1)


def _subsequence(truth: list[str], output: list[str]) -> float:
    return 2 * LCSseq.similarity(truth, output) / max(len(truth) + len(output), 1)
