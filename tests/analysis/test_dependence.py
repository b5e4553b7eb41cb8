"""The check of conditional independence."""

import itertools

import numpy as np
import pandas as pd
import pytest
from cases import MIXED, Y
from monte_carlo import FALSE_ALARM, assert_share
from scipy import stats

import bayesnb as nb
from bayesnb.analysis.dependence import pearson


def test_fare_and_class_are_the_most_dependent_on_the_titanic(titanic):
    worst = nb.NaiveBayes().fit(*titanic).dependence(*titanic).iloc[0]
    assert (worst["first"], worst["second"], worst["dependent"]) == ("Pclass", "Fare", True)


def test_a_copy_is_named_but_a_link_through_the_class_is_not(seed):
    # With so many rows, no independent pair reaches by chance the strength that it needs to be named.
    rng, y = np.random.default_rng(seed), np.arange(6000) % 3
    X = pd.DataFrame({"a": rng.normal(3 * y), "b": rng.normal(3 * y), "c": rng.binomial(1, 0.1 + 0.4 * y)})
    X = X.assign(copy=-X["a"]).mask(rng.random((6000, 4)) < 0.1)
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
def test_p_values_of_independent_columns_are_uniform(n_rows, seed):
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % 2
    X = pd.DataFrame(np.hstack([rng.lognormal(y[:, None], size=(n_rows, 40)), rng.zipf(2, (n_rows, 40))]))
    pairs = nb.NaiveBayes(features=dict.fromkeys(range(40, 80), "categorical")).fit(X, y).dependence(X, y)
    assert_share((pairs["p_value"] < 0.05).mean(), 0.05, len(pairs))
    # By design, one table in a hundred has a pair named by chance.
    assert pairs["dependent"].sum() <= stats.poisson(0.01).isf(FALSE_ALARM)


def test_columns_can_be_chosen_but_not_words(mixed_by):
    model = mixed_by("exact")
    assert len(model.dependence(MIXED, Y, columns=["hue", "age", "nests"])) == 3
    with pytest.raises(nb.InputError, match="'note' holds words"):
        model.dependence(MIXED, Y, columns=["hue", "note"])
