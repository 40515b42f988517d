"""The forms in which parallel text and documents are saved. To add one, write its file and list it here.

A format is a function that takes a source and a `Query`, and returns what reads one direction's `Part`, or
None if the source is not of its kind. A translation memory only yields its units. A document hands its
segments to a `Job`, and returns itself translated.
"""

from collections.abc import Callable
from pathlib import Path

from surefit.data.text.archives import suffix_of
from surefit.data.text.corpus import PartReader, Query
from surefit.data.text.files import MEMORY_SUFFIXES, Source
from surefit.data.text.formats import html, line_files, markdown, po, subtitles, tables, tmx, xliff
from surefit.data.text.memories import Units, memory_reader
from surefit.data.text.segments import Job

MEMORIES: dict[str, Units] = dict.fromkeys(MEMORY_SUFFIXES, xliff.units) | {
    ".tmx": tmx.units,
    ".po": po.units,
}
DOCUMENTS: dict[str, Callable[[Path, Job], bytes]] = {
    **dict.fromkeys((".md", ".markdown"), markdown.translate),
    **dict.fromkeys((".html", ".htm", ".xhtml"), html.translate),
    **dict.fromkeys((".srt", ".vtt"), subtitles.translate),
    **dict.fromkeys((".po", ".pot"), po.translate),
    **dict.fromkeys((".xlf", ".xliff"), xliff.translate),
}


def _memory(source: Source, query: Query) -> PartReader | None:
    if isinstance(source, list) and len(source) == 1 and (units := MEMORIES.get(suffix_of(source[0]))):
        return memory_reader(source[0], units, query)
    return None


FORMATS: list[Callable[[Source, Query], PartReader | None]] = [_memory, tables.reader, line_files.reader]
"""The first that recognises a source reads it. The last takes any."""
