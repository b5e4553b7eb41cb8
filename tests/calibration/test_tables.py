"""The tables apart from the weights: their leave-one-out terms, the sample, and swapping them."""

import numpy as np
import pandas as pd
import pytest
from bayesnb.calibration.terms import Reading, Term
from bayesnb.calibration.trial import Trial
from numpy.testing import assert_allclose
from scipy.special import expit

import bayesnb as nb
from bayesnb.calibration import sample
from bayesnb.calibration.derived import Bins, Grids, Levels
from bayesnb.calibration.training import weigh
from bayesnb.conjugate.rules import EXACT
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import Labelled
from bayesnb.data.schema import Schema
from bayesnb.families.base import Removal


def labelled(X, y):
    return Labelled.of(as_table(X), y)


def test_a_pairs_term_is_that_of_refits_without_the_row():
    rng, family = np.random.default_rng(0), Grids(concentration=1)
    X, y = pd.DataFrame({"size": rng.normal(size=30), "kind": rng.choice(list("uvw"), 30)}), np.arange(30) % 3
    size, kind = Bins("size", (0.0,), counts_gap=True), Levels("kind", ("u", "v"))
    term = Term(
        ("size", "kind"), "pair", Reading(family, (size, kind)), (Reading(family, (size,)), Reading(family, (kind,)))
    )
    found = Trial(labelled(X, y), np.ones(30)).left_out([term])[0].T

    def log_likelihood(cells, n_cells, row):
        others = np.arange(30) != row
        alike = np.bincount(y[others & (cells == cells[row])], minlength=3)
        return np.log((alike + 1) / (np.bincount(y[others]) + n_cells)) if alike.any() else None

    large, letter = (X["size"] >= 0).to_numpy(), X["kind"].to_numpy()
    for row in range(30):
        joint = log_likelihood(np.char.add(large.astype(str), letter.astype(str)), 9, row)
        expected = (
            np.zeros(3) if joint is None else joint - log_likelihood(large, 3, row) - log_likelihood(letter, 3, row)
        )
        assert_allclose(found[row], expected[1:] - expected[0], atol=1e-6)


def test_tallies_of_partitions_rebuild_the_model():
    X, y = nb.datasets.load_titanic()
    features = {"Name": "text", "Fare": "binned", "PassengerId": "drop", "Ticket": "drop", "Cabin": "drop"}
    fit = nb.CalibratedNaiveBayes(features=features).fit(X, y)._state.predictor
    # Each partition lacks a class, and many words.
    first, second = (
        labelled(X[y == label], y[y == label]).tally(fit.tables.joint.tally, fit.scale) for label in y.unique()
    )
    table, rows = as_table(X), slice(0, len(X))
    assert_allclose(fit.with_tables(first.merge(second)).log_joint(table)(rows), fit.log_joint(table)(rows), atol=1e-9)


def test_the_tables_of_all_rows_may_bring_a_class_that_the_sample_lacks():
    y = np.arange(3000) % 3
    X = np.random.default_rng(0).normal(size=(len(y), 1)) + np.array([-20, -0.5, 0.5])[y, None]
    rows = labelled(X[y > 0][:1000], y[y > 0][:1000])
    schema = Schema.settle(rows.table, None)
    fit = weigh(rows, schema, nb.CalibratedNaiveBayes()._recipe(), labelled(X, y).tally)
    assert fit.tables.joint.tally.class_counts.tolist() == [1000] * 3
    scores = fit.log_joint(as_table(X))(slice(0, len(X)))
    assert np.abs(expit(scores[:, 2] - scores[:, 1]) - expit(X[:, 0]))[y > 0].mean() < 0.03
    assert (scores[y == 0].argmax(axis=1) == 0).all()


def test_a_bounded_sample_keeps_a_rare_class_calibrated(monkeypatch):
    monkeypatch.setattr(sample, "MAX_ROWS", 1500)
    rng = np.random.default_rng(0)
    y = rng.random(40_000) < 0.02
    X = rng.normal(size=(len(y), 2)) + y[:, None]
    model = nb.CalibratedNaiveBayes().fit(X, y)
    assert model.n_weighed_rows_ == 1500
    proba, truth = model.predict_proba(X)[:, 1], expit(np.log(0.02 / 0.98) + X.sum(axis=1) - 1)
    assert proba.mean() == pytest.approx(y.mean(), rel=0.1)
    on_as_many_rows = nb.CalibratedNaiveBayes().fit(X[:1500], y[:1500]).predict_proba(X)[:, 1]
    assert np.abs(proba - truth).mean() < np.abs(on_as_many_rows - truth).mean()


def test_a_row_that_fills_half_the_data_keeps_its_share_in_the_sample(monkeypatch):
    monkeypatch.setattr(sample, "MAX_ROWS", 1500)
    rng = np.random.default_rng(0)
    x = np.where(rng.random(20_000) < 0.5, 0.0, rng.uniform(1, 2, 20_000))
    model = nb.CalibratedNaiveBayes().fit(x[:, None], rng.random(20_000) < np.where(x == 0, 0.1, 0.6))
    assert_allclose(model.predict_proba([[0.0], [1.5]])[:, 1], [0.1, 0.6], atol=0.03)


def test_many_rows_are_left_out_as_each_would_be_alone():
    """With many rows a table block scores each kind of row once."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(["u", "v", "w", None], (300, 2)))
    X.iloc[0] = "once"
    y, weight = rng.integers(3, size=300), rng.choice([1.0, 2.5], 300)
    model = nb.NaiveBayes(weights="counts").fit(X, y, sample_weight=weight)
    [likelihood], membership = model._fit.likelihoods, labelled(X, y).membership()._replace(weight=weight)
    left_out = likelihood.left_out(likelihood.encoder.read(as_table(X)), Removal(membership, membership), EXACT)
    assert_allclose(
        left_out(slice(0, 300)), np.concatenate([left_out(slice(row, row + 1)) for row in range(300)]), atol=1e-12
    )
