"""audit.html: the most doubtful labels, each with its clip or its picture."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from surefit.core.version import __version__
from surefit.reporting.page import template
from surefit.reporting.page.embedding import Embedder
from surefit.reporting.page.examples import examples_of

if TYPE_CHECKING:
    from surefit.metrics.breakdown import ExampleRow

_SHOWN, _ROOM = 100, 40_000_000


def audit_page(
    name: str, found: Sequence[Mapping[str, Any]], rows: Sequence["ExampleRow"], table: str
) -> str:
    embedder, entries = Embedder(_ROOM), []
    for each, row in zip(found[:_SHOWN], rows, strict=False):
        [example] = examples_of(
            [{"where": row.where, "truth": row.label, "output": row.output, "audio": row.audio}], embedder
        )
        picture = embedder.drawing(row.picture) if row.picture else None
        entries.append(
            {**each, "example": example, "picture": picture, "is_text": not (row.audio or picture)}
        )
    return template("audit.html").render(
        name=name, entries=entries, count=len(found), table=table, version=__version__
    )
