"""Runs in the plain install of test_plain_install.py, and fails on whatever that lacks."""

import ast
import importlib
import pkgutil
import sys
from pathlib import Path

import numpy as np

import surefit
from surefit.core.extras import _MODULES
from surefit.data.text import headers, languages
from surefit.decoding.voice_activity import has_speech
from surefit.media.numbers import number_speller
from surefit.metrics.bleu import translation_scores
from surefit.models.vits import piper

# A notebook has the first, and the error that asks for the second says how to get it.
OPTIONAL = {"IPython", "timm", *(name for names in _MODULES.values() for name in names)}
BEHIND_AN_EXTRA = ("surefit.server", "surefit.exporters.", "surefit.runtimes.")


def imports_in(path):
    """Also those inside functions."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


for module in pkgutil.walk_packages(surefit.__path__, "surefit."):
    if not module.name.startswith((*BEHIND_AN_EXTRA, "surefit.__main__")):
        importlib.import_module(module.name)
for name in {name for path in Path(surefit.__file__).parent.rglob("*.py") for name in imports_in(path)}:
    if name.partition(".")[0] not in {*OPTIONAL, "surefit", *sys.stdlib_module_names}:
        importlib.import_module(name)

# These libraries import further packages only when they are asked for certain things.
assert languages.three_letters(languages.parse_language("pt_BR")) == "por"
assert headers._english_names()["kannada"] == "kn"
assert piper._described(piper._language("de"))["name_english"] == "German"
assert number_speller("de")
assert not has_speech(np.zeros(16000, np.float32))
for language in ("de", "zh", "ja", "ko", "th"):
    assert translation_scores(["a b c d"], ["a b c d"], language)[0]["chrf"] == 100
print("done")
