"""The plain install's images, against known values and against OpenCV's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefit.data.pose import Objects
from surefit.tasks.pose import pixels, scenes
from surefit.tasks.pose.augment import Scene
from surefit.tasks.pose.geometry import placing

SIZES = st.tuples(st.integers(1, 60), st.integers(1, 60))
SEEDS = st.integers(0, 10**6)


def plainly(function, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pixels, "cv2", None)
        result = function(*arguments)
    assert result.dtype == np.uint8 and result.flags.c_contiguous
    return result


def grey(rows):
    return np.repeat(np.array(rows, np.uint8)[..., None], 3, axis=2)


def noise(size, rng):
    return rng.integers(0, 256, (*size[::-1], 3), np.uint8)


def assert_as_opencv(function, *arguments):
    cv2 = pytest.importorskip("cv2")
    # Before version 5, it rounds each place to a 32nd of a pixel.
    slack = 8 if function is pixels.affine_warp and cv2.__version__ < "5" else 1
    np.testing.assert_allclose(plainly(function, *arguments), function(*arguments).astype(int), atol=slack)


def test_a_pixel_that_two_areas_share_counts_half_in_each():
    assert plainly(pixels.area_resize, grey([[0, 90, 240]]), (2, 1)).tolist() == grey([[30, 190]]).tolist()


def test_a_warp_blends_neighbours_and_fills_what_lies_outside():
    half_right, far_away = np.array([[1, 0, 0.5], [0, 1, 0]]), np.array([[1.0, 0, 50], [0, 1, 0]])
    image = grey([[20, 200]])
    assert plainly(pixels.affine_warp, image, half_right, (4, 1), 100)[0, :, 0].tolist() == [
        60,
        110,
        150,
        100,
    ]
    assert plainly(pixels.affine_warp, image, far_away, (2, 1), 100)[0, :, 0].tolist() == [100, 100]


def test_mixed_colours_stay_within_their_range():
    matrix = np.array([[0, 1, 0, 5], [3, 0, 0, 0], [0, 0, -1, 0]], float)
    assert plainly(pixels.mix_colours, np.array([[[100, 20, 30]]], np.uint8), matrix).tolist() == [
        [[25, 255, 0]]
    ]


@given(SIZES, st.floats(0.05, 1), SEEDS)
def test_shrinking_is_as_in_opencv(size, zoom, seed):
    small = tuple(max(round(side * zoom), 1) for side in size)
    assert_as_opencv(pixels.area_resize, noise(size, np.random.default_rng(seed)), small)


@given(SIZES, SIZES, SEEDS)
def test_warping_and_recolouring_are_as_in_opencv(size, new_size, seed):
    rng = np.random.default_rng(seed)
    image, flips = noise(size, rng), tuple(rng.random(2) < 0.5)
    affine = placing(
        rng.uniform(-10, 70, 2), rng.uniform(0, 60, 2), rng.uniform(0.3, 3), rng.uniform(0, 360), flips
    )
    assert_as_opencv(pixels.affine_warp, image, affine, new_size, 114)
    assert_as_opencv(pixels.mix_colours, image, rng.uniform(-1, 1, (3, 4)) * [1, 1, 1, 100])


def test_the_strongest_blobs_are_specks_outside_the_animals_and_not_edges():
    image = np.zeros((100, 200, 3), np.uint8)
    image[:, 170:] = 255
    for x, y, level in ((30, 60, 100), (90, 20, 200), (130, 70, 255)):
        image[y - 1 : y + 2, x - 1 : x + 2] = level
    box = np.array([[110.0, 50, 150, 90]])
    animal = Objects(np.zeros(1, int), box, np.zeros((1, 1, 3)), np.zeros(1), np.zeros(1, bool))
    assert (scenes._blobs(Scene(image, animal)) * (200, 100)).round().tolist() == [[90, 20], [30, 60]]
