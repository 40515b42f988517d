"""Every verb as a function. `surefit` hands these out on first use."""

from surefit.api.align import align
from surefit.api.audit import audit
from surefit.api.check import check
from surefit.api.compare import compare
from surefit.api.demo import demo
from surefit.api.evaluate import evaluate
from surefit.api.export import export
from surefit.api.predict import load, predict
from surefit.api.runs import report, status, stop
from surefit.api.suggest import suggest
from surefit.api.train import train
from surefit.diagnose.api import doctor, explain
from surefit.importers import import_job

__all__ = [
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
