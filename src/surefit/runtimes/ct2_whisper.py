"""Whisper in CTranslate2, whose encoder always takes the whole window."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import ctranslate2
import numpy as np
import torch
from numpy.typing import NDArray

from surefit.decoding import Search
from surefit.decoding.beam import Hypothesis
from surefit.media.audio import Samples
from surefit.models.seq2seq.speech import Features, SpeechInput, Transcription
from surefit.models.whisper.model import Whisper


class ExportedWhisper:
    def __init__(self, folder: Path, whisper: Whisper) -> None:
        """`whisper` needs no weights. It has the tokenizer and the prompt."""
        self._converted = ctranslate2.models.Whisper(str(folder), intra_threads=torch.get_num_threads())
        self._whisper = whisper

    def transcribe(self, clips: Sequence[SpeechInput], decode: Search) -> list[Transcription]:
        return [self._transcribe(clip, decode) for clip in clips]

    def likeliest_language(self, samples: Samples) -> str:
        return self._language_in(self._encode(self._whisper.log_mel(samples)))

    def _encode(self, features: Features) -> ctranslate2.StorageView:
        window = np.pad(features, ((0, 2 * self._whisper.positions - len(features)), (0, 0)), mode="edge")
        return self._converted.encode(
            ctranslate2.StorageView.from_array(np.ascontiguousarray(window.T[None]))
        )

    def _language_in(self, states: ctranslate2.StorageView) -> str:
        [[(token, _), *_]] = self._converted.detect_language(states)
        return token.strip("<|>")

    def _transcribe(self, clip: SpeechInput, decode: Search) -> Transcription:
        whisper, converted = self._whisper, self._converted
        states = self._encode(features := whisper.log_mel(clip.samples))
        language = clip.language or (self._language_in(states) if whisper.detects_language else None)
        prompt, generation = whisper.prompt_for(language), whisper.network.generation_config
        given = [*whisper.previous, *prompt]
        most = whisper.limit(len(features), len(given), decode) - 1
        [found] = converted.generate(
            states,
            [given],
            beam_size=max(decode.beam, decode.nbest),
            num_hypotheses=decode.nbest,
            length_penalty=decode.length_penalty,
            no_repeat_ngram_size=decode.no_repeat_ngram,
            max_length=max(2 * (most + 1), len(given) + most),  # It writes at most half of this.
            return_scores=decode.nbest > 1,
            suppress_blank=bool(generation.begin_suppress_tokens),
            suppress_tokens=generation.suppress_tokens or [],
        )

        def align(tokens: list[int]) -> tuple[NDArray[np.float64], float]:
            [path] = converted.align(states, prompt[:-1], [tokens], len(features))
            rows, places = np.array(path.alignments).T
            firsts = np.searchsorted(rows, np.arange(len(tokens) + 1)).clip(max=len(places) - 1)
            times = np.minimum(places[firsts] * whisper.seconds_per_state, len(clip.samples) / whisper.rate)
            return times, fmean(path.text_token_probs[: len(tokens)])

        outputs = zip(found.sequences_ids, found.scores or [None], strict=True)
        return Transcription(
            [Hypothesis(ids[:most], score, len(ids) > most) for ids, score in outputs], align
        )
