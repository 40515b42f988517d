"""Parsing a user's XML. No DTD is loaded, no entity is expanded, and libxml2 bounds the nesting."""

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from lxml import etree

from surefit.core.problems import first_line, refuse
from surefit.core.textfile import check_size, reading

SAFELY: dict[str, Any] = {"resolve_entities": False, "no_network": True, "load_dtd": False}
NOT_IN_XML = dict.fromkeys([*range(9), 11, 12, *range(14, 32), *range(0xD800, 0xE000), 0xFFFE, 0xFFFF], " ")
"""For `str.translate`."""


def parse_xml(path: Path, limit_bytes: int) -> Any:
    check_size(path, limit_bytes)
    with _parsing(path), path.open("rb") as file:
        tree = etree.parse(file, etree.XMLParser(**SAFELY))
    _refuse_entities(tree, path)
    return tree


def stream_elements(file: IO[bytes], path: Path, names: Sequence[str]) -> Iterator[Any]:
    """The elements of these names, in any namespace. Each is dropped once the next is asked for."""
    with _parsing(path):
        for number, (_, element) in enumerate(
            etree.iterparse(file, tag=[f"{{*}}{n}" for n in names], **SAFELY)
        ):
            if not number:
                _refuse_entities(element.getroottree(), path)
            yield element
            element.clear()
            for each in (element, *element.iterancestors()):
                while each.getparent() is not None and each.getprevious() is not None:
                    del each.getparent()[0]


def local_name(element: Any) -> str:
    """Empty for a comment or a processing instruction."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def inner_text(element: Any, wrappers: Container[str]) -> str:
    """The element's text, with that of its `wrappers` at any depth. Other children's own text is left out."""
    parts = [element.text or ""]
    for child in element:
        parts += inner_text(child, wrappers) if local_name(child) in wrappers else "", child.tail or ""
    return "".join(parts)


def _refuse_entities(tree: Any, path: Path) -> None:
    if (dtd := tree.docinfo.internalDTD) is not None and dtd.entities():
        cause = "it declares entities, which are never expanded"
        raise refuse("xml-invalid", path, cause, "Export it again, or write their text in their place.")


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    try:
        with reading(path):
            yield
    except etree.XMLSyntaxError as error:
        cause = f"this XML is damaged, cut short or past the parser's limits: {first_line(error)}"
        raise refuse("xml-invalid", f"{path}:{error.lineno}", cause, "Export or copy it again.") from error
