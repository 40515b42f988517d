"""Reducing a transcript to what is spoken, in any script.

Characters are judged by their Unicode category, never by `\\w`, which would drop Indic vowel signs.
"""

import functools
import re
import unicodedata

# Invisible, but part of the spelling: zero-width non-joiner and joiner, Mongolian vowel separator.
_SPELLING = "\u200c\u200d\u180e"
# Punctuation by category, but read aloud or part of every word (the Tibetan tsheg).
_SPOKEN = "%&@\u066a\u0f0b"
_APOSTROPHES = "'’‘`´"
# Letters when inside a word: the Catalan middle dot, Hebrew geresh and gershayim.
_INSIDE_WORDS = "·׳״"
# The Arabic tatweel only stretches a line; U+FFFD is the scar of a wrong encoding.
_MEANINGLESS = "\u0640\ufffd"
_DOTLESS_I_LANGUAGES = ("tr", "tur", "az", "aze")

_STRAY_MARK = re.compile(f"(?<![^ ])[{_INSIDE_WORDS}]|[·״](?![^ ])")
_QUOTATION = re.compile(r"(?<![^ ])'([^ '].*?)(?<! )'(?![^ ])")
_LONE_APOSTROPHES = re.compile(r"(?<![^ ])'+(?![^ ])|''+")
_NUMBER_SEPARATOR = re.compile(r"(?<=\d)[.,:](?=\d)")


def normalise(
    text: str, lowercase: bool = True, punctuation: bool = False, keep: str = "", language: str | None = None
) -> str:
    """`punctuation` keeps it all; `keep` lists marks that are letters in this orthography."""
    text = unicodedata.normalize("NFC", text)
    if lowercase:
        if language and language.replace("_", "-").split("-")[0].lower() in _DOTLESS_I_LANGUAGES:
            text = text.replace("I", "ı")
        text = text.replace("İ", "i").lower()
    table = _table(punctuation, keep)
    if punctuation:
        text = text.translate(table)
    else:
        separators = iter(_NUMBER_SEPARATOR.findall(text))
        text = "".join(part.translate(table) + next(separators, "") for part in _NUMBER_SEPARATOR.split(text))
        if not set(keep) & set(_INSIDE_WORDS):
            text = _STRAY_MARK.sub(" ", text)
        if "'" in text and "'" not in keep:
            # One at a word's edge is a letter in many orthographies, unless two of them make a quotation.
            text = _QUOTATION.sub(r"\1", _LONE_APOSTROPHES.sub(" ", text))
    words = (word.strip("\u200c") for word in text.split())
    return unicodedata.normalize("NFC", " ".join(filter(None, words)))


class _Table(dict[int, str]):
    """For `str.translate`; it decides each character the first time it meets it."""

    def __init__(self, punctuation: bool, keep: str) -> None:
        self._punctuation, self._keep = punctuation, keep

    def __missing__(self, code: int) -> str:
        self[code] = self._replacement(chr(code))
        return self[code]

    def _replacement(self, character: str) -> str:
        category = unicodedata.category(character)
        # CTC vocabularies write the space as `|`.
        if character.isspace() or character in "\u200b|" or category == "Cc":
            return " "
        if character in self._keep or character in _SPELLING:
            return character
        if character in _MEANINGLESS or category in ("Cf", "Cs"):
            return ""
        if self._punctuation:
            return character
        if character in _APOSTROPHES:
            return "'"
        return " " if category[0] == "P" and character not in _SPOKEN + _INSIDE_WORDS else character


_table = functools.lru_cache(_Table)
