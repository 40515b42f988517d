"""One set of checks on text, for every task that has any. They only warn: no text is changed.

    checks = TextChecks(transcripts=True, normalise=settings.normalise)
    checks.add(rows, texts)  # Once for each block.
    problems = checks.warnings(corpus.where)

There is at most one warning for each sign, however many rows show it. Rows are searched in blocks, with
patterns that start with a rare character, so sound text costs little.
"""

import html
import re
import unicodedata
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

from surefit.core.problems import Problem, warning
from surefit.core.units import counted
from surefit.data.letters import LetterCounts, mixed_scripts, mojibake, show_letter

Where = Callable[[int], str]
Find = Callable[[str], Iterable[tuple[int, str]]]
"""Given rows with line ends between them: the position of each find in order, and the text to show."""

_BLOCK_ROWS = 2000
_MOST_ROWS = 10_000
"""A sign is looked for no further once so many rows show it."""
_SHOWN = 3


@dataclass(frozen=True)
class _Sign:
    id: str
    cause: str
    fix: str
    find: Find
    least_repeats: int = 1
    """How many rows must show the same thing."""


def _finder(*patterns: str, confirm: Callable[[str], object] = bool) -> Find:
    # Apart, each pattern skips ahead to its first character, which is many times faster.
    compiled = [re.compile(pattern, re.MULTILINE) for pattern in patterns]

    def find(text: str) -> Iterator[tuple[int, str]]:
        found = (match for pattern in compiled for match in pattern.finditer(text) if confirm(match[0]))
        for start, end in sorted(match.span() for match in found):
            yield start, _words_at(text, start, end)

    return find


def _words_at(text: str, start: int, end: int) -> str:
    before, after = text[max(start - 20, 0) : start], text[end : end + 20]
    return (re.split(r"\s", before)[-1] + text[start:end] + re.split(r"\s", after)[0]).strip()


def _in_words(find: Callable[[str], Iterable[int]]) -> Find:
    return lambda text: ((at, _words_at(text, at, at + 1)) for at in find(text))


_ALTERED, _MARKUP = "text-altered", "text-markup"
_SIGNS = (
    _Sign(
        _ALTERED,
        "an earlier tool cut the text into subwords, and its marks count as text",
        "Give the text as it was before that tool: the model has its own tokenizer.",
        _finder(
            r"@@(?<=[^\s@]@@)(?= |$)",
            r"@(?<= @)[-,.]@(?= )",
            r"▁(?=\w)",
            r"##(?<=\S ##)(?=[^\W\d_])",
            r"</w>(?= |$)",
            r"Ġ\w+ Ġ\w+ Ġ",
            "￭",
        ),
    ),
    _Sign(
        _ALTERED,
        "the text has HTML's or a tokeniser's escapes, which count as text",
        "Replace each with its character, as Python's html.unescape does.",
        _finder(
            r"& ?(?:#\d{2,7}|#x[\dA-Fa-f]{2,6}|[A-Za-z]{2,8}\d{0,2});",
            r"& (?:amp|quot|apos|lt|gt|# ?\d{2,4}) ;",
            r"-[LR][RSC]B-",
            confirm=lambda found: found[0] == "-" or html.unescape(found.replace(" ", ""))[-1:] != ";",
        ),
    ),
    _Sign(
        _ALTERED,
        "the text has backslash escapes, which count as text",
        "Export it again, with the characters themselves. JSON must be decoded, not copied.",
        _finder(
            r"\\(?:u[\dA-Fa-f]{4}|x[\dA-Fa-f]{2}|[\"'](?=\w)|(?<=[\w.,!?]\\)[\"'])",
            # Not in a Windows path or a LaTeX command.
            r"\\(?:(?<=[\w.,!?;]\\)[nrt](?![\w-]*(?:\\[^nrt]|\.[a-z]))|(?<![\w:\\]\\)n(?![a-z]))",
            r"_x00[\dA-F]{2}_",
        ),
    ),
    _Sign(
        _ALTERED,
        "the text was once decoded with the wrong encoding",
        "Export it again from its source as UTF-8, or repair it with ftfy. Check data.encoding if it is set.",
        _in_words(mojibake),
    ),
    _Sign(
        _ALTERED,
        "an earlier tool replaced letters that it could not decode with U+FFFD",
        "Export the text again from its source as UTF-8, or retype those letters.",
        _finder("\ufffd"),
    ),
    _Sign(
        _ALTERED,
        "the text has a terminal's colour codes, which count as text",
        "Save it again with colours turned off.",
        _finder(r"\x1b\["),
    ),
    _Sign(
        "text-mixed-scripts",
        "a word has letters of two scripts, which may look alike but are different to a model",
        "Retype the word in one script.",
        _in_words(mixed_scripts),
    ),
)
_SOUNDS = """laugh applau music nois cough breath sigh silen pause inaudible unintelligible unclear crosstalk
    hesitat sneez cheer chuckl"""
_MARKUP_CAUSE = "the transcripts have markup, which is spelt and scored as if it were spoken"
_MARKUP_FIX = "Remove the tags, or the rows in which they stand for speech."
_TRANSCRIPT_SIGNS = (
    _Sign(
        _MARKUP,
        _MARKUP_CAUSE,
        _MARKUP_FIX,
        _finder(
            r"\[[^\[\]\n]{1,40}\]",
            r"<[^\s<>][^<>\n]{0,40}>",
            r"\{[^{}\n]{1,40}\}",
            r"\(\([^()\n]{0,40}\)\)",
            rf"\((?i:(?:\w+ )?(?:{'|'.join(_SOUNDS.split())})\w*)\)",
            r"\*(?<!\S\*)\w[\w ]{1,20}\*(?!\w)",
            r"\+\+\w{2,20}\+\+",
            r"&=\w",
            r"%(?<!\S%)[A-Za-z]{2}",
            *(rf"{word}(?<!\w{word})(?!\w)" for word in ("xxx", "XXX", "yyy")),
            "♪",
        ),
    ),
    # In any language, a tag comes again and again, which an aside does not.
    _Sign(_MARKUP, _MARKUP_CAUSE, _MARKUP_FIX, _finder(r"\([^\W\d][^\s()]{2,20}\)"), least_repeats=3),
)
# Hyphens, full stops and commas are left out: they are inside words in ordinary prose too.
_INNER_MARKS = ':?!*_#=~^+"'
_INNER_MARK = re.compile(f"[{re.escape(_INNER_MARKS)}](?<=[^\\s\\d].)(?=[^\\W\\d_])")
_INNER_HYPHEN = re.compile(r"-(?<=[^\s\d-]-)(?=[^\W\d_])")
_USUAL_HYPHENS_A_WORD = 0.1


class TextChecks:
    """Takes one language's texts a block at a time.

    `transcripts` adds the checks for text that is to be spoken. `normalise` is what the task does to a
    transcript, if it drops punctuation.
    """

    def __init__(self, *, transcripts: bool = False, normalise: Callable[[str], str] | None = None) -> None:
        signs = [*_SIGNS, *(_TRANSCRIPT_SIGNS if transcripts else ())]
        self._letters = LetterCounts() if transcripts else None
        self._marks = _LostMarks(lost) if (lost := lost_marks(normalise)) else None
        if self._marks:
            signs += self._marks.signs
        self._found: dict[_Sign, dict[int, str]] = {sign: {} for sign in signs}

    def add(self, places: Sequence[int], texts: Sequence[str]) -> None:
        """A place is any number from which `warnings` can name the row."""
        block = "\n".join(texts)
        ends: list[int] = []

        def place_at(position: int) -> int:
            if not ends:
                ends.extend(accumulate(len(text) + 1 for text in texts))
            return places[bisect(ends, position)]

        for sign, found in self._found.items():
            if len(found) < _MOST_ROWS:
                for position, shown in sign.find(block):
                    found.setdefault(place_at(position), shown)
        if self._letters:
            self._letters.add(block, place_at)
        if self._marks:
            self._marks.count(block)

    def warnings(self, where: Where) -> list[Problem]:
        alike: dict[tuple[str, str, str], dict[int, str]] = {}
        for sign, found in self._found.items():
            counts = Counter(found.values())
            if not self._marks or self._marks.matters(sign):
                kept = {place: shown for place, shown in found.items() if counts[shown] >= sign.least_repeats}
                alike.setdefault((sign.id, sign.cause, sign.fix), {}).update(kept)
        problems = [_summary(*sign, found, where) for sign, found in alike.items() if found]
        if self._letters and (rare := self._letters.rare()):
            listed = [f"{show_letter(letter)} at {where(place)}" for letter, place in islice(rare.items(), 5)]
            rest = f" and {len(rare) - len(listed):,} more" if len(rare) > len(listed) else ""
            cause = f"some letters are too rare to learn, and may be slips: {', '.join(listed)}{rest}"
            fix = "Correct them, or spell them with the language's usual letters."
            problems.append(warning("text-rare-letters", where(min(rare.values())), cause, fix))
        return problems


def check_texts(
    rows: Iterable[tuple[int, str]],
    where: Where,
    *,
    transcripts: bool = False,
    normalise: Callable[[str], str] | None = None,
) -> list[Problem]:
    """The warnings for `rows`, each a place and a text. The options are those of `TextChecks`."""
    checks, rows = TextChecks(transcripts=transcripts, normalise=normalise), iter(rows)
    while block := list(islice(rows, _BLOCK_ROWS)):
        checks.add(*zip(*block, strict=True))
    return checks.warnings(where)


def lost_marks(normalise: Callable[[str], str] | None) -> str:
    """The marks that `normalise` turns into spaces inside a word. The checks depend on nothing else of it."""
    return "".join(mark for mark in f"{_INNER_MARKS}-" if normalise and " " in normalise(f"a{mark}a"))


def _summary(id: str, cause: str, fix: str, found: dict[int, str], where: Where) -> Problem:
    places = sorted(found)
    examples = ", ".join(map(repr, islice(dict.fromkeys(found[place] for place in places), _SHOWN)))
    count = f"{_MOST_ROWS:,} rows or more" if len(places) >= _MOST_ROWS else counted(len(places), "row")
    others = f", also at {' and '.join(map(where, places[1:_SHOWN]))}" if len(places) > 1 else ""
    return warning(id, where(places[0]), f"{cause}: {examples} ({count}{others})", fix)


class _LostMarks:
    """Marks inside words that normalising turns into spaces, though some orthographies spell with them."""

    def __init__(self, lost: str) -> None:
        self._lost = lost
        self._hyphens = self._words = 0
        cause = "marks inside words become spaces, in training and in every score"
        fix = "If they are part of the spelling, list them in text.keep, as in text.keep=':?-'."
        self.signs = [
            _Sign("text-marks-in-words", cause, fix, find) for find in (self._unusual, self._hyphenated)
        ]

    def count(self, block: str) -> None:
        self._hyphens += len(_INNER_HYPHEN.findall(block))
        self._words += block.count(" ") + block.count("\n") + 1

    def matters(self, sign: _Sign) -> bool:
        """Hyphens do only where there are far more of them than in English or French."""
        return sign is not self.signs[1] or self._hyphens > max(_USUAL_HYPHENS_A_WORD * self._words, 2)

    def _unusual(self, text: str) -> Iterator[tuple[int, str]]:
        for match in _INNER_MARK.finditer(text):
            word = _words_at(text, *match.span())
            before, after = text[match.start() - 1], text[match.end()]
            # A capital after the mark, or a Chinese character, begins a new word.
            begins_word = (before.islower() and after.isupper()) or after >= "\u3040"
            is_inner = before.isalpha() or unicodedata.category(before)[0] == "M"
            lost = match[0] in self._lost or ("-" in self._lost and _INNER_HYPHEN.search(word))
            if is_inner and lost and not begins_word:
                yield match.start(), word

    def _hyphenated(self, text: str) -> Iterator[tuple[int, str]]:
        for match in _INNER_HYPHEN.finditer(text) if "-" in self._lost else ():
            yield match.start(), _words_at(text, *match.span())
