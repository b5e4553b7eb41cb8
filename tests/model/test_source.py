"""The NumPyro model and the families' distributions are what everything else follows."""

import re
from pathlib import Path

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from cases import MIXED, MIXED_FEATURES, Y
from monte_carlo import assert_within_error
from numpy.testing import assert_allclose
from numpyro import handlers
from numpyro.infer import init_to_uniform
from numpyro.infer.util import log_density
from reference import assert_quick_scores_follow_the_distribution, reference_scores
from scipy import stats
from scipy.special import logsumexp

import bayesnb as nb
from bayesnb import counting
from bayesnb.conjugate.tables import Tables
from bayesnb.model import generative


def test_everything_follows_a_changed_distribution_and_the_contract_catches_the_stale_route(monkeypatch, seed):
    X, y = MIXED[["girth"]].dropna(), Y[MIXED.girth.notna()]
    model = nb.NaiveBayes("map", features="gaussian", class_prior="uniform").fit(X, y)
    mean, sd = model.summary().set_index("parameter").estimate[["mean", "sd"]].to_numpy().reshape(2, 3)
    assert_quick_scores_follow_the_distribution(model, X)
    monkeypatch.setattr(nb.Gaussian, "distribution", staticmethod(lambda mean, sd: dist.Laplace(mean + 5, sd)))

    trace = handlers.trace(handlers.seed(model.model_, seed)).get_trace(rows=3)
    assert isinstance(trace["x[girth]"]["fn"], dist.Laplace)
    rows, labels = model.sample(20_000, random_state=seed)
    own = np.searchsorted(model.classes_, labels)
    distance = np.abs(rows.girth - mean[own] - 5) / sd[own]
    assert_within_error(distance.mean(), 1.0, distance.sem())
    assert_allclose(reference_scores(model, X), np.log(1 / 3) + stats.laplace.logpdf(X, mean + 5, sd))
    with pytest.raises(AssertionError):
        assert_quick_scores_follow_the_distribution(model, X)


@pytest.mark.parametrize("is_labelled", [Y.index >= 0, Y.index < 40], ids=["labelled", "partly labelled"])
def test_nuts_fails_without_the_model(monkeypatch, is_labelled):
    def broken(*_, **__):
        raise RuntimeError("no model")

    monkeypatch.setattr(generative.Model, "__call__", broken)
    with pytest.raises(RuntimeError, match="no model"):
        nb.NaiveBayes("nuts", semi_supervised=True).fit(MIXED[["hue"]], Y.where(is_labelled))


@pytest.mark.slow
def test_the_manuals_plain_model_has_the_density_of_ours():
    page = (Path(__file__).parents[2] / "docs" / "model.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], manual := {})
    X, y = nb.datasets.load_titanic()
    X, y = X.loc[X.Age.notna(), ["Sex", "Age"]], y[X.Age.notna()]
    age = nb.Gaussian(nb.NormalGamma(mean=30, strength=1, shape=2, rate=400))
    estimator = nb.NaiveBayes(features={"Age": age}, concentration=2).fit(X, y)
    data = (X.Sex == "male").to_numpy(int), X.Age.to_numpy(), y.to_numpy()
    with jax.enable_x64(True):
        for seed in range(3):
            trace = handlers.trace(handlers.seed(manual["naive_bayes"], seed)).get_trace(*data)
            sites = {name: site["value"] for name, site in trace.items() if site.get("is_observed") is False}
            plain = log_density(manual["naive_bayes"], data, {}, sites)[0]
            assert log_density(estimator.model_, (), estimator.encode(X, y), sites)[0] == pytest.approx(float(plain))
            assert log_density(estimator.model_.on_statistics, (), {}, sites)[0] == pytest.approx(float(plain))


def test_the_sites_are_what_arviz_shows():
    X = MIXED.rename(columns={"hue": "a/b", "flag": "a_b", "height": "class"})
    estimator = nb.NaiveBayes(features=dict(zip(X, MIXED_FEATURES.values(), strict=True)), draws=10).fit(X, Y)
    sites = jax.eval_shape(
        lambda: {
            name: site["value"]
            for name, site in handlers.trace(handlers.seed(estimator.model_, 0)).get_trace(rows=0).items()
        }
    )
    posterior = estimator.to_arviz().posterior
    assert {"a_b_prob", "a_b_prob_2", "class_prob", "class_mean", "price_zero_prob"} <= set(posterior)
    assert {name: sites[name].shape for name in posterior} == {name: posterior[name].shape[2:] for name in posterior}


@pytest.mark.slow
def test_generated_documents_are_as_long_in_the_model_as_in_sample(seed):
    X = pd.DataFrame({"a": [1, 2, 30, 20], "b": [0, 1, 10, 20]})
    estimator = nb.NaiveBayes(features="multinomial").fit(X, [0, 0, 1, 1])
    trace = handlers.trace(handlers.seed(estimator.model_, seed)).get_trace(rows=4000)
    for counts, y in (trace["x[counts]"]["value"], trace["y"]["value"]), estimator.sample(4000, random_state=seed):
        lengths = pd.Series(np.sum(counts, axis=1)).groupby(np.asarray(y))
        assert_within_error(lengths.mean(), [2, 40], lengths.sem())


@pytest.mark.slow
def test_rows_without_labels_are_summed_over_the_classes():
    estimator = nb.NaiveBayes(features=MIXED_FEATURES).fit(MIXED, Y)
    model, row = estimator.model_, MIXED.iloc[[7]]
    with jax.enable_x64(True):
        anywhere = handlers.substitute(handlers.seed(model, 0), substitute_fn=init_to_uniform)
        trace = handlers.trace(anywhere).get_trace(**estimator.encode(row, Y[[7]]))
        sites = {name: at["value"] for name, at in trace.items() if at["type"] == "sample" and not at["is_observed"]}

        def density(y):
            return float(log_density(model, (), estimator.encode(row, y), sites)[0])

        assert density(None) == pytest.approx(logsumexp([density([label]) for label in estimator.classes_]))


@pytest.mark.parametrize("kernel", [counting.moments_of, counting.totals_of, counting.counts_of])
def test_counting_is_the_same_under_jit(kernel):
    rng = np.random.default_rng(0)
    cells, outcome, weight = rng.integers(-1, 6, (50, 2)), rng.integers(3, size=50), rng.random(50)
    tables = (Tables.of([6]),) if kernel is counting.counts_of else ()
    cells = cells if tables else np.where(cells < 0, np.nan, cells)

    def count(cells, outcome, weight):
        return jax.tree.leaves(kernel(cells, counting.Membership(outcome, weight, 4), *tables))

    with jax.enable_x64(True):
        for compiled, plain in zip(jax.jit(count)(cells, outcome, weight), count(cells, outcome, weight), strict=True):
            assert_allclose(compiled, plain, atol=1e-12)
