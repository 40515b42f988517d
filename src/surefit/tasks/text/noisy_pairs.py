"""Dropping a corpus's bad pairs on request, or saying that there are many."""

from collections import Counter

import numpy as np

from surefit.core.problems import warning
from surefit.core.reporter import Reporter
from surefit.core.units import counted
from surefit.data.text import TextCorpus
from surefit.data.text.cleaning import DUPLICATE, estimate_bad_pairs, find_bad_pairs
from surefit.data.text.corpus import REASONS

_MUCH_NOISE, _FEW_PAIRS = 0.03, 5


def drop_bad_pairs(corpus: TextCorpus, is_check: bool, reporter: Reporter) -> None:
    corpus.reasons = find_bad_pairs(corpus, reporter)
    corpus.excluded = corpus.reasons > 0
    found = Counter(
        {REASONS[n]: int(count) for n, count in enumerate(np.bincount(corpus.reasons)) if n and count}
    )
    told = f": {_listed(found)}. They {'will be' if is_check else 'are'} in dropped.tsv." if found else "."
    reporter.note(f"Cleaning drops {found.total():,} of {counted(len(corpus), 'pair')}{told}")


def warn_of_noise(corpus: TextCorpus, reporter: Reporter) -> None:
    found = estimate_bad_pairs(corpus)
    if found.total() > max(_MUCH_NOISE * len(corpus), _FEW_PAIRS):
        cause = f"about {found.total():,} of {counted(len(corpus), 'pair')} look like noise: {_listed(found)}"
        reporter.problem(warning("noisy-corpus", corpus.name, cause, "Drop them with data.clean=true."))


def _listed(found: Counter[str]) -> str:
    return "; ".join(
        f"{count:,} {'as' if reason == REASONS[DUPLICATE] else 'where'} {reason}"
        for reason, count in found.most_common()
    )
