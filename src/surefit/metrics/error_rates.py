"""WER and CER."""

from collections.abc import Callable, Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from surefit.media.scripts import lacks_spaces, spaced_out
from surefit.metrics.breakdown import Tally


def error_rates(truths: Sequence[str], outputs: Sequence[str]) -> dict[str, float]:
    """All errors over all words or characters, not a mean of each clip's rate.

    Where the references have no spaces between words, each letter of such a script counts as a word.
    """
    return {
        name: float(tally.score(tally.counts.sum(axis=0)))
        for name, tally in error_tallies(truths, outputs).items()
    }


def error_tallies(truths: Sequence[str], outputs: Sequence[str]) -> dict[str, Tally]:
    words = (lambda text: spaced_out(text).split()) if lacks_spaces(truths) else str.split

    def tally(units: Callable[[str], Sequence[str]]) -> Tally:
        pairs = ((units(truth), units(output)) for truth, output in zip(truths, outputs, strict=True))
        counts = np.array([(Levenshtein.distance(said, heard), len(said)) for said, heard in pairs], float)
        return Tally(counts, lambda sums: sums[0] / max(sums[1], 1))

    return {"wer": tally(words), "cer": tally(lambda text: " ".join(text.split()))}
