"""Scores of whole outputs against their references, from 0 to 100."""

from collections.abc import Sequence

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from surefit.media.scripts import lacks_spaces, script_share
from surefit.metrics.breakdown import Tally

# sacreBLEU's default tokeniser finds no words where there are no spaces. Its Japanese one needs MeCab.
_TOKENISERS = {
    **dict.fromkeys(("zh", "zho", "cmn", "yue"), "zh"),
    **dict.fromkeys(("ja", "jpn", "th", "tha", "km", "khm", "lo", "lao", "my", "mya", "bo", "bod"), "char"),
}


def translation_scores(
    truths: Sequence[str], outputs: Sequence[str], language: str | None = None
) -> tuple[dict[str, float], dict[str, str]]:
    """`bleu` and `chrf`, and sacreBLEU's signature for each. `language` is the outputs', such as `de`."""
    metrics = _metrics(truths, language)
    scores = {name: metric.corpus_score(outputs, [truths]).score for name, metric in metrics.items()}
    return scores, {name: str(metric.get_signature()) for name, metric in metrics.items()}


def translation_tallies(
    truths: Sequence[str], outputs: Sequence[str], language: str | None = None
) -> dict[str, Tally]:
    """By the two methods through which sacreBLEU's own significance tests work."""

    def tally(metric: BLEU | CHRF) -> Tally:
        counts = np.array(metric._extract_corpus_statistics(outputs, [truths]), float)
        return Tally(counts, lambda sums: metric._compute_score_from_stats(sums.astype(int).tolist()).score)

    return {name: tally(metric) for name, metric in _metrics(truths, language).items()}


def _metrics(truths: Sequence[str], language: str | None) -> dict[str, BLEU | CHRF]:
    code = (language or "").replace("-", "_").split("_")[0].lower()
    # `force` only silences a notice about tokenised text, which would be printed past the display.
    return {"bleu": BLEU(tokenize=_TOKENISERS.get(code) or _by_script(truths), force=True), "chrf": CHRF()}


def _by_script(truths: Sequence[str]) -> str:
    if not lacks_spaces(truths):
        return "13a"
    sample = "".join(truths[:500])
    han, with_kana = (script_share(sample, script) or 0 for script in ("Hans", "Jpan"))
    return "zh" if han > 0.9 * with_kana > 0.1 else "char"
