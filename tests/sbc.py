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
from scipy.special import softmax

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


def pooled(rng):
    """Four sites of very different sizes, with a measurement and a table. The scales' priors are the defaults."""
    site = np.repeat(np.arange(4), [40, 12, 6, 2])
    shares, tables = rng.dirichlet([6, 6]), rng.dirichlet(np.full(4, 2), 2)
    of_classes, of_table, by_class, of_mean = rng.exponential([0.5, 0.3, 0.15, 0.25 * np.sqrt(2 / 3 * (1 + 1 / 0.5))])
    precision = rng.gamma(3, 1 / 2, 2)
    mean = rng.normal(1, (0.5 * precision) ** -0.5)
    own_shares = softmax(np.log(shares) + rng.normal(0, of_classes / np.sqrt(2), (4, 2)), axis=-1)
    tilted = softmax(np.log(tables) + rng.normal(0, of_table / np.sqrt(2), (4, 1, 4)), axis=-1)
    own_tables = np.array([[rng.dirichlet(8 / by_class**2 * table) for table in own] for own in tilted])
    own_means = mean + rng.normal(0, of_mean, (4, 1))
    y = (rng.random(len(site)) < own_shares[site, 1]).astype(int)
    if np.ptp(y) == 0:
        return pooled(rng)
    X = {
        "site": site,
        "x": rng.normal(own_means[site, y], precision[y] ** -0.5),
        "k": pd.Categorical([rng.choice(4, p=table) for table in own_tables[site, y]], range(4)),
    }
    features = {"x": nb.Gaussian(prior=nb.NormalGamma(1, 0.5, 3, 2)), "k": nb.Categorical(2)}
    truth = {
        ("class", "group_sd", None): of_classes,
        ("class", "log_prob", 2): np.log(own_shares[2, 0]),
        ("gaussian", "group_sd", None): of_mean,
        ("gaussian", "mean", None): mean[0],
        ("gaussian", "mean", 3): own_means[3, 0],
        ("categorical", "group_sd", None): of_table,
        ("categorical", "class_sd", None): by_class,
        ("categorical", "log_prob", None): np.log(tables[0, 0]),
        ("categorical", "log_prob", 1): np.log(own_tables[1, 0, 0]),
    }
    return {"features": features, "pool_by": "site", "class_concentration": 6, "warmup": 150}, X, y, truth


KINDS = {kind.__name__: kind for kind in (conjugate, stated, learned, unlabelled, custom, pooled)}


def _draws(fit, key):
    """A key is the name of the only block's parameter, or else a block, a name and perhaps a group."""
    block, name, group = key if isinstance(key, tuple) else (*fit.joint.likelihoods, key, None)
    return (fit if group is None else fit.member(group)).draws(block, RANKS - 1)[name][:, 0, 0]


def least_p_value(kind, n_simulations, seed=0):
    """The least p-value, over the checked parameters, of a chi-squared test that their ranks are uniform."""
    rng, ranks = np.random.default_rng(seed), []
    for run in range(seed * n_simulations, (seed + 1) * n_simulations):
        options, X, y, truth = KINDS[kind](rng)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            fit = nb.NaiveBayes("nuts", chains=2, draws=100, random_state=run, **options).fit(X, y)._fit
        ranks.append([(_draws(fit, key) < value).sum() for key, value in truth.items()])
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
