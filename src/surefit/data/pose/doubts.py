"""What is doubtful in a data set that could be read, whatever its format."""

from dataclasses import replace

import numpy as np

from surefit.core.problems import Problem, warning
from surefit.core.units import counted
from surefit.data.pose.boxes import Evidence, misread_boxes
from surefit.data.pose.corpus import PoseCorpus
from surefit.data.pose.listing import Listing
from surefit.data.pose.mirror import contradictions, listed, pair_by_name
from surefit.data.pose.objects import Objects
from surefit.data.pose.visibility import SURE_ENOUGH

_AREA_SHARES = (0.01, 2.0)
"""Of its box. A worm that lies diagonally still covers the first; the second allows for rough boxes."""
_SMALLEST_HULL = 4
"""Keypoints within fewer pixels than this say nothing of their box."""
_IMAGES_AT_ONCE = 4096


def mirror_doubt(listing: Listing) -> Problem | None:
    """Why images will not be mirrored, if the data looks as if they could be."""
    names, given = listing.skeleton.keypoints, listing.skeleton.mirror
    pairing = pair_by_name(names)
    if given and (wrong := contradictions(names, given)):
        swaps = listed([f"{names[place]} becomes {names[given[place]]}" for place in wrong])
        cause = f"flip_idx contradicts the sides in the keypoints' names, so images are not mirrored: {swaps}"
        right = (
            f"By the names it is {list(pairing.twins)}. "
            if pairing.has_pairs and not pairing.doubtful
            else ""
        )
        return warning("pose-flip-index", listing.name, cause, f"{right}Correct flip_idx, or the names.")
    if not given and pairing.has_pairs and pairing.doubtful:
        unsure = listed([names[place] for place in pairing.doubtful])
        cause = f"images are not mirrored, as the names do not show what these become in a mirror: {unsure}"
        fix = "Name each pair like left_paw and right_paw, or mark the pairs (flip_idx in a data.yaml)."
        return warning("pose-flip-index", listing.name, cause, fix)
    return None


def confidence_doubt(listing: Listing) -> Problem | None:
    places = [entry.where for entry in listing.entries if entry.has_confidences and not entry.fault]
    if not places:
        return None
    cause = (
        f"the labels of {counted(len(places), 'image')} have confidences in place of visibilities: a "
        f"keypoint with {SURE_ENOUGH:g} or more is taken as visible, and any other as unlabelled"
    )
    fix = "Nothing to do, if a model wrote them. Otherwise write 0, 1 or 2 after each keypoint's x and y."
    return warning("pose-visibility-guessed", places[0], cause, fix)


def settle_boxes(listing: Listing, corpus: PoseCorpus) -> Problem | None:
    """Doubt the boxes, or else forget the areas that cannot belong to them."""
    rows = [row for row in corpus.usable().tolist() if listing.entries[row].written_boxes is not None]
    rows = [row for row in rows if len(corpus.objects[row])]
    if not rows:
        return None
    owners = np.repeat(rows, [len(corpus.objects[row]) for row in rows])
    written = np.concatenate([listing.entries[row].written_boxes for row in rows])
    chunks = (rows[start : start + _IMAGES_AT_ONCE] for start in range(0, len(rows), _IMAGES_AT_ONCE))
    parts = [_outline(Objects.joined([corpus.objects[row] for row in chunk])) for chunk in chunks]
    hulls, shares, crowds = map(np.concatenate, zip(*parts, strict=True))
    has_box = ~np.isnan(written).any(axis=1)
    telling = np.flatnonzero(
        has_box & ~crowds & ((hulls[:, 2:] - hulls[:, :2]).max(axis=1) >= _SMALLEST_HULL)
    )
    evidence = Evidence(
        written[telling], hulls[telling], np.array(corpus.image_sizes, float)[owners[telling]]
    )
    if problem := misread_boxes(evidence, listing.boxes, lambda at: corpus.where(owners[telling[at]])):
        return problem
    stated = (shares != 0) & ~crowds
    # A box that was drawn around the keypoints may be much smaller than its object.
    wrong = stated & ((shares < _AREA_SHARES[0]) | (has_box & (shares > _AREA_SHARES[1])))
    if not wrong.any():
        return None
    is_a_habit = 2 * wrong.sum() > stated.sum()  # Then the others fit only by chance.
    forgotten = np.split(stated if is_a_habit else wrong, np.flatnonzero(np.diff(owners)) + 1)
    for row, forget in zip(rows, forgotten, strict=True):
        if forget.any():
            corpus.objects[row] = replace(corpus.objects[row], areas=corpus.objects[row].areas * ~forget)
    cause = (
        f"{wrong.sum():,} of {stated.sum():,} areas cannot belong to their boxes (here one is "
        f"{shares[wrong][0]:.2g} times its box), so {'all' if is_a_habit else 'those'} objects are scored "
        "by the size of their boxes"
    )
    fix = "Give each object's `area` in square pixels, or leave it out."
    return warning("pose-area-invalid", corpus.where(owners[wrong][0]), cause, fix)


def _outline(objects: Objects) -> tuple[np.ndarray, ...]:
    """The box around each object's keypoints, its area as a share of its own box, and if it is a crowd."""
    box_areas = (objects.boxes[:, 2:] - objects.boxes[:, :2] + 1).prod(axis=1)  # With its edge pixels.
    return objects.hulls, objects.areas / box_areas, objects.crowds
