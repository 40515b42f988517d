"""Choosing the kind of recogniser from the model that was asked for."""

from typing import Any

from surefit.core.reporter import Reporter
from surefit.task import Task
from surefit.tasks.asr.ctc.task import CtcTask
from surefit.tasks.asr.settings import AsrSettings


def create(settings: AsrSettings, reporter: Reporter) -> Task[Any, Any, Any]:
    return CtcTask(settings, reporter)
