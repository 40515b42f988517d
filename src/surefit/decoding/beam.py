"""Beam search. Each input gets what transformers' `generate` gives it alone, and leaves once it is done."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor
from transformers import NoRepeatNGramLogitsProcessor

from surefit.decoding import Search
from surefit.decoding.repeats import LOOP_TOKENS, is_a_loop
from surefit.decoding.steps import Steps

# Two steps' scores of all the beams are held at once. On a CPU, more inputs at a time are no faster.
_CPU_SCORES = 2**25
# Each step reads all of the decoder's weights, which too few beams would not repay.
_FEWEST_BEAMS = 128
_WORTH_DROPPING = 0.05
"""The share of the inputs that must be done before the caches are copied without them."""
_CHUNK, _STEPS_BETWEEN_LOOKS = 64, 8


@dataclass(frozen=True)
class Hypothesis:
    tokens: list[int]
    """What follows the prompt and any forced token, without the end token."""
    score: float | None
    """The log-probability under the length penalty, if more than one output was asked for."""
    truncated: bool
    """Whether the limit ended it, and not the model."""
    chances: Sequence[float] = field(default=(), compare=False)
    """The probability of each of `tokens`."""

    def to_json(self, text: str) -> dict[str, Any]:
        return {"text": text, "score": self.score} | ({"truncated": True} if self.truncated else {})


def generation_options(decode: Search) -> dict[str, Any]:
    """The same search in transformers' words, to be saved in a model's `generation_config`."""
    beams = {"length_penalty": decode.length_penalty, "early_stopping": False} if decode.beam > 1 else {}
    options = {"do_sample": False, "num_beams": decode.beam, "no_repeat_ngram_size": decode.no_repeat_ngram}
    return options | beams


def beams_on_a_cpu(vocabulary: int) -> int:
    """How many are searched at once."""
    return max(_FEWEST_BEAMS, _CPU_SCORES // vocabulary)


@torch.no_grad()
def search(
    steps: Steps,
    prompts: Tensor,
    limits: Sequence[int],
    decode: Search,
    *,
    end: int,
    forced: Tensor | None = None,
    suppress_tokens: Sequence[int] | None = None,
    begin_suppress_tokens: Sequence[int] | None = None,
    ends_loops: Sequence[bool] = (),
) -> list[list[Hypothesis]]:
    """The `decode.nbest` best outputs for each input, best first.

    `prompts` start the decoder, one row an input. `forced` is each row's first generated token, for models
    that are steered by `forced_bos_token_id`. `limits` are the most tokens that each row may generate, `end`
    included; the caller applies `decode.max_tokens` and the model's own limit to them. The model's own
    generation config is not used. A row that `ends_loops` is cut off once it has long repeated itself.
    """
    decode = decode._replace(beam=max(decode.beam, decode.nbest))
    vocabulary = len(steps.model.get_output_embeddings().weight)
    groups = math.ceil(len(limits) * decode.beam / beams_on_a_cpu(vocabulary)) if prompts.is_cpu else 1
    size, found, lead = math.ceil(len(limits) / groups), [], int(forced is not None)
    always, at_first = (
        prompts.new_tensor([token for token in tokens or () if token < vocabulary])
        for tokens in (suppress_tokens, None if lead else begin_suppress_tokens)
    )
    prompts = prompts if forced is None else torch.cat([prompts, forced[:, None]], dim=1)
    for rows in (slice(first, first + size) for first in range(0, len(limits), size)):
        beams = _Beams(prompts[rows], limits[rows], lead, decode, end)
        found += beams.run(steps.only(rows), always, at_first, ends_loops[rows])
    return found


class _Beams:
    """Tensors are by input and beam, for the inputs that have not been dropped."""

    def __init__(self, prompts: Tensor, limits: Sequence[int], length: int, decode: Search, end: int) -> None:
        """`length` is how many of the prompts' tokens count as output."""
        self._limits, self._length, self._decode, self._end = list(limits), length, decode, end
        self._given, self._tokens = prompts.shape[1], prompts[:, None]
        self._totals = torch.zeros(len(prompts), 1, 1, device=prompts.device)
        """Each beam's score before its first token, and after each."""
        self._inputs, self._done = list(range(len(prompts))), set[int]()
        self._ended: list[list[tuple[float, Hypothesis]]] = [[] for _ in self._inputs]

    @property
    def _scores(self) -> Tensor:
        return self._totals[..., -1]

    def run(
        self, steps: Steps, suppressed: Tensor, suppressed_at_first: Tensor, ends_loops: Sequence[bool]
    ) -> list[list[Hypothesis]]:
        logits, banned = steps.start(self._tokens[:, 0]), torch.cat([suppressed, suppressed_at_first])
        while True:
            parents, tokens = self._extend(self._log_probabilities(logits, banned))
            going = [row for row, number in enumerate(self._inputs) if number not in self._done]
            if not going:
                break
            if len(going) <= (1 - _WORTH_DROPPING) * len(self._inputs):
                steps.keep(kept := tokens.new_tensor(going))
                self._inputs = [self._inputs[row] for row in going]
                parents, tokens = parents[kept], tokens[kept]
                self._tokens, self._totals = self._tokens[kept], self._totals[kept]
            if any(ends_loops) and self._length >= LOOP_TOKENS and not self._length % _STEPS_BETWEEN_LOOKS:
                self._end_loops(ends_loops)
            logits, banned = steps.advance(parents, tokens), suppressed
        nbest = self._decode.nbest
        return [
            [replace(each, score=score) if nbest > 1 else each for score, each in own[:nbest]]
            or [Hypothesis([], None, True)]
            for own in self._ended
        ]

    def _end_loops(self, wanted: Sequence[bool]) -> None:
        for number, tail in zip(self._inputs, self._tokens[:, 0, -LOOP_TOKENS:].tolist(), strict=True):
            if wanted[number] and is_a_loop(tail):
                self._limits[number] = self._length + 1

    def _log_probabilities(self, logits: Tensor, banned: Tensor) -> Tensor:
        if logits.is_cpu:  # In place, which saves a third of this time with a large vocabulary.
            scores = logits.float().contiguous()
            torch.log_softmax(scores, dim=2, out=scores)
        else:
            scores = logits.log_softmax(dim=2, dtype=torch.float32)
        scores.index_fill_(2, banned, -torch.inf)
        if size := self._decode.no_repeat_ngram:
            unrepeated: Any = NoRepeatNGramLogitsProcessor(size)
            return unrepeated(self._tokens.flatten(0, 1), scores.flatten(0, 1)).view_as(scores)
        return scores

    def _extend(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Notes the outputs that end here, and gives the parents and tokens of the beams that go on."""
        beam, self._length = self._decode.beam, self._length + 1
        # At most one of a beam's continuations is the end, so these are enough to fill every place.
        gains, candidates = _best(scores, min(beam + 1, scores.shape[2]))
        totals, order = (self._scores[..., None] + gains).flatten(1).sort(descending=True, stable=True)
        parents, tokens = order // gains.shape[2], candidates.flatten(1).gather(1, order)
        is_end = tokens == self._end
        going = is_end.to(torch.uint8).argsort(dim=1, stable=True)[:, :beam]
        next_scores = totals.masked_fill(is_end, -torch.inf).gather(1, going)
        endings = torch.where(is_end, totals, -torch.inf)[:, :beam]
        self._note(endings, parents, next_scores[:, 0], candidates[..., 0] != self._end)
        parents, tokens = parents.gather(1, going), tokens.gather(1, going)
        self._tokens = _continued(self._tokens, parents, tokens)
        self._totals = _continued(self._totals, parents, next_scores)
        return parents, tokens

    def _note(self, endings: Tensor, parents: Tensor, leaders: Tensor, would_go_on: Tensor) -> None:
        beam, penalty = self._decode.beam, self._length**self._decode.length_penalty
        news = []
        for row, (number, own) in enumerate(zip(self._inputs, endings.tolist(), strict=True)):
            if number in self._done:
                continue
            if self._length >= self._limits[number]:
                beams = zip(self._scores[row].tolist(), would_go_on[row].tolist(), strict=True)
                news += [(row, place, score, cut) for place, (score, cut) in enumerate(beams)]
            else:
                news += [(row, rank, score, None) for rank, score in enumerate(own) if score > -math.inf]
        if news:
            history, sources = self._tokens[..., self._given :].cpu(), parents[:, :beam].tolist()
            chances = self._totals.diff().exp().cpu()
        for row, place, score, cut in news:
            if score != -math.inf:
                at = row, sources[row][place] if cut is None else place
                output = Hypothesis(history[at].tolist(), None, bool(cut), chances[at].tolist())
                ended = self._ended[self._inputs[row]]
                ended.append((score / penalty, output))
                ended.sort(key=lambda each: -each[0])
                del ended[beam:]
        for number, leader in zip(self._inputs, leaders.tolist(), strict=True):
            ended = self._ended[number]
            is_settled = len(ended) == beam and (beam == 1 or leader / penalty <= ended[-1][0])
            if is_settled or self._length >= self._limits[number]:
                self._done.add(number)


def _continued(history: Tensor, parents: Tensor, latest: Tensor) -> Tensor:
    inherited = history.gather(1, parents[..., None].expand(-1, -1, history.shape[2]))
    return torch.cat([inherited, latest[..., None]], dim=2)


def _best(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """As `topk`, which is slow on a CPU. The best scores lie in the chunks with the best maxima."""
    size = scores.shape[2]
    if not scores.is_cpu or size < 4 * count * _CHUNK:
        return scores.topk(count)
    whole = size - size % _CHUNK
    chunks = scores[..., :whole].unflatten(2, (-1, _CHUNK)).amax(dim=3).topk(count, sorted=False).indices
    places = (chunks[..., None] * _CHUNK + torch.arange(_CHUNK)).flatten(2)
    places = torch.cat([places, torch.arange(whole, size).expand(*scores.shape[:2], -1)], dim=2)
    values, among = scores.gather(2, places).topk(count)
    return values, places.gather(2, among)
