"""Languages, however a user or a model spells them: `hi`, `<2hi>`, `hi_IN`, `hin_Deva`, `__hi__`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import langcodes
from langcodes.data_dicts import LIKELY_SUBTAGS

from surefit.core.problems import SurefitError, refuse

_WRAPPED = re.compile(r"<2(.+)>|__(.+)__|>>(.+)<<")
_PARTS = re.compile(r"([a-z]{2,3})(?:[_-]([a-z]{4}))?(?:[_-]([a-z]{2}|\d{3}))?", re.IGNORECASE | re.ASCII)
_LABEL = re.compile(r"[a-z][a-z0-9_]{0,31}", re.ASCII)
# A hyphen parts two languages, except before the script or region in `zh-Hant` or `pt-BR`.
_BETWEEN_LANGUAGES = re.compile(r"(?<![a-z])-|-(?!(?:[A-Z]{2}|[A-Z][a-z]{3}|\d{3})(?:$|[-_>]))")
# mBART gives every language a region, and these mean nothing by theirs.
_IDLE_REGIONS = {("ar", "AR"), ("bn", "IN"), ("sw", "KE")}


@dataclass(frozen=True)
class Language:
    """Equal for all spellings of one language. Any other label, such as `formal`, stands for itself."""

    code: str
    script: str | None = None
    """The one named, else the language's usual one, if that is known."""
    region: str | None = None
    """None for the language's usual region."""
    name: str = field(default="", compare=False)
    """The shortest spelling, for tags and the names of scores."""
    spelling: str = field(default="", compare=False)
    """As it was given, without a tag's brackets."""

    def __str__(self) -> str:
        return self.name


UNNAMED = Language("und", name="und", spelling="und")
"""The language of data that was given without `--langs`."""


class Direction(NamedTuple):
    source: Language
    target: Language

    def __str__(self) -> str:
        return f"{self.source}-{self.target}"


@lru_cache(maxsize=4096)
def parse_language(text: str) -> Language | None:
    wrapped = _WRAPPED.fullmatch(text := text.strip())
    spelling = next(filter(None, wrapped.groups())) if wrapped else text
    if not (parts := _PARTS.fullmatch(spelling)):
        label = spelling.lower()
        return Language(label, name=label, spelling=spelling) if _LABEL.fullmatch(label) else None
    typed = parts[1].lower()
    if typed in ("und", "src", "tgt"):
        return Language(typed, name=typed, spelling=spelling)
    standard = langcodes.Language.get(typed).prefer_macrolanguage()
    code = standard.language or typed
    script = parts[2].title() if parts[2] else standard.script
    region = parts[3].upper() if parts[3] else standard.territory
    _, usual_script, usual_region = LIKELY_SUBTAGS.get(code, "--").split("-")
    if region in ("XX", usual_region) or (code, region) in _IDLE_REGIONS:
        region = None
    script = script or LIKELY_SUBTAGS.get(f"{code}-{region}", "--").split("-")[1] or usual_script
    shown = (typed if len(typed) == 2 else code, script if script != usual_script else None, region)
    return Language(code, script or None, region, "_".join(filter(None, shown)), spelling)


def region_named(spelling: str) -> str | None:
    """Even if it is the language's usual one."""
    parts = _PARTS.fullmatch(spelling.strip())
    return parts[3].upper() if parts and parts[3] and parts[3] != "XX" else None


def three_letters(language: Language) -> str:
    """The language's ISO 639-3 code, if it has one."""
    try:
        return langcodes.Language.get(language.code).to_alpha3()
    except (LookupError, ValueError):
        return language.code


def matches(wanted: Language, spellings: Iterable[str]) -> list[str]:
    """Those of `spellings` that best name the language. More than one means that it is ambiguous."""
    known = {spelling: found for spelling in spellings if (found := parse_language(spelling))}
    parts = _PARTS.fullmatch(wanted.spelling)
    names_script, label_tags = bool(parts and parts[2]), () if parts else (f"{wanted}_XX", f"{wanted}_Latn")

    def close(other: Language) -> bool:
        same_script = other.script == wanted.script or not names_script or other.script is None
        return other.code == wanted.code and same_script and None in (other.region, wanted.region)

    return (
        [spelling for spelling, other in known.items() if other.spelling == wanted.spelling]
        or [spelling for spelling, other in known.items() if other == wanted]
        or [spelling for spelling, other in known.items() if close(other) and other.script == wanted.script]
        or [spelling for spelling, other in known.items() if close(other)]
        # The tags that mBART and NLLB give to a label.
        or [spelling for spelling in known if spelling in label_tags]
    )


def parse_languages(texts: Sequence[str], key: str = "data.langs") -> list[Language]:
    languages = [_required(text, key) for text in texts]
    _refuse_repeats(languages, key)
    return languages


def parse_directions(texts: Sequence[str]) -> list[Direction]:
    directions = []
    for text in texts:
        sides = _BETWEEN_LANGUAGES.split(text.strip())
        if len(sides) != 2:
            example = "-".join(texts) if len(texts) == 2 and "-" not in "".join(texts) else "en-de,en-hi"
            cause = f"{text!r} is not a direction"
            raise _wrong("data.langs", cause, f"Give SOURCE-TARGET, as in --langs {example}.")
        directions.append(Direction(*(_required(side, "data.langs") for side in sides)))
    _refuse_repeats(directions, "data.langs")
    return directions


def _required(text: str, key: str) -> Language:
    if language := parse_language(text):
        return language
    raise _wrong(key, f"{text!r} is not a language code", "Write it like hi, <2hi>, hi_IN or hin_Deva.")


def _refuse_repeats(items: Sequence[Language | Direction], key: str) -> None:
    for at, item in enumerate(items):
        if item in items[:at]:
            raise _wrong(key, f"{item} is given twice", "Give it once.")


def _wrong(key: str, cause: str, fix: str) -> SurefitError:
    return refuse("language-tag-wrong", key, cause, fix)
