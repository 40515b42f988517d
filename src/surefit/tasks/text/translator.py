"""A text model at work in one direction: from texts to their outputs, searched in batches of like length."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from surefit.core.reporter import Reporter
from surefit.data.plan import micro_batches
from surefit.data.text.languages import UNNAMED, Direction
from surefit.data.text.lines import clean
from surefit.decoding import Search
from surefit.decoding.beam import Hypothesis
from surefit.models.text.model import TextModel
from surefit.predictor import Result
from surefit.tasks.text.paragraphs import Paragraphs

if TYPE_CHECKING:
    from surefit.runtimes.ct2_text import ExportedTranslator

_TOKENS_AT_ONCE, _WIDTH = 4096, 1024
"""For all beams, in a model of this width. A narrower one takes more."""
_MOST_BYTES_A_TOKEN = 50


@dataclass(frozen=True)
class Translator:
    model: TextModel
    direction: Direction
    prefix: str
    decode: Search
    batch_scale: int
    reporter: Reporter
    exported: "ExportedTranslator | None" = None
    """What searches, if the model has no weights."""

    @property
    def room(self) -> int:
        return self.model.longest - len(self.model.processor.frames(self.direction)[0])

    @property
    def translates(self) -> bool:
        """As against summarising, or whatever else a model without named languages does."""
        if self.direction.source != UNNAMED:
            return self.direction.source != self.direction.target
        return self.model.metadata.takes_paragraphs is False or self.model.processor.has_two_sides

    def paragraphs(self, split: bool | None) -> Paragraphs | None:
        """None if each input is to go to the model just as it is."""
        return self.for_documents(split) if split or self.translates else None

    def for_documents(self, split: bool | None) -> Paragraphs:
        """Their marks are kept from any model, even one that summarises."""
        if split is None:
            split = self.translates and not self.model.metadata.takes_paragraphs
        return Paragraphs(self.outputs, self.fits, split)

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        return (
            self.model.processor.encode([self.prefix + clean(text) for text in texts], self.direction.source)
            if texts
            else []
        )

    def outputs(self, texts: Sequence[str]) -> list[list[Result]]:
        """For each, its outputs, best first."""
        processor, target = self.model.processor, self.direction.target
        return [
            [each.to_json(processor.decode(each.tokens, target)) for each in own]
            for own in self.search(self.tokens(texts))
        ]

    def search(self, inputs: Sequence[list[int]]) -> list[list[Hypothesis]]:
        model, search = self.model, (self.exported or self.model).search
        frame, target = model.processor.frames(self.direction)
        sources = [frame.around(tokens, model.longest) for tokens in inputs]
        order, found = (
            sorted(range(len(sources)), key=lambda at: -len(sources[at])),
            dict[int, list[Hypothesis]](),
        )
        scale = self.batch_scale * max(_WIDTH / model.processor.config.d_model, 1)
        budget = _TOKENS_AT_ONCE * math.sqrt(min(scale, 16)) / max(self.decode.beam, self.decode.nbest)
        for part in micro_batches([len(sources[at]) for at in order], budget) if order else ():
            batch = [sources[at] for at in order[part]]
            limits = model.limits(list(map(len, batch)), self.decode)
            found.update(zip(order[part], search(batch, target.before, limits, self.decode), strict=True))
            self.reporter.advance(len(batch))
        return [found[at] for at in range(len(sources))]

    def fits(self, text: str) -> bool:
        """With room for a translation that is longer than its source."""
        room = 0.6 * self.room
        if (size := len((self.prefix + text).encode())) < room or size > _MOST_BYTES_A_TOKEN * room:
            return size < room
        return len(self.tokens([text])[0]) <= room
