"""The settings of speech recognition."""

from typing import Annotated

from pydantic import Field

from surefit.core.settings import DataSettings, ModelSettings, Positive, Section, Settings
from surefit.media.transcript import normalise
from surefit.task import TaskSpec

CTC_MODEL_TYPES = (
    "wav2vec2",
    "hubert",
    "wavlm",
    "wav2vec2-bert",
    "wav2vec2-conformer",
    "data2vec-audio",
    "unispeech",
    "unispeech-sat",
)


class AsrModelSettings(ModelSettings):
    train_front_end: bool | None = None
    """CTC models: also train the convolutions that read the waveform. Default: only from random weights."""


class AsrDataSettings(DataSettings):
    max_seconds: Positive = 40.0
    """Longer clips are bad rows, since memory grows with the square of a clip's length."""
    time_mask: Annotated[float, Field(ge=0, le=0.8)] = 0.05
    """CTC models: the share of each clip that is hidden while training."""
    speed: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """Play clips up to this much faster or slower while training, as in 0.1."""


class TextSettings(Section):
    lowercase: bool = True
    """Lower the case of transcripts."""
    punctuation: bool = False
    """Keep all punctuation."""
    keep: str = ""
    """Punctuation marks to keep because they are letters in this language, such as `:-`."""


class AsrSettings(Settings):
    model: AsrModelSettings = AsrModelSettings()
    data: AsrDataSettings = AsrDataSettings()
    text: TextSettings = TextSettings()

    def normalise(self, transcript: str) -> str:
        text, language = self.text, next(iter(self.data.langs), None)
        return normalise(transcript, text.lowercase, text.punctuation, text.keep, language)


SPEC = TaskSpec(
    settings=AsrSettings,
    create="surefit.tasks.asr.create:create",
    default_model="facebook/wav2vec2-base-960h",
    model_types=CTC_MODEL_TYPES,
    demo="surefit.tasks.asr.demo:write_demo",
)
