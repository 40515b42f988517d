"""A Kaldi data directory: wav.scp and text, and the files that tell speakers, spans and so on."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from surefit.core.problems import Problem, refuse
from surefit.core.textfile import Warn
from surefit.data.speech.listing import Listing, Query, Row, Splits, empty_text, keyed_lines
from surefit.data.speech.times import bad_times, parse_seconds

_FILES = ("wav.scp", "text", "utt2spk", "segments", "utt2lang", "reco2file_and_channel")
_LETTER_OF = {str(number): letter for number, letter in enumerate("ABCDEFGH")}
_Entry = tuple[int, str, Problem | None]


def splits(source: Path, query: Query) -> Splits:
    folder = source.parent if source.name in _FILES and source.is_file() else source
    if not (folder / "wav.scp").is_file():
        return {}
    files = [folder / name for name in _FILES if (folder / name).is_file()]
    return {"any": Listing(folder, files, lambda warn: _rows(folder, query, warn))}


def _rows(folder: Path, query: Query, warn: Warn) -> Iterator[Row]:
    """A row for each line of `segments`, or else of `wav.scp`; then one for each text that has no audio."""
    query.require_only_transcripts(folder, "a Kaldi data directory")
    scp, text, utt2spk, segments, utt2lang, _ = (folder / name for name in _FILES)
    if not text.is_file():
        fix = "Add it, with a line `ID TRANSCRIPT` for each utterance."
        raise refuse("data-path-missing", text, "the Kaldi data directory has no file named text", fix)
    texts = _by_id(text, query, warn)
    speakers, languages = _names(utt2spk, query, warn), _names(utt2lang, query, warn)
    channels = recording_channels(folder, query, warn)
    listed = segments if segments.is_file() else scp
    recordings = _by_id(scp, query, warn) if listed == segments else {}
    for line, key, value, problem in keyed_lines(listed, query, warn):
        channel = channels.get(value.split()[0] if listed == segments and value else key, "")
        row = Row(
            listed,
            line,
            value,
            speaker=speakers.get(key, ""),
            problem=problem,
            channel=channel,
            language=languages.get(key, ""),
        )
        row = _segment(row, recordings) if listed == segments else _recording(row, scp, line)
        if key in texts:
            text_line, transcript, problem = texts.pop(key)
            problem = problem or (None if transcript else empty_text(f"{text}:{text_line}", "transcript"))
            yield row._replace(transcript=transcript, problem=row.problem or problem)
        else:
            problem = _unmatched(f"{listed}:{line}", f"{key} has no line of its own in text")
            yield row._replace(problem=row.problem or problem)
    for key, (line, transcript, problem) in texts.items():
        problem = problem or _unmatched(f"{text}:{line}", f"{key} is not in {listed.name}")
        yield Row(text, line, transcript=transcript, problem=problem)


def recording_channels(folder: Path, query: Query, warn: Warn) -> dict[str, str]:
    """From lines `RECORDING FILE CHANNEL`. Channels are A and B, or in NIST's files 1 and 2."""
    listed = _names(folder / "reco2file_and_channel", query, warn)
    channels = {key: rest.split()[-1] for key, rest in listed.items() if len(rest.split()) > 1}
    letters = {} if "0" in channels.values() else {str(int(n) + 1): _LETTER_OF[n] for n in _LETTER_OF}
    return {key: letters.get(channel, channel) for key, channel in channels.items()}


def _names(file: Path, query: Query, warn: Warn) -> dict[str, str]:
    lines = keyed_lines(file, query, warn) if file.is_file() else ()
    return {key: sys.intern(name) for _, key, name, bad in lines if not bad}


def _by_id(file: Path, query: Query, warn: Warn) -> dict[str, _Entry]:
    found: dict[str, _Entry] = {}
    for line, key, value, problem in keyed_lines(file, query, warn):
        if key in found and found[key][1] != value:
            problem = _unmatched(f"{file}:{line}", f"{key} is also on line {found[key][0]}")
        found[key] = (line, value, problem)
    return found


def _recording(row: Row, scp: Path, line: int) -> Row:
    if row.path.endswith("|"):
        id, cause = "kaldi-pipe", "this entry is a command, and surefit never runs commands from a file"
    elif re.search(r"\.ark:\d+$", row.path):
        id, cause = "audio-unreadable", "this entry points into a Kaldi archive, which cannot be read"
    else:
        return row
    fix = (
        "Put the audio file's own path in wav.scp, and any channel in reco2file_and_channel. "
        "Any rate and any usual format will do."
    )
    return row._replace(path="", problem=Problem(id, f"{scp}:{line}", cause, fix))


def _segment(row: Row, recordings: dict[str, _Entry]) -> Row:
    where = f"{row.file}:{row.line}"
    fields = row.path.split()
    row = row._replace(path="")
    try:
        if len(fields) == 4:  # Kaldi counts this channel from 0.
            row = row._replace(channel=_LETTER_OF[fields.pop()])
        recording, start_text, end_text = fields
        start = parse_seconds(start_text)
        duration = None if re.fullmatch(r"-1(\.0*)?", end_text) else parse_seconds(end_text) - start
    except (ValueError, KeyError):
        return row._replace(
            problem=row.problem or bad_times(where, "expected `UTTERANCE RECORDING START END`")
        )
    if duration is not None and duration <= 0:
        return row._replace(problem=bad_times(where, "the segment's end is not after its start"))
    if recording not in recordings:
        return row._replace(problem=_unmatched(where, f"{recording} is not in wav.scp"))
    line, path, problem = recordings[recording]
    row = row._replace(path=path, offset=start, duration=duration, problem=row.problem or problem)
    return _recording(row, row.file.with_name("wav.scp"), line)


def _unmatched(where: str, cause: str) -> Problem:
    return Problem("kaldi-id-unmatched", where, cause, "Give each id exactly one line in each file.")
