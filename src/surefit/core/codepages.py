"""Guessing which legacy code page some bytes are in."""

import re
from collections import Counter
from collections.abc import Sequence

# Statistical detectors confuse the Latin code pages with each other, turning Spanish ñ into Polish ń.
# What tells them apart is whether the accented letters all belong to one language.
_WESTERN = ("áéíóúüñ¿¡", "àâçéèêëîïôùûüœ", "äöüßé", "áàâãçéêíóôõúºª", "àèéìòù", "àçèéíïòóúü·", "åäöé", "æøåé")
_ALPHABETS = {
    "cp1252": (*_WESTERN, "áðéíóúýþæö", "äöõüšž", "éèëïöü"),
    "cp1250": ("ąćęłńóśźż", "áčďéěíňóřšťúůýž", "áäčďéíĺľňóôŕšťúýž", "áéíóöőúüű", "ăâîşţ", "čćđšž"),
    "cp1254": ("çğıİöşüâî",),
    "cp1257": ("ąčęėįšųūž", "āčēģīķļņšūž"),
    "mac_roman": _WESTERN,
    "cp850": _WESTERN,
}
_BESIDE_LATIN = re.compile(rb"(?<=[a-z])[\x80-\xff]+|(?<![\x80-\xff])[\x80-\xff]++(?=[a-z])")
_PUNCTUATION = "‘’‚“”„«»–—…€£°§©®™×½•\xa0"
_OTHER_SCRIPTS = ["cp1251", "cp1256", "cp1253", "cp1255", "cp874", "cp932", "gb18030", "cp949", "cp950"]
_OTHER_SCRIPTS += ["koi8_r", "cp866", "euc_jp"]


def guess_code_page(lines: Sequence[bytes]) -> str | None:
    sample = b"\n".join(lines)
    high = sum(byte > 127 for byte in sample)
    in_long_runs = sum(map(len, re.findall(rb"[\x80-\xff]{3,}", sample)))
    in_latin_words = sum(map(len, _BESIDE_LATIN.findall(sample)))
    fits = {name: _fit(sample, name) for name in _ALPHABETS}
    latin = max(fits, key=fits.__getitem__)
    scattered = in_long_runs < 0.2 * high
    if (scattered and fits[latin] >= 0.8) or (in_latin_words > 0.7 * high and fits[latin] >= 0.95):
        return latin
    if scattered and fits[latin] >= 0.5:
        return _other_script(sample) if in_latin_words < 0.5 * high and high >= 8 else latin
    return _other_script(sample) or ("cp1252" if high < 8 else None)


def _fit(sample: bytes, code_page: str) -> float:
    """The share of the non-ASCII characters that the best-fitting language explains."""
    text = sample.decode(code_page, "replace")
    counts = Counter(re.findall(r"[^\0-\x7f]", text))
    # A capital or an opening quote inside a lower-case word is a letter from some other code page.
    misplaced = sum(
        found.isupper() or found in "‘‚“”„«»–€£°§©®™×½•"
        for found in re.findall(r"(?<=[a-z])[^\0-\x7f](?=[a-z])", text)
    )
    explained = max(
        sum(counts[letter] for letter in set(alphabet + alphabet.upper() + _PUNCTUATION))
        for alphabet in _ALPHABETS[code_page]
    )
    return (explained - misplaced) / max(counts.total(), 1)


def _other_script(sample: bytes) -> str | None:
    from charset_normalizer import from_bytes

    # File names and other ASCII columns would drown the words that matter.
    words = b" ".join(re.findall(rb"[\x80-\xff][\x40-\x7b\x7d-\xff]*", sample))
    best = from_bytes(words, cp_isolation=_OTHER_SCRIPTS, preemptive_behaviour=False).best()
    return best.encoding if best else None
