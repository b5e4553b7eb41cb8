"""Assertions about random results, each with a tolerance that follows from a standard error.

Draws have the axes (chain, draw, ...). Tests take their seeds from the `seed` fixture, which `pytest --seed N` sets.
"""

import arviz as az
import numpy as np
import pytest
from scipy import stats

# The chance that one assertion fails on right code: 4.6 standard errors for one number, and 5.5 for a hundred.
FALSE_ALARM = 5e-6
# R-hat² − 1 is about χ²₇ / 7 × 8 / ESS. With so many draws a chain, a sampler that mixes well stays below 1.01.
STEADY_DRAWS = 2500

may_not_converge = pytest.mark.filterwarnings("ignore::bayesnb.ConvergenceWarning")


def assert_within_error(actual, expected, error, *, bias=0.0, law=stats.norm):
    """Each number is within chance of what is expected, given its standard error and a bound on any known bias."""
    gap, error = np.broadcast_arrays(np.abs(np.asarray(actual) - np.asarray(expected)), error)
    assert gap.size > 0
    assert np.isfinite(error).all()
    limit = law.isf(FALSE_ALARM / (2 * gap.size))
    is_far = ~(gap <= limit * error + bias)
    assert not is_far.any(), f"Gaps of {gap[is_far]} are over {limit:.1f} standard errors of {error[is_far]}."


def standard_error(draws):
    """Of the mean of the draws, by their effective sample size."""
    return az.mcse(np.asarray(draws, dtype=float), chain_axis=0, draw_axis=1)


def assert_mean(draws, expected):
    assert_within_error(np.mean(draws, axis=(0, 1)), expected, standard_error(draws))


def assert_mean_of_replicates(replicates, expected):
    """For a few independent results along the first axis, whose spread is itself uncertain."""
    assert_within_error(np.mean(replicates, axis=0), expected, stats.sem(replicates), law=stats.t(len(replicates) - 1))


def assert_share(share, expected, n_trials):
    assert_within_error(share, expected, np.sqrt(np.multiply(expected, np.subtract(1, expected)) / n_trials))


def assert_same_posterior(draws, exact):
    """The draws have the centre and spread of the independent draws `exact`.

    Spread is the mean absolute deviation, since the squares of a long-tailed parameter have no steady standard error.
    """
    draws, exact = np.asarray(draws), np.concatenate(np.asarray(exact))
    centre = exact.mean(axis=0)
    for measure in np.positive, np.abs:
        ours, theirs = measure(draws - centre), measure(exact - centre)
        error = np.hypot(standard_error(ours), theirs.std(axis=0) / np.sqrt(len(theirs)))
        assert_within_error(ours.mean(axis=(0, 1)), theirs.mean(axis=0), error)


def assert_predictions(model, X, expected, *, bias=0.0):
    """A sampled model's `predict_proba` has about the error of the mean of its `sample_proba`.

    The two agree to first order. With a handful of rows the former can be a quarter larger.
    """
    sampled = model.sample_proba(X, draws=model.chains * model.draws).to_numpy()
    error = 1.25 * standard_error(sampled.reshape(model.chains, model.draws, *sampled.shape[1:]))
    assert_within_error(model.predict_proba(X), expected, error, bias=bias)
