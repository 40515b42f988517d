"""The numbers that a job reports as it trains, from `name: value` pairs and from tables."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from surefit.logs.errors import code_word
from surefit.logs.log import Log
from surefit.logs.success import success_row

_STEPS_THAT_SHOW_SURVIVAL = 5
_NUMBER = r"[-+]?(?:(?:\d{1,12}(?:\.\d{1,20})?|\.\d{1,20})(?:e[-+]?\d{1,3})?|nan|inf(?:inity)?)(?![a-z\d])"
_VALUE = rf"(?: is| was| became| to| reached)?[ \t:=(]{{1,8}}(?:tensor\()?(?P<value>{_NUMBER})"
_LOSS_PARTS = "ctc|att|avg|gen|disc|mel|kl|box|bbox|cls|total|step|epoch|value|mean|all|[gd]|\\d"
# Each begins with plain letters, which makes the search fast. Underscores are gone from the text.
_NAMES = {
    "loss": (rf"loss(?:/[a-z/]{{1,20}}|{_LOSS_PARTS})?",),
    "wer": ("wer", "word error rate"),
    "cer": ("cer(?:ctc)?", "uer"),
    "lr": ("lr", "learning ?rate"),
    "gradient": ("grad ?norm", "gnorm"),
    "scale": ("loss ?scale", "gradscale", "reducing to"),
}
_NOT_A_READING = re.compile(r"best|min|max|lowest|init|prev|clip|threshold|target|\b(if|when|no|whether) $")
_RATE_PREFIX = re.compile(r"(.*[ /]|(train|training|val|valid|validation|eval|dev|test|avg|raw|batch|ctc)*)")
_HEADER = re.compile(r"(?:training|validation|train|valid|val|eval) ?loss\b[^\n\d]*$", re.MULTILINE)
_TWO_WORDS = re.compile(r"\b(training|validation|train|valid|val|eval|no) (loss|wer|cer|log)\b")
_YOLO_STEP = re.compile(r"/\d{1,6} {1,12}[\d.]{1,8}g {1,12}\d")
_CELL = re.compile(r"[^\s|,]+")


@dataclass(frozen=True)
class Reading:
    row: int
    name: str
    """As in `evalloss`."""
    value: float


class Readings:
    def __init__(self, log: Log) -> None:
        self._found: dict[str, list[Reading]] = {
            measure: [reading for name in names for reading in _pairs(log, measure, name)]
            for measure, names in _NAMES.items()
        }
        for reading in _tables(log):
            for measure in ("loss", "wer", "cer"):
                if reading.name.endswith(measure):
                    self._found[measure].append(reading)
        for readings in self._found.values():
            readings.sort(key=lambda reading: reading.row)
        unnamed = {log.row_of_plain(found.start()) for found in _YOLO_STEP.finditer(log.plain)}
        self.step_rows = sorted(unnamed.union(reading.row for reading in self._found["loss"]))
        """The rows that show training under way."""
        self.success_row = success_row(log)
        thread = log.plain.rfind("exception in thread")
        self._thread_died = log.row_of_plain(thread) if thread >= 0 else len(log.rows)

    def of(self, measure: str) -> list[Reading]:
        return self._found[measure]

    def steps_after(self, row: int) -> int:
        return len(self.step_rows) - bisect_right(self.step_rows, row)

    def survived(self, row: int) -> bool:
        return self.steps_after(row) >= _STEPS_THAT_SHOW_SURVIVAL or self._is_in_a_side_thread(row)

    def _is_in_a_side_thread(self, row: int) -> bool:
        """Such a thread's end is harmless if the job then says that it is done."""
        return self._thread_died < row < self.success_row

    def series(self, measure: str) -> list[list[Reading]]:
        by_name: dict[str, list[Reading]] = {}
        for reading in self._found[measure]:
            by_name.setdefault(reading.name, []).append(reading)
        return list(by_name.values())


def _pairs(log: Log, measure: str, name: str) -> Iterator[Reading]:
    for found in re.finditer(f"(?P<name>{name}){_VALUE}", log.plain):
        before = log.plain[max(found.start() - 30, 0) : found.start()]
        # The word that the name is joined to, or follows.
        word_start = len(before.removesuffix(" ").rstrip("abcdefghijklmnopqrstuvwxyz/"))
        qualifier = before[word_start:].lstrip()
        if _NOT_A_READING.search(qualifier):
            continue
        if measure in ("wer", "cer") and not _RATE_PREFIX.fullmatch(qualifier):  # power, lower, tracer
            continue
        row, value = log.row_of_plain(found.start()), float(found["value"])
        if math.isfinite(value) or not code_word(log.rows[row]):
            yield Reading(row, qualifier + found["name"], value)


def _tables(log: Log) -> Iterator[Reading]:
    for header in {log.row_of_plain(found.start()) for found in _HEADER.finditer(log.plain)}:
        names = _cells(log.plain_rows[header])
        for row in range(header + 1, len(log.rows)):
            cells = _cells(log.plain_rows[row])
            if not cells or not cells[0].strip("-:"):  # Markdown's rule under the header.
                continue
            if not cells[0].replace(".", "").isdecimal():
                break
            for name, cell in zip(names, cells, strict=False):
                if re.fullmatch(_NUMBER, cell):
                    yield Reading(row, name, float(cell))


def _cells(row: str) -> list[str]:
    return _CELL.findall(_TWO_WORDS.sub(r"\1\2", row))
