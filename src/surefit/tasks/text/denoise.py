"""Pre-training on plain text: the model restores lines in which spans of words are masked."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from surefit.core.problems import refuse
from surefit.core.units import counted
from surefit.data.text import Part, TextCorpus, read_monolingual, validation_source
from surefit.metrics.breakdown import Breakdown, ExampleRow, Tally
from surefit.models import EXAMPLE_LOSSES, Batch, LossSums
from surefit.models.seq2seq.loss import decoder_loss
from surefit.models.text import layouts
from surefit.task import Scores, Split
from surefit.tasks.text.noise import Words, hidden_spans, mask
from surefit.tasks.text.settings import DenoiseSettings
from surefit.tasks.text.task import Example, Ints, TextTask
from surefit.tasks.text.tokens import line_tokens


class Denoise(TextTask[DenoiseSettings]):
    needs_mask = True
    eval_cost = 0.35
    metrics = {"loss": "min"}  # noqa: RUF012

    def _read(self, source: Path, split: Split) -> TextCorpus:
        encoding = self.settings.data.encoding
        return read_monolingual(source, split, self.languages.used, encoding, self.reporter)

    def own_validation(self, source: Path) -> TextCorpus | None:
        found = validation_source(source, self.languages.used)
        return self.read(found, "valid") if found else None

    def build(self, train: TextCorpus) -> None:
        super().build(train)
        if self.text.processor.reads_bytes and not self.choices.record:
            cause = "ByT5 was pre-trained with its last bytes as masks, which cannot be told from text"
            fix = "Use it to translate, or denoise with mT5."
            raise refuse("model-unsupported", self.settings.model.name, cause, fix)
        if self._lists_spans and self.settings.data.shuffle_sentences:
            cause = "T5 writes only the masked spans, so it cannot put sentences back in order"
            fix = "Leave it out, or use mBART or BART."
            raise refuse("setting-conflict", "data.shuffle_sentences", cause, fix)

    def load_example(
        self, corpus: TextCorpus, example: int, rng: np.random.Generator, training: bool
    ) -> Example:
        part, line = corpus.locate(example)
        source, target = self.frames[part.direction]
        data, masks, longest = self.settings.data, self.text.processor.masks, self.text.longest
        tokens = line_tokens(part.tokens[0], line)
        if len(tokens) > (room := longest - max(len(source), len(target))):
            starts = [edge for edge in self._words.edges(tokens) if edge <= len(tokens) - room]
            start = rng.choice(starts) if training else 0
            tokens = tokens[start : start + room]
        shuffled = self._words.shuffle_sentences(tokens, rng) if data.shuffle_sentences else tokens
        most = len(masks) - 1 if self._lists_spans else len(tokens)
        spans = self._words.spans(shuffled, data.mask_ratio, data.mask_span, most, rng)
        wanted = hidden_spans(tokens, spans, masks) if self._lists_spans else tokens
        return Example(source.around(mask(shuffled, spans, masks), longest), target.around(wanted, longest))

    def evaluate(self, batch: Batch) -> tuple[LossSums, list[Any]]:
        states = self.text.encode(batch["tokens"], batch["mask"])
        total = decoder_loss(self.model, states, batch["mask"], batch, self.loss_options)
        labels = torch.bincount(batch["label_places"] // batch["decoder_input_ids"].shape[1])
        return {"text": total}, list(
            zip((batch[EXAMPLE_LOSSES] * labels).tolist(), labels.tolist(), strict=True)
        )

    def breakdown(self, corpus: TextCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> Breakdown:
        located = map(corpus.locate, ids)
        rows = [
            ExampleRow(
                part.source.where(line),
                part.source[line],
                part.source[line],
                "",
                {"language": str(part.direction.source)},
            )
            for part, line in located
        ]
        return Breakdown(rows, {"loss": Tally.of_ratios(outputs)})

    def score(self, corpus: TextCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> Scores:
        by_language: dict[str, list[Any]] = {}
        for example, output in zip(ids, outputs, strict=True):
            by_language.setdefault(f"loss/{corpus.locate(example)[0].direction.source}", []).append(output)
        totals = {name: np.array(own, dtype=float).sum(0) for name, own in by_language.items()}
        metrics = {name: float(loss / labels) for name, (loss, labels) in totals.items()}
        return Scores(metrics if len(self.directions) > 1 else {})

    @cached_property
    def _words(self) -> Words:
        return Words(self.text.processor.vocabulary)

    @property
    def _lists_spans(self) -> bool:
        return self.text.processor.layout is layouts.T5

    def _too_long(self, corpus: TextCorpus, part: Part, side: int, examples: Ints, lengths: Ints) -> None:
        if side == 1:
            found = f"{part.source.path.name}: {counted(len(examples), 'line')} over {self.text.longest:,}"
            self.reporter.note(f"{found} tokens; each epoch takes another stretch of that length")
