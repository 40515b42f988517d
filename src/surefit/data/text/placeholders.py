"""What must not be translated, though it stands in plain text: placeholders, addresses and stray tags."""

from collections.abc import Iterator

import regex

from surefit.data.text.segments import Mark, Piece

_NAME = r"[\w.-]{1,80}"
_WORDS = (
    r"(?:https?|ftp)://(?:[^\s<>\"()]|\([^\s()]{0,200}\)){1,2000}(?<![.,;:!?'»”])",
    r"www\.[^\s<>\"()]{3,2000}(?<![.,;:!?'»”])",
    r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+",
    r"\{\{[^{}]{1,200}\}\}|\{%[^{}]{1,200}%\}",
    r"[$%#]?\{[^{}\s]{0,100}\}|\{\s?\$?\w{1,80}(?:,[\w ,:]{1,80}|\s)\}",
    r"%(?:[a-z]+_\w+|[a-z]{4,80})%(?![\w(])",
    # Not the `% o` of `50% of`, nor `%ig` after a number.
    rf"(?<!\d)%(?:\({_NAME}\)|\d{{1,2}}\$)?[-+#0']{{0,3}}(?:\d{{1,3}}|\*)?(?:\.(?:\d{{1,3}}|\*))?(?:hh?|ll?|[zjtL])?[diuoxXeEfFgGcspra@]",
    r"%%|%L?\d{1,2}(?!\w)",
)
_TAG = r"(?P<tag></?[A-Za-z][\w:-]{0,40}(?:\s[^<>]{0,500})?/?>)"
_CHOICE = r"\{\s*\w{1,80}\s*,\s*(?:plural|select|selectordinal)\s*,"
_PLAIN = regex.compile("|".join([r"(?P<end>\n|\t|(?<=\S)\|(?=\S))", _TAG, *_WORDS]))
# ICU's plurals: each branch is a text of its own.
_BRANCH = r"\s*(?:offset:\d+\s*)?=?\w{1,40}\s*\{"
_WITH_BRANCHES = regex.compile(rf"(?P<end>{_CHOICE}{_BRANCH}|\}}{_BRANCH}|\}})|#|{_PLAIN.pattern}")
_UNNUMBERED = regex.compile(r"%(?![(%{]|L?\d+(?:\$|$))(?!.*%$)|\{(?::[^{}]*)?\}")


def protected(pieces: list[Piece]) -> Iterator[Piece]:
    """The same, with marks for all such things."""
    text = "".join(piece for piece in pieces if isinstance(piece, str))
    pattern = _WITH_BRANCHES if regex.search(_CHOICE, text) else _PLAIN
    for piece in pieces:
        if isinstance(piece, Mark):
            yield piece
            continue
        done = 0
        for found in pattern.finditer(piece):
            yield piece[done : found.start()]
            if found["tag"]:
                yield Mark(found[0], "close" if found[0][1] == "/" else "open", is_text=True)
            else:
                yield Mark(found[0], "break" if found["end"] else "word", is_text=True)
            done = found.end()
        yield piece[done:]


def without_placeholders(output: str, source: str) -> str:
    """A model that has seen some may make up others, which would break the program that fills them in."""
    percentages = {f"%{number}" for number in regex.findall(r"\d+", source)}  # As Turkish writes them.

    def replacement(found: regex.Match[str]) -> str:
        return found[0] if found[0] in percentages else " " if found["end"] else ""

    while (shorter := _PLAIN.sub(replacement, output)) != output:
        output = shorter
    return " ".join(output.split())


def is_known_by_place(mark: Mark) -> bool:
    """Such as `%s` and `{}`, which are filled in in their order."""
    return mark.is_text and bool(_UNNUMBERED.match(mark.raw))
