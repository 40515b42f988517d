"""`align`: from long recordings and their untimed texts to a training table, and files to correct it in."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from surefit.api.predict import OpenModel
from surefit.api.settings import Keys, Source, overrides
from surefit.core.outputs import OutputFolder, check_writable
from surefit.core.problems import refuse, warning
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer
from surefit.core.units import counted
from surefit.reporting.console import Console


def align(
    model: Source,
    recording: Source,
    transcript: Source | None = None,
    *,
    out: Source,
    settings: Keys = None,
    **flags: Any,
) -> list[dict[str, Any]]:
    """Each non-empty line's `text`, `start`, `end` and `score`. A line that was not spoken has no times.

    Without a `transcript`, `recording` is a folder of recordings with text files of their names, or a table.
    """
    with Console() as console:
        console.greet("align")
        return list(
            align_texts(model, recording, transcript, out, overrides(flags, settings), console.reporter())
        )


def align_texts(
    model: Source, recording: Source, transcript: Source | None, out: Source, given: Layer, reporter: Reporter
) -> Iterator[dict[str, Any]]:
    check_writable(folder := Path(out).expanduser())
    opened = OpenModel(model, given, reporter, "align")
    from surefit.data.speech.untimed import untimed_texts
    from surefit.tasks.speech_to_text.aligned_files import AlignedFiles
    from surefit.tasks.speech_to_text.aligner import Aligner
    from surefit.tasks.speech_to_text.ctc_predictor import CtcPredictor

    if not isinstance(predictor := opened.predictor, CtcPredictor):
        fix = "Give one such as facebook/wav2vec2-base-960h. It need not know the language."
        raise refuse("model-unsupported", model, "aligning needs a CTC model", fix)
    paths = Path(recording).expanduser(), None if transcript is None else Path(transcript).expanduser()
    texts = untimed_texts(*paths, predictor.settings.data, reporter)
    files = AlignedFiles(OutputFolder(folder, reporter.problem))
    for text in texts:
        with opened.modes():
            found, seconds = Aligner(predictor).align(text.recording, list(text.lines.values()))
        files.add(text.recording, list(filter(None, found)), seconds)
        if lost := [number for number, each in zip(text.lines, found, strict=True) if not each]:
            listed = ", ".join(map(str, lost[:20])) + ", ..." * (len(lost) > 20)
            cause = f"{counted(len(lost), 'line')} cannot be heard in {text.recording.path.name}: {listed}"
            fix = "If they are spoken, check their order, or use a model tuned for the language."
            reporter.problem(warning("lines-not-spoken", text.where, cause, fix))
        for line, each in zip(text.lines.values(), found, strict=True):
            times = (
                {"start": round(each.start, 3), "end": round(each.end, 3)}
                if each
                else {"start": None, "end": None}
            )
            score = round(each.confidence, 3) if each else 0.0
            yield {"text": line, **times, "score": score, "input": str(text.recording.path)}
