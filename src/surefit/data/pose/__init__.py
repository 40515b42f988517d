"""Images labelled with boxes and keypoints, as labelling tools, YOLO and COCO save them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from surefit.core.problems import refuse
from surefit.core.reporter import Reporter
from surefit.data.pose.corpus import PoseCorpus
from surefit.data.pose.data_yaml import YAML_SUFFIXES, DataYaml
from surefit.data.pose.derived_boxes import derive_boxes
from surefit.data.pose.doubts import confidence_doubt, mirror_doubt, settle_boxes
from surefit.data.pose.formats import FORMATS
from surefit.data.pose.formats.labelme import is_labelme
from surefit.data.pose.listing import Listing, Query
from surefit.data.pose.mirror import describe_mirror
from surefit.data.pose.objects import Objects
from surefit.data.pose.scan import scan_images
from surefit.data.pose.skeleton import Skeleton

__all__ = ["Objects", "PoseCorpus", "PoseReader", "Skeleton", "describe_mirror"]

_SPLIT_NAMES = {"train": ("train",), "valid": ("val", "valid"), "test": ("test", "val", "valid")}
_FURTHER_NAMES = ("validation", "dev", "eval")
"""Training only points these out: a run that passed one over must resume with the same split."""
_WHAT_DATA_IS = (
    "Give a DeepLabCut, SLEAP, CVAT, LabelMe or Label Studio project, a data.yaml or a COCO json file."
)


class PoseReader:
    def __init__(self, encoding: str | None, unlabelled_is_background: bool, reporter: Reporter) -> None:
        self._encoding, self._reporter = encoding, reporter
        self._unlabelled_is_background = unlabelled_is_background

    def read(self, source: Path, split: str, keypoints: int | None = None) -> PoseCorpus:
        """`keypoints` is the count to expect where the data does not state it."""
        if not os.path.exists(source):  # noqa: PTH110
            raise refuse("data-path-missing", source, "there is no such file or folder", _WHAT_DATA_IS)
        found = _within(source, split)
        if not found and split == "test" and (train := _within(source, "train")):
            found = _twin(train, _FURTHER_NAMES)
        source = found or source
        query = Query(split, keypoints, self._encoding, self._unlabelled_is_background, self._reporter)
        for format in FORMATS:
            if listing := format(source, query):
                return self._checked(listing, split)
        raise refuse("pose-data-invalid", source, "this is one image, not a data set", _WHAT_DATA_IS)

    def own_validation(self, source: Path, keypoints: int | None = None) -> PoseCorpus | None:
        found = _within(source, "valid") or source
        if found.suffix.lower() in YAML_SUFFIXES:
            return self.read(found, "valid", keypoints) if DataYaml(found).key_for("valid") else None
        if twin := (found if found != source else _twin(source, _SPLIT_NAMES["valid"])):
            return self.read(twin, "valid", keypoints)
        if likely := _likely_validation(source):
            self._reporter.note(f"This looks like validation data, but is used so only with --valid {likely}")
        return None

    def _checked(self, listing: Listing, split: str) -> PoseCorpus:
        images = [entry.image for entry in listing.entries]
        corpus = PoseCorpus(listing, scan_images(listing.name, images, self._reporter))
        derive_boxes(corpus, self._reporter)
        mirror = mirror_doubt(listing) if split == "train" else None
        for doubt in filter(None, (mirror, confidence_doubt(listing), settle_boxes(listing, corpus))):
            self._reporter.problem(doubt)
        return corpus


def _within(folder: Path, split: str) -> Path | None:
    """The file or folder that holds a split, if `folder` is the top of a data set."""
    if not folder.is_dir():
        return None
    described = sorted(path for suffix in YAML_SUFFIXES for path in folder.glob(f"[!.]*{suffix}"))
    if named := [path for path in described if path.stem in ("data", "dataset") or len(described) == 1]:
        return named[0]
    for name in _SPLIT_NAMES[split]:
        for pattern in (
            f"annotations/*keypoints*{name}*",
            f"annotations/*{name}*",
            f"{name}*",
            f"{name}/*coco*",
        ):
            files = sorted(path for path in folder.glob(f"{pattern}.json") if path.name[0] != ".")
            if files and not is_labelme(files[0]):
                return files[0]
        for images in (folder / "images" / name, folder / name):
            if images.is_dir():
                return images
        if projects := [
            path for end in ("slp", "pkg.slp", "xml") if (path := folder / f"{name}.{end}").is_file()
        ]:
            return projects[0]
    return next(iter(sorted(folder.glob("[!.]*coco*.json"))), None)


def _twin(source: Path, names: Sequence[str], train: str = "train") -> Path | None:
    """What has one of `names` in place of the pattern `train`, in its own name or its folder's."""
    for name in names:
        own, parent = (re.sub(rf"(?<![a-z]){train}(?![a-z])", name, p.name) for p in (source, source.parent))
        for twin in (source.parent / own, source.parent.parent / parent / source.name):
            if twin != source and twin.exists():
                return twin
    return None


def _likely_validation(source: Path) -> Path | None:
    """By the further names that splits go by."""
    inside = (up / name for name in _FURTHER_NAMES for up in (source / "images", source))
    twin = _twin(_within(source, "train") or source, _SPLIT_NAMES["valid"] + _FURTHER_NAMES, "train(ing)?")
    return twin or next(filter(Path.is_dir, inside), None)
