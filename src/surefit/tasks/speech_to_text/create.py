"""Choosing the kind of recogniser or translator from the model that was asked for.

Each is imported only once it is chosen: the encoder-decoders' libraries take seconds to load.
"""

from pathlib import Path
from typing import Literal

from surefit.core.hub import without_weights
from surefit.core.model_folder import locate_model, read_config
from surefit.core.problems import SurefitError, nearest, refuse
from surefit.core.reporter import Reporter
from surefit.models.speech_transformer.sizes import SIZES
from surefit.predictor import Predictor
from surefit.task import Task
from surefit.tasks.speech_to_text.settings import AsrSettings

Family = Literal["ctc", "whisper", "transformer", "cascade"]
_BY_MODEL_TYPE: dict[str, Family] = {"speech_to_text": "transformer", "whisper": "whisper"}


def create_task(settings: AsrSettings, reporter: Reporter) -> Task:
    match family_of(settings, reporter):
        case "ctc":
            from surefit.tasks.speech_to_text.ctc import CtcTask

            return CtcTask(settings, reporter)
        case "whisper":
            from surefit.tasks.speech_to_text.whisper import WhisperTask

            return WhisperTask(settings, reporter)
        case "transformer":
            from surefit.tasks.speech_to_text.transformer import SpeechTransformerTask

            return SpeechTransformerTask(settings, reporter)
        case "cascade":
            from surefit.tasks.speech_to_text.cascade import CascadeTask

            return CascadeTask(settings, reporter)


def load_predictor(folder: Path, settings: AsrSettings, reporter: Reporter) -> Predictor:
    # A model in one file is an export, and only CTC is exported so.
    match family_of(settings, reporter, "ctc" if folder.is_file() else None):
        case "ctc":
            from surefit.tasks.speech_to_text.ctc_predictor import CtcPredictor

            return CtcPredictor(folder, settings, reporter)
        case "cascade":
            from surefit.tasks.speech_to_text.cascade import CascadePredictor

            return CascadePredictor(folder, settings, reporter)
        case _:
            from surefit.tasks.speech_to_text.seq2seq_predictor import Seq2SeqPredictor

            return Seq2SeqPredictor(folder, settings, reporter)


def family_of(settings: AsrSettings, reporter: Reporter, model_type: str | None = None) -> Family:
    name, translating = settings.model.name or "tiny", settings.task == "st"
    if settings.decode.translator:
        return "cascade"
    if name in SIZES:
        return "ctc" if name == "tiny" and not translating else "transformer"
    if name.replace("_", "-").startswith("speech-transformer") and "/" not in name:
        fix = f"Did you mean {nearest(name, SIZES)}? The sizes are: {', '.join(SIZES)}."
        raise refuse("model-not-found", name, "there is no such size, and no such folder", fix)
    try:
        with without_weights():
            model_type = model_type or read_config(locate_model(name, reporter)).get("model_type")
    except SurefitError:
        # Either will meet the same trouble, but only after it has checked the data too.
        return "transformer" if translating else "ctc"
    if translating and model_type not in _BY_MODEL_TYPE:
        fix = "Use Whisper or speech-transformer-s, or an asr model with decode.translator."
        raise refuse("model-unsupported", name, f"st cannot use a model of the type {model_type}", fix)
    return _BY_MODEL_TYPE.get(str(model_type), "ctc")
