"""Finding a Piper voice: a file with its config beside it, or a name among the published ones."""

import re
from contextlib import suppress
from pathlib import Path

from surefit.core.extras import require_extra
from surefit.core.files import read_json
from surefit.core.hub import download_files
from surefit.core.problems import SurefitError, nearest, refuse
from surefit.core.reporter import Reporter

CARD = "MODEL_CARD"
_PREFIX, _REPOSITORY = "piper:", "rhasspy/piper-voices"
_NAME = re.compile(
    r"(?P<locale>(?P<language>[a-z]+)_[A-Z]+)-(?P<speaker>[\w-]+)-(?P<quality>x_low|low|medium|high)"
)


def is_piper_voice(name: str) -> bool:
    return name.startswith(_PREFIX) or name.lower().endswith((".onnx", ".onnx.json"))


def locate_piper_voice(name: str, reporter: Reporter) -> Path:
    """The ONNX file, downloaded if need be."""
    if name.startswith(_PREFIX):
        return _download(name.removeprefix(_PREFIX).removesuffix(".onnx"), reporter)
    path = Path(name.removesuffix(".json")).expanduser().absolute()
    if not path.is_file():
        fix = "Check the path. A published voice is given by its name, as in piper:en_US-john-medium."
        raise refuse("model-not-found", path, "there is no such file", fix)
    if not config_of(path).is_file():
        cause = f"there is no {config_of(path).name} beside this file, as a Piper voice has"
        fix = "Put the voice's config there, under exactly that name. Only Piper voices are trained as ONNX."
        raise refuse("model-not-found", path, cause, fix)
    return path


def config_of(voice: Path) -> Path:
    return voice.with_name(f"{voice.name}.json")


def _download(name: str, reporter: Reporter) -> Path:
    if not (parts := _NAME.fullmatch(name)):
        raise _unknown(name, reporter) or _no_such_voice(name, "")
    require_extra("piper", _PREFIX + name, "reading a Piper voice")
    folder = "/".join(parts.group("language", "locale", "speaker", "quality"))
    files = [f"{folder}/{name}.onnx", f"{folder}/{name}.onnx.json"]
    try:
        return download_files(_REPOSITORY, files, [f"{folder}/{CARD}"], reporter)
    except SurefitError as error:
        raise _unknown(name, reporter) or error from None


def _unknown(name: str, reporter: Reporter) -> SurefitError | None:
    """A refusal that names the voices there are, unless this is one or the list cannot be had."""
    with suppress(SurefitError, OSError, ValueError):
        if name not in (known := list(read_json(download_files(_REPOSITORY, ["voices.json"], [], reporter)))):
            guess, language = nearest(name, known), re.split("[_-]", name.lower())[0]
            alike = [each for each in known if each.startswith(f"{language}_")]
            hint = f"Did you mean {_PREFIX}{guess}? " if guess else ""
            return _no_such_voice(name, hint + (f"That language has: {', '.join(alike)}. " if alike else ""))
    return None


def _no_such_voice(name: str, hint: str) -> SurefitError:
    fix = f"{hint}The voices are listed in the hub's {_REPOSITORY}, with names such as en_US-john-medium."
    return refuse("model-not-found", _PREFIX + name, "Piper has no voice of this name", fix)
