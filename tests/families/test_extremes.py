"""Inputs on which naive Bayes libraries commonly go wrong."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesnb as nb

closed_forms = pytest.mark.parametrize("method", ["mle", "map", "exact"])
smoothed = pytest.mark.parametrize("method", ["map", "exact"])


def column(*values):
    return np.array(values, dtype=float)[:, None]


def gaussian(method, X, labels):
    return nb.NaiveBayes(method, features="gaussian").fit(X, list(labels))


@closed_forms
@pytest.mark.parametrize(("scale", "shift"), [(1e6, 0), (1e-30, 0), (1e60, 0), (-3, 1e9)])
def test_units_change_no_prediction(method, scale, shift):
    X = np.array([[0.1, 0.2, 0.3, 0.7, 0.8, 0.9], [1, 2, 3, 1, 2, 4]]).T
    queries = np.array([[0.2, 2], [0.5, 1], [0.49, 4]])

    def rescaled(x):
        return x * [1, scale] + [0, shift]

    plain = gaussian(method, X, "AAABBB").predict_proba(queries)
    assert_allclose(gaussian(method, rescaled(X), "AAABBB").predict_proba(rescaled(queries)), plain, atol=1e-6)
    assert plain[0, 0] > 0.95


@smoothed
def test_a_class_with_no_spread_is_no_spike(method):
    proba = gaussian(method, column(5, 5, 5, 4, 6, 8), "AAABBB").predict_proba(column(5, 5.001))
    assert_allclose(proba[0], proba[1], atol=1e-3)


@smoothed
def test_a_class_of_one_row_has_width(method):
    assert gaussian(method, column(1, 2, 3, 10), "AAAB").predict(column(10, 10.01)).tolist() == ["B", "B"]


@smoothed
def test_an_outlier_leaves_other_classes_alone(penguins, method):
    X, y = penguins[0][["flipper_length_mm"]], penguins[1]
    others, spoilt = (y != "Adelie") & X.flipper_length_mm.notna(), X.copy()
    spoilt.iloc[0] = 99999

    def accuracy(train):
        proba = nb.NaiveBayes(method, features="gaussian").fit(train, y).predict_proba(X[others])
        return np.mean((proba[:, 2] > proba[:, 1]) == (y[others] == "Gentoo"))

    assert accuracy(spoilt) == accuracy(X) > 0.94


@pytest.mark.parametrize("sizes", [(30, 30), (300, 10)])
def test_distant_classes_keep_their_own_spread(sizes):
    y = np.repeat([0, 1], sizes)
    noise = (
        pd.Series(np.random.default_rng(0).normal(size=len(y))).groupby(y).transform(lambda x: (x - x.mean()) / x.std())
    )
    posterior = gaussian("exact", column(*(100 * y + noise)), y)._fit.joint.factors["gaussian"].posterior
    assert_allclose(np.sqrt(posterior.rate / posterior.shape), 1, atol=0.1)


@closed_forms
def test_a_batch_can_bring_a_class(method):
    model = nb.NaiveBayes(method, features="multinomial").fit([[3, 0], [0, 3]], ["A", "B"]).partial_fit([[4, 4]], ["C"])
    assert model.predict([[5, 0], [0, 5], [3, 3]]).tolist() == ["A", "B", "C"]


@closed_forms
@pytest.mark.filterwarnings("ignore:Column .* has")
def test_an_unseen_level_drops_out(method):
    X, y = pd.DataFrame({"tree": ["oak", "oak", "elm", "elm"], "size": [1.0, 2.5, 2.0, 4.5]}), list("AABB")
    query = pd.DataFrame({"tree": ["fir"], "size": [2.2]})
    without = nb.NaiveBayes(method).fit(X[["size"]], y).predict_proba(query)
    assert_allclose(nb.NaiveBayes(method).fit(X, y).predict_proba(query), without)
    assert abs(without[0, 0] - 0.5) > 0.05


@pytest.mark.parametrize("gap", [np.nan, None, pd.NA])
def test_every_kind_of_gap_drops_out(gap):
    X = [["a", 1.5], ["a", gap], [gap, 2.5], ["b", 7.5], ["b", 9.0]]
    model = nb.NaiveBayes(concentration=2).fit(X, list("AAABB"))
    assert_allclose(model.predict_proba([[gap, gap]]), [[5 / 9, 4 / 9]])
    assert_allclose(model.predict_proba([["a", gap]])[0, 0], (5 * 4 / 6) / (5 * 4 / 6 + 4 * 2 / 6))


@closed_forms
def test_a_class_that_lacks_a_column_keeps_its_prior(method):
    X = pd.DataFrame({"x": [1.5, 2.5, 4.0, None, None], "c": ["u", "u", "v", None, None]})
    model = nb.NaiveBayes(method).fit(X, list("AAABB"))
    for prior, posterior in ((f.prior, f.posterior) for name, f in model._fit.joint.factors.items() if name != "class"):
        assert_allclose(posterior[0][1], prior[0][1])
    assert (model.predict_proba(X) > 0.1).all()


def test_mle_on_impossible_rows():
    model = nb.NaiveBayes("mle", features="multinomial").fit([[2, 0], [0, 2], [0, 1]], list("ABB"))
    assert model.predict_proba([[1, 0]]).tolist() == [[1.0, 0.0]]
    with pytest.warns(nb.Notice, match="1 of 1 rows have probability zero under every class"):
        assert_allclose(model.predict_proba([[1, 1]]), [[1 / 3, 2 / 3]])


@closed_forms
@pytest.mark.parametrize("family", ["bernoulli", "categorical", "gaussian"])
def test_thousands_of_columns_do_not_underflow(method, family):
    X = np.random.default_rng(0).integers(2, size=(12, 3000))
    model = nb.NaiveBayes(method, features=family).fit(X, list("AB" * 6))
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.predict(X).tolist() == list("AB" * 6)


def test_a_class_prior_need_not_sum_to_one_in_floats():
    model = nb.NaiveBayes(class_prior={"A": 0.7, "B": 0.2, "C": 0.1}).fit([["u"], ["v"], ["w"]], list("ABC"))
    assert_allclose(model.predict_proba([[None]]), [[0.7, 0.2, 0.1]])


@pytest.mark.parametrize("bad", [-1, np.inf])
def test_a_bad_count_is_refused_by_column_and_row(bad):
    X = pd.DataFrame({"cat": [2, 1], "dog": [0, bad]}, index=["first", "second"])
    with pytest.raises(nb.InputError, match=r"Column 'dog' holds (-1.0|inf) in row 'second'"):
        nb.NaiveBayes(features="multinomial").fit(X, ["A", "B"])


@closed_forms
def test_an_empty_document_gets_the_class_prior(method):
    model = nb.NaiveBayes(method, class_prior={"A": 0.3, "B": 0.7}).fit(["big cat", "small dog"], ["A", "B"])
    assert_allclose(model.predict_proba(["", "...", "unheard", None]), [[0.3, 0.7]] * 4)


@closed_forms
@pytest.mark.parametrize("family", ["gaussian", "lognormal", "binned", "categorical"])
@pytest.mark.filterwarnings("ignore:Column .* has")
def test_a_constant_column_carries_no_evidence(method, family):
    y = np.arange(1000) % 7 == 0
    model = nb.NaiveBayes(method, features=family, weights="counts").fit(
        np.full((1000, 1), 0.1), y, np.linspace(0.1, 3, 1000)
    )
    assert_allclose(model.predict_proba(column(0.1, 55)), model.predict_proba(column(np.nan, np.nan)), atol=1e-12)


@closed_forms
@pytest.mark.filterwarnings("ignore:Column .* has")
def test_far_values_give_probabilities(method):
    model = gaussian(method, column(1, 2, 3, 10, 12, 19) * 1e-3, "AAABBB")
    assert_allclose(model.predict_proba(column(1e6, -1e100)).sum(axis=1), 1)


@pytest.mark.parametrize("outlier", [99999.0, 999999999.0, 1e30])
@pytest.mark.parametrize("weight", [1, 0.3])
@pytest.mark.filterwarnings("ignore:Column .* has")
def test_leaving_out_an_outlier_equals_a_refit(penguins, outlier, weight):
    X, y = penguins[0][["flipper_length_mm", "bill_depth_mm"]].copy(), penguins[1]
    X.iloc[0, 0] = outlier
    # Classes of equal weight have equally heavy tails, so each keeps a say even this far out.
    weights = np.r_[weight, 20 / y[1:].map(y[1:].value_counts()).astype(float)]
    model = nb.NaiveBayes(
        features=nb.Gaussian(prior=nb.NormalGamma(mean=100, strength=1e-3, shape=1, rate=30)), weights="counts"
    )
    refit = model.fit(X[1:], y[1:], weights[1:]).predict_proba(X[:1])[0]
    assert_allclose(model.fit(X, y, weights).loo_proba(X, y, weights)[0], refit, rtol=1e-6)


def test_leaving_out_a_huge_count_gives_probabilities():
    X, y = np.array([[1e15, 0], [1, 2], [3, 1], [0, 2]]), list("AABB")
    assert_allclose(nb.NaiveBayes(features="multinomial").fit(X, y).loo_proba(X, y).sum(axis=1), 1)


def test_calibration_survives_weights_twelve_orders_apart():
    X, weights = column(1e-300, 1e-120, 0, 0), [1e6, 1e-6, 1e-6, 1]
    assert_allclose(
        nb.CalibratedNaiveBayes(weights="counts").fit(X, list("CAAB"), weights).predict_proba(X).sum(axis=1), 1
    )


def test_leaving_out_the_only_count_under_a_prior_below_one():
    X, y = np.array([[1, 1], [0, 2], [3, 1], [1, 2]]), list("AABB")
    model = nb.NaiveBayes("map", features=nb.Multinomial(concentration=0.5)).fit(X, y)
    assert model.loo_proba(X, y)[0].tolist() == [0, 1]
