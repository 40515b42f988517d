"""Writing systems: which one a text is in, and carrying Indic text to Devanagari and back.

Scripts are named by their ISO 15924 codes, such as `Deva`.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache

import regex

# Unicode lays these blocks out alike, so a letter is at the same offset in each.
INDIC_BLOCKS = {
    "Beng": 0x0980,
    "Guru": 0x0A00,
    "Gujr": 0x0A80,
    "Orya": 0x0B00,
    "Taml": 0x0B80,
    "Telu": 0x0C00,
    "Knda": 0x0C80,
    "Mlym": 0x0D00,
}
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Yi}\p{Javanese}"
_UNSPACED_LETTER = regex.compile(f"[{UNSPACED}]")
_DEVANAGARI = 0x0900
_SHARED_OFFSETS = range(0x70)
# Tamil writes a voiced or aspirated stop with the plain one that starts its row of the alphabet.
_STOP_ROWS = (0x15, 0x1A, 0x1F, 0x24, 0x2A)
_MIXED_SCRIPTS = {
    "Hans": ("Hani",),
    "Hant": ("Hani",),
    "Jpan": ("Hani", "Hira", "Kana"),
    "Kore": ("Hang", "Hani"),
}


def to_devanagari(text: str, script: str) -> str:
    """Text that is in Devanagari already, like any other that is not in `script`, stays as it is."""
    return text.translate(_tables(script)[0])


def from_devanagari(text: str, script: str) -> str:
    return text.translate(_tables(script)[1])


@cache
def _tables(script: str) -> tuple[dict[int, int], dict[int, str]]:
    block = INDIC_BLOCKS[script]
    offsets = [offset for offset in _SHARED_OFFSETS if unicodedata.name(chr(block + offset), "")]
    back = {_DEVANAGARI + offset: chr(block + offset) for offset in offsets}
    if script == "Taml":
        for row in _STOP_ROWS:
            for offset in range(row + 1, row + 4):
                back.setdefault(_DEVANAGARI + offset, chr(block + row))
    # A tokenizer may have joined a letter and its dot into one character that only Devanagari has.
    for code in range(_DEVANAGARI, _DEVANAGARI + len(_SHARED_OFFSETS)):
        back.setdefault(code, unicodedata.normalize("NFD", chr(code)).translate(back))
    return {block + offset: _DEVANAGARI + offset for offset in offsets}, back


def ascii_digits(text: str) -> str:
    return re.sub(r"\d", lambda digit: str(unicodedata.digit(digit[0])), text)


def script_share(text: str, script: str) -> float | None:
    """The share of the letters that are in `script`. None without letters, or for a script unknown here."""
    letters = "".join(filter(str.isalpha, text))
    classes = "".join(rf"\p{{Script={part}}}" for part in _MIXED_SCRIPTS.get(script, (script,)))
    try:
        return len(regex.findall(f"[{classes}]", letters)) / len(letters) if letters else None
    except regex.error:
        return None


def script_name(text: str) -> str:
    """What most of the letters are, as in "Kannada"."""
    names = Counter(unicodedata.name(letter, "unknown").split()[0] for letter in text if letter.isalpha())
    name = max(names, key=names.__getitem__, default="unknown")
    return "Han" if name == "CJK" else name.title()


def lacks_spaces(texts: Sequence[str]) -> bool:
    """Whether most of this is in a script that leaves no spaces between words, and nobody has put them in."""
    sample = " ".join(texts[:: max(len(texts) // 500, 1)])
    tokens = [token for token in sample.split() if _UNSPACED_LETTER.search(token)]
    unspaced = len(_UNSPACED_LETTER.findall(sample))
    # One character of these scripts says as much as a few Latin letters.
    if not tokens or 3 * unspaced < len(regex.findall(r"\p{L}", sample)) - unspaced:
        return False
    longest_usual_word = 2.5 if (script_share(sample, "Jpan") or 0) > 0.2 else 7
    is_segmented = unspaced / len(tokens) <= longest_usual_word and len(tokens) >= 3 * min(len(texts), 500)
    return not is_segmented


def spaced_out(text: str) -> str:
    """With each letter of those scripts, and the marks on it, as a word."""
    return " ".join(regex.sub(rf"[{UNSPACED}]\p{{M}}*", r" \g<0> ", text).split())
