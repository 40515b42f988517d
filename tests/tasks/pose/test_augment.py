"""Keypoints follow their pixels, whatever is done to an image."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefit.data.pose import Objects
from surefit.tasks.pose.augment import Augmenter, Scene, Strengths, fitted
from surefit.tasks.pose.geometry import GREY, move, placing
from surefit.tasks.pose.settings import PoseDataSettings
from surefit.tasks.pose.targets import counts_of, example_of

SIDE = 96
NO_COLOUR = {"hue": 0, "saturation": 0, "brightness": 0}
SIZES = st.tuples(st.integers(48, 96), st.integers(48, 96))


def augmenter(settings, side, mirror):
    usual = {"rotate": 15, "flip": 0.5, "mosaic": 0.25} | settings.model_dump(exclude_none=True)
    return Augmenter(settings, Strengths(usual["rotate"], usual["flip"], usual["mosaic"]), side, mirror)


def one_object(box, points, crowd=False):
    return Objects(
        np.zeros(1, int), np.array([box], float), np.array([points], float), np.zeros(1), np.array([crowd])
    )


def ramp(size, count, rng):
    """A scene whose red and green tell where each pixel began."""
    x, y = np.meshgrid(*(2 * np.arange(side) + 1 for side in size))
    points = np.column_stack([rng.uniform(4, np.array(size) - 4, (count, 2)), rng.integers(0, 3, count)])
    return Scene(np.dstack([x, y, 0 * x]).astype(np.uint8), one_object([2, 2, *(np.array(size) - 2)], points))


def origin(pixels, x, y):
    """Where the point (x, y) began, and whether it was mirrored. None at an edge or a seam."""
    left, top = int(x - 0.5) - 1, int(y - 0.5) - 1
    patch = pixels[max(top, 0) : top + 4, max(left, 0) : left + 4].astype(float)
    if patch.shape != (4, 4, 3) or patch[..., 2].any():
        return None
    places = np.column_stack([*(axis.ravel() + 0.5 for axis in np.mgrid[:4, :4][::-1]), np.ones(16)])
    fit, misfit, *_ = np.linalg.lstsq(places, patch[..., :2].reshape(16, 2) / 2)
    return None if misfit.max() > 1 else (np.array([x - left, y - top, 1]) @ fit, np.linalg.det(fit[:2]) < 0)


@given(SIZES, st.integers(1, 60), st.booleans(), st.booleans(), st.integers(0, 10**6))
def test_keypoints_follow_their_pixels(size, count, mosaic, paired, seed):
    rng = np.random.default_rng(seed)
    scene, mirror = ramp(size, count, rng), tuple(reversed(range(count))) if paired else ()
    settings = PoseDataSettings(
        rotate=180, scale=0.4, translate=0.3, flip_vertical=0.5, mosaic=mosaic, **NO_COLOUR
    )
    for result in (augmenter(settings, SIDE, mirror)(scene, lambda: scene, rng), fitted(scene, SIDE)):
        assert result.pixels.shape == (SIDE, SIDE, 3)
        for points, box in zip(result.objects.points, result.objects.boxes, strict=True):
            for number in np.flatnonzero(points[:, 2] > 0):
                assert (box[:2] <= points[number, :2]).all() and (points[number, :2] <= box[2:]).all()
                if found := origin(result.pixels, *points[number, :2]):
                    source = scene.objects.points[0, mirror[number] if found[1] else number]
                    assert [*found[0], points[number, 2]] == pytest.approx(source, abs=0.25)


def test_both_mirrored_and_plain_examples_keep_their_points():
    rng = np.random.default_rng(0)
    scene = ramp((64, 48), 30, rng)
    augment = augmenter(PoseDataSettings(mosaic=0, **NO_COLOUR), SIDE, tuple(reversed(range(30))))
    results = [augment(scene, lambda: scene, rng) for _ in range(10)]
    found = [origin(r.pixels, x, y) for r in results for x, y, flag in r.objects.points[0] if flag > 0]
    assert sum(map(bool, found)) > 0.8 * 10 * np.count_nonzero(scene.objects.points[..., 2])
    assert {mirrored for _, mirrored in filter(None, found)} == {True, False}


def test_colours_change_but_nothing_moves():
    scene = ramp((SIDE, 48), 5, np.random.default_rng(0))
    still = PoseDataSettings(rotate=0, scale=0, translate=0, mosaic=0)
    result, plain = (
        augmenter(still, SIDE, ())(scene, lambda: scene, np.random.default_rng(1)),
        fitted(scene, SIDE),
    )
    assert result.objects.points == pytest.approx(plain.objects.points)
    assert np.abs(result.pixels[24:72].astype(int) - scene.pixels).mean() > 3
    assert np.array_equal(plain.pixels[24:72], scene.pixels)
    assert (result.pixels[:24] == GREY).all()


def test_a_turned_box_stays_tight():
    rod = one_object([-22, -2, 22, 2], [[-20, 0, 2], [20, 0, 2], [99, 99, 0]])
    turned = {
        degrees: move(rod, placing(np.zeros(2), np.zeros(2), 1, degrees)).boxes[0] for degrees in (90, 45)
    }
    assert turned[90] == pytest.approx([-2, -22, 2, 22])
    assert turned[45] == pytest.approx((20 / 2**0.5 + 2) * np.array([-1, -1, 1, 1]))


def test_crowds_and_unlabelled_points_teach_nothing():
    points = [[20, 20, 2], [22, 22, 1], [0, 0, 0]]
    objects = Objects.joined(
        [one_object([8, 8, 32, 32], points), one_object([0, 0, 64, 40], points, crowd=True)]
    )
    example = example_of(
        Scene(np.zeros((64, 64, 3), np.uint8), objects), (64, 64), True, np.random.default_rng(0)
    )
    assert counts_of(example) == {"class": 1, "box": 1, "keypoint": 2, "heatmap": 2, "presence": 3}
    assert (example.scores[2, 2], example.weights[2, 2]) == (1, 1)
    assert not example.weights[:5, 5:].any()
    assert example.weights[5:].all()
