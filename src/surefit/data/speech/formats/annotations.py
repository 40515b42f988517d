"""ELAN, Praat and subtitle files with their recordings: one file, or a folder of them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from surefit.core.problems import Problem, SurefitError, warning
from surefit.core.textfile import Warn
from surefit.core.units import counted
from surefit.core.written import WrittenFiles
from surefit.data.files import entries
from surefit.data.speech.formats import pairs, tables
from surefit.data.speech.linked_media import Media, MediaFinder, no_media
from surefit.data.speech.listing import Listing, Query, Row, Splits
from surefit.data.speech.tiers import (
    ANNOTATION_SUFFIXES,
    counterparts,
    named_tiers,
    plain_transcript,
    plain_translation,
    read_document,
    which_tier,
)
from surefit.media.annotations import Document, Tier

_OVERLAP = 0.3
"""Seconds for which two speakers must talk at once to be worth a warning."""


def splits(source: Path, query: Query) -> Splits:
    if not source.is_dir():
        return (
            {"any": listing(source, [source], query)} if source.suffix.lower() in ANNOTATION_SUFFIXES else {}
        )
    files, written = entries(source, ANNOTATION_SUFFIXES), WrittenFiles(source)
    corrected = [file for file in files if file.name in written.stamps and not written.is_unedited(file.name)]
    if not files or (
        not (corrected or query.tier or query.translation_tier) and _has_transcripts(source, query)
    ):
        return {}
    return {"any": listing(source, files, query, corrected)}


def _has_transcripts(folder: Path, query: Query) -> bool:
    """In a table, or in text files."""
    found = tables.splits(folder, query)
    with suppress(SurefitError):  # It may be a table of something else.
        if found and ("any" not in found or next(iter(found["any"].rows(lambda _: None)), None)):
            return True
    return bool(pairs.splits(folder, query))


def listing(source: Path, files: Sequence[Path], query: Query, corrected: Sequence[Path] = ()) -> Listing:
    """Of files that differ only in their format, one is read: any that was `corrected`, else the richest."""
    chosen: dict[Path, Path] = {}
    for file in sorted(
        files, key=lambda file: (file not in corrected, ANNOTATION_SUFFIXES.index(file.suffix.lower()))
    ):
        chosen.setdefault(file.with_suffix(""), file)
    finder, read = MediaFinder(), sorted(chosen.values())
    media = {file: finder.find(file) for file in read}
    if not any(media.values()):
        raise SurefitError(*map(no_media, read[:20]))
    reader = _Reader(query, media)
    if passed := [file for file in files if file not in media]:
        preferred = chosen[passed[0].with_suffix("")]
        reader.told[f"{passed[0].name} is not read, since {preferred.name} is"] = len(passed)
    keys = ("data.tier", "data.translation_tier") if "translation" in query.need else ("data.tier",)
    return Listing(
        source, read, reader.rows, [str(each) for each in media.values()], notes=reader.notes, keys=keys
    )


class _Reader:
    def __init__(self, query: Query, media: dict[Path, Media | None]) -> None:
        self._query, self._media = query, media
        self.told: Counter[str] = Counter()
        """What was guessed, with the number of files."""
        self._unmatched = {("data.tier", each) for each in query.tier}
        self._unmatched |= {
            ("data.translation_tier", each) for each in query.translation_tier if "translation" in query.need
        }

    def notes(self) -> list[str]:
        return [
            f"{text}{f' ({count:,} files)' if count > 1 else ''}."
            for text, count in self.told.most_common(20)
        ]

    def rows(self, warn: Warn) -> Iterator[Row]:
        document, stale = None, []
        for file, media in self._media.items():
            document = read_document(file, self._query.encoding, warn)
            self.told.update(f"{file.suffix[1:]}: {note}" for note in document.notes)
            self._unmatched = {each for each in self._unmatched if not named_tiers(document, each[1:])}
            if media and not media.is_as_linked:
                stale.append(
                    f"{file.name} links to a recording that is not there, so {media.path.name} is used"
                )
            rows = list(self._rows_of(document, media))
            if not rows:
                warn(
                    warning(
                        "text-empty", file, "it has no text in the tiers that are read", "Check data.tier."
                    )
                )
            yield from rows
            if problem := _overlaps(rows):
                warn(problem)
        self.told.update({text: len(stale) for text in stale[:1]})
        if document and self._unmatched:
            key, pattern = min(self._unmatched)
            raise which_tier(document, key, f"no tier is called {pattern}")

    def _rows_of(self, document: Document, media: Media | None) -> Iterator[Row]:
        spoken, translated = self._tiers(document)
        lost = None if media else no_media(document.path)
        path, origin = (str(media.path), media.link.origin) if media else ("", 0.0)
        for tier in spoken or translated:
            speaker = tier.speaker or (tier.name if len(spoken or translated) > 1 else "")
            others = (
                counterparts(document, tier, translated)
                if spoken
                else [each.text for each in tier.annotations]
            )
            for (text, start, end, line, _), translation in zip(tier.annotations, others, strict=True):
                if text.strip():
                    problem = _bad_span(f"{document.path}:{line}", start + origin, end + origin) or lost
                    offset, duration = (None, None) if problem else (start + origin, end - start)
                    yield Row(
                        document.path,
                        line,
                        path,
                        text if spoken else "",
                        translation,
                        speaker,
                        offset,
                        duration,
                        problem,
                    )
            if document.path.suffix.lower() == ".eaf" and len(tier.texts) < len(tier.annotations):
                self.told[f"The empty annotations of the tier {tier.name!r} are left out"] += 1

    def _tiers(self, document: Document) -> tuple[list[Tier], list[Tier]]:
        query, translated = self._query, []
        if "translation" in query.need:
            translated = (
                named_tiers(document, query.translation_tier)
                if query.translation_tier
                else plain_translation(document)
            )
            if not query.translation_tier:
                self._tell(translated, "translation", "data.translation_tier")
        if query.tier:
            return named_tiers(document, query.tier), translated
        rest = Document(
            document.path, [tier for tier in document.tiers if not any(tier is each for each in translated)]
        )
        self._tell(spoken := plain_transcript(rest), "transcript", "data.tier")
        return spoken, translated

    def _tell(self, tiers: Sequence[Tier], role: str, key: str) -> None:
        for tier in tiers:
            self.told[f"The tier {tier.name!r} is taken as the {role}; {key} names another"] += 1


def _bad_span(where: str, start: float, end: float) -> Problem | None:
    if 0 <= start < end < 1e9:
        return None
    cause = (
        "the annotation has no times" if math.isnan(start + end) else f"it runs from {start:g} s to {end:g} s"
    )
    return Problem("audio-span-invalid", where, cause, "Give it a start, and an end after that.")


def _overlaps(rows: Sequence[Row]) -> Problem | None:
    reached, found = 0.0, []
    spans = [
        (row.offset, row.offset + row.duration, row)
        for row in rows
        if row.offset is not None and row.duration
    ]
    for start, end, row in sorted(spans, key=lambda span: span[0]):
        found += [row] if min(reached, end) - start > _OVERLAP else []
        reached = max(reached, end)
    if not found:
        return None
    cause = "this span overlaps another, so its clip also holds words that are not in its text"
    cause += f" ({counted(len(found), 'span')} like this; all are used)"
    fix = "Nothing to do if they are few. If whole tiers repeat each other, choose with data.tier."
    return warning("spans-overlap", f"{found[0].file}:{found[0].line}", cause, fix)
