"""What the search must find, and what it must not fall for."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import log_loss

import bayesnb as nb


def fitted(X, y, **arguments):
    return nb.CalibratedNaiveBayes().fit(X, y, **arguments)


def excess_loss(model, X, truth):
    """The mean divergence of the predictions from the true probabilities of the second class."""
    truth = np.column_stack([1 - truth, truth])
    return np.mean(np.sum(truth * (np.log(truth) - model.predict_log_proba(X)), axis=1))


def test_a_column_copied_ten_times_counts_once():
    x, y = np.tile([1, 1, 1, 0, 1, 0, 0, 0], 25)[:, None], list("AAAABBBB") * 25
    copied = np.repeat(x, 10, axis=1)
    assert nb.NaiveBayes(concentration=1).fit(copied, y).predict_proba(copied)[0, 0] > 0.999
    assert fitted(copied, y).predict_proba(copied)[0, 0] == pytest.approx(0.75, abs=0.03)


def test_near_copies_share_one_weight():
    losses = []
    for rng in map(np.random.default_rng, range(4)):
        y = rng.integers(2, size=2000)
        x = rng.normal(y - 0.5)
        X = x[:, None] + rng.normal(scale=0.01, size=(len(y), 10))
        losses.append(excess_loss(fitted(X, y), X, expit(x)))
    assert np.mean(losses) < 0.005


@pytest.mark.parametrize("seed", range(3))
def test_noise_gets_no_weight(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=400)
    X = np.column_stack([rng.normal(2 * y - 1), rng.normal(size=(400, 100)), rng.integers(3, size=(400, 100))])
    fresh = np.column_stack([X[:, 0], rng.permutation(X[:, 1:])])
    assert excess_loss(fitted(X, y), fresh, expit(2 * X[:, 0])) < 0.015


def test_shuffled_labels_give_the_class_prior(titanic):
    X, y = titanic
    ratios = []
    for shuffled in (np.random.default_rng(seed).permutation(y) for seed in range(10)):
        train, test = shuffled[::2], shuffled[1::2]
        prior = np.tile(np.bincount(train) / len(train), (len(test), 1))
        ratios.append(log_loss(test, fitted(X[::2], train).predict_proba(X[1::2])) / log_loss(test, prior))
    assert np.mean(ratios) < 1.02


@pytest.mark.parametrize("how", ["rows", "weights", "tiny weights"])
@pytest.mark.filterwarnings("ignore:Read the weights as")
def test_copies_of_all_rows_change_nothing(how):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    X = rng.normal(size=(200, 8)) + y[:, None] * np.linspace(0, 1, 8)
    if how == "rows":
        model = fitted(np.tile(X, (5, 1)), np.tile(y, 5))
    else:
        model = fitted(X, y, sample_weight=1000 if how == "weights" else 1 / 200)
    assert_allclose(model.predict_proba(X), fitted(X, y).predict_proba(X), atol=1e-4)


def test_repeated_rows_do_not_vouch_for_each_other():
    """Half of the rows occur five times. Leaving out one at a time, the levels would seem to know the label."""
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.integers(40, size=(300, 6))).astype("category"), rng.integers(2, size=300)
    rows = np.concatenate([np.arange(300), np.tile(np.arange(150), 4)])
    model = nb.CalibratedNaiveBayes(class_prior="uniform")
    assert_allclose(model.fit(X.iloc[rows], y[rows]).predict_proba(X), model.fit(X, y).predict_proba(X), atol=1e-4)


@pytest.mark.filterwarnings("ignore:Read the weights as")
def test_natural_repeats_are_evidence():
    X, y = pd.DataFrame({"x": list("aabb")}), [0, 1, 0, 1]
    assert_allclose(fitted(X, y, sample_weight=[900, 100, 300, 700]).predict_proba(X[::2])[:, 1], [0.1, 0.7], atol=0.01)


def test_an_id_column_does_no_harm(titanic):
    X, y = titanic
    model = nb.CalibratedNaiveBayes(features={"id": "categorical"}).fit(X.assign(id=[f"#{i}" for i in X.index]), y)
    assert abs(model.predict_proba(X.assign(id=None)) - fitted(X, y).predict_proba(X)).mean() < 0.01


@pytest.mark.parametrize("size", [1, 2])
def test_a_tiny_class_stays_rare(titanic, size):
    X, y = titanic
    labels = np.where(np.arange(len(y)) < size, "tiny", y.astype(str))
    model = fitted(X, labels)
    proba = model.predict_proba(X[size:])
    assert proba[:, -1].mean() < 0.01
    assert log_loss(y[size:], proba[:, :2] / proba[:, :2].sum(axis=1, keepdims=True)) < 0.45


def test_one_class_or_no_columns_leave_the_prior():
    X = pd.DataFrame({"x": [0.5, 1.5, 2.5, 3.5]})
    assert_allclose(fitted(X, list("AAAA")).predict_proba(X), 1)
    model = nb.CalibratedNaiveBayes(features="drop").fit(X, list("AABB"))
    assert_allclose(model.predict_proba(X), 0.5)
    assert_allclose(model.explain(X).sum("term"), np.log(0.5))


def test_exclusive_or_is_found_among_idle_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(2, size=(1000, 12)), columns=list("abcdefghijkl"))
    truth = np.where(X["c"] != X["h"], 0.9, 0.1)
    model = fitted(X, rng.random(1000) < truth)
    assert {"c", "h"} in map(set, model.terms_)
    assert excess_loss(model, X, truth) < 0.01


def test_a_triple_grows_from_a_pair():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(2, size=(4000, 5)), columns=list("abcde"))
    truth = np.where(X["a"] != X["b"], np.where(X["c"], 0.95, 0.5), np.where(X["c"], 0.05, 0.5))
    model = fitted(X, rng.random(4000) < truth)
    assert {"a", "b", "c"} in map(set, model.terms_)
    assert excess_loss(model, X, truth) < 0.01


def test_a_sharp_threshold_is_found():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 1))
    truth = np.where(X[:, 0] > 0.9, 0.95, 0.05)
    # A number is known to its cell, and the threshold lies within one.
    outside = abs(X[:, 0] - 0.9) > 0.025
    assert excess_loss(fitted(X, rng.random(3000) < truth), X[outside], truth[outside]) < 0.01


def test_the_difference_of_two_correlated_numbers_is_found():
    rng = np.random.default_rng(0)
    y, size = rng.integers(2, size=1500), rng.normal(size=1500)
    difference = rng.normal(0.3 * (y - 0.5), 0.2)
    X = np.column_stack([size + difference, size])
    assert excess_loss(fitted(X, y), X, expit(0.3 * difference / 0.2**2)) < 0.02


@pytest.mark.parametrize("values", [[0.5, 1.5, 2.5], ["u", "v", "w"]])
def test_a_gap_counts_only_where_it_tells(values):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2000)
    X = pd.DataFrame(rng.choice(values, (2000, 2)), columns=["telling", "idle"])
    X = X.mask(rng.random((2000, 2)) < np.column_stack([0.1 + 0.3 * y, np.full(2000, 0.25)]))
    query = pd.DataFrame({"telling": [None, values[0], values[0]], "idle": [values[0], values[0], None]})
    assert_allclose(fitted(X, y).predict_proba(query)[:, 1], [0.8, 0.4, 0.4], atol=0.04)
