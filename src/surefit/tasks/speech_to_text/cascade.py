"""A recogniser followed by a text translator, for `predict` and `eval`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, cast

import numpy as np
import torch

from surefit.core.exports import find_export
from surefit.core.model_folder import read_card
from surefit.core.problems import refuse
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer, with_values
from surefit.data.speech import SpeechCorpus
from surefit.decoding.segments import Segment
from surefit.media.audio import Samples
from surefit.media.subtitles import Timed, sentences
from surefit.metrics.breakdown import Breakdown
from surefit.metrics.error_rates import error_rates
from surefit.models import Batch, LossSums
from surefit.predictor import Request, Result
from surefit.registry import find_model, load_predictor
from surefit.task import Doubt, Scores, Truncated
from surefit.tasks.speech_to_text.languages import named_direction
from surefit.tasks.speech_to_text.predictor import SpeechPredictor
from surefit.tasks.speech_to_text.settings import AsrSettings
from surefit.tasks.speech_to_text.task import SpeechTask
from surefit.tasks.speech_to_text.utterance import Utterance

_LONGEST_SENTENCE = 20.0
_KEY = "decode.translator"


class CascadePredictor(SpeechPredictor):
    def __init__(self, folder: Path, settings: AsrSettings, reporter: Reporter) -> None:
        # If `folder` is an export, the recogniser's own predictor opens it.
        self.settings, self.reporter, self.export = settings, reporter, None
        self.load(folder)

    def load(self, folder: Path) -> None:
        settings, name = self.settings, self.settings.decode.translator or ""
        if settings.task != "asr":
            cause = "this model translates already, and a cascade starts with an asr model"
            raise refuse("setting-conflict", _KEY, cause, "Leave it out, or give an asr model.")
        direction = named_direction(settings)
        given = Layer({"data.langs": settings.data.langs} if direction else {})
        second, its_settings = find_model(name, given, self.reporter)
        if its_settings.task != "translate":
            cause = f"{name} is a model for {its_settings.task}, not for translating text"
            raise refuse("setting-invalid", _KEY, cause, "Give a `translate` run, or a published translator.")
        self._translator = load_predictor(second, its_settings, self.reporter)
        first: dict[str, Any] = {_KEY: None}
        if direction:  # A recogniser keeps the language that it was trained with.
            export = find_export(folder)
            trained_with = (export.card if export else read_card(folder)).get("settings", {})
            first["data.langs"] = trained_with.get("data.langs", [str(direction.spoken)])
        recogniser = load_predictor(folder, with_values(settings, first), self.reporter)
        self.recogniser = cast(SpeechPredictor, recogniser)
        self.model = torch.nn.ModuleList([self.recogniser.model, self._translator.model])
        self.rate, self.segments_at_once = self.recogniser.rate, self.recogniser.segments_at_once
        self.settings = with_values(settings, {"task": "st", "data.langs": its_settings.data.langs[:1]})

    def unused_keys(self) -> dict[str, str]:
        return {key: why for key, why in self.recogniser.unused_keys().items() if key != "data.langs"}

    @property
    def context_seconds(self) -> float:
        return self.recogniser.context_seconds

    @property
    def needs_opening(self) -> bool:
        return self.recogniser.needs_opening

    def segment_lengths(self) -> tuple[float, float]:
        return self.recogniser.segment_lengths()

    def hear(self, segments: Sequence[Segment], languages: Sequence[str]) -> list[list[Utterance]]:
        self._translator.batch_scale = self.recogniser.batch_scale = self.batch_scale
        if (prompt := self.settings.decode.prompt) != self.recogniser.settings.decode.prompt:
            # A server sets it for each request.
            self.recogniser.settings = with_values(self.recogniser.settings, {"decode.prompt": prompt})
        heard = self.recogniser.hear(segments, languages)
        spoken = [[(each, part) for each in own for part in _sentences(each)] for own in heard]
        texts = [part.text for own in spoken for _, part in own]
        translations = iter(list(self._translator.predict(Request(texts=texts))) if texts else [])

        def translated(whole: Utterance, part: Timed) -> Utterance:
            result = next(translations)
            return whole._replace(
                text=result.get("text", ""),
                start=part.start,
                end=part.end,
                words=[],
                truncated=whole.truncated or "truncated" in result,
                source=part.text,
                more={},
            )

        return [[translated(*each) for each in own] for own in spoken]

    def result_of(self, utterances: Sequence[Utterance]) -> Result:
        transcript = " ".join(filter(None, (each.source for each in utterances)))
        return super().result_of(utterances) | {"transcript": transcript}


def _sentences(heard: Utterance) -> list[Timed]:
    """An utterance that was cut off before its first word still has to be reported."""
    return sentences(heard.timed_words, _LONGEST_SENTENCE) or [Timed("", heard.start, heard.end)]


class Example(NamedTuple):
    samples: Samples
    language: str


class CascadeTask(SpeechTask[Example]):
    metrics = {"chrf": "max", "bleu": "max"}  # noqa: RUF012

    def trainable(self) -> NoReturn:
        fix = "Train the asr and the translate model apart, and give this setting to predict or eval."
        raise refuse("setting-conflict", _KEY, "a cascade is not trained as one model", fix)

    def for_eval(self) -> "CascadeTask":
        return self

    def load_model(self, folder: Path) -> None:
        self._cascade = cascade = CascadePredictor(folder, self.settings, self.reporter)
        # The scores are in the translator's target language.
        self.model, self.rate, self.settings = cascade.model, cascade.rate, cascade.settings
        self.reads_languages = "model.language" not in cascade.unused_keys()

    def unused_keys(self) -> dict[str, str]:
        return super().unused_keys() | self._cascade.unused_keys() | {"loss.*": "a cascade has no loss"}

    def prepare(self, corpus: SpeechCorpus) -> None:
        """Clips of any length will do."""

    def micro_batch(self, examples: int, total_size: float) -> float:
        return _LONGEST_SENTENCE  # Any will do: the clips are heard one by one.

    def load_example(
        self, corpus: SpeechCorpus, example: int, rng: np.random.Generator, training: bool
    ) -> Example:
        return Example(corpus.audio(example, self.rate), corpus.clip(example).language)

    def counts(self, example: Example) -> dict[str, float]:
        return {}

    def collate(self, examples: Sequence[Example]) -> Batch:
        return {"clips": list(examples)}

    def evaluate(self, batch: Batch) -> tuple[LossSums, list[Any]]:
        outputs: list[Any] = []
        for samples, language in batch["clips"]:
            result = self._cascade.transcribe([samples], language)
            pair = result["transcript"], result["text"]
            outputs.append(Truncated(pair) if "truncated" in result else pair)
        return {}, outputs

    def score(self, corpus: SpeechCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> Scores:
        heard, translations = zip(*outputs, strict=True)
        scores = super().score(corpus, ids, translations)
        transcripts = [corpus.clip(id).transcript for id in ids]
        if all(transcripts):
            normalise = self._cascade.recogniser.settings.normalise
            errors = error_rates([*map(normalise, transcripts)], [*map(normalise, heard)])
            scores.metrics.update({f"transcript_{name}": rate for name, rate in errors.items()})
        return scores

    def breakdown(self, corpus: SpeechCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> Breakdown:
        return super().breakdown(corpus, ids, [translation for _, translation in outputs])

    def doubts(self, corpus: SpeechCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> list[Doubt]:
        return super().doubts(corpus, ids, [translation for _, translation in outputs])
