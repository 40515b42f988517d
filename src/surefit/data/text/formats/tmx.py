"""TMX, read a unit at a time."""

from collections.abc import Iterator
from pathlib import Path

from surefit.core.textfile import Warn
from surefit.core.xmlfile import inner_text, local_name, stream_elements
from surefit.data.text.corpus import Query
from surefit.data.text.memories import Unit

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_WRAPPERS = ("hi",)
"""The other inline elements hold the original's markup, not text."""


def units(path: Path, query: Query, warn: Warn) -> Iterator[Unit]:
    source = ""
    with path.open("rb") as file:
        for element in stream_elements(file, path, ("header", "tu")):
            if local_name(element) == "header":
                source = element.get("srclang", "").lower()
                continue
            texts: dict[str, str] = {}
            for variant in element.iterfind("{*}tuv"):
                if (segment := variant.find("{*}seg")) is not None:
                    code = variant.get(_LANGUAGE) or variant.get("lang", "und")
                    texts.setdefault(code, inner_text(segment, _WRAPPERS))
            yield element.sourceline, dict(sorted(texts.items(), key=lambda item: item[0].lower() != source))
