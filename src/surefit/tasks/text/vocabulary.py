"""Fitting a vocabulary to a corpus: a new one, or additions to a trained model's."""

import unicodedata
from collections.abc import Sequence

from surefit.core.problems import refuse
from surefit.core.reporter import Reporter
from surefit.core.units import counted
from surefit.data.text import TextCorpus
from surefit.data.text.languages import UNNAMED, Language, matches
from surefit.data.text.lines import Lines
from surefit.media.scripts import INDIC_BLOCKS, to_devanagari
from surefit.models.seq2seq.subwords import SAMPLE_CHARACTERS
from surefit.models.text import layouts
from surefit.models.text.model import TextModel
from surefit.models.text.processor import TextProcessor
from surefit.models.text.resize_vocab import resize_vocab
from surefit.models.text.scratch import Size, new_processor
from surefit.tasks.text.settings import TextSettings

_SAMPLE_LINES = 200_000


def learn_vocabulary(
    size: Size, corpus: TextCorpus, added: Sequence[Language], settings: TextSettings, reporter: Reporter
) -> TextProcessor:
    texts = corpus.texts()
    devanagari = bool(settings.model.devanagari)
    reporter.phase("sampling text for subwords")
    sample = []
    # Equal shares, so that a small language gets pieces of its own.
    for language, lines in texts:
        own = lines.sample(_SAMPLE_LINES // len(texts), SAMPLE_CHARACTERS // len(texts))
        converts = devanagari and language.script in INDIC_BLOCKS
        sample += [to_devanagari(line, str(language.script)) for line in own] if converts else own
    languages = {*(language for part in corpus.parts for language in part.direction), *added}
    return new_processor(size, sample, languages, devanagari, settings.data.max_tokens, reporter)


def extend(
    model: TextModel, corpus: TextCorpus, added: Sequence[Language], needs_mask: bool, reporter: Reporter
) -> None:
    """Add what the model lacks for the `added` languages. It gets a new processor if it lacks anything."""
    processor, tags = model.processor, model.processor.tags
    special = [processor.layout.new_tag(each) for each in added if tags and not matches(each, tags)]
    if misfits := sorted({*special} - {*processor.layout.find_tags(special)}):
        cause = f"{misfits[0]} does not have the form of this model's tags"
        raise refuse("language-tag-wrong", "model.add_langs", cause, "Give a name of letters only.")
    if needs_mask and not processor.masks:
        special += [f"<extra_id_{at}>" for at in range(100)] if processor.layout is layouts.T5 else ["<mask>"]
    characters: set[str] = set()
    for language, lines in corpus.texts():
        if matches(language, [each.spelling for each in added]):
            reporter.phase(f"listing the characters of {lines.path.name}")
            characters |= _missing_characters(processor, language, lines, reporter)
    if special or characters:
        news = [*special[:10], *([counted(len(characters), "character")] if characters else [])]
        reporter.note(f"new to the model's vocabulary: {', '.join(news)}")
        model.processor = resize_vocab(model.network, processor, special, sorted(characters))


def _missing_characters(
    processor: TextProcessor, language: Language, lines: Lines, reporter: Reporter
) -> set[str]:
    seen: set[str] = set()
    for block in lines.blocks():
        text = processor.inward("".join(block), language)
        seen.update(text, unicodedata.normalize("NFKC", text))
        reporter.advance(len(block))
    characters = sorted(seen - processor.vocabulary.keys() - {" "})
    rows = processor.encode(characters, UNNAMED) if characters else []
    return {character for character, row in zip(characters, rows, strict=True) if processor.unknown in row}
