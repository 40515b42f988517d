"""surefit's public Python API. Every submodule is internal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surefit.api.functions import check, evaluate, load, train
    from surefit.core.problems import SurefitError

__version__ = "0.1.0"
__all__ = ["SurefitError", "__version__", "check", "evaluate", "load", "train"]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `surefit --help` does not pay for them."""
    if name not in __all__:
        raise AttributeError(f"module 'surefit' has no attribute {name!r}")
    return getattr(
        import_module("surefit.core.problems" if name == "SurefitError" else "surefit.api.functions"), name
    )


def __dir__() -> list[str]:
    return __all__
