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
from numpy.testing import assert_allclose
from numpyro.infer.util import log_density
from scipy import signal, sparse, special, stats

import bayesnb as nb
from bayesnb.inference import nuts
from bayesnb.inference.diagnostics import Diagnostics
from bayesnb.inference.target import coupled_plan, plan


def nuts_fit(X, y, **options):
    return nb.NaiveBayes("nuts", **{"random_state": 0} | options).fit(X, y)


@pytest.mark.xdist_group("titanic_nuts")
@pytest.mark.parametrize("data", ["titanic", "penguins"])
def test_default_nuts_is_the_exact_posterior(data, request):
    X, y = request.getfixturevalue(data)
    model, exact = nuts_fit(X, y), nb.NaiveBayes(draws=25_000, random_state=0).fit(X, y)
    summary = az.summary(model.to_arviz(), round_to="none")
    truth = az.summary(exact.to_arviz(), kind="stats", round_to="none")
    assert model.diagnostics_.divergences == 0
    assert summary.r_hat.max() <= 1.01
    assert summary.ess_bulk.min() >= 2000
    assert (abs(summary["mean"] - truth["mean"]) < 4.5 * summary.mcse_mean).all()
    assert (abs(summary.sd - truth.sd) < 4.5 * summary.mcse_sd).all()
    assert np.mean(abs(model.predict_proba(X) - exact.predict_proba(X)).max(axis=1) < 0.01) >= 0.99


@pytest.mark.xdist_group("titanic_nuts")
def test_nuts_predicts_by_averaging_each_factors_likelihood(titanic):
    X, y = titanic
    model, age = nuts_fit(X, y), np.linspace(1, 60, 13)
    draws, j = model._fit.draws("gaussian"), model.model_.blocks["gaussian"].columns.index("Age")
    normal = stats.norm(draws["mean"][..., j], draws["precision"][..., j] ** -0.5)
    expected = normal.pdf(age[:, None, None]).mean(axis=1) * np.exp(model._fit.log_share_draws()).mean(axis=0)
    query = pd.DataFrame(np.nan, index=range(13), columns=X.columns).assign(Age=age)
    assert_allclose(np.exp(model.predict_joint_log_proba(query)), expected, rtol=2e-5)


def test_the_sampler_sees_the_public_models_density():
    model = nb.NaiveBayes(features=MIXED_FEATURES).fit(MIXED, Y).model_
    plain = coupled_plan(model.factors, None, model.factors).target
    with jax.enable_x64(True):

        @jax.jit
        def gap(z):
            charts = {name: plain.charts[name].from_standard(piece) for name, piece in plain.split(z).items()}
            sites = {f"{name}_{key}": value for name, (values, _) in charts.items() for key, value in values.items()}
            return (
                plain.potential(z)
                + log_density(model.on_statistics, (), {}, sites)[0]
                + sum(j for _, j in charts.values())
            )

        assert_allclose(gap(np.random.default_rng(0).normal(size=plain.dimension)), model.log_constant(), atol=1e-8)
        # Packing and standardising reorder the coordinates, so compare where all of them are equal.
        potentials = [jax.jit(target.potential) for target in (plan(model.factors, {}).target, plain)]
        differences = [
            [f(np.full(plain.dimension, z)) - f(np.zeros(plain.dimension)) for z in (-1.3, 0.7)] for f in potentials
        ]
        assert_allclose(*differences, atol=1e-8)


@pytest.mark.parametrize(("correlation", "offset"), [(0.0, 0), (0.8, 0), (-0.3, 0), (0.5, 0.6)])
def test_diagnostics_are_arvizs(correlation, offset):
    z = signal.lfilter([1], [1, -correlation], np.random.default_rng(0).normal(size=(4, 1000)))
    z[0] += offset
    ours = Diagnostics.of(z[..., None], np.zeros((4, 1000), bool), 0.0)
    assert ours.r_hat == pytest.approx(az.rhat(z), abs=1e-4)
    assert ours.ess == pytest.approx(az.ess(z), rel=0.02)
    assert ours.converged == (az.rhat(z) <= 1.01 and az.ess(z) >= 400)


def test_a_stuck_sampler_never_passes():
    z = np.random.default_rng(0).normal(size=(4, 500, 1000))
    assert Diagnostics.of(z, np.zeros(1, bool), 0.0).converged
    z[..., 7] = 1.0
    assert not Diagnostics.of(z, np.zeros(1, bool), 0.0).converged


TINY = np.array([[1.0], [2.0], [3.0], [10.0]]), list("AAAB")
in_one_process = pytest.mark.xdist_group("tiny_nuts")


@in_one_process
def test_a_class_of_one_row_does_not_diverge():
    model = nuts_fit(*TINY)
    assert model.diagnostics_.divergences == 0
    assert model.predict([[10], [10.01]]).tolist() == ["B", "B"]


@in_one_process
def test_thirty_fits_compile_once():
    rng, compiled = np.random.default_rng(0), nuts._compiled(is_small=True)
    nuts_fit(*TINY)
    before, arrays = compiled._cache_size(), len(jax.live_arrays())
    for n_rows in range(50, 80):
        nuts_fit(rng.normal(size=(n_rows, 1)), np.arange(n_rows) % 2, draws=700 + n_rows)
    assert compiled._cache_size() == before
    assert len(jax.live_arrays()) <= arrays


@in_one_process
@pytest.mark.parametrize(("options", "message"), [({"draws": 20}, "raise draws="), ({"chains": 1}, "use chains=4")])
def test_a_doubtful_run_warns_once_with_the_remedy(options, message):
    with pytest.warns(nb.ConvergenceWarning, match=f"{message}.*method='exact'") as caught:
        nuts_fit(*TINY, **options)
    assert len(caught) == 1


@in_one_process
def test_a_large_run_announces_itself(monkeypatch, capsys):
    nuts_fit(*TINY)
    monkeypatch.setattr(nuts, "_LONG_RUN", 0)
    nuts_fit(*TINY)
    assert "NUTS on 5 parameters, 4 chains: 100%" in capsys.readouterr().err


@in_one_process
def test_jax_settings_stay_the_users():
    draws = nuts_fit(*TINY)._fit.draws("gaussian")["mean"]
    assert not jax.config.jax_enable_x64
    with jax.enable_x64(True), jax.default_prng_impl("unsafe_rbg"):
        assert (nuts_fit(*TINY)._fit.draws("gaussian")["mean"] == draws).all()


def test_constants_are_left_out_of_the_verdict():
    model = nuts_fit([["u"]] * 4, list("AABB"), class_prior={"A": 0.3, "B": 0.7})
    assert model.diagnostics_.converged
    assert_allclose(model.predict_proba([["u"]]), [[0.3, 0.7]])


def test_a_tiny_concentration_is_right_or_says_that_it_is_not():
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = nuts_fit([[20, 0, 0]], ["A"], features=nb.Multinomial(concentration=0.01))
    log_prob = model._fit.draws("multinomial")["log_prob"]
    assert np.isfinite(log_prob).all()
    is_right = np.allclose(
        log_prob.mean(axis=0), special.digamma([20.01, 0.01, 0.01]) - special.digamma(20.03), 0.1, 0.01
    )
    assert is_right or [warning.category for warning in caught] == [nb.ConvergenceWarning]


def test_draws_that_would_not_fit_are_refused_at_once():
    X = sparse.eye_array(20, 500_000, format="csr")
    with pytest.raises(nb.InputError, match=r"NUTS draws would take .* GiB.*method='exact'"):
        nuts_fit(X, np.arange(20) % 2)


@pytest.mark.slow
def test_long_documents_do_not_rest_on_a_few_draws():
    rng = np.random.default_rng(0)
    topics = rng.dirichlet([30] * 25, 2)
    X, long = rng.multinomial(50, topics[np.arange(20) % 2]), rng.multinomial(3000, topics.mean(axis=0), 30)
    ours, exact = (
        nb.NaiveBayes(m, features="multinomial", random_state=0).fit(X, np.arange(20) % 2) for m in ("nuts", "exact")
    )
    assert_allclose(ours.predict_joint_log_proba(long), exact.predict_joint_log_proba(long), atol=1.0)


@pytest.mark.slow
def test_the_model_runs_inside_a_users_own(playtennis):
    estimator = nb.NaiveBayes().fit(*playtennis)

    def outer(**rows):
        parameters = estimator.model_(**rows)
        numpyro.deterministic("yes", jax.numpy.exp(parameters["class"]["log_prob"][0, 1]))

    mcmc = numpyro.infer.MCMC(numpyro.infer.NUTS(outer), num_warmup=300, num_samples=1500, progress_bar=False)
    mcmc.run(jax.random.key(0), **estimator.encode(*playtennis))
    assert mcmc.get_samples()["yes"].mean() == pytest.approx(11 / 18, abs=0.015)


@pytest.mark.slow
def test_a_new_process_compiles_once():
    script = "import bayesnb as nb; nb.NaiveBayes('nuts').fit(*nb.datasets.load_playtennis())"
    environment = os.environ | {"JAX_LOG_COMPILES": "1"}
    run = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert run.stderr.count("Finished XLA compilation of jit(advance_chains)") == 1
