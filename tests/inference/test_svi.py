import jax
import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import sparse, stats
from sites import Sites
from student import StudentT

import bayesnb as nb
from bayesnb.inference import svi
from bayesnb.inference.approximation import pareto_k
from bayesnb.inference.minibatches import Minibatches

slow = pytest.mark.slow


def partly_labelled(rng, n_rows):
    """Its classes alternate, which batches that were dealt in turn would keep apart."""
    y = np.arange(n_rows) % 2
    X = pd.DataFrame({"x": rng.normal(2.5 * y), "k": np.where(rng.random(n_rows) < 0.3 + 0.4 * y, "a", "b")})
    return X, np.where(np.arange(n_rows) < 60, y, np.nan), {"semi_supervised": True, "concentration": 2}


def conjugate(rng):
    X, y = nb.datasets.load_titanic()
    return X[["Pclass", "Sex", "Age"]], y, {"features": {"Age": "gaussian"}}


def pooled(rng):
    return *Sites.drawn(rng, 30, n_numbers=1, n_tables=1).rows(rng, rng.integers(30, size=900))[:2], {"pool_by": "site"}


def unlabelled(rng):
    return partly_labelled(rng, 6000)


def custom(rng):
    y = np.arange(6000) % 2
    return pd.DataFrame({"x": y + rng.standard_t(4, len(y))}), y, {"features": StudentT()}


@slow
@pytest.mark.parametrize("example", [conjugate, pooled, unlabelled, custom])
def test_it_is_close_to_nuts(example, seed):
    """The bounds are the promise. With 4,000 draws, a standard deviation's own error is under 3%."""
    X, y, options = example(np.random.default_rng(0))
    ours = nb.NaiveBayes("svi", random_state=seed, **options).fit(X, y)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bayesnb.inference.nuts.warn", lambda *_: None)
        nuts = nb.NaiveBayes("nuts", random_state=seed, **options).fit(X, y)
    assert ours.diagnostics_.converged
    assert np.abs(ours.predict_proba(X[:300]) - nuts.predict_proba(X[:300])).mean() < 0.01
    spreads = [model.to_arviz().posterior.std(("chain", "draw")) for model in (ours, nuts)]
    for name, sd in spreads[0].items():
        np.testing.assert_allclose(sd, spreads[1][name], rtol=0.2, err_msg=name)


def test_it_finds_the_closed_form_and_is_saved_whole(playtennis, tmp_path):
    X, y = playtennis
    model, exact = (nb.NaiveBayes(method, concentration=2, random_state=0).fit(X, y) for method in ("svi", "exact"))
    assert np.abs(model.predict_proba(X) - exact.predict_proba(X)).mean() < 0.01
    model.save(tmp_path / "model.bnb")
    twin = nb.load(tmp_path / "model.bnb")
    np.testing.assert_equal(tuple(twin.diagnostics_), tuple(model.diagnostics_))
    assert "variational inference" in twin._repr_html_()
    pd.testing.assert_frame_equal(twin.predict_interval(X), model.predict_interval(X))


@slow
def test_compare_runs_it_when_it_is_named(playtennis):
    table = nb.compare(*playtennis, methods=["exact", "svi"], concentration=2, cv=2).table
    assert table.loc["svi", "log_loss"] == pytest.approx(table.loc["exact", "log_loss"], abs=0.03)


@slow
def test_it_warns_if_it_is_stopped_early(monkeypatch):
    monkeypatch.setattr(svi, "_ROUNDS", [3])
    X, y, options = partly_labelled(np.random.default_rng(0), 1000)
    with pytest.warns(nb.ConvergenceWarning, match="still moving after 3 steps.*Use method='nuts'"):
        assert not nb.NaiveBayes("svi", random_state=0, **options).fit(X, y).diagnostics_.converged


@slow
def test_it_warns_if_the_guide_has_the_wrong_shape(monkeypatch):
    """Classes that overlap leave their shares and means strongly correlated, which a diagonal guide cannot be."""
    monkeypatch.setattr(svi, "_guide_for", lambda target: "AutoDiagonalNormal")
    X, y, options = partly_labelled(np.random.default_rng(0), 3000)
    X["x"] -= 1.5 * (X.index % 2)
    with pytest.warns(nb.ConvergenceWarning, match="has another shape"):
        nb.NaiveBayes("svi", random_state=0, **options).fit(X, y)


@slow
@pytest.mark.parametrize("family", ["multinomial", "bernoulli", "custom"])
def test_the_batches_add_up_to_the_whole(family, monkeypatch):
    class Planned(Exception):
        pass

    def stop(plan, sampler):
        raise Planned(plan.target)

    rng, y = np.random.default_rng(0), np.arange(5001) % 2
    X = sparse.csr_array((rng.random((len(y), 6)) < 0.2 + 0.5 * (y[:, None] == np.arange(6) % 2)).astype(float))
    X, y, options = (
        custom(rng) if family == "custom" else (X, np.where(y.cumsum() < 20, y, np.nan), {"features": family})
    )
    monkeypatch.setattr("bayesnb.inference.methods.approximate", stop)
    with pytest.raises(Planned) as planned:
        nb.NaiveBayes("svi", semi_supervised=True, **options).fit(X, y)
    (target,) = planned.value.args
    with jax.enable_x64(True):
        batches, z = jax.device_put(Minibatches.of(target)), rng.normal(size=target.dimension)
        assert batches.n_batches > 2
        mean = np.mean([batches.batch(index).potential(z) for index in range(batches.n_batches)])
        assert mean == pytest.approx(float(jax.device_put(target).potential(z)), rel=1e-12)


def test_weights_that_hardly_differ_have_no_pareto_k():
    assert np.isnan(pareto_k(1e-6 * stats.genpareto(0.9).rvs(4000, random_state=0)))


@pytest.mark.parametrize("shape", [0.2, 0.9])
def test_pareto_k_is_that_of_arviz(shape):
    log_weight = np.log(stats.genpareto(shape).rvs(4000, random_state=0))
    assert pareto_k(log_weight) == pytest.approx(float(array_stats.psislw(-log_weight, axis=-1)[1]), abs=0.05)
