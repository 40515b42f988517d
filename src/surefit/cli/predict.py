"""`predict`."""

import signal
import sys
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from surefit.cli.arguments import Device, Json, Langs, Model, Precision, argument, flag
from surefit.cli.running import console_for, print_line, split_keys, writing_to_standard_output
from surefit.core.files import to_json
from surefit.core.problems import refuse
from surefit.core.units import counted
from surefit.launch.exit_codes import REFUSED
from surefit.reporting.console import Console
from surefit.reporting.wording import printable


def predict(
    model: Model,
    words: Annotated[
        list[str] | None,
        argument("[INPUT...] [key=value...]", "Files, folders or list files, and any setting."),
    ] = None,
    text: Annotated[
        list[str] | None, flag("--text", "TEXT", "Text to use as an input; may be repeated.")
    ] = None,
    langs: Langs = None,
    speaker: Annotated[str | None, flag("--speaker", "NAME", "The voice to speak in.")] = None,
    out: Annotated[
        str | None, flag("--out", "DIR", "A folder for the results. For speech, - is standard output.")
    ] = None,
    device: Device = None,
    precision: Precision = None,
    json: Json = False,
) -> int:
    """Use a model on new inputs."""
    flags = {"langs": langs, "speaker": speaker, "device": device, "precision": precision}
    with console_for("predict", json) as console:
        from surefit.api.predict import PREDICTIONS, OpenModel
        from surefit.api.settings import overrides
        from surefit.core.memory import keep_freed_memory

        keep_freed_memory()
        inputs, keys = split_keys(words or [])
        opened = OpenModel(model, overrides(flags, keys), console.reporter())
        if not inputs and not text:
            if not opened.predictor.reads_lines or sys.stdin is None or sys.stdin.isatty():
                fix = "Give a file, or for text --text or `-`."
                raise refuse("usage", "predict", "there is no input", fix)
            inputs = ["-"]
        if out == "-":
            return _speak_to_standard_output(opened, inputs, text or [], json, console)
        failed = succeeded = False
        files: list[str] = []
        # So that a scheduler's SIGTERM, like Ctrl-C, lets the files be finished.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        with closing(opened.predict(inputs, text or [], out)) as results:
            for result in results:
                failed, succeeded = failed or "error" in result, succeeded or "error" not in result
                files += result.get("files", ())
                names_input = not opened.predictor.reads_lines and [result["input"]] != inputs
                print_line(console, to_json(result) if json else _result_line(result, names_input))
        if out and succeeded:
            first, *others = [*files, Path(out) / PREDICTIONS]
            beside = f", and {counted(len(others), 'more file')} beside it" if others else ""
            console.say(printable(f"The results are in {first}{beside}"))
        return REFUSED if failed else 0


def _speak_to_standard_output(
    opened: Any, inputs: list[str], texts: list[str], json: bool, console: Console
) -> int:
    """All that is said, as one WAV file."""
    from surefit.media.audio import join_wavs

    if opened.predictor.settings.task != "tts" or json:
        cause = (
            "standard output cannot take both the sound and --json" if json else "this model does not speak"
        )
        raise refuse("usage", "--out -", cause, "Give --out a folder.")
    if sys.stdout.isatty():
        fix = "Send it on, as with `| aplay` or `> speech.wav`."
        raise refuse("usage", "--out -", "standard output is a terminal, which cannot play sound", fix)
    with TemporaryDirectory() as folder:
        results = list(opened.predict(inputs, texts, folder))
        if spoken := [Path(result["audio"]) for result in results if "audio" in result]:
            with writing_to_standard_output(console):
                join_wavs(spoken, sys.stdout.buffer)
    return 0 if len(spoken) == len(results) else REFUSED


def _result_line(result: Mapping[str, Any], names_input: bool) -> str:
    if file := result.get("audio") or result.get("document"):
        return printable(str(file))
    if "text" not in result and "error" not in result:
        return to_json(result)
    text = printable(result.get("text", ""))
    return f"{printable(str(result['input']))}\t{text}" if names_input else text
