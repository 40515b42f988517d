"""What Whisper and the speech transformer share: an encoder hears a clip, and a decoder writes its text."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import numpy as np
import torch
from numpy.typing import NDArray

from surefit.core.problems import warning
from surefit.core.reporter import Reporter
from surefit.core.units import counted
from surefit.data.speech import Clip, SpeechCorpus, check_pace
from surefit.decoding import Search
from surefit.decoding.steps import TreeSteps
from surefit.models import Batch, LossSums
from surefit.models.pretrained import has_dropout
from surefit.models.seq2seq.length_stats import LengthStats
from surefit.models.seq2seq.loss import LossOptions, teacher_forcing
from surefit.models.seq2seq.speech import Features, SpeechSeq2Seq
from surefit.models.whisper.network import Places
from surefit.task import Truncated
from surefit.tasks.seq2seq_settings import unused_by_search
from surefit.tasks.speech_to_text.augment import at_another_speed
from surefit.tasks.speech_to_text.feature_cache import FeatureCache
from surefit.tasks.speech_to_text.prompts import (
    open_seq2seq,
    row_language,
    set_expected_text,
    unheeded_language,
    unused_by_prompt,
)
from surefit.tasks.speech_to_text.settings import AsrSettings
from surefit.tasks.speech_to_text.task import SpeechTrainTask

ModelT = TypeVar("ModelT", bound=SpeechSeq2Seq)

SMOOTHING = 0.1
_TEXTS_AT_ONCE = 2000
_LANGUAGES_NAMED = 20
_TOKENS_SHOWN = 40


def usual_tokens(seconds: float) -> float:
    """Enough for quick speech in a language that the vocabulary cuts small."""
    return 4 + 7 * seconds


@dataclass(frozen=True)
class Example:
    features: Features
    target: list[int]
    """From the prompt to the end token."""
    ctc_labels: list[int] = field(default_factory=list)
    places: Places | None = None
    language: str | None = None
    """The model's code for the language that the row names."""
    given: int | None = None
    """How many of the target's first tokens are not learnt, if not those of the usual prompt."""


class SpeechSeq2SeqTask(SpeechTrainTask[Example], Generic[ModelT]):
    rate = SpeechSeq2Seq.rate
    model: Any
    seq2seq: ModelT
    _usual_language: str | None = None
    """In training, for the rows that name no language where others do."""
    _smoothing = SMOOTHING
    _spec_augment = 1.0

    def __init__(self, settings: AsrSettings, reporter: Reporter) -> None:
        super().__init__(settings, reporter)
        errors: Any = {"wer": "min", "cer": "min"}
        self.metrics = {"chrf": "max", "bleu": "max", **errors} if self.translating else errors
        self._training_data: SpeechCorpus | None = None

    @cached_property
    def decode(self) -> Search:
        beam = self.auto("decode.beam", self.seq2seq.usual_beam, "usual for this kind of model")
        self.choices.explain("decode.max_tokens", "by each clip's length", "from the training data")
        self.choices.explain("decode.segment_seconds", "like the clips", "from the training data")
        return self.settings.decode.search(beam)

    def unused_keys(self) -> dict[str, str]:
        unused = {}
        if not has_dropout(self.model.config):
            unused["model.dropout_scale"] = "this model has no dropout"
        return super().unused_keys() | unused_by_search(self.decode) | unused_by_prompt(self.seq2seq) | unused

    @abstractmethod
    def _build(self, train: SpeechCorpus) -> None: ...

    @abstractmethod
    def _text(self, clip: Clip) -> str:
        """What the decoder learns to write."""

    @abstractmethod
    def _example(self, features: Features, clip: Clip, rng: np.random.Generator | None) -> Example:
        """For training if there is an `rng`."""

    @abstractmethod
    def _losses(self, batch: Batch, states: torch.Tensor, mask: Any) -> LossSums: ...

    def _adopt(self, seq2seq: ModelT) -> None:
        self.seq2seq, self.model, self.window = seq2seq, seq2seq.network, seq2seq.window

    def load_model(self, folder: Path) -> None:
        self._adopt(cast(ModelT, open_seq2seq(folder, self.settings, self.reporter)))
        set_expected_text(self.seq2seq, self.settings, self.reporter)

    def build(self, train: SpeechCorpus) -> None:
        self._training_data = train
        self._build(train)
        set_expected_text(self.seq2seq, self.settings, self.reporter)
        kind = (self.model.config.model_type, self.seq2seq.extractor.feature_size, str(self.seq2seq.window))
        self._features = FeatureCache(kind, self.settings.data.cache_gb * 1e9)

    def prepare(self, corpus: SpeechCorpus) -> None:
        self.reporter.phase(f"measuring the texts of {Path(corpus.name).name}", len(corpus))
        lengths, unknown, clips = np.zeros(len(corpus), np.int32), [], corpus.clips()
        model, strange = self.seq2seq, {self.seq2seq.tokenizer.unk_token_id} - {self.seq2seq.end}
        for first in range(0, len(corpus), _TEXTS_AT_ONCE):
            rows = model.tokens([self._text(clip) for clip in islice(clips, _TEXTS_AT_ONCE)])
            lengths[first : first + len(rows)] = list(map(len, rows))
            unknown += [row for row, tokens in enumerate(rows, first) if not strange.isdisjoint(tokens)]
            self.reporter.advance(len(rows))
        self._reject_unusable(corpus, lengths)
        if unknown:
            many = counted(len(unknown), "row")
            letters = sorted(set(self._text(corpus.clip(unknown[0]))) - {" "})
            lost = (
                each for each, row in zip(letters, model.tokens(letters), strict=True) if strange & set(row)
            )
            cause = f"the model's vocabulary cannot spell {' '.join(lost) or 'this text'} ({many} like this)"
            fix = "For another language or style of text, train with model.new_decoder=true."
            self.reporter.problem(warning("text-unknown-tokens", corpus.where(unknown[0]), cause, fix))
        if corpus is self._training_data and len(usable := corpus.usable()):
            model.lengths = LengthStats.learn(corpus.sizes[usable], lengths[usable])
        for named, row in islice(corpus.languages.items(), _LANGUAGES_NAMED):
            if problem := unheeded_language(model, self.settings, named, corpus.where(row)):
                self.reporter.problem(problem)
        check_pace(corpus, self.reporter)

    def _reject_unusable(self, corpus: SpeechCorpus, tokens: NDArray[np.int32]) -> None:
        """`tokens` counts each row's text."""
        self._reject_long_clips(corpus)
        self._reject_empty_texts(corpus, tokens)
        most = self.seq2seq.room - 1
        for row in np.flatnonzero(tokens > most).tolist():
            cause = f"the {self.column} has {tokens[row]:,} tokens, and the model's limit is {most:,}"
            corpus.reject(row, "target-too-long", cause, corpus.how_to_cut(row))

    def load_example(
        self, corpus: SpeechCorpus, example: int, rng: np.random.Generator, training: bool
    ) -> Example:
        data, model = self.settings.data, self.seq2seq

        def plain() -> Features:
            return model.log_mel(corpus.audio(example, self.rate))

        if training and data.augment and data.speed:
            samples = corpus.audio(example, self.rate)
            changed = at_another_speed(samples, self.rate, data.speed, rng)
            features = model.log_mel(changed if len(changed) <= model.window * self.rate else samples)
        else:
            features = self._features.get(int(corpus.contents[example]), plain) if training else plain()
        return self._example(model.normalise(features), corpus.clip(example), rng if training else None)

    def counts(self, example: Example) -> dict[str, float]:
        return {"text": len(example.target) - (example.given or len(self.seq2seq.prompt))}

    def collate(self, examples: Sequence[Example]) -> Batch:
        targets = [example.target for example in examples]
        given = [example.given or len(self.seq2seq.prompt) for example in examples]
        return {
            **self.seq2seq.collate([example.features for example in examples]),
            **teacher_forcing(targets, self.model.config.pad_token_id, given),
            "languages": [example.language for example in examples],
        }

    def loss(self, batch: Batch) -> LossSums:
        return self._losses(batch, *self.seq2seq.encode(batch))

    def evaluate(self, batch: Batch) -> tuple[LossSums, list[Any]]:
        states, mask = self.seq2seq.encode(batch)
        steps = TreeSteps(self.model, states, mask)
        prompts = self.seq2seq.prompts(steps, batch["languages"])
        batch["decoder_input_ids"][:, : prompts.shape[1]] = prompts
        decode = self.decode.greedy() if self._rambles else self.decode
        found = self.seq2seq.generate(batch["frames"], steps, prompts, decode)
        texts = ((self.seq2seq.spell(best.tokens), best.truncated) for best, *_ in found)
        return self._losses(batch, states, mask), [Truncated(text) if cut else text for text, cut in texts]

    def save(self, folder: Path) -> None:
        self.seq2seq.save(folder, self.decode)

    def describe(self, corpus: SpeechCorpus, example: int) -> str:
        clip, tokenizer, given = corpus.clip(example), self.seq2seq.tokenizer, len(self.seq2seq.prompt)
        tokens = self._target(clip)
        shown = tokenizer.convert_ids_to_tokens(tokens[:given])
        shown += [tokenizer.decode([token]).strip() for token in tokens[given:_TOKENS_SHOWN]]
        return f"{clip.path.name}: {' '.join(shown)}{' ...' if tokens[_TOKENS_SHOWN:] else ''}"

    @property
    def _loss_options(self) -> LossOptions:
        """Validation has the usual smoothing however short the run, so that losses can be compared."""
        given = self.settings.loss.label_smoothing
        smoothing = self._smoothing if self.model.training else SMOOTHING if given is None else given
        return LossOptions(smoothing, self.settings.loss.softmax_temperature)

    @property
    def _dropout_scale(self) -> float:
        return self.auto("model.dropout_scale", 1.0, "the model's own rates")

    @property
    def _rambles(self) -> bool:
        """Whether the decoder still has random weights, on which a beam would only waste time."""
        return False

    def _language(self, clip: Clip) -> str | None:
        return row_language(self.seq2seq, self.settings, clip.language)

    def _target(self, clip: Clip) -> list[int]:
        prompt = self.seq2seq.prompt_for(self._language(clip) or self._usual_language)
        return [*prompt, *self.seq2seq.tokens([self._text(clip)])[0], self.seq2seq.end]
