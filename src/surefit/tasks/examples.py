"""Which outputs are shown beside the truth."""

import heapq
from collections.abc import Callable, Sequence
from typing import Any

from rapidfuzz.distance import Levenshtein

from surefit.data.speech import SpeechCorpus
from surefit.metrics.breakdown import ExampleRow
from surefit.task import Scores

_SAMPLES = 3
_WORST = 12
_LONGEST_SHOWN = 2000


def text_scores(
    metrics: dict[str, float],
    truths: Sequence[str],
    outputs: Sequence[str],
    locate: Callable[[int], dict[str, Any]],
    details: dict[str, Any] | None = None,
) -> Scores:
    """`metrics`, with outputs from across the data and the worst ones. `locate` gives the nth's `where`."""

    def row(n: int) -> dict[str, Any]:
        return {**locate(n), "truth": truths[n][:_LONGEST_SHOWN], "output": outputs[n][:_LONGEST_SHOWN]}

    # A slip in a very short text is a high rate but tells little, hence the constant.
    pairs = zip(truths, outputs, strict=True)
    wrongness = [Levenshtein.distance(truth, output) / (len(truth) + 10) for truth, output in pairs]
    worst = heapq.nlargest(_WORST, range(len(truths)), wrongness.__getitem__)
    spread = map(row, range(0, len(truths), -(-len(truths) // _SAMPLES)))
    return Scores(
        metrics,
        samples=[{key: shown[key] for key in ("where", "truth", "output")} for shown in spread],
        details=details or {},
        worst=[row(n) for n in worst if wrongness[n]],
        empty=sum(not output.strip() for output in outputs) / len(outputs),
    )


def clip_row(corpus: SpeechCorpus, example: int, label: str, output: str) -> ExampleRow:
    clip = corpus.clip(example)
    groups = {
        "speaker": clip.speaker,
        "recording": str(clip.path) if clip.offset or clip.duration else "",
        "language": clip.language,
        "folder": "" if clip.speaker else str(clip.path.parent),
    }
    audio = {"path": str(clip.path), "offset": clip.offset, "seconds": clip.duration}
    named = {kind: name for kind, name in groups.items() if name}
    return ExampleRow(corpus.where(example), str(clip.path), label, output, named, audio)
