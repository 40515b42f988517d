"""LibreTranslate's routes."""

from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from surefit.data.text.languages import UNNAMED, Direction, matches, parse_directions
from surefit.server import limits
from surefit.server.batcher import Job
from surefit.server.errors import bad_request
from surefit.server.requests import Fields, answer, check_length, require_task, scratch_folder


async def translate(request: Request) -> Response:
    fields = await Fields.of(request)
    if check_token := request.scope.get("check_token"):
        check_token(fields.text("api_key", ""))
    require_task(request, ("translate",), "translate text")
    given = fields.values.get("q")
    texts = given if isinstance(given, list) else [fields.text("q", longest=limits.CHARACTERS)]
    if not 0 < len(texts) <= limits.TEXTS or not all(isinstance(text, str) for text in texts):
        raise bad_request(f"q is not a text or a list of up to {limits.TEXTS} texts", "Correct it.")
    check_length(sum(map(len, texts)), limits.CHARACTERS)
    source = fields.text("source")
    direction = _direction(request, source, fields.text("target"))
    others = int(fields.number("alternatives", 0, 0, 10))
    if fields.choice("format", ("text", "html")) == "html":
        results = await _as_html(request, texts, direction)
    else:
        results = await answer(
            request,
            Job(texts=texts, decode={"nbest": others + 1} if others else {}, direction=str(direction)),
        )
    found: dict[str, list[Any]] = {"translatedText": [result["text"] for result in results]}
    if others:
        found["alternatives"] = [
            [other["text"] for other in result.get("nbest", [])[1:]] for result in results
        ]
    if source == "auto":  # Nothing is detected: it is the one language that the model takes.
        found["detectedLanguage"] = [{"confidence": 0, "language": direction.source.name}] * len(texts)
    return JSONResponse(found if isinstance(given, list) else {name: each[0] for name, each in found.items()})


async def languages(request: Request) -> Response:
    directions = [each for each in _directions(request) if UNNAMED not in each]
    codes = dict.fromkeys(language.name for each in directions for language in each)
    return JSONResponse(
        [
            {
                "code": code,
                "name": code,
                "targets": [each.target.name for each in directions if each.source.name == code],
            }
            for code in codes
        ]
    )


def _directions(request: Request) -> list[Direction]:
    settings = request.app.state.batcher.settings
    return (
        parse_directions(settings.data.langs) or [Direction(UNNAMED, UNNAMED)]
        if settings.task == "translate"
        else []
    )


def _direction(request: Request, source: str, target: str) -> Direction:
    known = _directions(request)
    found = [
        each
        for each in known
        if UNNAMED in each
        or ((source == "auto" or matches(each.source, [source])) and matches(each.target, [target]))
    ]
    if len(found) != 1:
        raise bad_request(
            f"{source[:20]} to {target[:20]} is not supported", f"Name one of: {', '.join(map(str, known))}."
        )
    return found[0]


async def _as_html(request: Request, texts: list[str], direction: Direction) -> list[dict[str, Any]]:
    async with scratch_folder() as folder:
        pages = [folder / f"{number}.html" for number in range(len(texts))]
        for page, text in zip(pages, texts, strict=True):
            page.write_bytes(text.encode(errors="replace"))
        await answer(request, Job(pages, direction=str(direction), out=folder / "out"))
        return [{"text": (folder / "out" / page.name).read_text(encoding="utf-8")} for page in pages]
