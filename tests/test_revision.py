"""Streams whose first batch misleads, and rows that are forgotten."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesnb as nb

RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=3000)
X = pd.DataFrame(
    {
        "bell": RNG.normal(Y),
        "skewed": RNG.lognormal(Y),
        "grade": RNG.binomial(4, 0.3 + 0.3 * Y),
        "age": RNG.normal(40 + 5 * Y, 9).round(),
        "starts_at_zero": RNG.gamma(2 + Y) * (np.arange(3000) >= 60),
        "word": np.where(RNG.random(3000) < 0.3 + 0.3 * Y, "yes", "no"),
    }
)


def streamed(X, ends):
    model = nb.NaiveBayes()
    for start, end in zip([0, *ends], ends, strict=False):
        model.partial_fit(X[start:end], Y[start:end])
    return model


@pytest.mark.parametrize("ends", [[1, 2, 30, 900], [5, 900], [50, 100, 900]])
def test_a_stream_ends_with_the_families_of_one_fit(ends, tmp_path):
    stream, whole = streamed(X, ends), nb.NaiveBayes().fit(X[:900], Y[:900])
    assert stream.features_ == whole.features_
    stream.save(tmp_path / "model.bnb")
    for model in stream, nb.load(tmp_path / "model.bnb"):
        assert_allclose(model.predict_proba(X[:900]), whole.predict_proba(X[:900]), atol=1e-9)
    assert_allclose(stream.merge(whole).predict_proba(X[:900]), whole.merge(whole).predict_proba(X[:900]), atol=1e-9)


def test_a_family_that_was_chosen_stays():
    model = nb.NaiveBayes(features={"skewed": "gaussian"}).partial_fit(X[:5], Y[:5]).partial_fit(X[5:], Y[5:])
    assert model.features_["skewed"] == nb.Gaussian()


def test_a_column_that_starts_empty_joins_later():
    late = X[["word"]].assign(bell=X.bell.mask(X.index < 200))
    with pytest.warns(nb.Notice, match="Left out 'bell'"):
        stream = streamed(late, [200, 3000])
    assert_allclose(stream.predict_proba(late), nb.NaiveBayes().fit(late, Y).predict_proba(late), atol=1e-9)


def test_a_wild_cell_that_comes_too_late_stops_the_stream():
    model = streamed(X, [1000, 2000])
    before = model.predict_proba(X[:50])
    with pytest.raises(nb.InputError, match=r"'bell' holds -999.0 in row 2500.*features=\{'bell': 'kernel'\}"):
        model.partial_fit(X[2000:].assign(bell=X.bell.mask(X.index == 2500, -999)), Y[2000:])
    assert_allclose(model.predict_proba(X[:50]), before)


@pytest.mark.parametrize(("ends", "more"), [([5], 300), ([50], 3000), ([300], 400), ([1500], 3000)])
def test_forgetting_also_undoes_a_correction(ends, more):
    model, rows = streamed(X, ends), slice(ends[-1], more)
    families, before = model.features_, model.predict_proba(X[: ends[-1]])
    model.partial_fit(X[rows], Y[rows]).forget(X[rows], Y[rows])
    assert model.features_ == families
    assert_allclose(model.predict_proba(X[: ends[-1]]), before, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("change", "label", "message"),
    [
        ({"word": "maybe"}, 0, "'word'"),
        ({"bell": 1e3}, 0, "'bell'"),
        ({"skewed": 0.123}, 0, "'skewed'"),
        ({}, 7, "class 7"),
    ],
)
def test_rows_that_were_never_learned_are_refused(change, label, message):
    model = nb.NaiveBayes().fit(X[:300], Y[:300])
    before = model.predict_proba(X[:300])
    with pytest.raises(nb.InputError, match=f"never learned.*{message}"):
        model.forget(X[:300][Y[:300] == 0][:1].assign(**change), [label])
    assert_allclose(model.predict_proba(X[:300]), before)


def test_models_merge_when_one_saw_fewer_values():
    few, table = X.grade < 2, X[["grade"]]
    merged = nb.NaiveBayes().fit(table[few], Y[few]).merge(nb.NaiveBayes().fit(table[~few], Y[~few]))
    assert_allclose(merged.predict_proba(table), nb.NaiveBayes().fit(table, Y).predict_proba(table), atol=1e-9)


@pytest.mark.parametrize("wild", [1e6, 1e8, 9_999_999_999])
def test_rows_too_wild_to_subtract_are_refused(wild):
    spoilt = X[["bell"]].mask(X[["bell"]].index.to_numpy()[:, None] < 9, wild)
    with pytest.raises(nb.InputError, match="Fit again without the rows"):
        nb.NaiveBayes(features="gaussian").fit(spoilt, Y).forget(spoilt[:9], Y[:9])


def test_a_row_number_is_found_out_later():
    with pytest.warns(nb.Notice, match="Left out 'row'"):
        assert streamed(X[["bell"]].assign(row=np.arange(3000)), [2, 300]).features_["row"] == "drop"
