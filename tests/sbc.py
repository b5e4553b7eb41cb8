"""Simulation-based calibration: with data drawn from the prior, the truth ranks uniformly among the draws.

The data come from NumPy alone. `benchmarks/sbc.py` runs these at length.
"""

import contextlib
import warnings
from unittest import mock

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
from scipy import stats

import bayesnb as nb
from bayesnb.conjugate.normal_gamma import Moments

N_ROWS, RANKS = 16, 10
Y = np.arange(N_ROWS) % 2


class Heavy(nb.CustomFamily):
    name = "heavy"

    def priors(self, values):
        return {"loc": dist.Normal(0.0, 2.0), "scale": dist.LogNormal(0.0, 0.4)}

    @staticmethod
    def distribution(loc, scale):
        return dist.StudentT(3, loc, scale)


def declared(codes):
    return {"x": pd.Categorical(codes, range(4))}


def conjugate(rng, y=Y):
    precision = rng.gamma(3, 1 / 2, 2)
    mean = rng.normal(1, (0.5 * precision) ** -0.5)
    options = {"features": nb.Gaussian(prior=nb.NormalGamma(1, 0.5, 3, 2))}
    return options, {"x": rng.normal(mean[y], precision[y] ** -0.5)}, y, {"mean": mean[0], "precision": precision[0]}


def stated(rng):
    mean, sd = rng.normal(1, 0.7, 2), np.abs(rng.normal(0, 2, 2))
    options = {"features": nb.Gaussian(prior={"mean": dist.Normal(1.0, 0.7), "sd": dist.HalfNormal(2.0)})}
    return options, {"x": rng.normal(mean[Y], sd[Y])}, Y, {"mean": mean[0], "sd": sd[0]}


def learned(rng):
    concentration, base = rng.lognormal(0.5, 0.7), rng.dirichlet(np.ones(4))
    tables = rng.dirichlet(4 * concentration * base, 2)
    options = {"features": nb.Categorical(concentration=dist.LogNormal(0.5, 0.7), base="learned")}
    return (
        options,
        declared([rng.choice(4, p=tables[c]) for c in Y]),
        Y,
        {"concentration": concentration, "base": base[0]},
    )


def unlabelled(rng):
    options, X, y, truth = conjugate(rng, np.concatenate([Y[:8], rng.integers(2, size=24)]))
    options |= {"semi_supervised": True, "class_prior": {0: 0.5, 1: 0.5}}
    return options, X, np.where(np.arange(len(y)) < 8, y, np.nan), truth


def custom(rng):
    loc, scale = rng.normal(0, 2, 2), rng.lognormal(0, 0.4, 2)
    return (
        {"features": Heavy()},
        {"x": loc[Y] + scale[Y] * rng.standard_t(3, N_ROWS)},
        Y,
        {"loc": loc[0], "scale": scale[0]},
    )


KINDS = {kind.__name__: kind for kind in (conjugate, stated, learned, unlabelled, custom)}


def least_p_value(kind, n_simulations, seed=0):
    """The least p-value, over the checked parameters, of a chi-squared test that their ranks are uniform."""
    rng, ranks = np.random.default_rng(seed), []
    for run in range(seed * n_simulations, (seed + 1) * n_simulations):
        options, X, y, truth = KINDS[kind](rng)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            fit = nb.NaiveBayes("nuts", chains=2, draws=100, random_state=run, **options).fit(X, y)._fit
        (block,) = fit.joint.likelihoods
        draws = fit.draws(block, RANKS - 1)
        ranks.append([(draws[name][:, 0, 0] < value).sum() for name, value in truth.items()])
    return min(stats.chisquare(np.bincount(column, minlength=RANKS)).pvalue for column in np.transpose(ranks))


@contextlib.contextmanager
def wrong_likelihood():
    """Inside this, the Normal likelihood counts every row four times."""
    right = Moments.log_likelihood
    jax.clear_caches()
    try:
        with mock.patch.object(Moments, "log_likelihood", lambda *arguments: 4 * right(*arguments)):
            yield
    finally:
        jax.clear_caches()
