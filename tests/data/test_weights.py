"""Counts are rows written out, and a row with a sampling weight is one observation."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.patches import StepPatch
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.metrics import log_loss

import bayesnb as nb
from bayesnb.comparison import folds

CELLS = pd.DataFrame(
    itertools.product(["no", "yes"], ["north", "south", "east"], ["day", "night"], [1.5, 4.0]),
    columns=["late", "depot", "shift", "hours"],
)
# A table with at least five rows in each class.
counts = st.lists(st.integers(0, 60), min_size=24, max_size=24).map(
    lambda n: np.array(n) + 5 * (np.arange(24) % 12 == 0)
)


def drawn(plot):
    return np.concatenate([np.ravel(line.get_xydata()) for ax in plot.figure.axes for line in ax.lines] + [
        step.get_data().values if isinstance(step, StepPatch) else [step.get_width()]
        for ax in plot.figure.axes for step in ax.patches
    ])  # fmt: skip


@pytest.mark.filterwarnings("ignore::bayesnb.Notice")
@settings(max_examples=12)
@given(n=counts)
def test_a_table_of_counts_equals_its_rows_written_out(n):
    def answers(table, weight):
        X, y, options = table.drop(columns="late"), table.late, {"draws": 25, "random_state": 0}
        new, weighted = CELLS.drop(columns="late"), {"sample_weight": weight}
        model = nb.NaiveBayes(**options).fit(X, y, weight)
        proba, export = model.predict_proba(X), model.to_arviz(X, y, **weighted)
        loo = model.loo_proba(X, y, weight)
        comparison = nb.compare(X, y, methods=["map", "exact"], **weighted)
        return {
            "fit": model.predict_proba(new),
            "partial_fit": nb.NaiveBayes().partial_fit(X, y, **weighted).predict_proba(new),
            "calibrated": nb.CalibratedNaiveBayes().fit(X, y, weight).predict_proba(new),
            "log_evidence_": model.log_evidence_,
            "score": model.score(X, y, weight),
            "infer_features": pd.Series(nb.infer_features(X, weight)).to_frame(),
            "loo_proba": loo if weight is None else loo.repeat(weight, axis=0),
            "dependence": model.dependence(X, y, **weighted)
            .round(9)
            .sort_values(["first", "second"], ignore_index=True),
            "log_likelihood": export.log_likelihood["y"].values,
            "observed_data": export.observed_data["hours"].values,
            "compare": comparison.table[["log_loss", "log_loss_se", "brier", "brier_se"]],
            "title": pd.DataFrame([comparison.title]),
            "learning_curves": nb.learning_curves(X, y, sizes=[5], methods=["map"], repeats=2, **weighted)[
                ["log_loss"]
            ],
            "reliability": drawn(nb.plots.reliability(proba, y, ax=Figure().add_subplot(), **weighted)),
            "distributions": drawn(nb.plots.distributions(model, "hours", X, y, figure=Figure(), **weighted)),
        }

    if CELLS.hours[n > 0].nunique() < 2:
        n = n + 1
    by_count, by_row = answers(CELLS, n), answers(CELLS.loc[CELLS.index.repeat(n)].reset_index(drop=True), None)
    for call, answer in by_count.items():
        if isinstance(answer, pd.DataFrame):
            assert_frame_equal(answer, by_row[call], obj=call, atol=1e-8)
        else:
            assert_allclose(answer, by_row[call], atol=1e-7, err_msg=call)


def test_counts_too_large_to_write_out_are_dealt_at_random(monkeypatch):
    X, n = CELLS.drop(columns="late"), np.random.default_rng(0).integers(1, 2000, 24)
    options = {"sample_weight": n, "weights": "counts", "methods": ["exact"]}
    written_out = nb.compare(X, CELLS.late, **options).table.loc["exact"]
    monkeypatch.setattr(folds, "MOST_COPIES", 100)
    dealt = nb.compare(X, CELLS.late, **options).table.loc["exact"]
    assert abs(dealt.log_loss - written_out.log_loss) < written_out.log_loss_se
    assert dealt.log_loss_se == pytest.approx(written_out.log_loss_se, rel=0.02)


def case_control(rng, n_rows=300):
    y = np.arange(n_rows) % 2
    X = pd.DataFrame({"signal": rng.normal(y), "noise": pd.Categorical(rng.integers(150, size=n_rows))})
    return X, y, np.where(y, 1, 9)


@pytest.mark.filterwarnings("ignore:Column 'noise' has")
@pytest.mark.parametrize("scale", [1, 0.37])
def test_a_case_control_sample_scores_no_better_than_fresh_rows(scale):
    rng = np.random.default_rng(0)
    (X, y, weight), (new, truth, new_weight) = case_control(rng), case_control(rng, 20_000)
    # Little smoothing makes a leak plain.
    options = {"methods": ["exact"], "concentration": 0.5}
    with pytest.warns(nb.Notice, match="as sampling weights"):
        scores = nb.compare(X, y, sample_weight=scale * weight, **options).table.loc["exact"]
    model = nb.NaiveBayes(weights="sampling", concentration=0.5).fit(X, y, scale * weight)
    fresh = log_loss(truth, model.predict_proba(new), sample_weight=new_weight)
    assert scores.log_loss > fresh - 3 * scores.log_loss_se
    assert log_loss(y, model.loo_proba(X, y, scale * weight), sample_weight=weight) > fresh - 3 * scores.log_loss_se
    # Taken for counts, the same weights let each row vouch for itself.
    leaky = nb.compare(X, y, sample_weight=weight, weights="counts", **options).table.loc["exact"]
    assert leaky.log_loss < fresh - 3 * scores.log_loss_se


ROW = np.arange(200)
NUMBERS = np.random.default_rng(1).normal(size=(200, 3))


@pytest.mark.parametrize(
    ("X", "weight", "reading"),
    [
        (NUMBERS, 1 + ROW % 3, "counts"),
        (NUMBERS, np.full(200, 7), "counts"),
        (np.stack([ROW // 2 % 10, ROW // 20], axis=1), np.random.default_rng(2).poisson(300, 200), "counts"),
        (NUMBERS, np.full(200, 1 / 200), "sampling"),
        (NUMBERS, np.where(ROW % 2, 1, 20), "sampling"),
        (ROW[:, None] % 3, np.array([5, 40, 12])[ROW % 3], "sampling"),
        (NUMBERS, np.random.default_rng(2).integers(1, 3000, 200), "sampling"),
    ],
)
def test_what_is_assumed_is_said_and_can_be_stated(X, weight, reading):
    with pytest.warns(nb.Notice, match=f"Read the weights as {reading}"):
        assumed = nb.NaiveBayes().fit(X, ROW % 2, weight)
    assert assumed.weights_ == reading
    assert assumed.log_evidence_ == nb.NaiveBayes(weights=reading).fit(X, ROW % 2, weight).log_evidence_


def test_the_scale_of_sampling_weights_means_nothing(titanic):
    X, y = titanic
    model, weight = nb.NaiveBayes(weights="sampling"), np.random.default_rng(0).lognormal(size=len(y))
    assert_allclose(
        model.fit(X, y, np.full(len(y), 1 / len(y))).loo_proba(X, y, 1 / len(y)),
        nb.NaiveBayes().fit(X, y).loo_proba(X, y),
    )
    assert_allclose(model.fit(X, y, weight).predict_proba(X), model.fit(X, y, weight * 1e-9).predict_proba(X))
    whole, stream = model.predict_proba(X), nb.NaiveBayes(weights="sampling", features=model.features_)
    for rows in np.array_split(np.argsort(weight), 3):
        stream.partial_fit(X.iloc[rows], y.iloc[rows], sample_weight=weight[rows])
    assert_allclose(stream.predict_proba(X), whole)


def test_case_control_weights_move_the_prevalence_and_nothing_else():
    X, y, _ = case_control(np.random.default_rng(0))
    weighted = nb.NaiveBayes(weights="sampling").fit(X, y, np.where(y, 1, 999))
    moved = nb.NaiveBayes(class_prior={0: 0.999, 1: 0.001}).fit(X, y)
    assert_allclose(weighted.predict_proba(X), moved.predict_proba(X), rtol=0.02)


def test_sampling_weights_raise_no_false_alarm_of_dependence():
    rng = np.random.default_rng(0)
    y, weight = ROW % 2, rng.integers(100, 3000, 200)
    model = nb.NaiveBayes(weights="sampling").fit(NUMBERS, y, weight)
    assert not model.dependence(NUMBERS, y, sample_weight=weight).dependent.any()


def test_forgotten_weights_are_mentioned():
    X, n = CELLS.drop(columns="late"), 1 + np.arange(24)
    model = nb.NaiveBayes(weights="counts", draws=10).fit(X, CELLS.late, n)
    for call in model.dependence, model.to_arviz:
        with pytest.warns(nb.Notice, match="fitted with weights"):
            call(X, CELLS.late)
    with warnings.catch_warnings(action="error"):
        model.dependence(X.loc[X.index.repeat(n)], CELLS.late.repeat(n))


def test_an_unknown_reading_is_refused(playtennis):
    with pytest.raises(nb.InputError, match="weights must be one of 'counts', 'sampling'"):
        nb.NaiveBayes(weights="frequency").fit(*playtennis)
