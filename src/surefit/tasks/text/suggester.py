"""The sentences to translate next, with drafts in XLIFF and in a table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from surefit.core.files import writing
from surefit.core.outputs import OutputFolder
from surefit.core.problems import refuse
from surefit.data.corpus import row_hash
from surefit.data.text import TextCorpus
from surefit.data.text.formats import xliff
from surefit.data.text.inputs import input_blocks
from surefit.data.text.languages import UNNAMED
from surefit.data.text.lines import clean
from surefit.data.text.segments import DRAFTER, Segment, written
from surefit.media.sentences import split_sentences
from surefit.predictor import Request, groups_of
from surefit.suggester import MOST_CANDIDATES, Candidate, Features, Suggester, even_sample, text_features
from surefit.tasks.text.predictor import TranslatePredictor

_AT_ONCE, _LABELLED_SAMPLED = 256, 1000


class TextSuggester(Suggester[TranslatePredictor, TextCorpus]):
    def candidates(self, request: Request) -> Iterator[Candidate]:
        direction, *others = self.predictor.languages.directions
        if others:
            raise refuse(
                "language-tag-wrong",
                "data.langs",
                "drafts are in one direction",
                f"Pick one, as in --langs {direction}.",
            )
        translator = self.predictor.translator(direction)
        # Only a search for several outputs gives their scores.
        scoring = replace(
            translator, decode=translator.decode._replace(nbest=2), reporter=self.reporter.ticking()
        )
        paragraphs = scoring.for_documents(self.predictor.settings.decode.split)
        texts = list(
            dict.fromkeys(
                even_sample(
                    self._unlabelled(request, paragraphs.by_sentence), max(MOST_CANDIDATES, 2 * self.count)
                )
            )
        )
        self.reporter.phase("translating", len(texts))
        for group in groups_of(texts, _AT_ONCE):
            for text, (best, *_) in zip(
                group, paragraphs.translate([Segment([each], "") for each in group]), strict=True
            ):
                yield Candidate(
                    text, 1 - float(np.exp(best.score or 0)), text_features(text), written(best.pieces)
                )
            self.reporter.advance(len(group))

    def _unlabelled(self, request: Request, by_sentence: bool) -> Iterator[str]:
        sides = (side for corpus in self.labelled for _, side in corpus.texts())
        known = np.unique(
            np.concatenate([np.zeros(1, np.uint64), *(side.hashes(0, len(side)) for side in sides)])
        )

        def is_known(text: str) -> bool:
            wanted = np.uint64(row_hash(text))
            found = bool(known[min(int(known.searchsorted(wanted)), len(known) - 1)] == wanted)
            self.already_labelled += found
            return found

        encoding = self.predictor.settings.data.encoding
        for line in chain.from_iterable(
            input_blocks(request.paths, request.texts, encoding, self.reporter.problem)
        ):
            self.reporter.advance(0)
            if line.problem:
                self.reporter.problem(line.problem.as_warning())
            elif any(map(str.isalpha, text := clean(line.text))) and not is_known(text):
                yield from (
                    each for each in (split_sentences(text) if by_sentence else [text]) if not is_known(each)
                )

    def labelled_features(self) -> list[Features]:
        parts = [part for corpus in self.labelled for part in corpus.parts]
        return [
            text_features(text)
            for part in parts
            for text in part.source.sample(_LABELLED_SAMPLED // len(parts))
        ]

    def write_drafts(self, picks: Sequence[Candidate], folder: OutputFolder) -> list[Path]:
        direction, pairs = (
            self.predictor.languages.directions[0],
            [(each.input, each.draft) for each in picks],
        )
        with folder.draft("drafts.xlf") as draft, writing(folder.path, "the drafts"):
            draft.write_bytes(xliff.drafts(pairs, direction))
        is_named = direction.source != direction.target and UNNAMED not in direction
        header = [*(map(str, direction) if is_named else ("source", "target")), "drafted_by"]
        return [
            folder.path / "drafts.xlf",
            folder.write_table("drafts.tsv", header, ([*pair, DRAFTER] for pair in pairs)),
        ]
