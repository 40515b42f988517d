"""Whether a model that is known by its name, and not by a path, is still to be had."""

from surefit.core.model_folder import locate_model
from surefit.core.piper_voices import is_piper_voice, locate_piper_voice
from surefit.core.problems import SurefitError
from surefit.core.reporter import Reporter


def is_available(name: str, reporter: Reporter) -> bool:
    """A published model is downloaded if need be. A built-in size needs no files."""
    try:
        if is_piper_voice(name):
            locate_piper_voice(name, reporter)
        elif "/" in name:
            locate_model(name, reporter)
    except SurefitError:
        return False
    return True
