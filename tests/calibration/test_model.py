"""The quick route against the NumPyro model itself, and NUTS against both."""

from dataclasses import replace

import arviz as az
import jax
import numpy as np
import numpyro
import pandas as pd
import pytest
from monte_carlo import FALSE_ALARM, assert_within_error, may_not_converge
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats
from scipy.special import expit, logit, softmax

import bayesnb as nb
from bayesnb.backend.streams import Local
from bayesnb.calibration import mode
from bayesnb.calibration.arrays import Rows
from bayesnb.calibration.axes import Sketch, level_axis
from bayesnb.calibration.design import Design
from bayesnb.calibration.effects import BIAS, Effect, Grid
from bayesnb.calibration.nuts import sample_posterior
from bayesnb.calibration.posterior import Posterior
from bayesnb.calibration.prior import OWN_SD, SHARED_SD
from bayesnb.calibration.readings import Fixed, Table, Words
from bayesnb.inference.nuts import Sampler

RANKS = 10
FOUR_LEVELS = Grid((0,), (level_axis(np.ones(4), 0.0),))


def table(rng, n_rows, n_classes):
    y = rng.integers(n_classes, size=n_rows)
    return pd.DataFrame({"x": rng.normal(0.7 * y), "level": np.array(list("abcd"))[rng.binomial(3, 0.3 + 0.15 * y)]}), y


def rows_of(cells, label, bags=()):
    ones = np.ones(len(label), np.float32)
    return Rows(np.atleast_2d(cells), bags, np.zeros((0, 1, len(label))), label.astype(np.int32), ones, ones)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("weight", [None, np.linspace(0.5, 2, 200)], ids=["tabled", "row by row"])
def test_the_mode_and_its_curvature_are_the_numpyro_models(n_classes, weight):
    X, y = table(np.random.default_rng(0), 200, n_classes)
    model = nb.CalibratedNaiveBayes(pairs=[("x", "level")], weights="sampling").fit(X, y, weight)
    fit, rows = model._state.predictor, model.encode(X, y, weight)
    assert fit.posterior.design.holds_ones == (weight is None)
    state, n_kinds = fit.posterior.state, model.model_.keywords["kind"].shape[1]

    def potential(vector):
        delta, log_weight, shared = jax.numpy.split(vector, [state.delta.size, len(vector) - n_kinds])
        sites = {"delta": delta.reshape(state.delta.shape), "weight": log_weight, "shared": shared}
        return numpyro.infer.util.potential_energy(model.model_, (), rows, sites)

    ours = np.concatenate([state.delta.ravel(), state.log_weight])
    with jax.enable_x64(True):
        both = jax.jit(jax.value_and_grad(potential))
        best = optimize.minimize(both, np.zeros(len(ours) + n_kinds), jac=True, method="BFGS").x
        covariance = np.linalg.inv(jax.jit(jax.hessian(potential))(best))[: len(ours), : len(ours)]
    # The search stops when a step promises under NATS, which is half the squared distance in standard deviations.
    gap = ours - best[: len(ours)]
    assert gap @ np.linalg.solve(covariance, gap) / 2 < 2 * mode.NATS
    # The last coefficient has its doubt. Gauss-Newton and the classes' separate blocks are good to a fifth.
    drawn, size = fit.draws(4000).delta[:, -1], state.delta.shape[1]
    own = slice(state.delta.size - size, state.delta.size)
    assert_allclose(drawn.std(axis=0), np.sqrt(covariance.diagonal()[own]), rtol=0.2)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_row_is_left_out_as_a_recount_would(n_classes):
    rng = np.random.default_rng(0)
    label, cell = rng.integers(n_classes, size=30), rng.integers(4, size=30)
    words = sparse.csr_array(rng.poisson(1.0, (30, 6)).astype(float))
    rows, shares = rows_of(cell, label, (words,)), np.full(n_classes, 1 / n_classes)

    def terms(kept, left_out):
        members = label[kept] == np.arange(n_classes)[:, None]
        table = Table.of(members @ (cell[kept, None] == np.arange(6)).astype(float), shares, 2.0)
        bag = Words(0, (members @ words[kept].toarray()).T, 0.5)
        design = Design((BIAS, Effect.of(FOUR_LEVELS, {}, [("words", bag), ("table", table)])), np.log(shares))
        result = design.layout.terms(design.chunk(rows, left_out=left_out), left_out=left_out)
        return result - result.mean(axis=-1, keepdims=True) * (n_classes > 2)

    recounted = [terms(np.delete(np.arange(30), row), left_out=False)[row] for row in range(30)]
    assert_allclose(terms(np.arange(30), left_out=True), recounted, atol=1e-5)


def test_sketches_of_parts_keep_the_quantiles_and_the_extremes():
    x = np.random.default_rng(0).lognormal(size=200_000)
    first, *others = (Sketch.of(part, np.ones(len(part)), True) for part in np.split(np.sort(x), 10))
    values, mass, *_ = sum(others, first)
    assert len(values) < 10_000
    assert (values[0], values[-1], mass.sum()) == (x.min(), x.max(), len(x))
    assert_allclose(np.searchsorted(np.sort(x), values) / len(x), mass.cumsum() / len(x), atol=0.005)


def least_p_value(n_simulations, seed, observations=1.0):
    """Of tests that the truth ranks uniformly among NUTS's draws. Labels come from the prior, written out by hand."""
    rng, grid = np.random.default_rng(seed), FOUR_LEVELS
    reading, basis = np.array([[-1, 0.5, 1, -0.5, 0, 0]], np.float32), np.array([[-1.0, -1, 1, 1, 0, 0]]).T
    design = Design((BIAS, Effect.of(grid, {"step": basis}, [("table", Fixed(reading))])), np.log([0.5, 0.5]))
    start, cell, ranks = mode.start(design), np.arange(40) % 4, []
    start = start._replace(prior=start.prior._replace(variance=np.array([1.0, 0.25])))
    for run in range(n_simulations):
        delta, weight = rng.normal(0, [1, 0.5]), 0.5 * rng.lognormal(0, np.hypot(OWN_SD, SHARED_SD))
        label = rng.random(40) < expit(delta[0] + delta[1] * basis[cell, 0] + weight * reading[0, cell])
        rows = rows_of(cell, label)
        stream = Local([rows._replace(weight=observations * rows.weight)])
        state = mode.settle(stream.map(lambda rows: design.chunk(rows, left_out=True)), design, start, 0, final=True)
        laplace = Posterior(design, state, state[:2], np.zeros(2), ())
        sampler = replace(Sampler(), draws=100, chains=2, seed=seed * n_simulations + run, warns=False)
        draws = sample_posterior(stream, laplace, sampler)[0].draws(RANKS - 1, 0)
        ranks.append([*(draws.delta[..., 0] < delta).sum(axis=0), (draws.weight < weight).sum()])
    return min(stats.chisquare(np.bincount(column, minlength=RANKS)).pvalue for column in np.transpose(ranks))


@pytest.mark.slow
def test_nuts_passes_simulation_based_calibration(seed):
    assert least_p_value(400, seed) > FALSE_ALARM / 3


@pytest.mark.slow
def test_simulation_based_calibration_fails_if_rows_count_four_times(seed):
    assert least_p_value(400, seed, observations=4.0) < FALSE_ALARM / 3


@pytest.mark.slow
@may_not_converge
@pytest.mark.parametrize("n_classes", [2, 3])
def test_laplace_agrees_with_nuts(n_classes, seed):
    X, y = table(np.random.default_rng(seed), 400, n_classes)
    quick, sampled = (nb.CalibratedNaiveBayes(method, random_state=seed).fit(X, y) for method in ("map", "nuts"))
    assert sampled.diagnostics_.r_hat < 1.05
    ours, theirs = (logit(model.sample_proba(X[:50], 4000).to_numpy()) for model in (quick, sampled))
    # The approximation is held to a quarter of a standard deviation.
    sd = theirs.std(axis=0)
    for measure in np.mean, np.std:
        error = sd * np.hypot(4000**-0.5, sampled.diagnostics_.ess**-0.5)
        assert_within_error(measure(ours, axis=0), measure(theirs, axis=0), error, bias=sd / 4)
    loo = [az.loo(model.to_arviz(X, y)) for model in (quick, sampled)]
    assert abs(loo[0].elpd - loo[1].elpd) < loo[0].se / 2


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_export_serves_loo_and_predictive_checks(n_classes, seed, tmp_path):
    rng = np.random.default_rng(seed)
    (X, y), (new, truth) = table(rng, 300, n_classes), table(rng, 20_000, n_classes)
    model = nb.CalibratedNaiveBayes(draws=250, random_state=seed).fit(X, y)
    tree = model.to_arviz(X, y)
    assert set(tree.children) >= {"posterior", "prior", "log_prior", "prior_predictive", "posterior_predictive"}
    loo, held_out = az.loo(tree), model.predict_log_proba(new)[np.arange(len(new)), truth].mean()
    assert_within_error(loo.elpd, len(y) * held_out, loo.se)
    shares = (tree.posterior_predictive["y"].to_numpy() == 1).mean(axis=-1)
    assert abs(shares.mean() - (y == 1).mean()) < shares.std() / 2

    # The first draw's log likelihood, worked out from the model's arguments.
    rows, draws = model.encode(X, y), model._state.predictor.draws(1000)
    score = np.einsum("t,tkr->rk", draws.factor[0], rows["terms"]) + rows["features"] @ draws.delta[0]
    score = np.pad(score, ((0, 0), (n_classes - score.shape[1], 0))) + np.log(np.bincount(y))
    assert_allclose(tree.log_likelihood["y"][0, 0], np.log(softmax(score, axis=1)[np.arange(len(y)), y]), atol=1e-4)
