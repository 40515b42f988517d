"""Every verb as a function. `surefit` hands these out on first use."""

from surefit.api.align import align as align
from surefit.api.audit import audit as audit
from surefit.api.check import check as check
from surefit.api.compare import compare as compare
from surefit.api.demo import demo as demo
from surefit.api.evaluate import evaluate as evaluate
from surefit.api.export import export as export
from surefit.api.predict import load as load
from surefit.api.predict import predict as predict
from surefit.api.runs import report as report
from surefit.api.runs import status as status
from surefit.api.runs import stop as stop
from surefit.api.suggest import suggest as suggest
from surefit.api.train import train as train
from surefit.diagnose.api import doctor as doctor
from surefit.diagnose.api import explain as explain
from surefit.importers import import_job as import_job
