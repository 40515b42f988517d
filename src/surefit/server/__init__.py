"""`serve`: one model behind HTTP."""

import ipaddress
import os
import secrets
import signal
import socket
import sys
from collections.abc import Callable

import uvicorn

from surefit.api.predict import OpenModel
from surefit.core.problems import first_line, refuse
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer
from surefit.reporting.console import Console
from surefit.reporting.wording import printable as printable
from surefit.server.batcher import Batcher
from surefit.server.guard import Guard
from surefit.server.routes import application

TOKEN_VARIABLE = "SUREFIT_TOKEN"
_SECONDS_TO_FINISH = 10
_MOST_CONNECTIONS = 512


def open_server(model: str, given: Layer, host: str, port: int, console: Console) -> Callable[[], None]:
    """Takes the port and loads the model. What it returns then serves, until Ctrl-C or SIGTERM."""
    listener = _bound(host, port)
    address, port = listener.getsockname()[:2]
    is_local = ipaddress.ip_address(address.partition("%")[0]).is_loopback
    chosen = os.environ.get(TOKEN_VARIABLE, "")
    token = chosen or ("" if is_local else secrets.token_urlsafe(24))
    with console.following(reporter := Reporter()):
        opened = OpenModel(model, given, reporter)
    batcher = Batcher(opened, reporter)
    config = uvicorn.Config(
        Guard(application(batcher, model), token, is_local),
        log_level="error",
        lifespan="off",
        ws="none",
        server_header=False,
        proxy_headers=False,
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    listener.listen(_MOST_CONNECTIONS)
    url = f"http://{_host_in_a_url(address)}:{port}/"
    console.say(f"Serving {model} at {url}{f'#token={token}' if token and not chosen else ''}")
    if token:
        console.say(
            f"Clients give {TOKEN_VARIABLE if chosen else 'that token'} as their API key. The connection "
            "is not encrypted."
        )
    console.say("Ctrl-C stops it.")

    def run() -> None:
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn passes these on once it has shut down.
            signal.signal(number, lambda *_: sys.exit(0))
        with listener, batcher:
            uvicorn.Server(config).run([listener])

    return run


def _host_in_a_url(address: str) -> str:
    if address in ("0.0.0.0", "::"):
        return socket.gethostname()
    return f"[{address}]" if ":" in address else address


def _bound(host: str, port: int) -> socket.socket:
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, kind, protocol)
        if os.name == "posix":  # On Windows this would let two servers share a port.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        fix = "Give another --port, or a --host that is one of this machine's addresses."
        raise refuse(
            "port-in-use", f"{host}:{port}", f"it cannot be listened on: {first_line(error)}", fix
        ) from error
    return listener
