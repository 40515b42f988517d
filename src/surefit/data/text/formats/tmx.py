"""TMX, read a unit at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from surefit.core.textfile import Warn
from surefit.core.xmlfile import local_name, stream_elements
from surefit.data.text.corpus import Query
from surefit.data.text.memories import Unit

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"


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
                    texts.setdefault(variant.get(_LANGUAGE) or variant.get("lang", "und"), _text(segment))
            yield element.sourceline, dict(sorted(texts.items(), key=lambda item: item[0].lower() != source))


def _text(element: Any) -> str:
    """Of the inline elements, only `hi` holds text. The others hold the original's markup."""
    parts = ((_text(child) if local_name(child) == "hi" else "") + (child.tail or "") for child in element)
    return (element.text or "") + "".join(parts)
