from typing import Annotated, Literal

from pydantic import Field

from surefit.core.settings import (
    FREE,
    MAYBE_PATH,
    EvalSettings,
    ModelSettings,
    NonNegative,
    Positive,
    Section,
    Settings,
    SpeechDataSettings,
    TrainSettings,
)
from surefit.models import glow_tts, vits
from surefit.task import TaskSpec

GRIFFIN_LIM = "griffin-lim"


class TtsModelSettings(ModelSettings):
    discriminator_width: Annotated[int, Field(ge=64, le=2048, multiple_of=64)] | None = None
    """VITS: the channels of the discriminators' last layers. Default: the paper's 1024 on a GPU, else 128."""


class TtsTrainSettings(TrainSettings):
    priming_steps: Annotated[int, Field(ge=0, le=10**9)] | None = None
    """VITS: the first updates, in which only the parts that a published voice lacks learn."""
    anchored_steps: Annotated[int, Field(ge=0, le=10**9)] | None = None
    """VITS: the next updates, in which a published voice keeps its harmonics. Then the GAN takes over."""
    adapt_text: bool | None = None
    """VITS: whether pronunciation and rhythm learn during the anchored steps."""


class TtsDataSettings(SpeechDataSettings):
    langs: list[str] = Field(default=[], max_length=1)
    """The language, such as `fa`. Phonemes need it."""
    phonemes: bool | None = None
    """Turn the text into phonemes with eSpeak. Default: as the model does; a new VITS does if it can."""
    spell_numbers: bool | None = None
    """Write numbers, money and dates out as words first. Default: for new voices and MMS-TTS."""
    speakers: Literal["column", "folder", "one"] = "column"
    """What tells voices apart: the data's speaker column, the folder that holds each clip, or nothing."""
    max_seconds: Positive = 30.0
    """Clips that are longer, without the silence at their ends, are skipped."""
    feature_noise: NonNegative | None = None
    """Noise added to the log mel magnitudes in training. Default: 0.4 for a small model, else 0.02."""


class AudioSettings(Section):
    """A checkpoint fixes all of these but `trim_db`."""

    rate: Annotated[int, Field(ge=4000, le=192_000)] | None = None
    """The sample rate in Hz. Default: the data's most common, but 22,050 for 44,100, and at most 24,000."""
    bands: Annotated[int, Field(ge=16, le=512, multiple_of=2)] | None = None
    """Mel bands. Default: 80, or 40 below 16,000 Hz."""
    hop: Annotated[int, Field(ge=16, le=4096)] | None = None
    """Samples between frames. Default: 256, or 16 ms up to 16,000 Hz."""
    window: Annotated[int, Field(ge=64, le=16384)] | None = None
    """Samples in a frame. Default: about 45 ms."""
    low: NonNegative | None = None
    """Where the lowest band starts, in Hz. Default: 0."""
    high: Positive | None = None
    """Where the highest band ends, in Hz. Default: half the rate."""
    trim_db: Annotated[float, Field(ge=0, le=200)] | None = None
    """The ends of a clip that are this far below its peak are cut off; 0 keeps them. Default: 40."""


class SynthesisSettings(Section):
    speaker: Annotated[str | None, FREE, Field(coerce_numbers_to_str=True)] = None
    """The voice. Default: the model's first."""
    speed: Annotated[float, Field(ge=0.2, le=5), FREE] = 1.0
    """Above 1 is faster. The pitch stays the same."""
    variation: Annotated[Annotated[float, Field(ge=0, le=2)] | None, FREE] = None
    """Random variation: 0 is flat, and 1 is as varied as the recordings. Default: the model's own."""
    contrast: Annotated[Annotated[float, Field(ge=0.5, le=3)] | None, FREE] = None
    """Above 1 exaggerates each sound, which makes a weak model clearer. Default: the model's own."""
    rhythm: Annotated[Annotated[float, Field(ge=0, le=2)] | None, FREE] = None
    """VITS: random variation of the durations, which Piper calls `noise_w`. Default: the model's own."""
    vocoder: Annotated[str, MAYBE_PATH] = GRIFFIN_LIM
    """`griffin-lim`, or a HiFi-GAN: a Coqui checkpoint, or a transformers folder or hub name."""


class TtsEvalSettings(EvalSettings):
    sentences: Annotated[list[str] | str, FREE] = Field(default=[])
    """What is spoken at each evaluation. Default: a few of the validation texts."""
    recogniser: Annotated[str | None, MAYBE_PATH] = None
    """A speech-to-text model that listens to the synthesis, to give `wer` and `cer`."""


class TtsSettings(Settings):
    model: TtsModelSettings = TtsModelSettings()
    train: TtsTrainSettings = TtsTrainSettings()
    data: TtsDataSettings = TtsDataSettings()
    audio: AudioSettings = AudioSettings()
    decode: SynthesisSettings = SynthesisSettings()
    eval: TtsEvalSettings = TtsEvalSettings()

    PREDICT_KEYS = ("decode.*", "run.seed", "data.spell_numbers")
    EVAL_KEYS = (
        *("eval.recogniser", "audio.trim_db"),
        *("data.speakers", "data.max_seconds", "data.tier", "data.columns", "data.spell_numbers"),
        *("decode.speed", "decode.variation", "decode.contrast", "decode.rhythm", "decode.vocoder"),
    )


SPEC = TaskSpec(
    settings=TtsSettings,
    create="surefit.tasks.tts.create:create_task",
    predictor="surefit.tasks.tts.predictor:VoicePredictor",
    hub_task="text-to-speech",
    example_input='--text "A sentence." --out speech',
    default_model="glow-tts",
    model_types=(glow_tts.MODEL_TYPE, vits.MODEL_TYPE, vits.TRANSFORMERS_TYPE),
    demo="surefit.tasks.tts.demo:demo",
)
