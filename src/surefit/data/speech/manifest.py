"""Tables of clips: the names that their columns go by, and what their cells mean."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from surefit.core.problems import Problem, SurefitError, warning
from surefit.core.textfile import Warn
from surefit.data.speech.listing import Listing, Query, Row, split_named
from surefit.data.speech.locate import is_audio
from surefit.data.speech.times import bad_times, parse_seconds
from surefit.data.table import Column, Headerless, read_table
from surefit.data.table.columns import ADD_A_HEADER
from surefit.data.table.contents import transcript_columns

_PATH = """audio_filepath audio_path audio_file audio_filename wav_filename wav_path wav_file file_path
    file_name audio wav file clip recording sound_file mp3 flac"""
_TRANSCRIPT = """text sentence transcription src_text wrd words transcripts normalized_text raw_transcription
    source_text source_sentence txt annotation label"""
_NORMALISED = tuple(
    "_".join(words[::order])
    for words in product(
        ("normalized", "normalised", "norm", "spoken", "verbalized", "verbalised", "expanded"),
        ("text", "transcript", "transcription", "sentence", "form"),
    )
    for order in (1, -1)
)
_FLAGS = ("true", "false", "yes", "no", "0", "1")
_TRANSLATION = "tgt_text target_text translated_text target_sentence target tgt"
_SPEAKER = "speaker_id speaker_name spk_id spk client_id voice"
_CHANNEL = "audio_channel channel_selector channel_index channel_idx channel_number channel_id chan"
_LANGUAGE = """lang locale language_code lang_code spoken_language audio_language source_language source_lang
    src_language src_lang language_name lang_name language_id lang_id iso_code"""
_TIMES = {
    "start": "start offset begin start_time begin_time onset tmin",
    "end": "end stop end_time stop_time tmax",
    "duration": "duration dur",
}
_IN_SECONDS = ("", "s", "sec", "secs", "seconds", "ss.msec", "hh:mm:ss.ms")
_IN_MILLISECONDS = ("ms", "msec", "milliseconds")
COVOST = re.compile(r"covost_v2\.([^._]+)_([^.]+)\.(train|dev|test)\.tsv")


def manifest(path: Path, query: Query) -> Listing:
    covost = COVOST.fullmatch(path.name)
    langs = covost.group(1, 2) if covost else ()
    return Listing(
        path, [path], lambda warn: manifest_rows(path, query, warn), langs=langs, keys=("data.columns",)
    )


def manifest_rows(path: Path, query: Query, warn: Warn) -> Iterator[Row]:
    try:
        yield from _rows(path, query, warn)
    except SurefitError as error:
        if error.problems[0].fix.startswith(ADD_A_HEADER):
            fix = f"{error.problems[0].fix} Or say which is which, as in data.columns.transcript=NAME."
            raise SurefitError(replace(error.problems[0], fix=fix)) from None
        raise


def _rows(path: Path, query: Query, warn: Warn) -> Iterator[Row]:
    headerless = numbered(query.columns) or (None if query.columns else partial(_name_columns, path, warn))
    table = read_table(
        path, columns(query.need, query.columns), query.encoding, headerless=headerless, warn=warn
    )
    splits: set[str] = set()
    for line, cells in table:
        if not isinstance(cells, Problem) and (split := cells.get("split")) and len(splits) < 10:
            splits.add(split)
        yield row_of(path, line, cells)
    if len({split_named(split) for split in splits} - {None}) > 1:
        cause = f"every row is used, though the split column holds {', '.join(sorted(splits))[:100]}"
        warn(warning("table-columns", path, cause, "Save each split as a table of its own."))


def row_of(path: Path, line: int, cells: dict[str, str] | Problem) -> Row:
    if isinstance(cells, Problem):
        return Row(path, line, problem=cells)
    transcript, unnormalised = cells.get("transcript") or cells.get("raw_text", ""), ""
    # A column named just `normalized` may only say whether the text is.
    if (spoken := cells.get("normalised")) and spoken != transcript and spoken.lower() not in _FLAGS:
        transcript, unnormalised = spoken, transcript
    texts = (transcript, cells.get("translation", ""), cells.get("speaker", ""))
    channel, language = cells.get("channel", ""), cells.get("language", "")
    try:
        return Row(path, line, cells["path"], *texts, *_span(cells), None, channel, language, unnormalised)
    except ValueError as error:
        return Row(path, line, "", *texts, problem=bad_times(f"{path}:{line}", str(error)))


def columns(need: Sequence[str], given: Sequence[tuple[str, str]] = ()) -> list[Column]:
    """`given` are the headers that data.columns names. No other column may replace one of them."""
    headers = dict(given)
    replacing = {"normalised" if name == "transcript" else f"{name}_ms" for name in headers}
    usual = (column for column in _usual_columns(need) if column.name not in replacing)
    return [
        replace(each, required=True, only=headers[each.name]) if each.name in headers else each
        for each in usual
    ]


def numbered(given: Sequence[tuple[str, str]]) -> Headerless | None:
    """For a table without a header, whose columns are given by their numbers, from 1."""
    if not given or not all(header.isdecimal() for _, header in given):
        return None
    names = {int(header[:9]) - 1: name for name, header in given}
    return lambda rows: [names.get(place) for place in range(len(rows[0]))]


def _usual_columns(need: Sequence[str]) -> list[Column]:
    # fairseq calls whatever is to be predicted tgt_text.
    target = () if "translation" in need else ("tgt_text", "target_text")
    return [
        Column("path", (*_PATH.split(), "utt_id", "utterance_id", "id", "name")),
        Column("transcript", (*_TRANSCRIPT.split(), *target, *_NORMALISED), "transcript" in need),
        Column("normalised", (*_NORMALISED, "normalized", "spoken"), False),
        Column("translation", tuple(_TRANSLATION.split()), "translation" in need),
        Column("speaker", tuple(_SPEAKER.split()), "speaker" in need),
        Column("channel", tuple(_CHANNEL.split()), False, takes_lists=True),
        Column("language", tuple(_LANGUAGE.split()), False, takes_lists=True),
        Column("split", ("set", "subset", "partition"), False),
        *(
            Column(name + suffix, tuple(word + unit for word in words.split() for unit in units), False)
            for name, words in _TIMES.items()
            for suffix, units in (("", _IN_SECONDS), ("_ms", _IN_MILLISECONDS))
        ),
    ]


def _span(cells: dict[str, str]) -> tuple[float | None, float | None]:
    start, end = _time(cells, "start"), _time(cells, "end")
    if end is not None:
        if start is None and ("start" in cells or "start_ms" in cells):
            raise ValueError("the clip has an end but no start")
        start = start or 0.0
        if end <= start:
            raise ValueError(f"the clip ends at {end:g} s, which is not after its start at {start:g} s")
        return start, end - start
    try:
        duration = _time(cells, "duration")
    except ValueError:
        if start is None:
            return None, None
        raise
    if duration == 0 and start is not None:
        raise ValueError("the clip's duration is 0")
    return start, duration


def _time(cells: dict[str, str], name: str) -> float | None:
    if text := cells.get(name):
        scale = 1.0
    elif text := cells.get(name + "_ms"):
        scale = 1.0 if text.lower().endswith(("s", "sec")) or ":" in text else 0.001  # Its own unit wins.
        if re.fullmatch(r"\d{1,3},\d{3}", text):
            raise ValueError(f"the comma in the {name}, {text} ms, could mark thousands or decimals")
    else:
        return None
    if text.lower() in ("nan", "na", "n/a", "none", "null") or (name != "start" and text in ("-1", "-1.0")):
        return None
    try:
        return parse_seconds(text) * scale
    except ValueError:
        raise ValueError(f"the {name}, {text[:40]!r}, is not a time") from None


def _name_columns(file: Path, warn: Warn, rows: list[list[str]]) -> list[str | None] | None:
    """Name the columns of a table without a header, unless they could be read in more than one way."""
    table = list(zip(*rows, strict=True))
    files = [place for place, cells in enumerate(table) if _all_alike(cells, is_audio)]
    bare_ids = not files and _all_alike(table[0], _is_id) and 2 * len(set(table[0])) > len(rows)
    if len(files) != 1 and not bare_ids:
        return None
    path = files[0] if files else 0
    others = [place for place, cells in enumerate(table) if place != path and any(cells)]
    if not others or not (texts := transcript_columns([table[place] for place in others])):
        return None
    names = {path: "path", **dict(zip(others, texts, strict=True))}
    if unused := [repr(rows[0][place][:30]) for place in others if not names[place]]:
        transcript = rows[0][others[texts.index("transcript")]]
        cause = (
            f"there is no header, so the first row is read with {transcript[:40]!r} as its transcript, "
            f"and without {', '.join(unused[:5])}"
        )
        warn(warning("table-columns", file, cause, "To be sure, or to name the speakers, add a header row."))
    return [names.get(place) for place in range(len(table))]


def _all_alike(cells: Sequence[str], test: Callable[[str], bool]) -> bool:
    """Most cells pass, and so does the first, which would otherwise be a header in unknown words."""
    return test(cells[0]) and 2 * sum(map(test, cells)) > len(cells)


def _is_id(cell: str) -> bool:
    return re.fullmatch(r"[\w./\\-]{1,200}", cell) is not None and any(map(str.isdigit, cell))
