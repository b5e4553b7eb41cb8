"""Intervals hold the true probability as often as they say, and no more often."""

import numpy as np
import pandas as pd
import pytest
from monte_carlo import assert_within_error
from scipy import stats
from scipy.special import expit, logit

import bayesnb as nb

# What the manual promises of a 90% interval.
LEAST, MOST = 0.85, 0.96


def reaches(rng):
    """For new rows of a fresh world, how many half-widths of the interval lie between its median and the truth."""
    slopes, effects = rng.normal(0, 0.3, 6), rng.normal(0, 0.3, 5)

    def draw(n_rows):
        numbers, level = rng.normal(size=(n_rows, 6)) + rng.normal(0, 0.7, (n_rows, 1)), rng.integers(5, size=n_rows)
        X = pd.DataFrame(numbers).assign(level=np.array(list("abcde"))[level])
        return X, numbers @ slopes + effects[level] + 0.3 * np.cos(1.5 * numbers[:, 0]) - 0.5

    (X, odds), (new, truth) = draw(600), draw(150)
    model = nb.CalibratedNaiveBayes(random_state=0).fit(X, rng.random(600) < expit(odds))
    lower, median, upper = logit(model.predict_interval(new, draws=400)[True].to_numpy().T)
    return abs(truth - median) / np.where(truth > median, upper - median, median - lower)


@pytest.fixture(scope="module")
def worlds(request):
    rng = np.random.default_rng(request.config.getoption("seed"))
    return np.array([reaches(rng) for _ in range(120)])


def assert_covers(worlds):
    covered = (worlds <= 1).mean(axis=1)
    assert_within_error(covered.mean(), (LEAST + MOST) / 2, stats.sem(covered), bias=(MOST - LEAST) / 2)


@pytest.mark.slow
def test_intervals_cover_the_truth(worlds):
    assert_covers(worlds)


@pytest.mark.slow
@pytest.mark.parametrize("width", [0.6, 1.6])
def test_the_check_fails_for_intervals_too_narrow_or_too_wide(worlds, width):
    with pytest.raises(AssertionError):
        assert_covers(worlds / width)
