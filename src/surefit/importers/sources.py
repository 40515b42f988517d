"""Working out what was given (config files, a script or a command) and which toolkit it belongs to."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType

from surefit.core.problems import SurefitError, refuse, warning
from surefit.core.settings_file import SUFFIXES
from surefit.core.textfile import read_text
from surefit.importers import coqui, neurst, wav2vec, yanmtt, yolov7
from surefit.importers.command import Command, parse_command
from surefit.importers.job import Job
from surefit.importers.old_files import read_config
from surefit.importers.places import Places, exists, is_file, is_folder, plain
from surefit.importers.shell import LONGEST, Statement, statements
from surefit.reporting.wording import short_path

TOOLKITS = (yanmtt, neurst, coqui, wav2vec, yolov7)
"""Each has `NAME`, `claims_command`, `read_command`, `convert`, and reasons in `CHANGED` and `UNSUPPORTED`.
One with config files also has `claims_config` and `read_config`. The first to claim a job gets it."""

_USAGE = (
    "Give a config of the wav2vec2 toolkit, Coqui TTS, YOLOv7 or NeurST. Or give `--` and then the training "
    "command of one of those or of yanmtt. docs/moving.md has examples."
)
_SCRIPT_SUFFIXES = (".sh", ".bash", ".bat", ".cmd", ".ps1", ".slurm", ".sbatch")
_NOT_TRAINING = re.compile(
    r"(.*\.)?(decode_nmt|detect|test|val|export|inference|synthesize|cascade_st|create_tfrecords)(\.py)?"
)
_HARMLESS = re.compile(
    r"@?echo|set|source|\.|conda|module|mkdir|tee|pause|call|if|then|else|fi|do|done|wait|exit|date|nvidia-smi"
)


def read_job(words: Sequence[str]) -> tuple[ModuleType, Job]:
    if not any(word.strip() for word in words):
        raise refuse("usage", "import", "there is nothing to import", _USAGE)
    if sum(map(len, words)) > LONGEST:
        raise refuse("import-unreadable", "the command", f"it is over {LONGEST:,} characters long", _USAGE)
    files = [word for each in words for word in ([each] if exists(each) else each.split(","))]
    if all(_is_config(plain(file)) for file in files):
        return _from_configs([Path(plain(file)) for file in files])
    if len(words) == 1 and exists(plain(words[0])):
        return _from_script(Path(plain(words[0])), "", {})
    found = statements(words[0], "the command") if len(words) == 1 else [Statement(list(words), 1, {}, "")]
    return _from_statements(list(found), None)


def _is_config(name: str) -> bool:
    if name.lower().endswith(SUFFIXES):
        return exists(name) or not re.search(r"\s-", name)
    is_text = name.lower().endswith(".txt") and is_file(name)
    return is_text and read_text(Path(name), LONGEST).lstrip().startswith("{")


def _from_configs(paths: list[Path]) -> tuple[ModuleType, Job]:
    job, toolkits = Job(Places(Path.cwd())), []
    for path in paths:
        if not exists(path):
            raise refuse("settings-unreadable", path, "there is no such file", "Check the path.")
        values = read_config(path)
        readers = (each for each in TOOLKITS if hasattr(each, "claims_config") and each.claims_config(values))
        if not (toolkit := next(readers, None)):
            if "task" in values:
                cause, fix = "this looks like surefit's own settings", "Give it to `surefit train` as it is."
                raise refuse("import-unknown", path, cause, fix)
            cause = "this is not a config of a toolkit that surefit knows"
            raise refuse("import-unknown", path, cause, _USAGE)
        toolkits.append(toolkit)
        if toolkit is not toolkits[0]:
            cause = f"this file is {toolkit.NAME}'s, and {paths[0]} is {toolkits[0].NAME}'s"
            raise refuse("import-unknown", path, cause, "Import one job at a time.")
        job.places.near(path)
        toolkit.read_config(job, values, short_path(path))
    return toolkits[0], job


def _from_script(path: Path, folder: str, inherited: Mapping[str, str]) -> tuple[ModuleType, Job]:
    if path.suffix.lower() in (".py", ".ipynb"):
        fix = "Give the command that ran it, or for a Coqui recipe the config.json in its run's folder."
        raise refuse("import-unknown", path, "Python is never run or interpreted", fix)
    found = statements(read_text(path, LONGEST), short_path(path), path.parent)
    inner = [
        Statement(each.words, each.line, {**inherited, **each.environment}, str(Path(folder, each.folder)))
        for each in found
    ]
    return _from_statements(inner, path)


def _from_statements(found: list[Statement], script: Path | None) -> tuple[ModuleType, Job]:
    def source(statement: Statement) -> str:
        return f"{short_path(script)}:{statement.line}" if script else "the command"

    commands = [(each, parse_command(each.words, each.environment, source(each))) for each in found]
    claimed = [(each, command, toolkit) for each, command in commands if (toolkit := _toolkit_of(command))]
    if not claimed:
        for each, command in commands if script is None else ():
            names = [plain(word) for word in each.words if word.lower().endswith(_SCRIPT_SUFFIXES)]
            if names and not command.program:
                return _from_script(Path(each.folder, names[0]), each.folder, command.environment)
        raise _unclaimed([command for _, command in commands], script)
    statement, command, toolkit = claimed[0]
    folder = Path(plain(statement.folder))
    job = Job(Places(folder.absolute() if is_folder(folder) else Path.cwd()))
    if script:
        job.places.near(script)
    for other, _, _ in claimed[1:]:
        cause, fix = "this further training command is not imported", "Import it by itself."
        job.problems.append(warning("import-incomplete", source(other), cause, fix))
    others = {each.line for each in found if not _HARMLESS.fullmatch(each.words[0].lower())}
    numbers = sorted(others - {each.line for each, _, _ in claimed})
    if script and numbers:
        cause = f"the other commands in it are not imported (line {', '.join(map(str, numbers[:20]))})"
        fix = "Run any that prepare the data yourself."
        job.problems.append(warning("import-incomplete", short_path(script), cause, fix))
    toolkit.read_command(job, command)
    return toolkit, job


def _toolkit_of(command: Command) -> ModuleType | None:
    if _NOT_TRAINING.fullmatch(command.program):
        return None
    return next((toolkit for toolkit in TOOLKITS if toolkit.claims_command(command)), None)


def _unclaimed(commands: list[Command], script: Path | None) -> SurefitError:
    where = script or "the command"
    programs = [command.program for command in commands if command.program]
    if other := next((name for name in programs if _NOT_TRAINING.fullmatch(name)), None):
        fix = "Import the training command. `surefit eval`, `predict` and `export` need no settings file."
        return refuse("import-not-training", where, f"{other} does not train a model", fix)
    if programs:
        cause = f"{programs[0]}, with these flags, is not a training command that surefit knows"
        fix = f"{_USAGE} For a Coqui recipe, give its run's config.json."
        return refuse("import-unknown", where, cause, fix)
    cause = "it holds no training command" if script else "it is neither a file nor a training command"
    return refuse("import-unknown", where, cause, _USAGE)
