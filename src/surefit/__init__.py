"""surefit's public Python API. Every submodule is internal."""

from typing import TYPE_CHECKING, Any

from surefit.core.problems import SurefitError
from surefit.core.version import __version__

if TYPE_CHECKING:
    from surefit.verbs import *  # noqa: F403

__all__ = [  # noqa: F405
    "SurefitError",
    "__version__",
    "align",
    "audit",
    "check",
    "compare",
    "demo",
    "doctor",
    "evaluate",
    "explain",
    "export",
    "import_job",
    "load",
    "predict",
    "report",
    "status",
    "stop",
    "suggest",
    "train",
]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `surefit --help` does not pay for them."""
    if name not in __all__:
        raise AttributeError(f"module 'surefit' has no attribute {name!r}")
    import surefit.verbs

    return getattr(surefit.verbs, name)


def __dir__() -> list[str]:
    return __all__
