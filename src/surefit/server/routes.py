"""The page, and `/predict`, which takes any model's input."""

import asyncio
import base64
import io
from contextlib import ExitStack, suppress
from importlib import resources
from pathlib import Path
from typing import Any

from PIL import Image
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from surefit.core.files import to_json
from surefit.core.problems import SurefitError
from surefit.core.units import show_bytes
from surefit.core.written import RECORD
from surefit.data.text.formats import DOCUMENTS
from surefit.media.image import IMAGE_FORMATS
from surefit.media.video import VideoReader, is_video
from surefit.predictor import InMemory, Result
from surefit.server import libretranslate, limits, openai
from surefit.server.batcher import Batcher, Job, too_many_frames
from surefit.server.errors import Refusal, bad_request
from surefit.server.requests import Fields, Upload, answer, scratch_folder

_PAGE = {
    "/": ("page.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}
_SPEECH_FILES = ["txt", "srt", "vtt", "eaf", "textgrid"]
_NAME = "upload"


def application(batcher: Batcher, model: str) -> Starlette:
    def constant(content: bytes | str, kind: str) -> Any:
        async def give(_: Request) -> Response:
            return Response(content, media_type=kind)

        return give

    async def progress(_: Request) -> Response:
        phase = batcher.reporter.current
        return JSONResponse({"fraction": phase.done / phase.total if phase.total else None})

    async def refused(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            error = Refusal(error.status_code, "usage", error.detail, "docs/serve.md lists the routes.")
        assert isinstance(error, Refusal)
        return error.response(request.url.path)

    about, files = _about(batcher, model), resources.files(__package__) / "page"
    routes = [
        *(Route(path, constant((files / name).read_bytes(), kind)) for path, (name, kind) in _PAGE.items()),
        Route("/favicon.ico", constant(b"", "image/x-icon")),
        Route("/health", constant(to_json({"status": "ok"}), "application/json")),
        Route("/about", constant(to_json(about, ascii_only=True), "application/json")),
        Route("/progress", progress),
        Route("/languages", libretranslate.languages),
        Route("/predict", predict, methods=["POST"]),
        Route("/translate", libretranslate.translate, methods=["POST"]),
        *(
            Route(f"/v1/audio/{each.__name__}", each, methods=["POST"])
            for each in (openai.transcriptions, openai.translations, openai.speech)
        ),
    ]
    app = Starlette(routes=routes, exception_handlers={Refusal: refused, HTTPException: refused})
    app.state.batcher, app.state.about = batcher, about
    return app


def _about(batcher: Batcher, model: str) -> dict[str, Any]:
    predictor, path = batcher.opened.predictor, Path(model).absolute()
    directions = getattr(getattr(predictor, "languages", None), "directions", [])
    return {
        "model": (path.parent if path.name == "model" else path).name,
        "task": batcher.settings.task,
        "directions": list(map(str, directions)),
        "speakers": list(getattr(getattr(predictor, "voice", None), "speakers", ())),
        "documents": [".txt", *DOCUMENTS] if batcher.settings.task == "translate" else [],
        "upload_bytes": limits.UPLOAD_BYTES,
    }


async def predict(request: Request) -> Response:
    """One input gives one object; a video or text file gives its frames or lines in `results`."""
    fields, about = await Fields.of(request), request.app.state.about
    job, task = Job(direction=fields.text("langs", "") or None), about["task"]
    if job.direction and job.direction not in about["directions"]:
        raise bad_request(
            f"the model has no direction {job.direction[:40]}", f"It has: {', '.join(about['directions'])}."
        )
    if speaker := fields.text("speaker", ""):
        if speaker not in about["speakers"]:
            raise bad_request(
                f"the model has no speaker {speaker[:40]}", f"It has: {', '.join(about['speakers'])}."
            )
        job.decode["speaker"] = speaker
    wants_files = fields.values.get("files") in (True, "true", "1") or task == "tts"
    reads_text = request.app.state.batcher.opened.predictor.reads_lines
    if reads_text and not (about["documents"] and "file" in fields.values):
        job.texts = [
            fields.text("text", longest=limits.SPOKEN_CHARACTERS if task == "tts" else limits.CHARACTERS)
        ]
        if task != "tts":
            return _as_json((await answer(request, job))[0])
    async with scratch_folder() as folder:
        name, has_many = "", False
        job.out = folder / "out" if wants_files else None
        if not job.texts:
            upload = fields.upload()
            name = upload.name
            job.inputs = [await asyncio.to_thread(_input, upload, about, folder)]
            if isinstance(job.inputs[0], Path):
                job.out, has_many = folder / "out", task == "pose" or upload.suffix == ".txt"
            if task in ("asr", "st", "pose"):
                job.decode["write"] = _files_of(task, has_many) if wants_files else []
        results = [_public(result, name, folder) for result in await answer(request, job)]
        body: Result = {"input": name, "results": results} if has_many else results[0]
        if job.out and (wants_files or reads_text):
            body["files"] = await asyncio.to_thread(_packed, job.out)
        return _as_json(body)


def _as_json(body: Result) -> Response:
    return Response(to_json(body, ascii_only=True), media_type="application/json")


def _files_of(task: str, is_video: bool) -> list[str]:
    return ["pictures", "dlc", "coco", *([] if is_video else ["yolo"])] if task == "pose" else _SPEECH_FILES


def _input(upload: Upload, about: dict[str, Any], folder: Path) -> InMemory | Path:
    """Only a known suffix is kept, so that no upload is taken for a list of other files."""
    path = folder / f"{_NAME}{upload.suffix}"
    if about["task"] in ("asr", "st"):
        return openai.sound_of(upload)
    if about["task"] == "translate":
        if upload.suffix not in about["documents"]:
            raise Refusal(
                415,
                "usage",
                "this kind of file cannot be translated",
                f"Send one of: {' '.join(about['documents'])}",
            )
        if len(upload.content) > limits.DOCUMENT_BYTES:
            raise Refusal(
                413,
                "file-too-large",
                f"the document is over {show_bytes(limits.DOCUMENT_BYTES)}",
                "Use `surefit predict`.",
            )
        path.write_bytes(upload.content)
        return path
    if not is_video(upload.name):
        _check_pixels(upload.content)
        return InMemory(upload.content, name=_NAME)
    path.write_bytes(upload.content)
    with suppress(SurefitError), ExitStack() as stack:  # The model's own reading will name the damage.
        if VideoReader(path, stack).length > limits.FRAMES:
            raise too_many_frames()
    return path


def _check_pixels(content: bytes) -> None:
    with (
        suppress(OSError, ValueError, Image.DecompressionBombError),
        Image.open(io.BytesIO(content), formats=IMAGE_FORMATS) as image,
    ):
        if image.width * image.height > limits.PIXELS:
            raise Refusal(
                413, "image-too-large", f"the image has more than {limits.PIXELS:,} pixels", "Shrink it."
            )


def _public(result: Result, name: str, folder: Path) -> Result:
    """Without the server's own paths."""
    shown = {key: value for key, value in result.items() if key not in ("files", "subtitles")}
    shown |= {key: Path(result[key]).name for key in ("audio", "picture", "document") if key in result}
    return shown | (
        {"input": name} if result["input"] == _NAME or result["input"].startswith(str(folder)) else {}
    )


def _packed(folder: Path) -> dict[str, str]:
    files = (
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and path.name not in (RECORD, "predictions.jsonl")
    )
    return {path.name: base64.b64encode(path.read_bytes()).decode() for path in files}
