"""Reading a request, and waiting for the model's answer. Nothing in a request is ever used as a path."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from surefit.predictor import Result
from surefit.server import limits
from surefit.server.batcher import Batcher, Job
from surefit.server.errors import Refusal, bad_request

_MOST_FIELDS = 300


@dataclass(frozen=True)
class Upload:
    name: str
    """Only to be shown."""
    content: bytes

    @property
    def suffix(self) -> str:
        return f".{self.name.rpartition('.')[2].lower()}"


class Fields:
    """Of a JSON object or a form."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.values = values

    @classmethod
    async def of(cls, request: Request) -> "Fields":
        try:
            if "json" in request.headers.get("content-type", "").lower():
                return cls(dict(json.loads(await request.body()).items()))
            values: dict[str, Any] = {}
            async with request.form(
                max_files=1, max_fields=_MOST_FIELDS, max_part_size=limits.FORM_BYTES
            ) as form:
                for name in form:
                    given = [
                        Upload((each.filename or "upload")[-200:], await each.read())
                        if isinstance(each, UploadFile)
                        else each
                        for each in form.getlist(name)
                    ]
                    values[name] = given if given[1:] else given[0]
            return cls(values)
        except (HTTPException, ValueError, AttributeError, RecursionError) as error:
            raise bad_request(
                "the request's body cannot be read", "Send a JSON object, or a form."
            ) from error

    def text(self, name: str, default: str | None = None, longest: int = 1000) -> str:
        value = self.values.get(name)
        if value is None and default is not None:
            return default
        if not isinstance(value, str) or not (value.strip() or default is not None):
            raise bad_request(f"invalid request: missing {name} parameter", "Give it as text.")
        check_length(len(value), longest)
        return value

    def number(self, name: str, default: float, least: float, most: float) -> float:
        try:
            value = float(default if self.values.get(name) is None else self.values[name])
            if least <= value <= most:
                return value
        except (TypeError, ValueError, OverflowError):
            pass
        raise bad_request(
            f"{name} is not a number from {least:g} to {most:g}", "Correct it, or leave it out."
        )

    def choice(self, name: str, choices: tuple[str, ...]) -> str:
        if (value := self.text(name, choices[0]) or choices[0]) not in choices:
            raise bad_request(f"{name} cannot be {value[:50]}", f"Choose one of: {', '.join(choices)}.")
        return value

    def upload(self) -> Upload:
        if not isinstance(upload := self.values.get("file"), Upload):
            raise bad_request("there is no uploaded `file`", "Send the file itself, in a multipart form.")
        return upload


def check_length(characters: int, longest: int) -> None:
    if characters > longest:
        raise Refusal(
            413, "text-too-long", f"the text is over the limit of {longest:,} characters", "Send it in parts."
        )


async def answer(request: Request, job: Job) -> list[Result]:
    """If the client goes away first, its job is skipped or cut short."""
    batcher: Batcher = request.app.state.batcher
    batcher.submit(job)
    results = asyncio.wrap_future(job.results)
    gone: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait({results, gone}, return_when=asyncio.FIRST_COMPLETED)
        if not results.done():
            job.is_abandoned = True
            await asyncio.wait([results])  # Its folder may still be in use.
            results.exception()
            raise ClientDisconnect
        return results.result()
    finally:
        job.is_abandoned = True
        gone.cancel()


@asynccontextmanager
async def scratch_folder() -> AsyncIterator[Path]:
    """Its name is kept out of any refusal."""
    with TemporaryDirectory(prefix="surefit-", ignore_cleanup_errors=True) as folder:
        try:
            yield Path(folder)
        except Refusal as refusal:
            refusal.cause, refusal.fix = (each.replace(folder, "") for each in (refusal.cause, refusal.fix))
            raise


def require_task(request: Request, tasks: tuple[str, ...], does: str) -> None:
    if (task := request.app.state.batcher.settings.task) not in tasks:
        raise Refusal(
            400,
            "model-unsupported",
            f"this {task} model does not {does}",
            "/predict takes any model's input.",
        )
