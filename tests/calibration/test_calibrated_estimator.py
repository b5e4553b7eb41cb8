import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from numpyro import distributions as dist
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayesnb as nb


@parametrize_with_checks([nb.CalibratedNaiveBayes()])
@pytest.mark.filterwarnings("ignore::bayesnb.Notice")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def passengers():
    """Levels, numbers, gaps, text and pairs, all at once."""
    X, y = nb.datasets.load_titanic()
    features = {"Name": "text", "PassengerId": "drop", "Ticket": "drop", "Cabin": "drop"}
    return nb.CalibratedNaiveBayes(features=features, random_state=0).fit(X, y), X, y


def held_out_loss(model, X, y):
    return log_loss(y, cross_val_predict(model, X, y, cv=3, method="predict_proba"))


def test_it_beats_plain_naive_bayes(titanic):
    assert held_out_loss(nb.CalibratedNaiveBayes(), *titanic) < 0.9 * held_out_loss(nb.NaiveBayes(), *titanic)


def test_the_explanation_is_exact_and_names_words_and_pairs(passengers):
    model, X, _ = passengers
    explanation = model.explain(X.head(40))
    assert_allclose(softmax(explanation.sum("term"), axis=1), model.predict_proba(X.head(40)), atol=1e-12)
    names = explanation["term"].values.tolist()
    assert {"(class prior)", "(class bias)", "Sex", "Name: mrs"} <= set(names)
    assert any(" × " in name for name in names)


def test_the_summary_accounts_for_every_column(passengers):
    model, X, _ = passengers
    summary = model.summary()
    assert set(X) == {column for term in summary["term"] for column in term.split(" × ")}
    weighted = summary[summary["weight"] > 0]
    assert (weighted["lower"] >= 0).all()
    assert weighted["weight"].between(weighted["lower"], weighted["upper"]).all()
    assert summary.set_index("term").loc["Ticket", "note"] == "left out, as features= asked"


def test_a_saved_model_gives_the_same_answers(passengers, tmp_path):
    model, X, _ = passengers
    model.save(tmp_path / "model")
    loaded = nb.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert_array_equal(loaded.sample_proba(X.head(), 10), model.sample_proba(X.head(), 10))
    pd.testing.assert_frame_equal(loaded.summary(), model.summary())


def test_the_plots_of_rows_work_and_the_generative_ones_say_why_not(passengers):
    from matplotlib.figure import Figure

    model, X, _ = passengers
    assert nb.plots.intervals(model, X.head(20), ax=Figure().subplots()).has_data()
    assert nb.plots.explanation(model, X.head(1), ax=Figure().subplots()).has_data()
    with pytest.raises(nb.UnavailableError, match="generative"):
        nb.plots.parameter(model, "Age")


@pytest.mark.filterwarnings("ignore:Column .Embarked. drops out of every row")
@pytest.mark.filterwarnings("ignore:Column .* has")
def test_unseen_and_wild_cells_give_sane_probabilities(passengers):
    model, X, _ = passengers
    rows = X.head(20)
    assert_allclose(model.predict_proba(rows.assign(Embarked="new")), model.predict_proba(rows.assign(Embarked="odd")))
    extremes = [model.predict_proba(rows.assign(Fare=fare, Age=-5)) for fare in (1e90, X["Fare"].max())]
    assert_allclose(*extremes)
    assert np.isfinite(model.predict_proba(rows.head(1).map(lambda _: None))).all()


def test_neither_the_order_of_rows_nor_units_matter(titanic):
    X, y = titanic
    expected = nb.CalibratedNaiveBayes().fit(X, y).predict_proba(X)
    assert_array_equal(nb.CalibratedNaiveBayes().fit(X[::-1], y[::-1]).predict_proba(X), expected)
    scaled = X.assign(Fare=X["Fare"] * 2.0**20, Age=X["Age"] / 2**20)
    assert_allclose(nb.CalibratedNaiveBayes().fit(scaled, y).predict_proba(scaled), expected, atol=1e-3)


def test_a_named_family_is_the_only_view(penguins):
    X, y = penguins
    X = X.select_dtypes(float)
    views = nb.CalibratedNaiveBayes(features=nb.Binned(bins=5)).fit(X, y).summary()["view"]
    assert "binned" in set(views)
    assert set(views) <= {"binned", "jump", "joint table"}


def test_the_class_prior_shifts_the_odds_by_bayes_rule(titanic):
    X, y = titanic
    first, second = np.unique(y).tolist()
    models = [nb.CalibratedNaiveBayes(class_prior={first: 1 - p, second: p}).fit(X, y) for p in (0.5, 0.1)]
    even, rare = (np.diff(model.predict_log_proba(X)) for model in models)
    assert_allclose(even - rare, np.log(9))


def test_sparse_counts_stay_sparse():
    X, y = nb.datasets.load_spam()
    counts = CountVectorizer().fit_transform(X["subject"])
    # As a dense array this would take 15 GB.
    wide = sparse.hstack([counts, sparse.csr_array((len(y), 500_000))], format="csr")
    model = nb.CalibratedNaiveBayes().fit(wide[::2], y[::2])
    plain = nb.NaiveBayes().fit(wide[::2], y[::2])
    assert log_loss(y[1::2], model.predict_proba(wide[1::2])) < log_loss(y[1::2], plain.predict_proba(wide[1::2]))


def test_intervals_cover_a_known_truth_and_narrow_with_rows():
    rng, grid, widths, covered = np.random.default_rng(0), np.linspace(-1.5, 1.5, 7)[:, None], {}, []
    for n_rows in [200, 3200] * 8:
        y = rng.integers(2, size=n_rows)
        model = nb.CalibratedNaiveBayes(random_state=0).fit(rng.normal(y - 0.5)[:, None], y)
        interval = model.predict_interval(grid, draws=200)[1]
        covered.append((interval["lower"] < expit(grid[:, 0])) & (expit(grid[:, 0]) < interval["upper"]))
        widths.setdefault(n_rows, []).append(interval["upper"] - interval["lower"])
    assert np.mean(covered) > 0.85
    assert np.mean(widths[3200]) < np.mean(widths[200]) / 2


def test_intervals_stay_narrow_where_the_classes_separate(penguins):
    # As the rows come, the sexes alternate.
    X, y = (part.sample(frac=1, random_state=0) for part in penguins)
    model = nb.CalibratedNaiveBayes(random_state=0).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.98
    lower = model.predict_interval(X[1::2], draws=200).xs("lower", axis=1, level=-1)
    assert lower.max(axis=1).median() > 0.95


def test_intervals_are_wider_for_a_rare_level():
    levels = ["a"] * 1000 + ["b"] * 1000 + ["common"] * 1000 + ["rare"] * 6
    y = np.concatenate([np.arange(1000) < 100, np.arange(1000) < 900, np.arange(1006) % 2])
    model = nb.CalibratedNaiveBayes(random_state=0).fit(pd.DataFrame({"x": levels}), y)
    interval = model.predict_interval(pd.DataFrame({"x": ["common", "rare"]}))[1]
    common, rare = interval["upper"] - interval["lower"]
    assert rare > 3 * common


def test_the_default_fit_imports_no_heavy_library():
    script = (
        "import sys, bayesnb as nb; X, y = nb.datasets.load_penguins(); "
        "model = nb.CalibratedNaiveBayes().fit(X, y); model.predict(X); model.summary(); "
        "print(*{'jax', 'numpyro', 'arviz', 'xarray', 'matplotlib', 'dask'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "exact"}, "'exact'"),
        ({"class_prior": {"A": 0.5, "B": 0.2}}, "sum to 0.7"),
        ({"class_prior": {"A": 0.5, "B": 0.25, "C": 0.25}}, "'C'"),
        ({"features": nb.Gaussian({"mean": dist.Normal(0, 1)})}, "needs a closed form"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(nb.InputError, match=message):
        nb.CalibratedNaiveBayes(**options).fit([[0.5], [1.5], [2.5], [3.5]], list("AABB"))
