"""NaiveBayes as a scikit-learn estimator, and as a guard against bad input."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from cases import MIXED, MIXED_FEATURES, Y
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayesnb as nb
from bayesnb import training
from bayesnb.estimators import base


@parametrize_with_checks([nb.NaiveBayes(), nb.NaiveBayes("mle", features="gaussian")])
@pytest.mark.filterwarnings("ignore::bayesnb.Notice")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_pipelines_and_grid_search():
    X, y = nb.datasets.load_spam()
    pipeline = make_pipeline(TfidfVectorizer(), nb.NaiveBayes("map"))
    search = GridSearchCV(pipeline, {"naivebayes__concentration": [1.1, 1000]}, cv=2).fit(X.subject, y)
    assert search.best_params_ == {"naivebayes__concentration": 1.1}
    theirs = cross_val_score(make_pipeline(TfidfVectorizer(), MultinomialNB(alpha=0.1)), X.subject, y, cv=2)
    assert search.best_score_ == pytest.approx(theirs.mean(), abs=0.001)


@pytest.mark.filterwarnings("ignore:Column .* has")
def test_pickling_and_threads_and_an_unchanged_model():
    model = nb.NaiveBayes(features=MIXED_FEATURES).fit(MIXED, Y)
    copy = pickle.loads(pickle.dumps(model))
    strange = MIXED.assign(hue=MIXED.hue.replace("p", "new"), note="unheard of", age=1e6)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.predict_proba, [MIXED, strange] * 8))
    for result in [*results[::2], pickle.loads(pickle.dumps(model)).predict_proba(MIXED)]:
        assert (result == copy.predict_proba(MIXED)).all()


def test_a_long_table_is_encoded_piecewise_with_the_same_result(monkeypatch):
    model, long = nb.NaiveBayes(features=MIXED_FEATURES).fit(MIXED, Y), MIXED.iloc[np.arange(30_000) % 48]
    monkeypatch.setattr(base, "_ENCODED_AT_ONCE", 100)
    assert_allclose(model.predict_proba(long), np.tile(model.predict_proba(MIXED), (625, 1)), atol=1e-12)


def test_closed_forms_import_no_heavy_library():
    script = (
        "import sys, bayesnb as nb; X, y = nb.datasets.load_penguins(); nb.NaiveBayes().fit(X, y).predict(X); "
        "print(*{'jax', 'numpyro', 'arviz', 'xarray', 'matplotlib', 'dask'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


X = pd.DataFrame({"size": [1.5, 2.5, 7.0, 8.5], "kind": list("uuvv")}, index=list("abcd"))
LABELS = list("AABB")


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"features": {"Size": "gaussian"}}, {}, "'Size', which X lacks. Did you mean 'size'"),
        ({"features": {"size": "normal"}}, {}, "'normal' is not a family.*'gaussian'"),
        ({"features": {"kind": "gaussian"}}, {}, "'kind' holds 'u' in row 'a'"),
        ({"features": {"size": "poisson"}}, {}, "'size' holds 1.5 in row 'a'.*whole numbers"),
        ({"features": {"size": "bernoulli"}}, {}, "'size' holds 1.5 in row 'a'.*only 0 and 1"),
        ({"features": {"size": "lognormal"}}, {"X": X.assign(size=[1, 2, -3, 4])}, "'size' holds -3.0 in row 'c'"),
        ({"method": "vi"}, {}, "method must be one of"),
        ({"concentration": 0}, {}, "concentration must be a finite number above 0"),
        ({"method": "map", "concentration": 0.5}, {}, "MAP has no answer for 'kind'"),
        ({"class_prior": {"A": 0.5, "B": 0.6}}, {}, "sum to 1.1"),
        ({"class_prior": {"A": 1.0}}, {}, "no entry for the class 'B'"),
        ({"class_prior": {"A": 0.5, "B": 0.3, "b": 0.2}}, {}, "class_prior names 'b'"),
        ({"class_prior": [0.5, 0.5]}, {}, "map each label"),
        ({"draws": 0}, {}, "draws must be a whole number"),
        ({"device": "npu"}, {}, "device must be"),
        ({}, {"X": X.assign(size=[1, np.inf, 2, 3])}, "'size' holds inf in row 'b'"),
        ({}, {"X": X[:0], "y": []}, "no rows"),
        ({}, {"X": X.set_axis(["a", "a"], axis=1)}, "more than one column named 'a'"),
        ({}, {"X": [[1, 2], [3], [4, 5], [6, 7]]}, "differ in length"),
        ({}, {"y": LABELS[:3]}, "4 rows but y has 3"),
        ({}, {"y": [0.1, 0.7, 1.3, 2.2]}, "looks continuous"),
        ({}, {"sample_weight": [1, -1, 1, 1]}, "holds -1.0 at position 1"),
    ],
)
def test_bad_input_is_named_and_leaves_the_model_as_it_was(options, arguments, message):
    model = nb.NaiveBayes().fit(X, LABELS)
    before = model.predict_proba(X)
    with pytest.raises(nb.InputError, match=message):
        model.set_params(**options).fit(**{"X": X, "y": LABELS} | arguments)
    assert (model.predict_proba(X) == before).all()


@pytest.mark.parametrize(
    "make",
    [
        lambda: nb.Gaussian(prior=nb.NormalGamma(shape=-1)),
        lambda: nb.Gaussian(prior=nb.NormalGamma(mean=np.nan)),
        lambda: nb.Gaussian(prior=(0, 1, 2, 2)),
        lambda: nb.Poisson(prior=nb.Gamma(1, 0)),
        lambda: nb.Categorical(missing="zero"),
        lambda: nb.Binned(bins=[3, 1]),
        lambda: nb.Text(ngrams=0),
    ],
)
def test_impossible_options_are_refused_at_once(make):
    with pytest.raises(nb.InputError, match="must"):
        make()


def test_an_interrupted_fit_leaves_the_model_as_it_was(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    model = nb.NaiveBayes().fit(X, LABELS)
    before = model.predict_proba(X)
    monkeypatch.setattr(training, "infer", interrupt)
    for call in (model.fit, model.partial_fit):
        with pytest.raises(KeyboardInterrupt):
            call(X, list("CDCD"))
    assert (model.predict_proba(X) == before).all()


def test_prediction_names_what_is_wrong():
    with pytest.raises(NotFittedError):
        nb.NaiveBayes().predict(X)
    model = nb.NaiveBayes().fit(X, LABELS)
    with pytest.raises(nb.InputError, match=r"lacks the column 'size'.*Did you mean 'Size'"):
        model.predict(X.rename(columns={"size": "Size"}))
    with pytest.raises(nb.InputError, match="'size' holds 'big' in row 'b'"):
        model.predict(X.assign(size=["1", "big", "", None]))
    with pytest.raises(nb.InputError, match="not the training rows"):
        model.loo_proba(X[:3], LABELS[:3])


def test_columns_are_matched_by_name(titanic):
    X, y = titanic
    model, backwards = nb.NaiveBayes().fit(X, y), X[X.columns[::-1]]
    assert (model.predict_proba(backwards.assign(extra="x")) == model.predict_proba(X)).all()
    merged = nb.NaiveBayes().fit(X[:400], y[:400]).merge(nb.NaiveBayes().fit(backwards[400:], y[400:]))
    assert_allclose(merged.predict_proba(X), model.predict_proba(X), atol=1e-12)


def test_models_that_disagree_refuse_to_merge():
    def fit(family, rows):
        return nb.NaiveBayes(features={"size": family}).fit(X[rows], LABELS[rows])

    with pytest.raises(nb.InputError, match=r"column 'size' is Gaussian.* in one and LogNormal"):
        fit("gaussian", slice(4)).merge(fit("lognormal", slice(4)))
    with pytest.raises(nb.InputError, match="column 'size' has different bin edges"):
        fit("binned", slice(4)).merge(fit("binned", slice(3)))


@pytest.mark.parametrize(
    "costs",
    [{"A": 9}, {("A", "B"): 9}, [[0, 9], [1, 0]], pd.DataFrame({"B": [0, 9], "A": [1, 0]}, index=["B", "A"])],
)
def test_costs_move_the_threshold(costs):
    model, grid = nb.NaiveBayes().fit(X[["size"]], LABELS), {"size": np.linspace(0, 10, 101)}
    assert (model.predict(grid, costs) == np.where(model.predict_proba(grid)[:, 1] > 0.9, "B", "A")).all()
    assert (model.predict(grid, costs) != model.predict(grid)).any()


@pytest.mark.parametrize("costs", [{"C": 2}, [1, 2], {"A": "high"}, {"A": np.nan}])
def test_bad_costs(costs):
    with pytest.raises(nb.InputError, match="costs"):
        nb.NaiveBayes().fit(X, LABELS).predict(X, costs)
