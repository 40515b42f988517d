"""XLIFF 1.2 and 2.0: as a memory to learn from, as a document to fill in, and for drafts."""

import copy
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lxml import etree

from surefit.core.problems import refuse
from surefit.core.textfile import Warn
from surefit.core.xmlfile import NOT_IN_XML, inner_text, local_name, parse_xml, stream_elements
from surefit.data.text.corpus import Query
from surefit.data.text.languages import UNNAMED, Direction, Language
from surefit.data.text.memories import Unit
from surefit.data.text.segments import DRAFTER, LARGEST_DOCUMENT, Job, Mark, Piece, Segment, check_language

_NAMESPACE = "urn:oasis:names:tc:xliff:document:1.2"
_WRAPPERS = ("g", "pc", "mrk")
_TAGS = ("bx", "bpt", "sc", "ex", "ept", "ec", "it", "sm", "em", "")
_UNFINISHED = ("new", "needs-translation")
_DRAFT_1 = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
_DRAFT_2 = {"state": "translated", "subState": f"{DRAFTER}:needs-review"}


def units(path: Path, query: Query, warn: Warn) -> Iterator[Unit]:
    with path.open("rb") as file:
        for unit in stream_elements(file, path, ("trans-unit", "unit")):
            codes = _languages(unit)
            for holder in _holders(unit):
                source, target = (holder.find(f"{{*}}{side}") for side in ("source", "target"))
                is_finished = (
                    target is not None
                    and target.get("state") not in _UNFINISHED
                    and not _is_draft(holder, target)
                )
                texts = _text(source), _text(target) if is_finished else ""
                yield holder.sourceline, dict(zip((codes[0] or "src", codes[1]), texts, strict=True))


def translate(path: Path, job: Job) -> bytes:
    tree = parse_xml(path, LARGEST_DOCUMENT)
    if local_name(tree.getroot()) != "xliff":
        raise refuse(
            "xml-invalid", path, "this is XML, but not XLIFF", "Export it again as XLIFF 1.2 or 2.0."
        )
    holders = [
        each for unit in tree.iter("{*}trans-unit", "{*}unit") for each in _holders(unit) if _is_open(each)
    ]
    sources = [
        next(filter(lambda found: found is not None, map(each.find, ("{*}seg-source", "{*}source"))))
        for each in holders
    ]
    segments = [Segment(list(_pieces(source)), f"{path}:{source.sourceline}") for source in sources]
    for holder, source, pieces in zip(holders, sources, job.translate(segments), strict=True):
        _set_target(holder, source, pieces)
    is_second = tree.getroot().get("version", "").startswith("2")
    for element in [tree.getroot()] if is_second else tree.iter("{*}file"):
        key = "trgLang" if is_second else "target-language"
        check_language(element.get(key, ""), path, job)
        if not element.get(key) and job.direction.target != UNNAMED:
            element.set(key, _code(job.direction.target))
    return etree.tostring(tree, encoding="UTF-8", xml_declaration=True) + b"\n"


def drafts(pairs: Sequence[tuple[str, str]], direction: Direction) -> bytes:
    """A new file of sources, each with a model's translation to be corrected."""
    root = etree.Element(f"{{{_NAMESPACE}}}xliff", version="1.2", nsmap={None: _NAMESPACE})
    languages = {"source-language": _code(direction.source), "target-language": _code(direction.target)}
    body = _add(_add(root, "file", original=DRAFTER, datatype="plaintext", **languages), "body")
    for number, (text, draft) in enumerate(pairs, 1):
        unit = _add(body, "trans-unit", id=str(number))
        source = _add(unit, "source")
        source.text = text.translate(NOT_IN_XML)
        _set_target(unit, source, [draft])
        del unit[1].attrib["state-qualifier"]  # A draft that is right as it stands must train too.
    etree.indent(root)
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True) + b"\n"


def _code(language: Language) -> str:
    return language.name.replace("_", "-")


def _add(parent: Any, name: str, **attributes: str) -> Any:
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, name), attributes)


def _languages(unit: Any) -> tuple[str, str]:
    for element in unit.iterancestors("{*}file", "{*}xliff"):
        if source := element.get("source-language") or element.get("srcLang"):
            return source, element.get("target-language") or element.get("trgLang", "")
    return "", ""


def _holders(unit: Any) -> list[Any]:
    """The elements with a source that is to be translated."""
    says = next(
        (each.get("translate") for each in (unit, *unit.iterancestors()) if each.get("translate")), "yes"
    )
    holders = unit.findall("{*}segment") if local_name(unit) == "unit" else [unit]
    return [each for each in holders if says != "no" and each.find("{*}source") is not None]


def _is_open(holder: Any) -> bool:
    """Some tools fill a new target with its source."""
    source, target = (holder.find(f"{{*}}{side}") for side in ("source", "target"))
    if target is None or not (_text(target).strip() or any(local_name(each) != "mrk" for each in target)):
        return True
    is_unfinished = target.get("state", holder.get("state")) in (*_UNFINISHED, "initial")
    return is_unfinished and _text(target) == _text(source)


def _is_draft(holder: Any, target: Any) -> bool:
    """A machine's translation that nobody has changed or approved."""
    if _DRAFT_2.items() <= set(holder.items()):
        return True
    original = holder.find(f"{{*}}alt-trans[@origin='{DRAFTER}']/{{*}}target")
    return _DRAFT_1.items() <= set(target.items()) and (original is None or _text(original) == _text(target))


def _text(element: Any) -> str:
    return inner_text(element, _WRAPPERS)


def _pieces(element: Any) -> Iterator[Piece]:
    """Unless spaces are to be kept, a line end is only how the file was wrapped."""
    keeps_spaces = element.xpath("ancestor-or-self::*[@xml:space][1]/@xml:space") == ["preserve"]

    def text(written: str | None) -> list[Piece]:
        lines = (written or "").split("\n")
        joined = " ".join([lines[0].rstrip(), *filter(None, map(str.strip, lines[1:-1])), lines[-1].lstrip()])
        return [joined if lines[1:] and not keeps_spaces else written] if written else []

    yield from text(element.text)
    for child in element:
        name = local_name(child)
        is_protected = child.get("translate") == "no" or child.get("mtype") == "protected" if name else False
        if name in _WRAPPERS and not is_protected:
            yield Mark(child, "break" if child.get("mtype") == "seg" else "open")
            yield from _pieces(child)
            yield Mark(None, "break" if child.get("mtype") == "seg" else "close")
        else:
            # Angular writes tags as placeholders, and tells them apart by name.
            is_tag = name in _TAGS or child.get("id", "").startswith(("START_", "CLOSE_", "LINE_BREAK"))
            yield Mark([child], "tag" if is_tag else "word")
        yield from text(child.tail)


def _set_target(holder: Any, source: Any, pieces: list[Piece]) -> None:
    if (target := holder.find("{*}target")) is None:
        source.addnext(target := _add(holder, "target"))
        target.tail, source.tail = source.tail, holder.text
    target.text, target[:] = None, []
    open_elements = [target]
    for piece in pieces:
        parent = open_elements[-1]
        if isinstance(piece, str) or piece.is_text:
            text = (piece if isinstance(piece, str) else piece.raw).translate(NOT_IN_XML)
            if len(parent):
                parent[-1].tail = (parent[-1].tail or "") + text
            else:
                parent.text = (parent.text or "") + text
        elif piece.raw is None:
            open_elements.pop()
        elif isinstance(piece.raw, list):
            parent.append(whole := copy.deepcopy(piece.raw[0]))
            whole.tail = None
        else:
            open_elements.append(etree.SubElement(parent, piece.raw.tag, piece.raw.attrib))
    if local_name(holder) == "segment":
        holder.attrib.update(_DRAFT_2)
        return
    target.attrib.update(_DRAFT_1)
    if not len(target):
        # Editors show it as a suggestion, and it tells later whether the draft was corrected.
        target.addnext(suggestion := _add(holder, "alt-trans", origin=DRAFTER))
        _add(suggestion, "target").text = target.text
        suggestion.tail, target.tail = target.tail, holder.text
