"""OpenAI's audio routes. `model` is ignored, since there is only one."""

import asyncio
import io
from pathlib import Path
from typing import Any

import soundfile
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from surefit.media.audio import resample
from surefit.media.subtitles import Timed, cues, render, spread
from surefit.predictor import InMemory, Result
from surefit.server import limits
from surefit.server.batcher import Job
from surefit.server.requests import Fields, Upload, answer, require_task, scratch_folder

_RATE = 24_000
_SOUND_FORMATS = {
    "mp3": ("audio/mpeg", "MP3", None),
    "wav": ("audio/wav", "WAV", "PCM_16"),
    "flac": ("audio/flac", "FLAC", None),
    "opus": ("audio/ogg", "OGG", "OPUS"),
    "pcm": ("audio/pcm", "RAW", "PCM_16"),
}


async def transcriptions(request: Request) -> Response:
    require_task(request, ("asr",), "transcribe")
    return await _from_speech(request, "transcribe")


async def translations(request: Request) -> Response:
    require_task(request, ("st", "asr") if _has_translator(request) else ("st",), "translate speech")
    return await _from_speech(request, "translate")


def _has_translator(request: Request) -> bool:
    return bool(getattr(getattr(request.app.state.batcher.settings, "decode", None), "translator", None))


def sound_of(upload: Upload, language: str = "") -> InMemory:
    return InMemory(upload.content, name="upload", language=language, most_seconds=limits.SECONDS)


async def _from_speech(request: Request, task: str) -> Response:
    fields = await Fields.of(request)
    format = fields.choice("response_format", ("json", "text", "srt", "vtt", "verbose_json"))
    language = fields.text("language", "", 40)
    decode = {"prompt": prompt} if (prompt := fields.text("prompt", "")) else {}
    sound = sound_of(fields.upload(), language)
    [result] = await answer(request, Job([sound], decode=decode))
    if format == "json":
        return JSONResponse({"text": result["text"]})
    if format == "text":
        return PlainTextResponse(f"{result['text']}\n")
    if format == "verbose_json":
        return JSONResponse(
            _verbose(result, task, language or next(iter(request.app.state.batcher.settings.data.langs), ""))
        )
    spans = [Timed(each["text"], each["start"], each["end"]) for each in result["segments"]]
    words = [Timed(*each.values()) for each in result.get("words", ())] or [
        word for span in spans for word in spread(span)
    ]
    return PlainTextResponse(render(cues(words), "srt" if format == "srt" else "vtt"))


def _verbose(result: Result, task: str, language: str) -> dict[str, Any]:
    segments = [{"id": number, **each} for number, each in enumerate(result["segments"])]
    found = {"task": task, "language": language, "duration": result["seconds"], "text": result["text"]}
    return found | {"segments": segments, "words": result.get("words", [])}


async def speech(request: Request) -> Response:
    """A `voice` that is none of the model's speakers, such as OpenAI's own, means its usual one."""
    require_task(request, ("tts",), "speak")
    fields = await Fields.of(request)
    text = fields.text("input", longest=limits.SPOKEN_CHARACTERS)
    format = fields.choice("response_format", tuple(_SOUND_FORMATS))
    decode: dict[str, Any] = {"speed": fields.number("speed", 1, 0.25, 4)} if "speed" in fields.values else {}
    if (voice := fields.values.get("voice")) in request.app.state.about["speakers"]:
        decode["speaker"] = voice
    async with scratch_folder() as folder:
        [result] = await answer(request, Job(texts=[text], decode=decode, out=folder))
        return Response(
            await asyncio.to_thread(_encoded, Path(result["audio"]), format),
            media_type=_SOUND_FORMATS[format][0],
        )


def _encoded(wav: Path, format: str) -> bytes:
    if format == "wav":
        return wav.read_bytes()
    samples, rate = soundfile.read(wav, dtype="float32")
    _, container, encoding = _SOUND_FORMATS[format]
    soundfile.write(
        file := io.BytesIO(), resample(samples, rate, _RATE).clip(-1, 1), _RATE, encoding, format=container
    )
    return file.getvalue()
