"""Scoring translations of speech, whether one model made them or a cascade."""

from collections.abc import Sequence

from surefit.data.speech import SpeechCorpus
from surefit.task import Scores
from surefit.tasks.seq2seq.scores import translation_scores
from surefit.tasks.speech.scores import error_rates, speech_scores
from surefit.tasks.speech.settings import AsrSettings
from surefit.tasks.st.languages import languages_of


def score_translations(
    corpus: SpeechCorpus, ids: Sequence[int], outputs: Sequence[str], settings: AsrSettings
) -> Scores:
    """BLEU and chrF are on the text as written. The error rates ignore case and punctuation, as for `asr`."""
    truths = [corpus.clip(id).translation for id in ids]
    written = languages_of(settings, corpus.langs).written
    scores, signatures = translation_scores(truths, outputs, written.code if written else None)
    errors = error_rates(*([settings.normalise(text) for text in texts] for texts in (truths, outputs)))
    return speech_scores(scores | errors, corpus, ids, truths, outputs, {"signatures": signatures})
