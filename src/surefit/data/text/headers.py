"""The language that a column's header names: `de`, `German`, `Deutsch`, `text_de`, `Target (German)`."""

import pickle
import re
import unicodedata
from collections import Counter, defaultdict
from functools import cache, lru_cache
from pathlib import Path

from babel import Locale, localedata
from langcodes.registry_parser import parse_registry

from surefit.data.text.languages import Language, matches, parse_language

# What else a header says about its column.
_FILLERS = r"source|src|target|tgt|trg|original|texts?|sentences?|segments?|translations?|language|version"
_FILLER = re.compile(rf"(?<![^\s_(-])(?:{_FILLERS})(?![^\s_:)-])", re.IGNORECASE)
_CODE = re.compile(r"[a-z]{2,3}([_-][a-z]{4})?([_-]((?!id)[a-z]{2}|419))?", re.IGNORECASE | re.ASCII)
_BEFORE_A_REMARK = re.compile(r"[(\[]| - ")
_ACCENT = re.compile("[\u0300-\u036f]")
_ALSO_CALLED = {
    "bahasa indonesia": "id",
    "bahasa melayu": "ms",
    "castellano": "es",
    "kurmanji": "kmr",
    "mandarin": "cmn",
    "nahuatl": "nah",
    "quichua": "qu",
    "slovene": "sl",
}
_MOST_WORDS, _NOT_IN_A_NAME = 4, re.compile(r"[\d?!;:]|\.$")


def names_language(language: Language, header: str) -> bool:
    code = header_language(header)
    return bool(code and matches(language, [code]))


def names_variety(language: Language, header: str) -> bool:
    """For a language that was given with its script or region: whether the header names that too."""
    code = header_language(header) or ""
    return (
        all(re.search("[_-]", each) for each in (code, language.spelling))
        and parse_language(code) == language
    )


@lru_cache(maxsize=4096)
def header_language(header: str) -> str | None:
    """The language's code. Any two or three letters pass for one."""
    name = " ".join(_FILLER.sub("", header[:100]).split()).strip(" _-:*()[]")
    if _CODE.fullmatch(name):
        return _code_of(name) or name if len(name) == 3 and name.istitle() else name  # Ewe and Lao are names.
    plain, *remarks = _BEFORE_A_REMARK.split(name, maxsplit=1)
    if not remarks:
        return _code_of(name)
    if whole := _english_names().get(_key(name)):  # Tonga (Zambia) is not a variety of Tongan.
        return whole
    code, variety = header_language(plain), _varieties().get(remark := _key(remarks[0]))
    # In `Swedish (sv)`, it is not El Salvador.
    if code and variety and remark != code and _CODE.fullmatch(both := f"{code}-{variety}"):
        return both
    return code if code == plain.strip() else _code_of(name) or code


def _code_of(name: str) -> str | None:
    """By its name in English, or else in any language."""
    key = _key(name)
    is_like_a_name = 0 < len(key.split()) <= _MOST_WORDS and not _NOT_IN_A_NAME.search(key)
    return _english_names().get(key) or _other_names().get(_unaccented(key)) if is_like_a_name else None


def _key(name: str) -> str:
    return " ".join(re.sub(r"[-(),]", " ", unicodedata.normalize("NFKC", name).casefold()).split())


def _unaccented(key: str) -> str:
    return _ACCENT.sub("", unicodedata.normalize("NFD", key))


@cache
def _varieties() -> dict[str, str]:
    """The codes of scripts and regions, by their English names and by themselves."""
    english = Locale("en")
    named = {**english.scripts, **english.territories}
    return {_key(each): code for code, name in named.items() for each in (code, name)} | {"uk": "GB"}


@cache
def _english_names() -> dict[str, str]:
    """CLDR's, and IANA's for the thousands of languages that CLDR lacks."""
    languages = [each for each in parse_registry() if each.get("Type") == "language"]
    return (
        {
            _key(name): each.get("Preferred-Value", each["Subtag"])
            for each in languages
            for name in each["Description"]
        }
        | _names_in("en")
        | _ALSO_CALLED
    )


@cache
def _other_names() -> dict[str, str]:
    """Where languages disagree on what a name means, the majority decides."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for locale in sorted(
        each for each in localedata.locale_identifiers() if not re.search("_[A-Z0-9]+$", each)
    ):
        for name, code in _names_in(locale).items():
            votes[_unaccented(name)][code] += 1
    return {name: codes.most_common(1)[0][0] for name, codes in votes.items()}


def _names_in(locale: str) -> dict[str, str]:
    # Babel's own file. Its loader would keep all else that it knows of every locale in memory.
    data = pickle.loads(Path(localedata.resolve_locale_filename(locale)).read_bytes())
    return {_key(name): code.replace("_", "-") for code, name in data.get("languages", {}).items()}
