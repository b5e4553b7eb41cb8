"""The check of conditional independence."""

import itertools

import numpy as np
import pandas as pd
import pytest
from cases import MIXED, Y
from scipy import stats

import bayesnb as nb
from bayesnb.analysis.dependence import pearson


def test_fare_and_class_are_the_most_dependent_on_the_titanic(titanic):
    worst = nb.NaiveBayes().fit(*titanic).dependence(*titanic).iloc[0]
    assert (worst["first"], worst["second"], worst["dependent"]) == ("Pclass", "Fare", True)


def test_a_copy_is_named_but_a_link_through_the_class_is_not():
    rng, y = np.random.default_rng(0), np.arange(600) % 3
    X = pd.DataFrame({"a": rng.normal(3 * y), "b": rng.normal(3 * y), "c": rng.binomial(1, 0.1 + 0.4 * y)})
    X = X.assign(copy=-X["a"]).mask(rng.random((600, 4)) < 0.1)
    assert X["a"].corr(X["b"]) > 0.8
    named = nb.NaiveBayes().fit(X, y).dependence(X, y).query("dependent")
    assert named[["first", "second"]].to_numpy().tolist() == [["a", "copy"]]
    assert named["strength"].item() > 0.85


def test_moments_are_those_of_all_shuffles():
    a, b = np.array([0, 0, 0, 0, 1, 1, 2]), [0, 0, 0, 1, 1, 2, 2]
    tables = np.array([stats.contingency.crosstab(a, other).count for other in set(itertools.permutations(b))])
    by_scipy = [stats.chi2_contingency(table).statistic for table in tables]
    statistic, mean, variance, _ = pearson(tables.astype(float))
    assert statistic == pytest.approx(by_scipy)
    assert (mean[0], variance[0]) == pytest.approx((np.mean(by_scipy), np.var(by_scipy)))


@pytest.mark.parametrize("n_rows", [100, 2000])
def test_p_values_of_independent_columns_are_uniform(n_rows):
    rng, y = np.random.default_rng(0), np.arange(n_rows) % 2
    X = pd.DataFrame(np.hstack([rng.lognormal(y[:, None], size=(n_rows, 20)), rng.zipf(2, (n_rows, 20))]))
    pairs = nb.NaiveBayes(features=dict.fromkeys(range(20, 40), "categorical")).fit(X, y).dependence(X, y)
    assert (pairs["p_value"] < 0.05).mean() == pytest.approx(0.05, abs=3 * np.sqrt(0.05 * 0.95 / len(pairs)))
    assert not pairs["dependent"].any()


def test_columns_can_be_chosen_but_not_words(mixed_by):
    model = mixed_by("exact")
    assert len(model.dependence(MIXED, Y, columns=["hue", "age", "nests"])) == 3
    with pytest.raises(nb.InputError, match="'note' holds words"):
        model.dependence(MIXED, Y, columns=["hue", "note"])
