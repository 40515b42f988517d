"""The images and videos that `predict` is pointed at."""

import glob
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from surefit.core.problems import Problem, SurefitError, collecting, refuse
from surefit.core.reporter import Reporter
from surefit.data.pose.coco import CocoFile
from surefit.data.pose.files import files_under, listed_files, natural_order
from surefit.data.speech.locate import nearest_name
from surefit.media.image import is_image
from surefit.media.video import is_video

_LIST_SUFFIXES = (".txt", ".lst", ".list")


@dataclass(frozen=True)
class Input:
    path: Path
    id: int | str | None = None
    """The image's id in the COCO file that listed it."""

    @property
    def shown(self) -> str:
        return str(self.path)


def picture_inputs(inputs: Sequence[str], encoding: str | None, reporter: Reporter) -> list[Input]:
    """In order, from files, folders, patterns, list files and COCO files; `-` reads a list.

    A file that a list names is returned even if it is missing, so that it fails alone.
    """
    found: list[Input] = []
    problems: list[Problem] = []
    for given in inputs:
        with collecting(problems):
            if not (expanded := _expand(given, encoding, reporter)):
                raise refuse("empty-dataset", given, "there are no images or videos in it", "Check the path.")
            found += expanded
    if problems:
        raise SurefitError(*problems)
    return found


def _expand(given: str, encoding: str | None, reporter: Reporter) -> list[Input]:
    path = Path(given)
    if given == "-":
        return [Input(Path(name)) for line in sys.stdin.buffer if (name := os.fsdecode(line).strip())]
    if os.path.isdir(path):  # noqa: PTH112
        return list(map(Input, files_under(path, _is_wanted)))
    if not os.path.exists(path):  # noqa: PTH110
        if matches := glob.glob(given):  # noqa: PTH207  Windows shells leave patterns to the program.
            return list(map(Input, sorted(map(Path, filter(_is_wanted, matches)), key=natural_order)))
        near = nearest_name(path)
        fix = f"Did you mean {path.with_name(near)}?" if near else "Check the path."
        raise refuse("data-path-missing", given, "there is no such file or folder", fix)
    if path.suffix.lower() == ".json":
        return [Input(file, id) for id, file in CocoFile(path, encoding, reporter).images()]
    if path.suffix.lower() in _LIST_SUFFIXES:
        return [Input(file) for file, _ in listed_files(path, [], encoding, reporter.problem)]
    return [Input(path)]


def _is_wanted(name: str) -> bool:
    return is_image(name) or is_video(name)
