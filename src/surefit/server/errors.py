"""Refusals over HTTP, each in the shape that the route's own clients expect."""

from starlette.responses import JSONResponse

from surefit.core.problems import Problem

_STATUSES = dict.fromkeys(("audio-too-long", "image-too-large", "file-too-large"), 413) | {
    "out-of-memory": 503
}


class Refusal(Exception):
    def __init__(self, status: int, id: str, cause: str, fix: str) -> None:
        super().__init__(cause)
        self.status, self.id, self.cause, self.fix = status, id, cause, fix

    @classmethod
    def of(cls, problem: Problem) -> "Refusal":
        return cls(_STATUSES.get(problem.id, 400), problem.id, problem.cause, problem.fix)

    def response(self, path: str) -> JSONResponse:
        message = f"{self.cause[:1].upper()}{self.cause[1:]}. {self.fix}".encode(errors="replace").decode()
        headers = {503: {"Retry-After": "1"}, 401: {"WWW-Authenticate": "Bearer"}}.get(self.status)
        if path.startswith("/v1/"):
            kind = "server_error" if self.status >= 500 else "invalid_request_error"
            return JSONResponse(
                {"error": {"message": message, "type": kind, "param": None, "code": self.id}},
                self.status,
                headers,
            )
        return JSONResponse(
            {"error": message} | ({} if path == "/translate" else {"id": self.id}), self.status, headers
        )


def bad_request(cause: str, fix: str) -> Refusal:
    return Refusal(400, "usage", cause, fix)
