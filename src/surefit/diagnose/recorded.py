"""surefit's own logs, in which it has already named each problem."""

import json
import re
from collections.abc import Iterator

from surefit.core.problems import Severity
from surefit.logs.excerpt import Excerpt, Line
from surefit.logs.explanation import Explanation, Finding, SetAside, Status
from surefit.logs.redact import without_secrets
from surefit.logs.root_cause import find_root_cause
from surefit.reporting.wording import lines_for

_LEAD = r"(?:\d{4}-\d\d-\d\d \d\d:\d\d:\d\d )?\s{0,40}"
_PROBLEM = re.compile(rf"{_LEAD}(?P<text>(?P<severity>error|warning): (?P<cause>.+) \[(?P<id>[a-z\d-]+)\])$")
_FIX = re.compile(rf"{_LEAD}fix: (.*)")
_ENDING = re.compile(
    rf"{_LEAD}(?:(?P<done>Done after [\d,]+ steps?\.)|(?P<refused>Refused; nothing was trained)"
    r"|(?:Failed|Stopped)\. (?:Step \d+ is saved|There is no checkpoint))"
)
_OWN = re.compile(rf"{_LEAD}(?:surefit \d[\w.+]*: \w|validation +[\d,]+ examples? (?:from|held out))")
_STARTED = re.compile(rf"{_LEAD}(?:surefit \d|Plan$|Resuming from step)")
_COLOUR = re.compile(r"\x1b\[[\d;?]{0,20}[A-Za-z]")
# What surefit can only report from outside. The worker's own last words may say more.
_UNEXPLAINED = ("worker-crashed", "worker-died")
_DIVERGED = "loss-diverged"


def recorded_problems(excerpt: Excerpt) -> Explanation | None:
    """None for the log of any other program."""
    lines = list(_as_text(excerpt.lines))
    findings: list[Finding] = []
    earlier: list[Finding] = []
    is_ours = ended = refused = False
    start = 0
    for index, (number, text) in enumerate(lines):
        problem = _PROBLEM.match(text) if text.endswith("]") else None
        fix = _FIX.match(lines[index + 1][1]) if problem and index + 1 < len(lines) else None
        # One log holds every start of a run. An error that ended an earlier one is over.
        if ended and (fix or _STARTED.match(text)):
            earlier += [] if refused else _warnings(findings)
            findings, ended, start = [], False, index
        if problem and fix:
            quoted, cause, advice = map(without_secrets, (problem["text"], problem["cause"], fix[1]))
            severity: Severity = "error" if problem["severity"] == "error" else "warning"
            findings.append(Finding(problem["id"], severity, number, quoted, cause, advice))
        elif ending := _ENDING.match(text):
            ended, refused = True, bool(ending["refused"])
            findings = _warnings(findings) if ending["done"] else findings
        is_ours = is_ours or bool(fix or ended or _OWN.match(text))
    return _explanation([*earlier, *findings], Excerpt(lines[start:]), ended) if is_ours else None


def _warnings(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "warning"]


def _explanation(recorded: list[Finding], last_start: Excerpt, ended: bool) -> Explanation:
    first_of_kind: dict[str, Finding] = {}
    for finding in sorted(recorded, key=lambda found: (found.severity != "error", found.id != _DIVERGED)):
        first_of_kind.setdefault(finding.id, finding)
    findings = list(first_of_kind.values())
    noise = [
        SetAside(found.id, "secondary", found.line, found.text, "It follows from the error before it.")
        for found in findings[1:]
        if found.id == "restarts-exhausted"
    ]
    findings = [found for found in findings if found.id not in {item.id for item in noise}]
    errors = [found.id for found in findings if found.severity == "error"]
    first_error = failure = None
    foreign = [line for line in last_start.lines if not (_PROBLEM.match(line[1]) or _FIX.match(line[1]))]
    if (errors and errors[0] in _UNEXPLAINED) or not (errors or ended):
        seen = find_root_cause(Excerpt(foreign))
        findings = [found for found in seen.findings if found.severity == "error"] + findings
        first_error, failure = None if errors else seen.first_error, seen.failure
    elif not errors and _DIVERGED not in first_of_kind:  # The first release did not notice it.
        seen = find_root_cause(Excerpt(foreign))
        findings = [found for found in seen.findings if found.id == _DIVERGED] + findings
    has_failed = first_error or any(found.severity == "error" for found in findings)
    status: Status = "failed" if has_failed else "finished" if ended else "training"
    return Explanation(findings, noise, first_error, "surefit", status=status, failure=failure)


def _as_text(lines: list[Line]) -> Iterator[Line]:
    """The problems and endings of an events.jsonl become the lines that log.txt has for them."""
    for number, text in lines:
        if text.startswith(('{"event": "problem"', '{"event": "end"', '{"event": "plan"')):
            try:
                yield from ((number, line) for line in lines_for(json.loads(text)))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                yield number, text
        else:
            yield number, (_COLOUR.sub("", text) if "\x1b" in text else text).rstrip().rpartition("\r")[2]
