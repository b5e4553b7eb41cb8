import functools
import os
import subprocess
import sys
import warnings

import arviz as az
import jax
import numpy as np
import numpyro
import pandas as pd
import pytest
from cases import MIXED, MIXED_FEATURES, Y
from compilations import compilations
from monte_carlo import (
    STEADY_DRAWS,
    assert_mean,
    assert_mean_of_replicates,
    assert_predictions,
    assert_same_posterior,
    may_not_converge,
)
from numpy.testing import assert_allclose
from numpyro.infer.util import log_density
from scipy import signal, sparse, stats

import bayesnb as nb
from bayesnb.inference import nuts
from bayesnb.inference.diagnostics import Diagnostics
from bayesnb.inference.target import plan
from bayesnb.model.joint import by_block


@pytest.fixture
def nuts_fit(seed):
    def fit(X, y, **options):
        return nb.NaiveBayes("nuts", **{"draws": STEADY_DRAWS, "random_state": seed} | options).fit(X, y)

    return fit


@pytest.mark.xdist_group("titanic_nuts")
@pytest.mark.filterwarnings("ignore:This model is overconfident")
@pytest.mark.parametrize("data", ["titanic", "penguins"])
def test_nuts_is_the_exact_posterior(data, request, nuts_fit, seed):
    X, y = request.getfixturevalue(data)
    model, exact = nuts_fit(X, y), nb.NaiveBayes(draws=25_000, random_state=seed).fit(X, y)
    posterior = model.to_arviz().posterior
    assert model.diagnostics_.divergences == 0
    assert model.diagnostics_.r_hat <= 1.01
    assert model.diagnostics_.ess >= model.chains * model.draws / 2
    for name, draws in exact.to_arviz().posterior.items():
        assert_same_posterior(posterior[name], draws)
    # A probability near 0 rests on rare draws, which a standard error does not see.
    assert_predictions(model, X[::5], exact.predict_proba(X[::5]), bias=0.001)


@pytest.mark.xdist_group("titanic_nuts")
def test_nuts_predicts_by_averaging_each_factors_likelihood(titanic, nuts_fit):
    X, y = titanic
    model, age = nuts_fit(X, y), np.linspace(1, 60, 13)
    posterior = model.to_arviz().posterior
    likelihood = stats.norm.pdf(age[:, None, None, None], posterior["Age_mean"], posterior["Age_sd"])
    expected = likelihood.mean(axis=(1, 2)) * posterior["class_prob"].values.mean(axis=(0, 1))
    query = pd.DataFrame(np.nan, index=range(13), columns=X.columns).assign(Age=age)
    assert_allclose(np.exp(model.predict_joint_log_proba(query)), expected, rtol=2e-5)


def test_packing_and_whitening_only_change_the_coordinates():
    estimator = nb.NaiveBayes(features=MIXED_FEATURES).fit(MIXED, Y)
    joint, model = estimator._fit.joint, estimator.model_
    target, restore = plan(joint.factors, {})
    z = np.random.default_rng(0).normal(size=(3, target.dimension))
    blocks = {part: name for name, likelihood in joint.likelihoods.items() for part in likelihood.parts}

    def sites_at(z):
        drawn = by_block(restore(z, None))
        sites = {"class_prob": np.exp(drawn["class"]["log_prob"][:, 0])}
        for name, part in model.parts.items():
            theta = part.select(drawn[blocks[part]])
            sites |= {name(key): value for key, value in theta.items() if key != "sd"}
            sites |= {name("precision"): theta["sd"] ** -2} if "sd" in theta else {}
        return sites

    def free_numbers(z):
        """A table's last entry follows from the others."""
        free = [x[..., :-1] if x.ndim == 3 or site == "class_prob" else x for site, x in sites_at(z).items()]
        return np.hstack([x.reshape(len(z), -1) for x in free])

    sites, steps = sites_at(z), 1e-4 * np.eye(target.dimension)
    log_jacobian = [np.linalg.slogdet(free_numbers(at + steps) - free_numbers(at - steps))[1] for at in z]
    with jax.enable_x64(True):
        public = jax.jit(jax.vmap(lambda sites: log_density(model.on_statistics, (), {}, sites)[0]))(sites)
        gap = np.asarray(public + jax.jit(jax.vmap(target.potential))(z)) + log_jacobian
    assert_allclose(gap, gap[0], atol=1e-7)


@pytest.mark.parametrize(("correlation", "offset"), [(0.0, 0), (0.8, 0), (-0.3, 0), (0.5, 0.6)])
def test_diagnostics_are_arvizs(correlation, offset):
    z = signal.lfilter([1], [1, -correlation], np.random.default_rng(0).normal(size=(4, 1000)))
    z[0] += offset
    ours = Diagnostics.of(z[..., None], np.zeros((4, 1000), bool), 0.0)
    assert ours.r_hat == pytest.approx(az.rhat(z), abs=1e-4)
    assert ours.ess == pytest.approx(az.ess(z), rel=0.02)
    assert ours.ess_tail == pytest.approx(az.ess(z, method="tail", prob=0.05), rel=0.05)
    assert ours.converged == (az.rhat(z) <= 1.01 and az.ess(z) >= 400)


def test_a_stuck_sampler_never_passes(seed):
    z = np.random.default_rng(seed).normal(size=(4, 500, 1000))
    assert Diagnostics.of(z, np.zeros(1, bool), 0.0).converged
    z[..., 7] = 1.0
    assert not Diagnostics.of(z, np.zeros(1, bool), 0.0).converged


TINY = np.array([[1.0], [2.0], [3.0], [10.0]]), list("AAAB")
in_one_process = pytest.mark.xdist_group("tiny_nuts")


@in_one_process
def test_a_class_of_one_row_does_not_diverge(nuts_fit):
    model = nuts_fit(*TINY)
    assert model.diagnostics_.divergences == 0
    assert model.predict([[10], [10.01]]).tolist() == ["B", "B"]


@in_one_process
@may_not_converge
def test_thirty_fits_compile_once(nuts_fit):
    rng = np.random.default_rng(0)
    nuts_fit(*TINY)
    arrays = len(jax.live_arrays())
    with compilations() as compiled:
        for n_rows in range(50, 80):
            nuts_fit(rng.normal(size=(n_rows, 1)), np.arange(n_rows) % 2, draws=700 + n_rows)
    assert not compiled
    assert len(jax.live_arrays()) <= arrays


@in_one_process
@pytest.mark.parametrize(("options", "message"), [({"draws": 20}, "raise draws="), ({"chains": 1}, "use chains=4")])
def test_a_doubtful_run_warns_once_with_the_remedy(options, message, nuts_fit):
    with pytest.warns(nb.ConvergenceWarning, match=f"{message}.*method='exact'") as caught:
        nuts_fit(*TINY, **options)
    assert len(caught) == 1


@in_one_process
def test_a_large_run_announces_itself(monkeypatch, capsys, nuts_fit):
    nuts_fit(*TINY)
    monkeypatch.setattr(nuts, "_LONG_RUN", 0)
    nuts_fit(*TINY)
    assert "NUTS on 5 parameters, 4 chains: 100%" in capsys.readouterr().err


@in_one_process
def test_jax_settings_stay_the_users(nuts_fit):
    draws = nuts_fit(*TINY).to_arviz().posterior
    assert not jax.config.jax_enable_x64
    with jax.enable_x64(True), jax.default_prng_impl("unsafe_rbg"):
        assert nuts_fit(*TINY).to_arviz().posterior.equals(draws)


def test_constants_are_left_out_of_the_verdict(nuts_fit):
    model = nuts_fit([["u"]] * 4, list("AABB"), class_prior={"A": 0.3, "B": 0.7})
    assert model.diagnostics_.converged
    assert_allclose(model.predict_proba([["u"]]), [[0.3, 0.7]])


def test_a_tiny_concentration_warns_and_the_remedy_gives_the_right_answer(nuts_fit):
    fit = functools.partial(nuts_fit, [[20, 0, 0]], ["A"], features=nb.Multinomial(concentration=0.01))
    with pytest.warns(nb.ConvergenceWarning, match="diverged.*target_accept=0.99"):
        fit(target_accept=0.2)
    # Even the remedy lets a rare draw diverge, so the run is judged by its answer.
    with warnings.catch_warnings(action="ignore", category=nb.ConvergenceWarning):
        model = fit(target_accept=0.99, draws=25_000)
    assert model.diagnostics_.r_hat <= 1.01
    tree, bounds = model.to_arviz(), np.array([1e-5, 1e-30, 1e-100])
    assert np.isfinite(tree.log_prior["multinomial"]).all()
    unseen = tree.posterior["counts_prob"].values[..., 1:, None]
    assert_mean(unseen < bounds, stats.beta.cdf(bounds, 0.01, 20.02))


def test_draws_that_would_not_fit_are_refused_at_once(nuts_fit):
    X = sparse.eye_array(20, 500_000, format="csr")
    with pytest.raises(nb.InputError, match=r"NUTS draws would take .* GiB.*method='exact'"):
        nuts_fit(X, np.arange(20) % 2)


@pytest.mark.slow
def test_long_documents_do_not_rest_on_a_few_draws(nuts_fit, seed):
    rng, y = np.random.default_rng(seed), np.arange(20) % 2
    topics = rng.dirichlet([30] * 25, 2)
    X, long = rng.multinomial(50, topics[y]), rng.multinomial(3000, topics.mean(axis=0), 30)
    joints = [nuts_fit(X, y, features="multinomial", random_state=rng).predict_joint_log_proba(long) for _ in range(20)]
    assert_mean_of_replicates(joints, nb.NaiveBayes(features="multinomial").fit(X, y).predict_joint_log_proba(long))
    # Runs differ by about 0.05. An estimate that rested on a few draws would be far less steady.
    assert np.std(joints, axis=0).max() < 0.2


@pytest.mark.slow
def test_the_model_runs_inside_a_users_own(playtennis, seed):
    estimator = nb.NaiveBayes().fit(*playtennis)

    def outer(**rows):
        parameters = estimator.model_(**rows)
        numpyro.deterministic("yes", parameters["class_prob"][1])

    mcmc = numpyro.infer.MCMC(numpyro.infer.NUTS(outer), num_warmup=300, num_samples=10_000, progress_bar=False)
    mcmc.run(jax.random.key(seed), **estimator.encode(*playtennis))
    assert_mean(mcmc.get_samples(group_by_chain=True)["yes"], 11 / 18)


@pytest.mark.slow
def test_a_new_process_compiles_once():
    script = "import bayesnb as nb; nb.NaiveBayes('nuts').fit(*nb.datasets.load_playtennis())"
    environment = os.environ | {"JAX_LOG_COMPILES": "1"}
    run = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert run.stderr.count("Finished XLA compilation of jit(advance_chains)") == 1
