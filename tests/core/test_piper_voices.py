import sys

import pytest

from surefit.core import piper_voices
from surefit.core.problems import SurefitError
from surefit.core.reporter import Reporter


def test_the_missing_extra_is_named_before_a_voice_is_downloaded(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.setattr(piper_voices, "download_files", lambda *_: pytest.fail("it was downloaded"))
    with pytest.raises(SurefitError) as refusal:
        piper_voices.locate_piper_voice("piper:en_US-john-medium", Reporter())
    [problem] = refusal.value.problems
    assert (problem.where, problem.fix) == ("piper:en_US-john-medium", 'Run `pip install "surefit[piper]"`.')
