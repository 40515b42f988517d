"""Loading a published model, or an earlier run's."""

import warnings
from pathlib import Path
from typing import Any

import transformers

from surefit.core.model_folder import reading_model
from surefit.core.problems import refuse
from surefit.models.pretrained import LOCAL_ONLY, load_config
from surefit.models.text import MODEL_TYPES
from surefit.models.text.model import ModelMetadata
from surefit.models.text.processor import TextProcessor, vocabulary_of
from surefit.models.text.scratch import SIZES


def load_processor(folder: Path, devanagari: bool | None) -> TextProcessor:
    config = load_config(folder)
    if config.model_type not in MODEL_TYPES:
        cause = f"this is a {config.model_type} model, not one that writes text from text"
        fix = f"Use mBART, IndicBART, BART, T5, mT5, M2M-100, NLLB, Marian, or {', '.join(SIZES)}."
        raise refuse("model-unsupported", folder, cause, fix)
    trained = ModelMetadata.read(folder).devanagari
    with reading_model(folder):
        tokenizer = load_tokenizer(folder)
        processor = TextProcessor(tokenizer, config, trained if devanagari is None else devanagari)
    # A special token without a row is harmless: bart-large-cnn has none for its mask.
    beyond = vocabulary_of(tokenizer).keys() - processor.vocabulary.keys() - set(tokenizer.all_special_tokens)
    if beyond:
        cause = f"the tokenizer has {len(beyond):,} tokens beyond the model's {config.vocab_size:,} rows"
        fix = "Use the tokenizer that came with these weights."
        raise refuse("token-id-out-of-range", folder, cause, fix)
    # Without its files, transformers makes a tokenizer of special tokens alone, and says nothing.
    lacks_tags = "FROM" in processor.layout.source and not processor.tags
    if lacks_tags or len(processor.vocabulary) - len(processor.special) < 8:
        cause = "the tokenizer's files are missing or incomplete"
        raise refuse("model-incomplete", folder, cause, "Copy them into this folder, beside config.json.")
    return processor


def load_tokenizer(folder: Path) -> Any:
    with warnings.catch_warnings(action="ignore"):  # Marian's asks for sacremoses, and never uses it.
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **LOCAL_ONLY)
    # IndicBART's class, left to its defaults, lowers the case and strips the vowel signs.
    if not getattr(tokenizer, "keep_accents", True) or getattr(tokenizer, "do_lower_case", False):
        return type(tokenizer).from_pretrained(folder, keep_accents=True, do_lower_case=False, **LOCAL_ONLY)
    # An old layout of NLLB's, which it was not trained with.
    if getattr(tokenizer, "legacy_behaviour", False):
        return type(tokenizer).from_pretrained(folder, legacy_behaviour=False, **LOCAL_ONLY)
    return tokenizer
