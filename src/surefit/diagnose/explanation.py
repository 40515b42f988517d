"""What `surefit explain` answers."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from surefit.core.problems import Severity

EMPTY = "The log is empty. If you piped it, add `2>&1`: errors go to standard error."


@dataclass(frozen=True)
class Quote:
    line: int
    text: str


@dataclass(frozen=True)
class Finding:
    id: str
    severity: Severity
    line: int
    text: str
    cause: str
    fix: str


@dataclass(frozen=True)
class SetAside:
    id: str
    role: Literal["harmless", "secondary"]
    line: int
    text: str
    why: str


@dataclass(frozen=True)
class Explanation:
    findings: list[Finding] = field(default_factory=list)
    """The root cause comes first."""
    noise: list[SetAside] = field(default_factory=list)
    first_error: Quote | None = None
    """Given when the job failed with an error that the catalogue does not know."""
    toolkit: str | None = None
    notes: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
