"""What every request passes first: who may ask, how much, and how many at once."""

import asyncio
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from surefit.core.units import show_bytes
from surefit.server import limits
from surefit.server.errors import Refusal

_OWN_NAMES = ("localhost", "127.0.0.1", "::1")
_PUBLIC = ("/", "/health", "/page.js", "/page.css", "/favicon.ico")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob:; "
        "media-src blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str, is_local: bool) -> None:
        self._app, self._token, self._is_local = app, token, is_local
        self._busy = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, is_work = Headers(scope=scope), scope["method"] == "POST"
        most = (
            limits.UPLOAD_BYTES
            if "multipart/" in headers.get("content-type", "").lower()
            else limits.FORM_BYTES
        )
        received, is_read = 0, False

        async def bounded() -> Message:
            nonlocal received, is_read
            try:
                message = await asyncio.wait_for(receive(), None if is_read else limits.IDLE_SECONDS)
            except TimeoutError:
                raise Refusal(408, "usage", "the upload has stalled", "Send it again.") from None
            received, is_read = received + len(message.get("body", b"")), not message.get("more_body")
            _check_size(received, most)
            return message

        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        self._busy += is_work
        try:
            self._check_caller(scope, headers)
            _check_size(int(headers.get("content-length", 0)), most)
            if is_work and self._busy > limits.REQUESTS:
                raise Refusal(
                    503, "server-busy", f"{limits.REQUESTS} requests are waiting already", "Try again soon."
                )
            await self._app(scope, bounded, marked)
        except Refusal as refusal:
            await refusal.response(scope["path"])(scope, receive, marked)
        except ClientDisconnect:
            pass
        finally:
            self._busy -= is_work

    def _check_caller(self, scope: Scope, headers: Headers) -> None:
        """Another site's page can send requests here, and can point its own name at this machine."""
        host, origin = headers.get("host", ""), headers.get("origin")
        try:
            is_own = urlsplit(f"//{host}").hostname in (*_OWN_NAMES, scope["server"][0])
            is_foreign = origin is not None and urlsplit(origin).netloc != host
        except ValueError:
            is_own, is_foreign = False, True
        if is_foreign or (self._is_local and not is_own and not self._token):
            raise Refusal(
                403,
                "forbidden",
                "this request names another site",
                "Use the address that `surefit serve` printed.",
            )

        def check_token(given: str) -> None:
            if self._token and not secrets.compare_digest(
                given.encode(errors="replace"), self._token.encode()
            ):
                raise Refusal(
                    401,
                    "token-wrong",
                    "the token is missing or wrong",
                    "Use the one that `surefit serve` printed.",
                )

        bearer = headers.get("authorization", "").partition(" ")[2]
        if scope["path"] == "/translate" and not bearer:  # LibreTranslate's clients put it in the body.
            scope["check_token"] = check_token
        elif scope["path"] not in _PUBLIC:
            check_token(bearer)


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise Refusal(
            413, "file-too-large", f"the request is over the limit of {show_bytes(most)}", "Send it in parts."
        )
