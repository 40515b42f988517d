from typing import Annotated

from pydantic import Field

from surefit.core.settings import FREE, IS_PATH, MAYBE_PATH, DataSettings, ModelSettings, Positive, Settings
from surefit.models.text import MODEL_TYPES
from surefit.task import TaskSpec
from surefit.tasks.seq2seq_settings import DecodeSettings, LossSettings, VocabSize


class TextModelSettings(ModelSettings):
    vocab_size: VocabSize | None = None
    """The most subword pieces for a model trained from scratch. Default: by the model's size."""
    add_langs: list[str] = Field(default=[])
    """Languages that the model lacks. Each gets a tag, and the characters of its text that are missing."""
    devanagari: bool | None = None
    """Map Indic scripts to Devanagari going in, and back coming out. Default: if the model expects it."""


class TranslateModelSettings(TextModelSettings):
    teacher: Annotated[str | None, MAYBE_PATH] = None
    """A model whose translations of the sources are learnt in place of the data's own."""
    reverse: Annotated[str | None, MAYBE_PATH] = None
    """A model for the opposite direction, which back-translates `data.text`."""


class TranslateDecodeSettings(DecodeSettings):
    split: Annotated[bool | None, FREE] = None
    """Translate a sentence at a time. Default: unless the model summarises, or learnt from longer inputs."""


class TextDataSettings(DataSettings):
    train: Annotated[str | list[str] | None, IS_PATH, FREE] = None
    """A prefix such as `data/train`, a folder, a path with `{lang}` in it, a table, a memory, or a list."""
    valid: Annotated[str | list[str] | None, IS_PATH, FREE] = None
    """Given like `train`. Default: `valid` or `dev` files beside it, else a stable part of it."""
    sampling_temperature: Annotated[Positive, Field(ge=0.1)] = 5.0
    """Each language or direction is drawn in proportion to its lines to the power 1/T. 1 is as they come."""
    max_tokens: Annotated[int, Field(ge=8, le=100_000)] | None = None
    """The longest source or target, tags included. Default: the model's limit."""


class TranslateDataSettings(TextDataSettings):
    langs: list[str] = Field(default=[])
    """Directions, as in `en-de,en-hi`. `en-en` is for summaries."""
    truncate: bool = False
    """Cut a source or target to `max_tokens` instead of skipping the pair. Summaries often need it."""
    prefix: str | None = None
    """Text put before every source. Default: what T5 expects, such as `summarize:`."""
    clean: bool | None = None
    """Drop duplicates, copies, sides in another script or language, and ill-matched lengths. Default: no."""
    text: Annotated[str | None, IS_PATH, FREE] = None
    """Plain text in the target language, for `model.reverse` to back-translate. Given like `train`."""
    source_text: Annotated[str | None, IS_PATH, FREE] = None
    """Plain text in the source language, for `model.teacher` to translate."""


class DenoiseDataSettings(TextDataSettings):
    mask_ratio: Annotated[float, Field(ge=0, lt=1)] = 0.3
    """The share of a line's words that are masked."""
    mask_span: Annotated[float, Field(ge=0.1, le=100)] = 3.5
    """The mean of the Poisson distribution of a masked span's length, in words."""
    shuffle_sentences: bool = False
    """For files with a document on each line: also shuffle its sentences."""


class TextSettings(Settings):
    model: TextModelSettings = TextModelSettings()
    data: TextDataSettings = TextDataSettings()
    loss: LossSettings = LossSettings()
    decode: DecodeSettings = DecodeSettings()

    PREDICT_KEYS = ("decode.*", "model.devanagari", "data.max_tokens", "data.prefix")


class TranslateSettings(TextSettings):
    model: TranslateModelSettings = TranslateModelSettings()
    data: TranslateDataSettings = TranslateDataSettings()
    decode: TranslateDecodeSettings = TranslateDecodeSettings()

    EVAL_KEYS = (*TextSettings.PREDICT_KEYS, "loss.*", "data.truncate", "eval.metric")


class DenoiseSettings(TextSettings):
    data: DenoiseDataSettings = DenoiseDataSettings()

    EVAL_KEYS = ("model.devanagari", "loss.*", "data.max_tokens", "data.mask_*", "data.shuffle_sentences")


TRANSLATE = TaskSpec(
    settings=TranslateSettings,
    create="surefit.tasks.text.translate:Translate",
    predictor="surefit.tasks.text.predictor:TranslatePredictor",
    default_model="mbart-small",
    model_types=MODEL_TYPES,
    hub_task="translation",
    example_input='--text "A sentence."',
    example_takes_langs=True,
    suggester="surefit.tasks.text.suggester:TextSuggester",
    demo="surefit.tasks.text.demo:translate",
)
DENOISE = TaskSpec(
    settings=DenoiseSettings,
    create="surefit.tasks.text.denoise:Denoise",
    predictor="surefit.tasks.text.predictor:DenoisePredictor",
    default_model="mbart-small",
    hub_task="fill-mask",
    example_input='--text "A <mask> runs."',
    demo="surefit.tasks.text.demo:denoise",
)
