import numpy as np
import pytest

from surefit.metrics.bootstrap import Bootstrap
from surefit.metrics.breakdown import Tally


def false_differences(speakers, clips, trials, gap=0.0):
    """Each model suits some speakers better, by chance."""
    rng, found = np.random.default_rng(0), 0
    units = np.arange(speakers * clips).reshape(speakers, clips).tolist()
    for trial in range(trials):
        letters = rng.integers(10, 60, (speakers, clips))
        rates = rng.uniform(0.1, 0.3, (speakers, 1)) + rng.normal(0, 0.02, (2, speakers, 1))
        errors = rng.binomial(letters, (rates + np.reshape([0, gap], (2, 1, 1))).clip(0, 1))
        tallies = [Tally.of_ratios(np.stack([own, letters], axis=2)) for own in errors]
        drawn = Bootstrap(tallies, units, trial, draws=200)
        found += drawn.p_value(drawn.draws[0] - drawn.draws[1]) < 0.05
    return found / trials


@pytest.mark.slow
@pytest.mark.parametrize(("speakers", "clips"), [(8, 10), (40, 1)])
def test_equal_models_seem_to_differ_one_time_in_twenty(speakers, clips):
    assert 0.025 <= false_differences(speakers, clips, 600) <= 0.075


def test_a_real_difference_is_found():
    assert false_differences(20, 5, 20, gap=0.05) >= 0.9


def test_two_units_prove_nothing():
    drawn = Bootstrap([Tally.of_ratios([[n, 10], [n + 1, 10]]) for n in (1, 5)], [[0], [1]])
    assert drawn.p_value(drawn.draws[0] - drawn.draws[1]) > 0.05
