"""The settings of speech recognition and speech translation."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from surefit.core.settings import (
    FREE,
    IS_PATH,
    MAYBE_PATH,
    TAKES_NONE,
    ModelSettings,
    NonNegative,
    Positive,
    Section,
    Settings,
    Share,
    SpeechDataSettings,
)
from surefit.media.transcript import normalise
from surefit.models.ctc import CTC_MODEL_TYPES
from surefit.task import TaskSpec
from surefit.tasks.seq2seq_settings import SEARCH_KEYS, DecodeSettings, LossSettings, VocabSize


class AsrModelSettings(ModelSettings):
    dropout_scale: NonNegative | None = None  # type: ignore[assignment]
    """Multiplies every dropout and layer-drop rate. Default: 1; less for pretrained CTC under 3 epochs."""
    train_front_end: bool | None = None
    """CTC models: also train the convolutions that read the waveform. Default: only from random weights."""
    language_adapter: bool = False
    """MMS: train only the small adapter of the language in `--langs`, and the output layer."""
    language: str | None = None
    """Whisper: the language token to use instead of that of `--langs`, such as `es`, or `detect`."""
    new_decoder: bool | None = None
    """Speech transformer: keep only the encoder of `--model`. Default: if it was trained for another task."""
    vocab_size: VocabSize | None = None
    """Speech transformer: the most subword pieces in a new vocabulary. Default: by the model's size."""


class AsrDataSettings(SpeechDataSettings):
    max_seconds: Positive = 40.0
    """Longer clips are bad rows, since memory grows with the square of a clip's length."""
    time_mask: Annotated[float, Field(ge=0, le=0.8)] | None = None
    """CTC: the share of each clip hidden in training. Default: 0.05; less if pretrained, under 3 epochs."""
    distort: Share | None = None
    """CTC: the share of clips given other noise, tone, pace and edges. Default: by how often words recur."""
    spec_augment: Share | None = None
    """The share of clips that get SpecAugment; not for CTC. Default: 1; less for Whisper under 4 epochs."""
    speed: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """Play clips up to this much faster or slower while training, as in 0.1."""
    cache_gb: Annotated[NonNegative, FREE] = 20.0
    """The most disk space, in gigabytes, for features that later epochs would otherwise compute again."""
    whisper_padding: Annotated[float, Field(ge=0.1, le=30)] | None = None
    """Whisper: seconds of padding to sample; 30 is exact. Default: 2.5 in training and in long recordings."""
    timestamps: Share | None = None
    """Whisper: the share of examples that teach timestamps, for other programs. Default: 0.5."""
    text: Annotated[str | None, IS_PATH, FREE] = None
    """CTC: more text in the language, for a language model that is kept in `model/` if it helps."""


class AsrLossSettings(LossSettings):
    label_smoothing: Annotated[float, Field(ge=0, lt=1)] | None = None  # type: ignore[assignment]
    """The probability spread over the whole vocabulary. Default: 0.1; less for Whisper under 4 epochs."""
    ctc_weight: NonNegative = 0.5
    """Speech transformer: the weight of a CTC loss on the transcript, where there is one."""


class AsrDecodeSettings(DecodeSettings):
    beam: Annotated[int, Field(ge=1, le=100)] | None = None  # type: ignore[assignment]
    """The width of the beam search; 1 is greedy. Default: 4 for the speech transformer, 1 for Whisper."""
    segment_seconds: Annotated[Annotated[float, Field(ge=1, le=120)] | None, FREE] = None
    """Cut recordings at pauses, into pieces no longer than this. Default: 10, or like the training clips."""
    subtitles: Annotated[list[Literal["srt", "vtt"]], FREE] = []  # noqa: RUF012
    """The same as `write`, for `srt` and `vtt`."""
    write: Annotated[list[Literal["eaf", "textgrid", "srt", "vtt", "txt"]], FREE] = []  # noqa: RUF012
    """The files for `predict` to write into `--out`: any of `eaf`, `textgrid`, `srt`, `vtt` and `txt`."""
    find_speech: Annotated[bool | None, FREE] = None
    """Transcribe only where a detector finds speech. Default: unless it missed the training clips."""
    lm: Annotated[str | None, MAYBE_PATH, TAKES_NONE, FREE] = None
    """CTC: a language model (a text, an ARPA file or a run's), or `none`. Default: the model's own."""
    lm_weight: Annotated[NonNegative | None, FREE] = None
    """How much the language model counts against the sound. Default: as tuned on the validation data."""
    prompt: Annotated[str | None, FREE] = None
    """Whisper: text to take as what was said before, which sets the spelling and the style."""
    words: Annotated[str | None, IS_PATH, FREE] = None
    """Whisper: a file of names and rare words to expect, one to a line."""
    translator: Annotated[str | None, MAYBE_PATH] = None
    """For `predict` and `eval`: a `translate` model that translates what this one transcribes."""

    @property
    def formats(self) -> list[str]:
        return list(dict.fromkeys([*self.write, *self.subtitles]))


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
    loss: AsrLossSettings = AsrLossSettings()
    decode: AsrDecodeSettings = AsrDecodeSettings()

    EVAL_KEYS = (
        *SEARCH_KEYS,
        *(
            f"decode.{name}"
            for name in ("translator", "segment_seconds", "find_speech", "lm*", "prompt", "words")
        ),
        *(f"data.{name}" for name in ("max_seconds", "*tier", "columns")),
        *("model.language", "text.*", "loss.*"),
    )
    PREDICT_KEYS = ("decode.*", "model.language", "data.tier", "data.columns", "data.whisper_padding")
    FORMAT_1_DEFAULTS = {  # noqa: RUF012
        "model.dropout_scale": 1.0,
        "data.time_mask": 0.05,
        "data.whisper_padding": 2.5,
        "loss.label_smoothing": 0.1,
    }

    @property
    def language(self) -> str | None:
        return next(iter(self.data.langs), None)

    @property
    def column(self) -> str:
        """What the model writes, as a table's column and an ELAN file's tier call it."""
        return "translation" if self.task == "st" else "transcript"

    def normalise(self, transcript: str) -> str:
        text = self.text
        return normalise(transcript, text.lowercase, text.punctuation, text.keep, self.language)


WHISPER_PADDING = 2.5
FOR_CTC = (
    "data.time_mask",
    "data.distort",
    "data.text",
    "model.train_front_end",
    "model.language_adapter",
    "decode.lm*",
)
FOR_WHISPER = ("data.whisper_padding", "data.timestamps", "decode.prompt", "decode.words")
_NOT_FOR_CTC = ("model.language", "model.vocab_size", "model.new_decoder", "data.spec_augment", "loss.*")
UNUSED_BY_CTC = dict.fromkeys((*_NOT_FOR_CTC, *FOR_WHISPER, *SEARCH_KEYS), "it is not for CTC models")

ASR = TaskSpec(
    settings=AsrSettings,
    create="surefit.tasks.speech_to_text.create:create_task",
    predictor="surefit.tasks.speech_to_text.create:load_predictor",
    default_model="facebook/wav2vec2-base-960h",
    model_types=(*CTC_MODEL_TYPES, "whisper", "speech_to_text"),
    hub_task="automatic-speech-recognition",
    example_input="recording.wav",
    suggester="surefit.tasks.speech_to_text.suggester:SpeechSuggester",
    demo="surefit.tasks.speech_to_text.demo:recognition",
)
ST = replace(
    ASR,
    default_model="openai/whisper-small",
    model_types=(),
    demo="surefit.tasks.speech_to_text.demo:translation",
)
