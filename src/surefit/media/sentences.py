"""Where sentences end, in any script, and which full stops end only an abbreviation."""

from itertools import pairwise

import regex


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Something always follows these.
_NEVER_LAST = _words("e.g i.e vs cf viz approx z.b bzw vgl ggf bspw p.ej mr mrs mx messrs mme mlle sra srta")
_SHORTENED = _words("""
    dr drs prof profs assoc asst rev revd fr sr jr st mt ft gen col lt sgt cpl pvt capt cpt cmdr cdr adm maj
    brig gov sen rep pres supt insp det hon rt esq atty amb msgr mgr dept univ co engr adv sec prin assn
    inst bros ave blvd rd est govt ph.d dra dña ud uds lic ing dipl dott sig avv hr hrn frl ca evtl inkl sog
    smt shri sh डॉ प्रो श्री проф акад доц тов им ул др
""")
_SELDOM_INSIDE = _words("etc usw al inc ltd corp hmm hm mm shh pst psst tsk brr grr lbs oz min hrs")
_BEFORE_A_NUMBER = _words("""
    no nos nr fig figs eq vol ch chap sec art pp para ref tel ext op rs abs abb jan feb mar apr jun jul aug
    sep sept oct nov dec mon tue wed thu fri sat sun
""")
_OPENS_A_SENTENCE = _words("""
    the a he she it they we i you this that these those there then but and so his her their our my its what
    who why how when where if in on at as after now yes der die das er sie es wir ich el la los le les il
    elle an ein eine einer two three some several zwei drei
""")
_LOOKS_SHORTENED = regex.compile(r"\p{Lu}|(\p{L}\.)+\p{L}|[B-DF-HJ-NP-TV-XZ][b-df-hj-np-tv-xz]+")
"""An initial, letters with stops between them, or a name without a vowel."""
_EDGE_MARKS = regex.compile(r"^\W+|\W+$")


_CLOSERS = r"""[\p{Pe}\p{Pf}\p{Pi}"']*+"""
# Only some marks need a space after them: a full stop is also inside numbers and addresses.
_ENDING = regex.compile(
    rf"(?<![.!?…])[.!?…]++{_CLOSERS}(?:\s[»›])?+(?P<gap>\s++)"
    rf"|[[\p{{STerm}}།༎។៕]--[.!?․﹒．]]++[\p{{Pe}}\p{{Pf}}]*+(?P<gap>\s*+)"
    rf"|(?<=[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}])[!?．]++(?P<gap>)(?=\p{{L}})"
    rf"|(?<=\p{{Greek}});(?P<gap>\s++)",
    regex.V1,
)
_CONTEXT = 40


def sentence_starts(text: str) -> list[int]:
    """Where each sentence but the first begins."""
    starts, has_capitals = [0], text != text.lower()
    for ending in _ENDING.finditer(text):
        stop, start = ending.span("gap")
        if start == len(text):
            break
        word = text[max(stop - _CONTEXT, starts[-1]) : stop].rsplit(maxsplit=1)[-1]
        following = text[start : start + _CONTEXT].split(maxsplit=1)[0]
        goes_on = has_capitals and following[0].islower() and word[-1] not in "。！？।॥"
        is_ordinal = regex.fullmatch(r"\d\d?\.", word) and following.lower() not in _OPENS_A_SENTENCE
        is_quoted = word[-1] in "」』" and following[0] in "とっ"
        if not (goes_on or is_ordinal or is_quoted or is_abbreviation(word, following)):
            starts.append(start)
    return starts[1:]


def split_sentences(text: str) -> list[str]:
    return [text[start:end].strip() for start, end in pairwise([0, *sentence_starts(text), len(text)])]


def is_abbreviation(word: str, following: str) -> bool:
    """For a word that ends in a full stop: whether its sentence goes on with the word `following`."""
    written = _EDGE_MARKS.sub("", word)
    if not word.endswith(".") or word.endswith(".."):
        return False
    if (short := written.lower()) in _SELDOM_INSIDE:
        return following[:1].islower()
    if (
        written in ("Ms", "MS")
        or short in _NEVER_LAST
        or (short in _BEFORE_A_NUMBER and following[:1].isdigit())
    ):
        return True
    if following[:1].islower():
        return short in _SHORTENED or short in _BEFORE_A_NUMBER or "." in short
    is_short = short in _SHORTENED or (written != "I" and bool(_LOOKS_SHORTENED.fullmatch(written)))
    opens = following.rstrip(",:").lstrip("\"'“‘(").lower() in _OPENS_A_SENTENCE
    return is_short and not opens
