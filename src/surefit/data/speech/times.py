"""Times as tables and segment lists write them."""

import re
import unicodedata

from surefit.core.problems import Problem

_PLAIN_NUMBER = re.compile(r"\+?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?")


def parse_seconds(text: str) -> float:
    """Seconds in "62.5", "62,5", "62.5 s", "62500 ms" or "0:01:02.5". Raises ValueError."""
    text = "".join(unicodedata.normalize("NFKC", text[:64]).lower().split()).replace("٫", ".")
    scale = 0.001 if text.endswith("ms") else 1
    text = re.sub(r"(ms|sec|s)$|['’]", "", text)
    if "," in text and "." in text:
        text = text.replace(min(",.", key=text.index), "")
    parts = text.replace(",", ".").split(":")
    if len(parts) > 3 or not all(map(_PLAIN_NUMBER.fullmatch, parts)):
        raise ValueError(text)
    seconds = scale * sum(float(part) * 60**place for place, part in enumerate(reversed(parts)))
    if seconds > 1e12:
        raise ValueError(text)
    return seconds


def bad_times(where: str, cause: str) -> Problem:
    return Problem(
        "audio-span-invalid", where, cause, "Give seconds from the start of the file, such as 12.5."
    )
