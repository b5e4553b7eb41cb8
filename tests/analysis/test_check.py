"""`check` passes batches that are like the training rows, and flags those that are not."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import bayesnb as nb

WORDS = np.array([f"w{index}" for index in range(3000)])
NAMED = {"weight": "gaussian", "income": "gaussian", "visits": "poisson", "claim": "lognormal", "change": "gaussian"}


def rows(rng, n):
    y = rng.random(n) < 0.2
    X = pd.DataFrame(
        {
            "weight": rng.normal(70 + 8 * y, 12),
            "income": rng.lognormal(10 + y),
            "visits": rng.negative_binomial(1, 0.25, n),
            "claim": rng.lognormal(5, 1, n) * (rng.random(n) < 0.4),
            "change": rng.normal(0, 3, n),
            "region": rng.choice(list("nesw"), n, p=[0.5, 0.3, 0.19, 0.01]),
            "note": [" ".join(own) for own in WORDS[rng.zipf(1.3, (n, 8)) % len(WORDS)]],
        }
    )
    return X.mask(rng.random(X.shape) < 0.05), y


@pytest.fixture(scope="module", params=["inferred", "named", "calibrated"])
def model(request, seed):
    features = {"note": "text"} | (NAMED if request.param == "named" else {})
    estimator = nb.CalibratedNaiveBayes(pairs=0) if request.param == "calibrated" else nb.NaiveBayes()
    return estimator.set_params(features=features).fit(*rows(np.random.default_rng([seed, 0]), 400))


def test_small_batches_like_the_training_rows_pass(model, seed):
    rng = np.random.default_rng([seed, 1])
    flagged = [model.check(rows(rng, n)[0])["suspect"].any() for n in [1, 3, 10, 40] * 8]
    assert sum(flagged) <= stats.binom.isf(5e-6, len(flagged), 0.05)


@pytest.mark.slow
@pytest.mark.parametrize("features", [{}, NAMED])
def test_batches_far_larger_than_the_training_rows_pass(features, seed):
    rng = np.random.default_rng(seed)
    batch, model = rows(rng, 10_000)[0], nb.NaiveBayes(features=features | {"note": "text"})
    flagged = [model.fit(*rows(rng, 200)).check(batch)["suspect"].any() for _ in range(100)]
    assert sum(flagged) <= stats.binom.isf(5e-6, len(flagged), 0.05)


@pytest.mark.parametrize(
    ("column", "spoil"),
    [
        ("weight", lambda x: x * 2.2),
        ("income", lambda x: x / 1000),
        ("claim", lambda x: x * 100),
        ("change", lambda x: x * 10),
        ("region", lambda x: x.map({"n": 1, "e": 2, "s": 3, "w": 4})),
        ("region", lambda x: x.map({"n": "w", "w": "n", "e": "e", "s": "s"})),
        ("visits", lambda x: x * np.nan),
        ("weight", lambda x: x.map("{} kg".format)),
        ("note", lambda x: x.str.replace("w", "v")),
        ("note", lambda x: x.where(x == "")),
    ],
)
def test_a_spoilt_column_is_suspect(model, column, spoil, seed):
    X = rows(np.random.default_rng([seed, 2]), 300)[0]
    checked = model.check(X.assign(**{column: spoil(X[column])}))
    assert checked.index.tolist() == X.columns.tolist()
    assert checked.loc[column, "suspect"]
    assert checked.loc[column, "reason"]


def test_the_shares_are_counted_and_counts_are_rows():
    model = nb.NaiveBayes().fit(pd.DataFrame({"c": [*"aaabbbb", None]}), [0, 1] * 4)
    X, counts = pd.DataFrame({"c": ["a", "z", None]}), [6, 2, 2]
    checked = model.check(X.loc[X.index.repeat(counts)])
    assert checked.loc["c", ["gaps", "training_gaps", "unseen"]].tolist() == pytest.approx([0.2, 1 / 8, 0.25])
    pd.testing.assert_frame_equal(model.set_params(weights="counts").check(X, counts), checked)


@pytest.mark.parametrize("estimator", [nb.NaiveBayes, nb.CalibratedNaiveBayes])
def test_a_case_control_sample_expects_its_population(estimator):
    rng = np.random.default_rng(0)
    y, population = np.arange(2000) < 1000, rng.random(3000) < 0.05
    model = estimator(weights="sampling").fit(rng.normal(2 * y)[:, None], y, np.where(y, 1, 19))
    assert not model.check(rng.normal(2 * population)[:, None])["suspect"].any()
    assert model.check(rng.normal(2 * y)[:, None])["suspect"].all()


@pytest.mark.parametrize("estimator", [nb.NaiveBayes, nb.CalibratedNaiveBayes])
@pytest.mark.parametrize("family", ["multinomial", "bernoulli"])
def test_sparse_matrices(estimator, family):
    rng = np.random.default_rng(0)
    X = sparse.csr_array(1.0 * (rng.random((400, 12)) < np.linspace(0.02, 0.6, 12)))
    model = estimator(features=family).fit(X, rng.random(400) < 0.5)
    assert not model.check(X)["suspect"].any()
    assert model.check(X[:, ::-1])["suspect"].any()
    assert len(model.likelihood_ratios()) == (12 if family == "multinomial" else 24)
