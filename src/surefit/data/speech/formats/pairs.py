"""A folder of recordings, each with its transcript in a .txt or .lab file of the same name."""

from collections.abc import Iterator
from pathlib import Path

from surefit.core.problems import Problem, SurefitError
from surefit.core.textfile import Warn, read_text
from surefit.data.files import entries
from surefit.data.speech.listing import Listing, Query, Row, Splits
from surefit.media.audio import AUDIO_SUFFIXES

_LARGEST_TRANSCRIPT = 1_000_000


def splits(source: Path, query: Query) -> Splits:
    texts = {text.stem: text for text in entries(source, (".lab", ".txt"))}
    recordings = entries(source, tuple(AUDIO_SUFFIXES)) if texts else []
    files = [texts[recording.stem] for recording in recordings if recording.stem in texts]
    if not files:
        return {}

    def rows(warn: Warn) -> Iterator[Row]:
        query.require_only_transcripts(source, "a folder of recordings and transcripts")
        for recording in recordings:
            if text := texts.get(recording.stem):
                try:
                    yield Row(
                        text,
                        1,
                        recording.name,
                        read_text(text, _LARGEST_TRANSCRIPT, query.encoding, warn=warn),
                    )
                except SurefitError as error:
                    yield Row(text, 1, recording.name, problem=error.problems[0])
            else:
                fix = f"Write it in {recording.stem}.txt, or move the recording away."
                problem = Problem("text-empty", str(recording), "the recording has no transcript", fix)
                yield Row(recording, 1, recording.name, problem=problem)

    return {"any": Listing(source, files, rows, version=[recording.name for recording in recordings])}
