"""A voice in an ONNX file that has no Piper config beside it."""

import numpy as np
from pydantic import TypeAdapter

from surefit.core.exports import Export
from surefit.media.mel import Samples
from surefit.models.glow_tts.voice import GlowVoice
from surefit.models.tts.voice import Delivery, Voice
from surefit.models.vits.voice import VitsVoice
from surefit.runtimes.onnx import Session


class ExportedVoice:
    def __init__(self, export: Export, seed: int) -> None:
        self._session = Session(export.path, seed)
        kind = VitsVoice if "input_lengths" in self._session.inputs else GlowVoice
        self.voice: Voice = TypeAdapter(kind).validate_python(export.card | {"preparation": {}})

    def sound(self, ids: list[int], speaker: int, delivery: Delivery) -> Samples:
        symbols, sid = np.array([ids], np.int64), [np.array([speaker], np.int64)] * bool(self.voice.speakers)
        scales = np.array([delivery.variation, 1 / delivery.speed, delivery.rhythm], np.float32)
        if isinstance(self.voice, VitsVoice):
            [samples] = self._session(symbols, np.array([len(ids)], np.int64), scales, *sid)
            return np.nan_to_num(samples.ravel())
        frames, *vocoded = (np.nan_to_num(each[0]) for each in self._session(symbols, scales[:2], *sid))
        mel = self.voice.mel
        return (
            mel.undo_preemphasis(vocoded[0]) if vocoded else mel.griffin_lim(frames, sharpen=delivery.sharpen)
        )
