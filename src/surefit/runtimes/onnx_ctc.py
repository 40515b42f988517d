"""A CTC recogniser in an ONNX file."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from surefit.core.exports import Export
from surefit.media.audio import Samples
from surefit.models.ctc.vocabulary import SPACE, Vocabulary
from surefit.models.filterbank import stacked_frames
from surefit.runtimes.onnx import Session


class ExportedRecogniser:
    def __init__(self, export: Export) -> None:
        self._session, card = Session(export.path), export.card
        self.rate: int = card["sample_rate"]
        self.frame_seconds: float = card["frame_seconds"]
        self.spellings: list[str] = card["spellings"]
        self._fewest_samples, self._features = card["fewest_samples"], card["features"]
        ids = {SPACE if each == " " else each: id for id, each in enumerate(self.spellings)}
        self.vocabulary = Vocabulary(ids, ids[""])

    def log_probabilities(self, clips: Sequence[Samples]) -> list[NDArray[np.float32]]:
        """One by one, since the graph takes no mask."""
        return list(map(self._log_probabilities, clips))

    def _log_probabilities(self, clip: Samples) -> NDArray[np.float32]:
        if len(clip) < self._fewest_samples:
            return np.zeros((0, len(self.spellings)), np.float32)
        values = stacked_frames(clip, **self._features)[0] if self._features else clip
        [logits] = self._session(values[None].astype(np.float32))
        return torch.from_numpy(logits[0]).log_softmax(1).numpy()
