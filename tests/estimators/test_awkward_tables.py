"""Whatever the table, the result is valid probabilities or one of our own errors."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from cases import CASES
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayesnb as nb

NAMES = st.sampled_from(
    ["x", "", " ", "a/b", "$x$", "<b>", "outcome", "class", "y", "counts", "draw", 0, 1.5, ("t", 1)]
)
CELLS = st.sampled_from(
    [
        st.floats(-1e3, 1e3),
        st.floats(),
        st.sampled_from([0.0, 1e-300, 1e-120, 1e-30, 1e99]),
        st.integers(0, 1),
        st.integers(0, 5),
        st.integers(-(2**63), 2**63 - 1),
        st.just(7.5),
        st.none(),
        st.booleans(),
        st.text(max_size=12),
        st.sampled_from(["a cat sat", "the dog", "1", "1.0", "", "nan", "inf"]),
        st.dates(),
        st.one_of(st.integers(0, 2), st.sampled_from(["a", b"b", (1, 2), 0.5])),
    ]
)
FAMILIES = st.sampled_from([None, None, None, *CASES, "drop"])


@st.composite
def problems(draw):
    n_rows, columns, features = draw(st.integers(1, 14)), {}, {}
    for name in draw(st.lists(NAMES, min_size=1, max_size=3, unique=True)):
        cells = draw(CELLS)
        cells = st.one_of(cells, cells, st.none()) if draw(st.booleans()) else cells
        columns[name] = pd.Series(draw(st.lists(cells, min_size=2 * n_rows, max_size=2 * n_rows)))
        if family := draw(FAMILIES):
            features[name] = family
    table = pd.DataFrame(dict(enumerate(columns.values()))).set_axis(
        pd.Index(list(columns), tupleize_cols=False), axis=1
    )
    y = draw(st.lists(st.sampled_from(["A", "A", "B", "C", None]), min_size=n_rows, max_size=n_rows))
    weight = draw(st.none() | st.lists(st.sampled_from([0, 1e-6, 0.5, 1, 1e6]), min_size=n_rows, max_size=n_rows))
    return table[:n_rows], y, weight, features, table[n_rows:]


def assert_probabilities(proba):
    assert (proba >= 0).all()
    assert_allclose(proba.sum(axis=-1), 1, atol=1e-6)


@pytest.mark.filterwarnings("ignore::bayesnb.Notice")
@pytest.mark.parametrize("method", ["mle", "map", "exact", "calibrated"])
@settings(max_examples=120)
@given(problems())
def test_probabilities_or_a_clear_error(method, problem):
    X, y, weight, features, new = problem
    model = nb.CalibratedNaiveBayes() if method == "calibrated" else nb.NaiveBayes(method)
    with contextlib.suppress(nb.InputError):
        model.set_params(features=features, draws=10, random_state=0).fit(X, y, weight)
        assert_probabilities(model.predict_proba(X))
        assert len(model.summary())
        assert not model.explain(X).isnull().any()
        if method != "calibrated":
            assert_probabilities(model.loo_proba(X, y, weight))
            assert np.isfinite(model.log_evidence_)
        assert_probabilities(model.predict_proba(new))
        assert_probabilities(model.sample_proba(new).to_numpy())


def test_word_counts_beyond_single_precision():
    model = nb.CalibratedNaiveBayes(features="multinomial").fit([[1e99, 0], [0, 1e99]] * 2, list("ABAB"))
    assert model.predict([[1e99, 0], [0, 1e99]]).tolist() == ["A", "B"]
