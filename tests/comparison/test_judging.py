"""Other classifiers in a comparison, paired differences, and the scores of a fitted model."""

import json

import numpy as np
import pandas as pd
import pytest
from monte_carlo import assert_within_error
from scipy import stats
from sklearn import metrics
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import bayesnb as nb
from bayesnb import plots


def rare(n=500, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < 0.15
    return pd.DataFrame(rng.normal(y[:, None], 1, (n, 2)), columns=["a", "b"]), np.where(y, "bad", "good")


@pytest.fixture(scope="module")
def model():
    return nb.NaiveBayes(features="gaussian").fit(*rare(seed=1))


def test_any_classifier_meets_the_same_folds():
    (X, y), cv = rare(), StratifiedKFold(4)
    result = nb.compare(X, y, methods={"logistic": LogisticRegression(), "ours": "exact"}, cv=cv)
    expected = cross_val_predict(LogisticRegression(), X, y, cv=cv, method="predict_proba")
    np.testing.assert_allclose(result.predictions["logistic"], expected)
    loss = {name: -np.log(proba[np.arange(500), result.outcome]) for name, proba in result.predictions.items()}
    gap, paired = loss["ours"] - loss["logistic"], result.differences.loc["ours", "logistic"]
    assert paired[["log_loss", "log_loss_se"]].tolist() == pytest.approx([gap.mean(), stats.sem(gap)])
    assert "Clearly behind, row by row: base rate" in " ".join(result.notes)
    assert "avg. precision" in result.formatted()
    json.dumps(result.to_dict(), allow_nan=False)


def test_pipelines_read_raw_text_and_counts_are_written_out():
    texts, y = ["win cash", "cash now", "lunch now", "lunch soon"] * 5, list("sshh") * 5
    pipeline = make_pipeline(CountVectorizer(), MultinomialNB())
    result = nb.compare(texts, y, methods={"nb": pipeline}, sample_weight=[2] * 20, weights="counts", features="text")
    assert result.table.loc["nb", "accuracy"] == 1
    X, y = rare(60)
    counted = nb.compare(X, y, methods={"knn": KNeighborsClassifier(1)}, sample_weight=[9] * 60, weights="counts")
    assert counted.table.loc["knn", "accuracy"] == 1


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"svm": LinearSVC()}, "CalibratedClassifierCV"),
        ([LogisticRegression()], "Give each estimator a name"),
        ({"base rate": "exact"}, "other than"),
        ({"logistic": LogisticRegression()}, "'logistic' failed on a fold.*Pipeline"),
    ],
)
def test_mistakes_are_named(methods, message, playtennis):
    with pytest.raises(nb.InputError, match=message):
        nb.compare(*playtennis, methods=methods, cv=2)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_scores_are_those_of_scikit_learn(model, is_weighted):
    X, y = rare()
    weight = np.random.default_rng(0).uniform(0.5, 2, 500) if is_weighted else None
    result = nb.evaluate(model, X, y, sample_weight=weight, weights="sampling")
    proba, predicted, given = model.predict_proba(X), model.predict(X), {"sample_weight": weight}
    expected = {
        "log_loss": metrics.log_loss(y, proba, **given),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted, **given),
        "average_precision": metrics.average_precision_score(y == "bad", proba[:, 0], **given),
    }
    assert result.scores[list(expected)].to_dict() == pytest.approx(expected)
    np.testing.assert_allclose(result.confusion, metrics.confusion_matrix(y, predicted, **given))
    by_class = metrics.precision_recall_fscore_support(y, predicted, average=None, **given)[:2]
    np.testing.assert_allclose(result.by_class[["precision", "recall"]].T, by_class)


def test_intervals_are_wilsons(model):
    result = nb.evaluate(model, *rare())
    found, missed = result.confusion.loc["bad"]
    expected = stats.binomtest(found, found + missed).proportion_ci(0.9, "wilson")
    np.testing.assert_allclose(result.by_class.loc["bad", ["recall_lower", "recall_upper"]], expected)


def test_standard_errors_are_the_spread_over_samples(model, seed):
    scores = pd.DataFrame([nb.evaluate(model, *rare(800, [seed, run])).scores for run in range(80)])
    for name in "balanced_accuracy", "average_precision":
        assert_within_error(np.log(scores[f"{name}_se"].mean() / scores[name].std()), 0, np.sqrt(1 / (2 * 79)))


def test_costs_and_rows_that_cannot_be_scored(model):
    X, y = rare()
    y, costs = y.astype(object), {"bad": 5, ("bad", "ask"): 0.4, ("good", "ask"): 0.4}
    y[:3] = None, "ugly", "ugly"
    with pytest.warns(nb.Notice, match=r"(?s)1 rows that have no label.*'ugly'"):
        result = nb.evaluate(model, X, y, costs=costs)
    counted = pd.crosstab(y[3:], model.predict(X[3:], costs))[["bad", "good", "ask"]]
    np.testing.assert_array_equal(result.confusion, counted)
    assert result.scores["cost"] == pytest.approx(
        (counted.to_numpy() * [[0, 5, 0.4], [1, 0, 0.4]]).sum(axis=None) / 497
    )


def test_plots_of_a_rare_outcome(model):
    X, y = rare()
    result, risk = nb.evaluate(model, X, y), model.predict_proba(X)[:, 0]
    ax = plots.reliability(model.predict_proba(X), y)
    deciles = np.argsort(risk).reshape(10, -1)
    expected = np.c_[risk[deciles].mean(axis=1), (y == "bad")[deciles].mean(axis=1)]
    np.testing.assert_allclose(ax.containers[0].lines[0].get_xydata(), expected)
    assert plots.reliability(result, outcome="good").get_xlabel().endswith("good")
    curve = plots.decision_curve(result, thresholds=[0.2]).lines[-1]
    assert curve.get_ydata()[0] == pytest.approx(np.mean((risk >= 0.2) * np.where(y == "bad", 1, -0.25)))
    assert plots.intervals(model.with_class_prior({"bad": 0.01, "good": 0.99}), X).get_yscale() == "log"
    plots.style.plt.close("all")
