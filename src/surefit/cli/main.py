"""The command line. The verbs import what is slow only once they run, so that `--help` answers at once."""

import gc
import io
import re
import sys
from contextlib import suppress
from typing import Annotated, Any, NoReturn

import typer

from surefit.cli.align import align
from surefit.cli.audit import audit
from surefit.cli.compare import compare
from surefit.cli.demo import demo
from surefit.cli.doctor import doctor
from surefit.cli.evaluate import evaluate
from surefit.cli.explain import explain
from surefit.cli.export import export
from surefit.cli.import_job import import_job
from surefit.cli.predict import predict
from surefit.cli.report import report
from surefit.cli.running import console_for
from surefit.cli.serve import serve
from surefit.cli.status import status, stop
from surefit.cli.suggest import suggest
from surefit.cli.train import train_or_check
from surefit.core.environment import collect_garbage_seldom
from surefit.core.problems import nearest, refuse
from surefit.core.version import __version__
from surefit.launch.exit_codes import FAILED, INTERRUPTED, REFUSED

_FOREIGN_FLAGS = {
    "--gpus": "--procs",
    "--gpu": "--device",
    "--learning-rate": "--lr",
    "--output-dir": "--out",
    "--fp16": "--precision",
    "--bf16": "--precision",
}

app = typer.Typer(
    help="Train speech, text and pose models on your own data. Try `surefit demo` first.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"surefit {__version__}")
        raise typer.Exit


_Version = Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)]


@app.callback()
def _options(version: _Version = False) -> None:
    pass


app.command()(demo)
app.command("train", help="Train a model. The same command again resumes it.")(train_or_check)
app.command("check", help="Make all of train's checks and print the plan, without training.")(train_or_check)
app.command("eval")(evaluate)
for verb in (predict, serve, audit, compare, suggest, align, export, status, stop, report, doctor, explain):
    app.command()(verb)
app.command("import")(import_job)


def main() -> NoReturn:
    collect_garbage_seldom()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows would use its legacy code page for pipes.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # torch's older launcher adds this to every command; the environment says the same.
    arguments = sys.argv[1:]
    if arguments[:1] != ["import"]:
        arguments = [word for word in arguments if not re.fullmatch(r"--local[-_]rank=\d+", word)]
    usage_error: Any = typer.BadParameter.__base__  # typer does not export it.
    try:
        code = app(arguments or ["--help"], prog_name="surefit", standalone_mode=False)
    except usage_error as error:
        code = _misuse(error, "--json" in arguments)
    except (typer.Abort, KeyboardInterrupt):
        code = INTERRUPTED
    except Exception as error:
        code = _crashed(error)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (OSError, AttributeError):  # Python would flush a closed terminal again, and exit with 120.
            with suppress(OSError, AttributeError):
                stream.close()
    gc.freeze()  # Else Python searches all that was imported for cycles, just before it ends.
    sys.exit(code)


def _crashed(error: Exception) -> int:
    import traceback

    from surefit.core.problems import first_line
    from surefit.logs.crashes import explained
    from surefit.reporting.wording import printable

    text = traceback.format_exc()
    cause, fix = explained(
        text, f"{type(error).__name__}: {first_line(error)}", "If it recurs, please report it."
    )
    sys.stderr.write(f"{text}error: {printable(cause)}\n  fix: {printable(fix)}\n")
    return FAILED


def _misuse(error: Any, json: bool) -> int:
    """Refuse a command line that could not be parsed."""
    context = error.ctx
    where = context.command_path if context else "surefit"
    cause, fix = error.format_message(), f"See `{where} --help`."
    if option := getattr(error, "option_name", None):
        parameters = context.command.params if context else []
        options = [name for parameter in parameters for name in parameter.opts if name[0] == "-"]
        if option not in options and options:
            cause = f"there is no flag {option}"
            guess = _FOREIGN_FLAGS.get(option) or nearest(option, options)
            if context.info_name == "import":
                fix = "Put `--` before the old command: surefit import -- python train.py ..."
            elif "." in option:
                fix = f"Settings take no dashes: write {option.lstrip('-')}=VALUE."
            elif guess in options:
                fix = f"Did you mean {guess}? {fix}"
    with suppress(typer.Exit), console_for(None, json):
        raise refuse("usage", where, cause, fix)
    return REFUSED
