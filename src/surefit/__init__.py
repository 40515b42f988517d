"""surefit's public Python API. Every submodule is internal."""

__version__ = "0.1.0"
