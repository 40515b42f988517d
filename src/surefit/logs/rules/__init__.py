"""General rules from a failure to its cause. They go by its structure, and by the words of Python and the
common libraries, not those of one toolkit. Each fills in the names, paths and numbers from the log.

A rule is a function from a `Case` to a `Diagnosis` or None. Its id is that of a kind in the catalogue.
"""

import re
from dataclasses import replace

from surefit.logs.rules import absent, downloads, files, packages, resources, rows, settings, tensors, weights
from surefit.logs.rules.case import Case, Diagnosis

_WRAPS = re.compile(r"error\(s\)|execution error|user code|:\W*$")
_ROWS_OF_A_WRAPPER = 6
RULES = (
    *resources.RULES,
    *weights.RULES,
    *settings.RULES,
    *packages.RULES,
    *downloads.RULES,
    *files.RULES,
    *rows.RULES,
    *tensors.RULES,
    *absent.RULES,
)


def diagnose(case: Case) -> Diagnosis | None:
    """By the first rule that fits. A wrapper's message may give the real one on a later row."""
    failure = case.failure
    wrapped = (
        failure.details.split("\n")[:_ROWS_OF_A_WRAPPER]
        if _WRAPS.search(failure.message) or failure.kind == "abort"
        else []
    )
    for message in (failure.message, *wrapped):
        attempt = replace(case, failure=replace(failure, message=message))
        if found := next(filter(None, (rule(attempt) for rule in RULES)), None):
            return found
    return None
