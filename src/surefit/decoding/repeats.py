"""Noticing that a decoder is going round in a loop."""

import re

# People repeat a word or a phrase too, but hardly this often.
_LOOP = re.compile(r"(.{2,80}?)\1{4,}")
_SHORTEST = 30
LOOP_TOKENS = 64
"""A decoder that has gone round for so many tokens hardly ever gets out."""


def find_loop(text: str) -> str | None:
    """What is repeated, if anything is."""
    loops = (match[1].strip() for match in _LOOP.finditer(f"{text} ") if len(match[0]) >= _SHORTEST)
    return next(loops, None)


def is_a_loop(tokens: list[int]) -> bool:
    return any(tokens[period:] == tokens[:-period] for period in range(1, len(tokens) // 3 + 1))


def before_the_loop(tokens: list[int]) -> list[int]:
    """For an output that was cut off inside a loop: all up to the end of the first round."""
    ends = [len(tokens)]
    for period in range(1, len(tokens) // 3 + 1):
        start = len(tokens) - period
        while start and tokens[start - 1] == tokens[start - 1 + period]:
            start -= 1
        if len(tokens) - start >= max(3 * period, 8):
            ends.append(start + period)
    return tokens[: min(ends)]
