"""`export`: a model for use without PyTorch, which appears only once it has given PyTorch's results."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from surefit.api.predict import OpenModel
from surefit.api.settings import Keys, Source, overrides
from surefit.core.exports import ONNX_KEY, card_for
from surefit.core.extras import require_extra
from surefit.core.files import flush_folder, to_json, writing
from surefit.core.model_folder import CARD
from surefit.core.outputs import OutputFolder, check_writable
from surefit.core.problems import refuse
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer
from surefit.predictor import Graph, Predictor
from surefit.reporting.console import Console


def export(
    model: Source, *, out: Source, format: str = "onnx", int8: bool = False, settings: Keys = None
) -> dict[str, Any]:
    """Write a model as `onnx`, `ct2` (Whisper, text) or `piper` (VITS). Returns `files` and `difference`."""
    with Console() as console:
        console.greet("export")
        return export_model(str(model), format, out, overrides({}, settings), console.reporter(), int8)


def export_model(
    model: str, format: str, out: Source, given: Layer, reporter: Reporter, int8: bool = False
) -> dict[str, Any]:
    def opened() -> Predictor:
        on_cpu = Layer({**given.values, "hardware.device": "cpu", "hardware.precision": "fp32"})
        return OpenModel(model, on_cpu, reporter, "export").predictor

    if format.lower() == "ct2":
        return _export_ct2(opened, model, Path(out).expanduser(), int8, reporter)
    if format.lower() not in ("onnx", "piper"):
        fix = "Use --format onnx for pose, CTC and voices, ct2 for Whisper and text, or piper for VITS."
        raise refuse("export-unsupported", "--format", f"models cannot be exported as {format} yet", fix)
    if int8:
        raise refuse("setting-conflict", "--int8", "it is for --format ct2", "Leave it out.")
    write = _export_piper if format.lower() == "piper" else _export_onnx
    return write(opened, model, _onnx_path(out, format.lower()), reporter)


def _export_onnx(
    opened: Callable[[], Predictor], model: str, path: Path, reporter: Reporter
) -> dict[str, Any]:
    require_extra("export", "export", "exporting")
    check_writable(path.parent)
    predictor = opened()
    graph = _graph_of(predictor, model)
    with _drafting(path.parent, reporter) as (draft, written):
        difference = _write_graph(predictor, graph, {}, draft / path.name, model)
    return _outcome(graph, path, written, difference)


def _export_piper(
    opened: Callable[[], Predictor], model: str, path: Path, reporter: Reporter
) -> dict[str, Any]:
    require_extra("piper", "export", "exporting")
    check_writable(path.parent)
    predictor = opened()
    from surefit.exporters import piper
    from surefit.models.vits.voice import VitsVoice

    if not isinstance(voice := getattr(predictor, "spoken_voice", None), VitsVoice):
        fix = "Train from a Piper voice, as with --model piper:en_US-john-medium. Or give --format onnx."
        raise refuse("export-unsupported", model, "Piper runs only VITS voices, and this is not one", fix)
    graph = _graph_of(predictor, model)
    with _drafting(path.parent, reporter) as (draft, written):
        piper.write_companions(voice, draft / path.name)
        difference = _write_graph(predictor, graph, piper.sherpa_properties(voice), draft / path.name, model)
    for problem in piper.differences(voice, path):
        reporter.problem(problem)
    return _outcome(graph, path, written, difference)


def _graph_of(predictor: Predictor, model: str) -> Graph:
    if (graph := predictor.graph()) is None:
        cause = (
            f"this {predictor.settings.task} model cannot be exported as ONNX yet; pose, CTC and voices can"
        )
        fix = "For Whisper and text, give --format ct2. Use others with `surefit predict` or `surefit.load`."
        raise refuse("export-unsupported", model, cause, fix)
    return graph


def _write_graph(
    predictor: Predictor, graph: Graph, properties: dict[str, str], path: Path, model: str
) -> float:
    """Returns how far the file's results are from PyTorch's."""
    from surefit.exporters import converting, onnx, parity
    from surefit.runtimes.onnx import Session

    about = to_json(card_for(predictor.settings) | graph.metadata)
    onnx.write(graph, {ONNX_KEY: about, **properties}, path, model)
    predictor.reporter.phase("comparing it with PyTorch")
    with converting(model):
        session = Session(path)
    return parity.compare(graph, session, model)


def _outcome(graph: Graph, path: Path, written: list[str], difference: float) -> dict[str, Any]:
    return {
        "ok": True,
        "files": sorted(written, key=lambda name: not name.startswith(str(path))),
        "inputs": list(graph.inputs),
        "outputs": graph.outputs,
        "difference": difference,
    }


def _export_ct2(
    opened: Callable[[], Predictor], model: str, folder: Path, int8: bool, reporter: Reporter
) -> dict[str, Any]:
    require_extra("ct2", "export", "exporting for CTranslate2")
    check_writable(folder)
    if any((folder / name).exists() for name in (CARD, "model.safetensors", "pytorch_model.bin", "run.json")):
        raise refuse("out-unusable", folder, "this folder holds a model or a run", "Give --out a new folder.")
    predictor = opened()
    from surefit.exporters import ct2
    from surefit.media.audio import read_audio
    from surefit.models.whisper.model import Whisper
    from surefit.tasks.demo_speech import SPEECH
    from surefit.tasks.text.predictor import TextPredictor

    whisper = getattr(predictor, "seq2seq", None)
    if not isinstance(whisper, Whisper) and not isinstance(predictor, TextPredictor):
        cause = "only Whisper and text models can be exported as ct2"
        raise refuse("export-unsupported", model, cause, "Use --format onnx for pose, CTC and voices.")
    with _drafting(folder, reporter) as (draft, written):
        if isinstance(predictor, TextPredictor):
            directions = predictor.languages.directions
            prefixes = [predictor.translator(direction).prefix for direction in directions]
            ct2.write_text(predictor.text, directions, prefixes, draft / "model", int8, model)
            reporter.phase("comparing it with PyTorch")
            difference = ct2.compare_text(predictor.text, directions[0], draft / "model", int8, model)
        elif whisper:
            ct2.write_whisper(whisper, draft / "model", int8, model)
            reporter.phase("comparing it with PyTorch")
            speech = read_audio(min(SPEECH.glob("clips/valid-*")), whisper.rate)
            difference = ct2.compare_whisper(whisper, draft / "model", int8, speech, model)
        ct2.keep_original(predictor.settings, draft / "model")
        for file in (draft / "model").iterdir():
            file.rename(draft / file.name)
    inputs = ["audio" if whisper else "text"]
    return {"ok": True, "files": written, "inputs": inputs, "outputs": ["text"], "difference": difference}


@contextmanager
def _drafting(folder: Path, reporter: Reporter) -> Iterator[tuple[Path, list[str]]]:
    """A folder whose files move into `folder` if the block ends well, and the list that then names them."""
    written: list[str] = []
    with writing(folder, "the export"):
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".export-", dir=folder) as draft:
            reporter.phase("converting the model")
            yield Path(draft), written
            flush_folder(Path(draft))
            outputs = OutputFolder(folder, reporter.problem, shared=True)
            # Past 2 GB, ONNX's weights are a second file, which must be there first.
            for file in sorted(filter(Path.is_file, Path(draft).rglob("*")), reverse=True):
                outputs.adopt(file, (name := file.relative_to(draft)).as_posix())
                if (shown := str(folder / name.parts[0])) not in written:
                    written.insert(0, shown)


def _onnx_path(out: Source, format: str) -> Path:
    path = Path(out).expanduser()
    if path.is_dir() or str(out).endswith(("/", "\\")):
        return path / ("voice.onnx" if format == "piper" else "model.onnx")
    if (path.exists() or format == "piper") and path.suffix.lower() != ".onnx":
        cause = (
            "this file exists, and is not an ONNX file"
            if path.exists()
            else "Piper finds a voice by its ending"
        )
        raise refuse("out-unusable", out, cause, "Give --out a name that ends in .onnx.")
    return path
