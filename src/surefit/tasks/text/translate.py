"""Translation and summaries."""

import math
from collections.abc import Sequence
from itertools import chain, groupby
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from surefit.core.problems import Problem, refuse
from surefit.core.reporter import Reporter
from surefit.core.units import counted
from surefit.data.text import Part, TextCorpus, read_parallel, validation_source
from surefit.data.text.languages import Direction
from surefit.data.text.segments import Segment, written
from surefit.decoding import Search
from surefit.kernels.upload import upload
from surefit.media.sentences import sentence_starts
from surefit.metrics.bleu import translation_scores, translation_tallies
from surefit.metrics.breakdown import Breakdown, ExampleRow
from surefit.metrics.rouge import ROUGE, rouge_scores, rouge_tallies
from surefit.models import Batch, LossSums
from surefit.models.seq2seq.loss import decoder_loss
from surefit.task import Doubt, Scores, Split, Truncated
from surefit.tasks.examples import text_scores
from surefit.tasks.text.directions import check_marian, settle_prefixes
from surefit.tasks.text.noisy_pairs import drop_bad_pairs, warn_of_noise
from surefit.tasks.text.output_lengths import learn_output_lengths
from surefit.tasks.text.settings import TranslateSettings
from surefit.tasks.text.synthetic import add_synthetic_text
from surefit.tasks.text.task import Example, Ints, TextTask
from surefit.tasks.text.tokens import line_tokens
from surefit.tasks.text.translator import Translator
from surefit.tasks.text_doubts import TextDoubts

_GUESSING = 0.95
"""A model knows nothing if its loss is above this share of an even guess's."""


class Translate(TextTask[TranslateSettings]):
    eval_cost = 2.0

    def __init__(self, settings: TranslateSettings, reporter: Reporter) -> None:
        super().__init__(settings, reporter)
        one_language = all(source == target for source, target in self.directions)
        self._with_rouge = one_language or settings.eval.metric in ROUGE
        first = "rouge_l" if one_language and settings.data.langs else "bleu"
        self.metrics = dict.fromkeys((first, "bleu", "chrf", *ROUGE), "max")

    def _read(self, source: Path, split: Split) -> TextCorpus:
        data = self.settings.data
        return read_parallel(source, split, self.directions, data.encoding, self.reporter, self._is_mixed)

    @property
    def _is_mixed(self) -> bool:
        given = self.settings.data.train
        return bool(self.settings.data.mix) or (
            isinstance(given, list) and not self.is_one_corpus(list(map(Path, given)))
        )

    def own_validation(self, source: Path) -> TextCorpus | None:
        each_alone = (validation_source(source, [each]) for each in self.directions if self._is_mixed)
        found = validation_source(source, self.directions) or next(filter(None, each_alone), None)
        return self.read(found, "valid") if found else None

    def build(self, train: TextCorpus) -> None:
        if lacking := [
            str(each) for each in self.directions if all(each != part.direction for part in train.parts)
        ]:
            cause = f"none of the corpora has {', '.join(lacking)}"
            raise refuse("language-tag-wrong", "data.langs", cause, "Add one that has, or leave it out.")
        if self.choices.added("data.clean", False, "it is done only on request", before=False):
            drop_bad_pairs(train, self.is_check, self.reporter)
        elif self.is_check:
            warn_of_noise(train, self.reporter)
        add_synthetic_text(self, train, self.directions)
        super().build(train)
        native = [each for each in self.directions if not any(map(self.languages.is_added, each))]
        check_marian(self.text, native)
        self._prefixes = settle_prefixes(self.text, self.directions, self.settings.data.prefix, training=True)
        self.text.metadata.directions |= {str(each): prefix for each, prefix in self._prefixes.items()}
        shown = " | ".join(dict.fromkeys(map(str.strip, self._prefixes.values()))) or "none"
        self.choices.explain("data.prefix", shown, "what the model expects")
        learn_output_lengths(self.text, train)

    def unused_keys(self) -> dict[str, str]:
        during_training = {"decode.split": "validation during training takes each line whole"}
        return super().unused_keys() | (during_training if self.training else {})

    def load_model(self, folder: Path) -> None:
        super().load_model(folder)
        given = self.settings.data.prefix
        self._prefixes = settle_prefixes(self.text, self.directions, given, training=False)

    def load_example(
        self, corpus: TextCorpus, example: int, rng: np.random.Generator, training: bool
    ) -> Example:
        part, line = corpus.locate(example)
        targets = part.taught_tokens if training and part.taught_tokens else part.tokens[1]
        sides = zip(self.frames[part.direction], (part.tokens[0], targets), strict=True)
        source, target = (
            frame.around(line_tokens(tokens, line), self.text.longest) for frame, tokens in sides
        )
        is_paragraph = not self.training and sentence_starts(part.source[line])
        return Example(source, target, (part.direction, part.source[line]) if is_paragraph else None)

    def evaluate(self, batch: Batch) -> tuple[LossSums, list[Any]]:
        states = self.text.encode(batch["tokens"], batch["mask"])
        loss = decoder_loss(self.model, states, batch["mask"], batch, self.loss_options)
        decode = self.settings.decode.search()
        limits = self.text.limits(batch["mask"].sum(1).tolist(), decode)
        guess = len(batch["labels"]) * math.log(self.text.processor.config.vocab_size)
        if self.untrained and float(loss) > _GUESSING * guess:
            # Random weights ramble on to the limit, and a beam would take minutes to find that out.
            decode, width = decode.greedy(), batch["decoder_input_ids"].shape[1]
            limits = [min(limit, width) for limit in limits]
        outputs = self._by_sentences(batch["paragraphs"], decode)
        if rest := [at for at in range(len(limits)) if at not in outputs]:
            rows = upload(torch.tensor(rest), states.device)
            states, mask, prompts = (each[rows] for each in (states, batch["mask"], batch["prompts"]))
            found = self.text.generate(states, mask, prompts, [limits[at] for at in rest], decode)
            for at, (best, *_) in zip(rest, found, strict=True):
                outputs[at] = Truncated(best.tokens) if best.truncated else best.tokens
        return {"text": loss}, [outputs[at] for at in range(len(limits))]

    def _by_sentences(self, given: Sequence[tuple[Direction, str] | None], decode: Search) -> dict[int, Any]:
        """The outputs for the sources that have several sentences, as `predict` gives them."""
        outputs: dict[int, Any] = {}
        for direction in self.directions:
            own = {
                at: Segment([each[1]], "") for at, each in enumerate(given) if each and each[0] == direction
            }
            translator = Translator(
                self.text, direction, self._prefixes[direction], decode, 1, self.reporter.ticking()
            )
            if own and (paragraphs := translator.paragraphs(self.settings.decode.split)):
                for at, (best, *_) in zip(
                    own, paragraphs.translate([*own.values()], keep=False), strict=True
                ):
                    outputs[at] = Truncated(written(best.pieces)) if best.truncated else written(best.pieces)
        return outputs

    def score(self, corpus: TextCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> Scores:
        rows: dict[Direction, list[tuple[str, str, str]]] = {}
        for example, row in zip(ids, self._rows(corpus, ids, outputs), strict=True):
            rows.setdefault(corpus.locate(example)[0].direction, []).append(
                (row.where, row.label, row.output)
            )
        scores, signatures = {}, {}
        for direction, own in rows.items():
            _, truths, texts = map(list, zip(*own, strict=True))
            code = direction.target.code
            scores[direction], signatures[direction] = translation_scores(truths, texts, code)
            if self._with_rouge:
                scores[direction] |= rouge_scores(truths, texts)
        names = next(iter(scores.values()))
        metrics = {name: fmean(own[name] for own in scores.values()) for name in names}
        if len(self.directions) == 1:
            signed = signatures[self.directions[0]]
        else:
            metrics, signed = metrics | _by_direction(scores), _by_direction(signatures)
        wheres, truths, texts = map(list, zip(*chain(*rows.values()), strict=True))
        return text_scores(metrics, truths, texts, lambda n: {"where": wheres[n]}, {"signatures": signed})

    def breakdown(self, corpus: TextCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> Breakdown:
        rows, targets = self._rows(corpus, ids, outputs), {each.target.code for each in self.directions}
        truths, texts = [row.label for row in rows], [row.output for row in rows]
        tallies = translation_tallies(truths, texts, min(targets) if len(targets) == 1 else None)
        tallies |= rouge_tallies(truths, texts) if self._with_rouge else {}
        return Breakdown(rows, {(first := next(iter(self.metrics))): tallies[first]} | tallies)

    def doubts(self, corpus: TextCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> list[Doubt]:
        doubts: list[Doubt] = []
        for _, run in groupby(self._rows(corpus, ids, outputs), lambda row: row.groups["language"]):
            wheres, sources, labels, texts = zip(
                *((r.where, r.input, r.label, r.output) for r in run), strict=True
            )
            doubts += TextDoubts(
                wheres, labels, texts, list(map(len, sources)), "translation", sources
            ).find()
        return doubts

    def _rows(self, corpus: TextCorpus, ids: Sequence[int], outputs: Sequence[Any]) -> list[ExampleRow]:
        processor, rows = self.text.processor, []
        for example, output in zip(ids, outputs, strict=True):
            part, line = corpus.locate(example)
            language, truth = part.direction.target, part.target[line]
            # The user converted it; outputs come back in their own script.
            if processor.inward(truth, language) == truth:
                truth = processor.outward(truth, language)
            text = output if isinstance(output, str) else processor.decode(output, language)
            rows.append(
                ExampleRow(
                    part.source.where(line), part.source[line], truth, text, {"language": str(part.direction)}
                )
            )
        return rows

    def _prefix(self, direction: Direction) -> str:
        return self._prefixes[direction]

    def _too_long(self, corpus: TextCorpus, part: Part, side: int, examples: Ints, lengths: Ints) -> None:
        name, longest = ("source", "target")[side], self.text.longest
        if self.settings.data.truncate:
            many = counted(len(examples), name)
            self.reporter.note(f"{part.sides[side].path.name}: {many} cut to {longest:,} tokens")
            return
        fix = "Split it, or set data.truncate=true to cut it."
        for example, length in zip(examples.tolist(), lengths.tolist(), strict=True):
            where = part.sides[side].where(corpus.locate(example)[1])
            cause = f"the {name} has {length:,} tokens, and the limit is {longest:,}"
            corpus.faults.setdefault(example, Problem(f"{name}-too-long", where, cause, fix))


def _by_direction(values: dict[Direction, dict[str, Any]]) -> dict[str, Any]:
    return {f"{name}/{direction}": value for direction, own in values.items() for name, value in own.items()}
