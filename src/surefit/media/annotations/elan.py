"""ELAN's EAF, version 3.0."""

import math
import mimetypes
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree

from surefit.core.problems import first_line, refuse
from surefit.core.textfile import file_size, reading
from surefit.core.xmlfile import NOT_IN_XML, SAFELY
from surefit.media.annotations import LARGEST_FILE, WORDS, Annotation, Document, MediaLink, Tier

_SCHEMA = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"
_DEEPEST = 100
_ANNOTATOR = "surefit (a model's draft)"
_SAVE_AGAIN = "Open it in ELAN and save it again, or use ELAN's backup of it."


def read(path: Path) -> Document:
    """A subdivision of an annotation, such as its words, is joined again, since its parts have no times."""
    root = _parse(path).getroot()
    seconds = _slot_times(root)
    elements = {each.get("ANNOTATION_ID"): each for each in root.iterfind("TIER/ANNOTATION/*")}

    def timed(element: Any) -> Any:
        for _ in range(_DEEPEST):
            if element is None or element.tag != "REF_ANNOTATION":
                return element
            element = elements.get(element.get("ANNOTATION_REF"))
        return None

    tiers, guessed = [], 0
    for tier in root.iterfind("TIER"):
        own, annotations = _in_order(list(tier.iterfind("ANNOTATION/*"))), []
        guessed += (
            0 if tier.get("PARENT_REF") else sum(slot not in seconds for each in own for slot in _slots(each))
        )
        _interpolate(own, seconds)
        for owner, group in groupby(own, timed):
            parts = list(group)
            span = (
                [seconds.get(slot, math.nan) for slot in _slots(owner)]
                if owner is not None
                else [math.nan] * 2
            )
            text = " ".join(filter(None, (each.findtext("ANNOTATION_VALUE") for each in parts)))
            annotations.append(
                Annotation(text, span[0], span[1], parts[0].sourceline, parts[0].get("ANNOTATION_ID", ""))
            )
        annotations.sort(key=lambda each: math.inf if math.isnan(each.start) else each.start)
        tiers.append(
            Tier(tier.get("TIER_ID", ""), annotations, tier.get("PARTICIPANT", ""), tier.get("PARENT_REF"))
        )
    return Document(
        path, tiers, ["boundaries without a time are put evenly between their neighbours"] if guessed else []
    )


def media_links(path: Path) -> list[MediaLink]:
    """It reads only the header."""
    with _parsing(path), path.open("rb") as file:
        for _, header in etree.iterparse(file, tag="HEADER", **SAFELY):
            links = list(map(_link, header.iterfind("MEDIA_DESCRIPTOR")))
            return links + ([MediaLink((header.get("MEDIA_FILE"),))] if header.get("MEDIA_FILE") else [])
    return []


def render(tiers: Sequence[Tier], media: Path | None, target: Path) -> str:
    """A tier with a parent lies within the parent's annotations, or has exactly their times."""
    date = datetime.fromtimestamp(media.stat().st_mtime if media else 0, UTC).isoformat(timespec="seconds")
    root = etree.Element("ANNOTATION_DOCUMENT", AUTHOR="", DATE=date, FORMAT="3.0", VERSION="3.0")
    root.set(_SCHEMA, "http://www.mpi.nl/tools/elan/EAFv3.0.xsd")
    header = etree.SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if media:
        _point_at(etree.SubElement(header, "MEDIA_DESCRIPTOR"), media, target)
    order, slots, count = etree.SubElement(root, "TIME_ORDER"), [], 0
    ids: dict[tuple[str | None, float, float], str] = {}
    for tier in tiers:
        refers = (
            tier.parent
            and all((tier.parent, each.start, each.end) in ids for each in tier.annotations)
            and not tier.name.endswith(WORDS)
        )
        kind = "utterance" if not tier.parent else "note" if refers else "part"
        element = etree.SubElement(
            root, "TIER", LINGUISTIC_TYPE_REF=kind, TIER_ID=tier.name, ANNOTATOR=_ANNOTATOR
        )
        if tier.parent:
            element.set("PARENT_REF", tier.parent)
        for each in tier.annotations:
            count += 1
            id = ids[tier.name, each.start, each.end] = f"a{count}"
            place = etree.SubElement(element, "ANNOTATION")
            if refers:
                made = etree.SubElement(
                    place,
                    "REF_ANNOTATION",
                    ANNOTATION_ID=id,
                    ANNOTATION_REF=ids[tier.parent, each.start, each.end],
                )
            else:
                made = etree.SubElement(place, "ALIGNABLE_ANNOTATION", ANNOTATION_ID=id)
                slots += [
                    (round(1000 * each.start), made, "TIME_SLOT_REF1"),
                    (round(1000 * each.end), made, "TIME_SLOT_REF2"),
                ]
            etree.SubElement(made, "ANNOTATION_VALUE").text = each.text.translate(NOT_IN_XML)
    for number, (milliseconds, made, name) in enumerate(sorted(slots, key=lambda slot: slot[0]), 1):
        etree.SubElement(order, "TIME_SLOT", TIME_SLOT_ID=f"ts{number}", TIME_VALUE=str(milliseconds))
        made.set(name, f"ts{number}")
    etree.SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(count)
    constraints = {"part": "Included_In", "note": "Symbolic_Association"}
    for kind in ("utterance", *constraints):
        element = etree.SubElement(
            root, "LINGUISTIC_TYPE", GRAPHIC_REFERENCES="false", LINGUISTIC_TYPE_ID=kind
        )
        element.set("TIME_ALIGNABLE", str(kind != "note").lower())
        if kind in constraints:
            element.set("CONSTRAINTS", constraints[kind])
    for name in constraints.values():
        etree.SubElement(root, "CONSTRAINT", DESCRIPTION=name.replace("_", " "), STEREOTYPE=name)
    etree.indent(root, "    ")
    return _text(root)


def fill(path: Path, texts: Mapping[str, str], relinked: tuple[MediaLink, Path] | None, target: Path) -> str:
    """The file with these annotations' texts, by their ids, and with one link pointed at its recording."""
    tree = _parse(path)
    for element in tree.iterfind("TIER/ANNOTATION/*"):
        if (text := texts.get(element.get("ANNOTATION_ID"))) is not None:
            if (value := element.find("ANNOTATION_VALUE")) is None:
                value = etree.SubElement(element, "ANNOTATION_VALUE")
            value.text = text.translate(NOT_IN_XML)
    if relinked and (header := tree.find("HEADER")) is not None:
        descriptor = next(
            (each for each in header.iterfind("MEDIA_DESCRIPTOR") if _link(each) == relinked[0]), None
        )
        if descriptor is None:
            header.insert(0, descriptor := etree.Element("MEDIA_DESCRIPTOR"))
        _point_at(descriptor, relinked[1], target)
    return _text(tree)


def _text(tree: Any) -> str:
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{etree.tostring(tree, encoding="unicode")}\n'


def _point_at(descriptor: Any, media: Path, target: Path) -> None:
    media, kind = media.resolve(), mimetypes.guess_type(media.name)[0] or "audio/*"
    # ELAN writes and expects these without escapes.
    descriptor.set("MEDIA_URL", f"file:///{media.as_posix().lstrip('/')}".translate(NOT_IN_XML))
    descriptor.set("MIME_TYPE", "audio/x-wav" if media.suffix.lower() == ".wav" else kind)
    descriptor.attrib.pop("RELATIVE_MEDIA_URL", None)
    with suppress(ValueError):  # On Windows, there is no way from one drive to another.
        relative = Path(os.path.relpath(media, target.resolve().parent)).as_posix().translate(NOT_IN_XML)
        descriptor.set("RELATIVE_MEDIA_URL", relative if relative.startswith("../") else f"./{relative}")


def _link(descriptor: Any) -> MediaLink:
    addresses = (descriptor.get(name) for name in ("RELATIVE_MEDIA_URL", "MEDIA_URL"))
    return MediaLink(tuple(filter(None, addresses)), _seconds(descriptor.get("TIME_ORIGIN")) or 0.0)


def _parse(path: Path) -> Any:
    with _parsing(path), path.open("rb") as file:
        tree = etree.parse(file, etree.XMLParser(**SAFELY))
    if tree.getroot().tag != "ANNOTATION_DOCUMENT" or tree.docinfo.doctype:
        raise refuse("annotations-unreadable", path, "this is XML, but not as ELAN writes it", _SAVE_AGAIN)
    return tree


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    if file_size(path) > LARGEST_FILE:
        raise refuse(
            "file-too-large", path, f"it is over {LARGEST_FILE // 10**6} MB", "Split it by recording."
        )
    try:
        with reading(path):
            yield
    except etree.XMLSyntaxError as error:
        cause = f"this is not an ELAN file, or it is damaged: {first_line(Exception(error.msg))}"
        raise refuse("annotations-unreadable", f"{path}:{error.lineno or 1}", cause, _SAVE_AGAIN) from error


def _slot_times(root: Any) -> dict[str, float]:
    times = {
        slot.get("TIME_SLOT_ID"): _seconds(slot.get("TIME_VALUE"))
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT")
    }
    return {id: seconds for id, seconds in times.items() if seconds is not None}


def _seconds(milliseconds: str | None) -> float | None:
    with suppress(TypeError, ValueError):
        if math.isfinite(value := float(milliseconds)):  # type: ignore[arg-type]
            return value / 1000
    return None


def _slots(element: Any) -> list[str]:
    return (
        [element.get("TIME_SLOT_REF1"), element.get("TIME_SLOT_REF2")]
        if element.tag != "REF_ANNOTATION"
        else []
    )


def _interpolate(elements: Sequence[Any], seconds: dict[str, float]) -> None:
    slots = list(dict.fromkeys(slot for element in elements for slot in _slots(element)))
    if known := [place for place, slot in enumerate(slots) if slot in seconds]:
        times = np.interp(
            range(len(slots)), known, [seconds[slots[place]] for place in known], math.nan, math.nan
        )
        seconds.update(zip(slots, times.tolist(), strict=True))


def _in_order(elements: Sequence[Any]) -> list[Any]:
    """Each part of a subdivision names the one before it."""
    ids = {each.get("ANNOTATION_ID", "") for each in elements}
    following = {each.get("PREVIOUS_ANNOTATION"): each for each in elements}
    ordered: dict[Any, None] = {}
    for element in elements:
        if element.get("PREVIOUS_ANNOTATION") not in ids:
            while element is not None and element not in ordered:
                ordered[element], element = None, following.get(element.get("ANNOTATION_ID", ""))
    return list(ordered | dict.fromkeys(elements))
