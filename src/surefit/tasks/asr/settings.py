"""How surefit finds speech recognition."""

from surefit.task import TaskSpec
from surefit.tasks.speech.settings import AsrSettings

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


SPEC = TaskSpec(
    settings=AsrSettings,
    create="surefit.tasks.speech.create:create",
    default_model="facebook/wav2vec2-base-960h",
    model_types=(*CTC_MODEL_TYPES, "whisper", "speech_to_text"),
    demo="surefit.tasks.asr.demo:write_demo",
)
