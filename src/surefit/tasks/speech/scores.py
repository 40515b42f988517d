"""Scoring what a model wrote for clips of speech."""

from collections.abc import Sequence
from typing import Any

import jiwer

from surefit.data.speech import SpeechCorpus
from surefit.task import Scores
from surefit.tasks.examples import text_scores


def error_rates(truths: Sequence[str], outputs: Sequence[str]) -> dict[str, float]:
    """All errors over all words or characters, not a mean of each clip's rate."""
    truths, outputs = ([" ".join(text.split()) for text in texts] for texts in (truths, outputs))
    return {"wer": float(jiwer.wer(truths, outputs)), "cer": float(jiwer.cer(truths, outputs))}


def speech_scores(
    metrics: dict[str, float],
    corpus: SpeechCorpus,
    ids: Sequence[int],
    truths: Sequence[str],
    outputs: Sequence[str],
    details: dict[str, Any] | None = None,
) -> Scores:
    def locate(n: int) -> dict[str, Any]:
        clip = corpus.clip(ids[n])
        audio = {"path": str(clip.path), "offset": clip.offset, "seconds": clip.duration}
        return {"where": corpus.where(ids[n]), "audio": audio}

    return text_scores(metrics, truths, outputs, locate, details)
