import numpy as np
import pytest

from surefit.decoding.tracking import Tracker, smoothed


def animal(x, y, score=0.9):
    return {"class": 0, "box": [x - 10, y - 10, x + 10, y + 10], "keypoints": [[x, y, score]]}


def tracks(tracker, frames):
    return [[each["track"] for each in tracker([animal(*place) for place in frame])] for frame in frames]


def test_animals_that_cross_while_one_is_hidden_keep_their_tracks():
    frames = [[(8 * n, 50), (160 - 8 * n, 51)][: 1 if 9 <= n <= 11 else 2][:: (-1) ** n] for n in range(20)]
    found = tracks(Tracker(0, 30), frames)
    assert found[12:] == [[0, 1], [1, 0]] * 4


@pytest.mark.parametrize(
    ("animals", "max_gap", "place", "track"), [(0, 5, 100, 1), (0, 2, 100, 2), (0, 5, 900, 2), (2, 2, 900, 1)]
)
def test_who_comes_back_after_a_gap(animals, max_gap, place, track):
    frames = [[(0, 0), (100, 0)], *[[(0, 0)]] * 3, [(0, 0), (place, 0)]]
    assert tracks(Tracker(animals, max_gap), frames)[-1] == [0, track]


def test_smoothing_removes_jitter_without_lag_and_trusts_sure_points():
    truth = 3.0 * np.arange(40)
    noisy = truth + np.random.default_rng(0).normal(0, 1, 40)
    noisy[20] += 60
    frames = ((n, [animal(x, 0, 0.01 if n == 20 else 0.9) | {"track": 0}]) for n, x in enumerate(noisy))
    numbers, found = zip(*smoothed(frames, 3), strict=True)
    errors = np.array([each[0]["keypoints"][0][0] for each in found]) - truth
    assert numbers == tuple(range(40))
    assert np.abs(errors).max() < 2 and errors.std() < 0.7


def test_neighbours_within_a_length_are_told_apart_in_any_order():
    frames = [[(n, 0), (n, 8), (n, 16)][:: (-1) ** n] for n in range(4)]
    assert tracks(Tracker(0, 30), frames) == [[0, 1, 2], [2, 1, 0]] * 2
