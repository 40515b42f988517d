"""Reading other toolkits' config files as plain data."""

import json
import re
import textwrap
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from surefit.core.problems import SurefitError, refuse
from surefit.core.settings_file import read_settings_file
from surefit.core.textfile import read_text
from surefit.importers.job import Job
from surefit.importers.places import is_file
from surefit.importers.shell import LONGEST
from surefit.reporting.wording import short_path

_DEEPEST = 20
_OTHER_FILE = "Check that this is the file you meant."
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//[^\n]*|```\w*')


def read_config(path: Path) -> dict[str, Any]:
    is_json = path.suffix.lower() not in (".yaml", ".yml", ".toml")
    values = _read_json(path) if is_json else read_settings_file(path)[0]
    level: list[Any] = [values]
    for _ in range(_DEEPEST + 1):
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list)]
    if level:
        raise refuse("settings-unreadable", path, f"it is nested more than {_DEEPEST} deep", _OTHER_FILE)
    return values


def _read_json(path: Path) -> dict[str, Any]:
    """Coqui's older configs have `//` comments, and a pasted one may have a Markdown fence."""
    text = _STRING_OR_COMMENT.sub(lambda found: found[1] or "", read_text(path, LONGEST))
    try:
        values = json.loads(text)
    except json.JSONDecodeError as error:
        cause = f"this is not valid JSON, at line {error.lineno}, column {error.colno}: {error.msg}"
        fix = _json_fix(text, error)
        raise refuse("settings-unreadable", f"{path}:{error.lineno}", cause, fix) from error
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        raise refuse("settings-unreadable", path, "the file does not hold keys with values", _OTHER_FILE)
    return values


def _json_fix(text: str, error: json.JSONDecodeError) -> str:
    if not text.strip():
        return f"The file is empty. {_OTHER_FILE}"
    if re.search(r",\s*[}\]]", text[max(error.pos - 200, 0) : error.pos + 200]):
        return "Remove the comma before the closing bracket."
    if "escape" in error.msg:
        return "Write a Windows path with forward slashes."
    return 'Correct it there. A copy from a web page may have lost the backslash of a \\".'


def named_config(job: Job, key: str, written: str) -> tuple[dict[str, Any], str]:
    """The values and the name of a config file that a command cannot be imported without."""
    path = Path(job.find(key, written).path)
    if not is_file(path):
        fix = "Run the import in the folder where you ran the old command, or correct the path."
        raise refuse("settings-unreadable", job.where(key), f"there is no file {written}", fix)
    job.places.near(path)
    job.carry(key, {}, "Its settings are listed here.")
    return read_config(path), short_path(path)


def read_inline(text: str, where: str) -> dict[str, Any]:
    """YAML or JSON that is the value of a flag."""
    with TemporaryDirectory() as folder:
        (path := Path(folder, "flag.yaml")).write_text(textwrap.dedent(text), "utf-8", "replace")
        try:
            return read_settings_file(path)[0]
        except SurefitError as error:
            raise SurefitError(*(problem.at(where) for problem in error.problems)) from error
