import json

import numpy as np
import pandas as pd
import pytest
from compilations import compilations
from monte_carlo import STEADY_DRAWS, assert_within_error
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import metrics
from sklearn.model_selection import GroupKFold, LeaveOneOut, StratifiedKFold, cross_val_predict, cross_val_score

import bayesnb as nb
from bayesnb.inference import nuts

FOLDS = StratifiedKFold(3, shuffle=True, random_state=1)


@pytest.mark.parametrize(("data", "auc"), [("titanic", "roc_auc"), ("penguins", "roc_auc_ovr")])
def test_scores_are_scikit_learns(data, auc, request):
    X, y = request.getfixturevalue(data)
    result = nb.compare(X, y, methods=["exact"], cv=FOLDS)
    row, proba = result.table.loc["exact"], cross_val_predict(nb.NaiveBayes(), X, y, cv=FOLDS, method="predict_proba")
    is_right = result.classes[proba.argmax(axis=1)] == y
    assert_allclose(result.predictions["exact"], proba, atol=1e-12)
    assert row.accuracy == pytest.approx(is_right.mean())
    assert row.accuracy_se == pytest.approx(is_right.sem())
    assert row.log_loss == pytest.approx(-np.log(proba[np.arange(len(y)), result.outcome]).mean())
    briers = [metrics.brier_score_loss(y == label, proba[:, index]) for index, label in enumerate(result.classes)]
    assert row.brier == pytest.approx(briers[1] if len(briers) == 2 else sum(briers))
    assert row.roc_auc == pytest.approx(cross_val_score(nb.NaiveBayes(), X, y, cv=FOLDS, scoring=auc).mean(), abs=1e-3)
    by_bin = pd.Series(proba.max(axis=1) - is_right).groupby(np.minimum(proba.max(axis=1) * 10 // 1, 9))
    assert row.calibration_error == pytest.approx(by_bin.sum().abs().sum() / len(y))
    assert result.table.loc["base rate"].roc_auc == 0.5
    assert result.table.loc["base rate"].accuracy == pytest.approx(y.value_counts(normalize=True).max())


def test_the_error_of_the_auc_is_a_bootstraps(titanic, seed):
    result = nb.compare(*titanic, methods=["exact"])
    samples = np.random.default_rng(seed).integers(891, size=(600, 891))
    aucs = [metrics.roc_auc_score(result.outcome[rows], result.predictions["exact"][rows, 1]) for rows in samples]
    assert_within_error(result.table.roc_auc_se["exact"], np.std(aucs), np.std(aucs) / np.sqrt(2 * len(aucs)))


def test_the_default_table_with_one_notice_and_one_compilation(seed):
    nuts._compiled.cache_clear()
    with pytest.warns(nb.Notice, match="PassengerId") as notices, compilations("advance_chains") as compiled:
        result = nb.compare(*nb.datasets.load_titanic(), draws=STEADY_DRAWS, random_state=seed)
    assert len(notices) == 1
    assert len(compiled) == 1
    assert result.table.index.tolist() == ["base rate", "mle", "map", "exact", "nuts", "calibrated"]
    assert result.table.log_loss["nuts"] == pytest.approx(result.table.log_loss["exact"], abs=0.01)
    assert "0 divergences" in str(result)
    assert "overconfident" in str(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["scores"]["nuts"]["ess"] > 2 * STEADY_DRAWS


def test_an_infinite_loss_is_shown_with_its_rows():
    X, y = [["a"], ["a"], ["a"], ["b"], ["b"], ["b"]], list("AABBBB")
    result = nb.compare(X, y, methods=["mle", "map"], cv=LeaveOneOut())
    assert result.table.log_loss["mle"] == np.inf
    assert np.isfinite(result.table.log_loss["map"])
    assert "inf (1 row)" in str(result)


@pytest.mark.parametrize("cv", [4, GroupKFold(4)])
def test_groups_stay_together(cv):
    person = np.repeat(np.arange(40), 5)
    X, y = pd.DataFrame({"person": person.astype(str)}), person % 2
    options = {"methods": ["exact"], "features": "categorical"}
    assert nb.compare(X, y, **options).table.accuracy["exact"] > 0.95
    assert nb.compare(X, y, cv=cv, groups=person, **options).table.accuracy["exact"] <= 0.5


def test_slow_nuts_is_skipped_with_the_reason():
    X, y = sparse.random_array((40, 30_000), density=0.002, rng=0), np.arange(40) % 2
    result = nb.compare(X, y, cv=2)
    assert "nuts" not in result.table.index
    assert any("Skipped nuts" in note and "minutes" in note for note in result.notes)


def test_given_folds_are_positions_among_all_rows(penguins):
    X, y = penguins
    y = y.mask(np.arange(len(y)) < 10)
    even, odd = np.arange(0, len(y), 2), np.arange(1, len(y), 2)
    with pytest.warns(nb.Notice, match="10 rows that have no label"):
        result = nb.compare(X, y, methods=["map"], cv=[(even, odd)])
    expected = nb.NaiveBayes("map").fit(X.iloc[even[5:]], y.iloc[even[5:]]).predict_proba(X.iloc[odd[5:]])
    assert_allclose(result.predictions["map"], expected)


def test_a_class_of_one_row_is_not_scored(penguins):
    X, y = penguins
    result = nb.compare(X, y.mask(y.index == 0, "<b>"), methods=["exact"])
    assert np.isfinite(result.table.log_loss).all()
    assert "1 rows are not scored" in result.notes[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"cv": 1}, "cv must"), ({"cv": 20}, "lower cv"), ({"methods": ["bayes"]}, "'bayes'"), ({"alpha": 1}, "'alpha'")],
)
def test_bad_options(playtennis, options, message):
    with pytest.raises(nb.InputError, match=message):
        nb.compare(*playtennis, **options)


def test_learning_curves_show_where_smoothing_matters(penguins):
    curves = nb.learning_curves(*penguins, sizes=[6, 200], repeats=4).set_index(["method", "rows"])
    assert curves.infinite["mle", 6] > 0 == curves.infinite["exact", 6]
    assert curves.log_loss["exact", 200] < curves.log_loss["exact", 6] < np.log(3)


def test_a_class_prior_may_name_a_class_that_a_fold_lacks():
    X, y = np.arange(61.0)[:, None] + 0.5, ["a", "b"] * 30 + ["c"]
    result = nb.compare(X, y, methods=["exact"], class_prior={"a": 0.45, "b": 0.45, "c": 0.1})
    assert np.isfinite(result.table.log_loss["exact"])


def test_what_the_folds_warn_of_is_noted_once(penguins):
    X, y = penguins[0].select_dtypes(float), penguins[1]
    result = nb.compare(X, y.where(y.groupby(y).cumcount() < 20), methods=["map"], semi_supervised=True)
    assert sum("seem to do harm" in note for note in result.notes) == 1


@pytest.mark.parametrize(("signal", "verdict"), [(1.0, "and beats the base rate"), (0.0, "beat the base rate.")])
def test_a_recommendation_says_whether_it_beats_the_base_rate(signal, verdict):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    X = rng.normal(signal * y)[:, None] + rng.normal(0, 0.5, (300, 30))
    result = nb.compare(X, y, methods=["exact", "calibrated"])
    [note] = (note for note in result.notes if "CalibratedNaiveBayes" in note)
    assert verdict in note
    losses = result.table["log_loss"]
    assert result.table.loc["calibrated", "gain"] == pytest.approx(losses["base rate"] - losses["calibrated"])
