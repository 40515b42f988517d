"""`serve`."""

from typing import Annotated

import typer

from surefit.cli.arguments import Device, Keys, Langs, Model, Precision, flag
from surefit.cli.running import console_for, only_keys
from surefit.core.extras import require_extra


def serve(
    model: Model,
    keys: Keys = None,
    port: Annotated[
        int, typer.Option("--port", metavar="N", min=0, max=65535, help="0 takes any that is free.")
    ] = 8000,
    host: Annotated[
        str, flag("--host", "H", "Any address but this machine's own needs a token.")
    ] = "127.0.0.1",
    langs: Langs = None,
    device: Device = None,
    precision: Precision = None,
) -> int:
    """Offer a model on a page, and to OpenAI's and LibreTranslate's clients."""
    with console_for("serve", False) as console:
        require_extra("serve", "serve", "serving")
        from surefit.api.settings import overrides
        from surefit.server import open_server

        given = overrides({"langs": langs, "device": device, "precision": precision}, only_keys(keys or []))
        run = open_server(model, given, host, port, console)
    run()
    return 0
