"""A CTC model's language model: learning or reading one, and decoding with it."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from surefit.core.model_folder import reading_model
from surefit.core.problems import refuse
from surefit.core.reporter import Reporter
from surefit.core.textfile import file_lines
from surefit.core.units import counted
from surefit.decoding.arpa import read_arpa
from surefit.decoding.ctc import Labels, best_path, text_of
from surefit.decoding.ctc_beam import BeamSearch, Weights
from surefit.decoding.ngram import NGram, learn
from surefit.models.ctc.vocabulary import Vocabulary
from surefit.tasks.speech_to_text.settings import AsrSettings

FILE = "language_model.safetensors"
MOST_CHARACTERS = 10_000_000
"""Of text to learn from. It takes about 150 bytes of memory for each."""
Scores = NDArray[np.float32]
"""Log-probabilities, by frame and label."""


class Speller(Protocol):
    @property
    def vocabulary(self) -> Vocabulary: ...

    @property
    def spellings(self) -> list[str]: ...


class CtcDecoder:
    def __init__(
        self, recogniser: Speller, model: NGram | None = None, weights: Weights | None = None
    ) -> None:
        self._spellings, self._blank = recogniser.spellings, recogniser.vocabulary.blank
        self.search = BeamSearch(model, self._spellings, self._blank) if model else None
        self.weights = weights or Weights()
        self.kept_in: Path | None = None
        """The file of a language model that training made and tuned."""

    @classmethod
    def open(
        cls, recogniser: Speller, folder: Path, settings: AsrSettings, reporter: Reporter
    ) -> "CtcDecoder":
        """With the language model that decode.lm names, or else the one in the model's folder, if any."""
        name = settings.decode.lm
        path = Path(name or folder / FILE)
        if name == "none" or not (name or path.is_file()):
            return cls(recogniser)
        if path.suffix != Path(FILE).suffix or not path.is_file():
            return cls(recogniser, read_language_model(path, settings, reporter))
        with reading_model(path):
            model, notes = NGram.load(path)
            decoder = cls(recogniser, model, Weights(float(notes["lm"]), float(notes["bonus"])))
        decoder.kept_in = path
        return decoder

    def frame_labels(self, scores: Scores, lm_weight: float | None = None) -> Labels:
        if not self.search or not len(scores):
            return scores.argmax(1)
        weights = self.weights if lm_weight is None else self.weights._replace(lm=lm_weight)
        return best_path(scores, self.search.labels(scores, weights), self._blank)

    def text(self, scores: Scores, lm_weight: float | None = None) -> str:
        return text_of(self.frame_labels(scores, lm_weight), self._spellings)

    def unused_keys(self) -> dict[str, str]:
        return {} if self.search else {"decode.lm_weight": "there is no language model"}


def read_language_model(
    path: Path,
    settings: AsrSettings,
    reporter: Reporter,
    transcripts: Iterable[str] = (),
    held_out: Collection[str] = (),
) -> NGram:
    """An ARPA file as it is, or a model of the text and the `transcripts`, without the `held_out` lines."""
    reporter.phase(f"reading {path.name}")
    lines = file_lines(path, settings.data.encoding, warn=reporter.problem)
    if is_arpa(path, settings):
        return read_arpa(path, lines, lambda: reporter.advance(0))
    texts, characters, dropped = [], 0, 0
    for text in filter(None, chain(transcripts, (settings.normalise(line) for _, line in lines))):
        if characters > MOST_CHARACTERS:
            reporter.note(f"Only the first {MOST_CHARACTERS:,} characters make the language model.")
            break
        dropped += text in held_out
        texts += [] if text in held_out else [text]
        characters += len(text)
        reporter.advance(0)
    if not texts:
        raise refuse(
            "empty-dataset", path, "there is no text in it", "Give a file with a sentence on each line."
        )
    if dropped:
        reporter.note(
            f"The language model leaves out {counted(dropped, 'line')} that the validation data has too."
        )
    reporter.phase("learning the language model")
    return learn(texts)


def is_arpa(path: Path, settings: AsrSettings) -> bool:
    """It refuses a file that cannot be read as text."""
    with suppress(OSError), path.open("rb") as file:
        if file.read(8) == b"mmap lm ":
            raise refuse(
                "lm-unreadable",
                path,
                "this is KenLM's binary form",
                "Give the ARPA file that it was built from.",
            )
    head = [line.strip() for _, line in islice(file_lines(path, settings.data.encoding), 50)]
    return "\\data\\" in head or path.suffix.lower() == ".arpa"
