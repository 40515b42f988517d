"""Directions for the models that have no tags to steer them: T5, BART, and most of Marian's."""

from collections.abc import Sequence

from surefit.core.problems import refuse, warning
from surefit.core.reporter import Reporter
from surefit.data.text.languages import UNNAMED, Direction, parse_language
from surefit.models.text import layouts
from surefit.models.text.model import TextModel

_UNNAMED = str(Direction(UNNAMED, UNNAMED))


def settle_prefixes(
    model: TextModel, directions: Sequence[Direction], given: str | None, training: bool
) -> dict[Direction, str]:
    """The text before each direction's sources. Without tags, it alone can say which language to write."""
    known = _published_prefixes(model) | model.metadata.directions
    must_steer = training and not model.processor.tags and len({target for _, target in directions}) > 1
    if given is not None and must_steer:
        cause = "one prefix cannot tell the model which of several languages to write"
        fix = "Leave it out: each direction then gets its own."
        raise refuse("setting-conflict", "data.prefix", cause, fix)

    def prefix(direction: Direction) -> str:
        own = f"translate {direction.source} to {direction.target}:" if must_steer else ""
        text = (known.get(str(direction)) or own if given is None else given).strip()
        return text and f"{text} "

    return {direction: prefix(direction) for direction in directions}


def check_trained(model: TextModel, directions: Sequence[Direction], reporter: Reporter) -> None:
    """Asked for a direction that it never learnt, a model would write some other language without a word."""
    known = [name for name in {**_published_prefixes(model), **model.metadata.directions} if name != _UNNAMED]
    if not known:
        check_marian(model, directions)
    for direction in directions:
        unnamed = direction.source == UNNAMED
        if not known or str(direction) in known or (unnamed and _UNNAMED in model.metadata.directions):
            continue
        fix = f"Give one of its directions in --langs: {', '.join(known)}."
        if not model.processor.tags:
            lacking = f"the model has no direction {direction}"
            cause = "the model must be told the direction" if unnamed else lacking
            raise refuse("language-tag-wrong", "data.langs", cause, f"{fix} Or instruct it with data.prefix.")
        if model.metadata.from_scratch:
            cause = f"the model never learnt {direction}"
            reporter.problem(warning("language-tag-wrong", "data.langs", cause, fix))


def check_marian(model: TextModel, directions: Sequence[Direction]) -> None:
    tokenizer = model.processor.tokenizer
    own = [parse_language(getattr(tokenizer, key, None) or "") for key in ("source_lang", "target_lang")]
    for direction in directions:
        # Longer codes may name a family of languages, as `gem` and `ROMANCE` do.
        wrong = [
            language
            for language, known in zip(direction, own, strict=True)
            if known and len(known.code) == 2 and language != UNNAMED and language.code != known.code
        ]
        if wrong and str(direction) not in model.metadata.directions:
            cause = f"this model translates {tokenizer.source_lang}-{tokenizer.target_lang}, not {direction}"
            fix = f"Use another model, or retrain this one with model.add_langs={','.join(map(str, wrong))}."
            raise refuse("language-tag-wrong", "data.langs", cause, fix)


def _published_prefixes(model: TextModel) -> dict[str, str]:
    """T5's config lists them under names such as `translation_en_to_de`."""
    if model.processor.layout is not layouts.T5:
        return {}
    prefixes = {}
    for name, options in (getattr(model.processor.config, "task_specific_params", None) or {}).items():
        if name == "summarization":
            prefixes["en-en"] = options.get("prefix", "")
        elif name.startswith("translation_"):
            prefixes[name.removeprefix("translation_").replace("_to_", "-")] = options.get("prefix", "")
    return prefixes
