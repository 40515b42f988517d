"""A text model in CTranslate2."""

from collections.abc import Sequence
from pathlib import Path

import ctranslate2
import torch

from surefit.core.files import read_json
from surefit.core.model_folder import read_config
from surefit.core.problems import refuse
from surefit.decoding import Search
from surefit.decoding.beam import Hypothesis

VOCABULARY = "shared_vocabulary.json"


class ExportedTranslator:
    def __init__(self, folder: Path, end: int, pad: int) -> None:
        self._translator = ctranslate2.Translator(str(folder), intra_threads=torch.get_num_threads())
        self._names: list[str] = read_json(folder / VOCABULARY)
        self._ids = {name: id for id, name in enumerate(self._names)}
        self._start: str | None = read_config(folder)["decoder_start_token"]
        # Marian starts with its pad token, which the converter has replaced with a start of its own.
        self._end, self._pad = self._names[end], self._names[pad : pad + 1]

    def search(
        self, sources: Sequence[list[int]], prompt: list[int], limits: Sequence[int], decode: Search
    ) -> list[list[Hypothesis]]:
        """Its limit is the batch's greatest, and it stops once an input has as many outputs as beams."""
        start, forced = self._names[prompt[0] : prompt[0] + 1], [self._names[id] for id in prompt[1:]]
        if self._start and start not in ([], [self._start]):
            cause = "the model was exported for other directions"
            raise refuse("language-tag-wrong", "data.langs", cause, "Export it again, with these --langs.")
        prefix = forced if self._start else start + forced
        found = self._translator.translate_batch(
            [[self._names[id] for id in source] for source in sources],
            [prefix] * len(sources),
            beam_size=max(decode.beam, decode.nbest),
            num_hypotheses=decode.nbest,
            length_penalty=decode.length_penalty,
            no_repeat_ngram_size=decode.no_repeat_ngram,
            suppress_sequences=[self._pad] if self._pad else None,
            max_input_length=0,
            min_decoding_length=0,
            max_decoding_length=max(limits),
            return_scores=decode.nbest > 1,
            return_end_token=True,
        )

        def hypothesis(names: list[str], score: float | None, limit: int) -> Hypothesis:
            is_whole = names[-1:] == [self._end] and len(names) <= limit
            return Hypothesis(
                [self._ids[name] for name in names[:limit][len(forced) : -1]], score, not is_whole
            )

        return [
            [hypothesis(*each, limit) for each in zip(own.hypotheses, own.scores or [None], strict=True)]
            for own, limit in zip(found, limits, strict=True)
        ]
