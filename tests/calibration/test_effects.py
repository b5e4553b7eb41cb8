"""Effects that can be read, and the analyst's control over them."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from monte_carlo import assert_within_error
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import bayesnb as nb

SITES = {"east": -0.8, "north": 0.0, "west": 0.8}


@pytest.fixture(scope="module")
def trial():
    """A U shape, levels, a pair whose columns also act alone, and an idle column."""
    rng, n_rows = np.random.default_rng(0), 6000
    X = pd.DataFrame({"dose": rng.uniform(-2, 2, n_rows), "site": rng.choice(list(SITES), n_rows)})
    X = X.assign(a=rng.integers(2, size=n_rows), b=rng.integers(2, size=n_rows), idle=rng.normal(size=n_rows))
    y = rng.random(n_rows) < expit(0.5 * X.dose**2 + X.site.map(SITES) + 2 * X.a * X.b - 1.5)
    return nb.CalibratedNaiveBayes(random_state=0).fit(X, y), X, y


def assert_in_band(table, truth):
    assert_within_error(table["estimate"], truth, (table["upper"] - table["lower"]) / (2 * 1.645))


def test_effects_are_the_true_ones(trial):
    model, X, _ = trial
    curve = model.effect("dose").droplevel("outcome")
    assert_in_band(curve, 0.5 * (curve.index**2 - np.mean(X.dose**2)))
    assert (curve["upper"] - curve["lower"]).median() < 0.3
    assert_in_band(model.effect("site"), list(SITES.values()))
    # 2ab is a + b, and ±½ together, less a constant.
    assert_in_band(model.effect("a"), [-0.5, 0.5])
    assert_in_band(model.effect("b", "a").sort_index(), [0.5, -0.5, -0.5, 0.5])
    assert model.effect("b", "a").index.names == ["b", "a", "outcome"]
    with pytest.raises(nb.InputError, match="name it in pairs="):
        model.effect("idle", "site")


def test_the_explanation_has_each_effect_once(trial):
    model, X, _ = trial
    terms = model.explain(X[:200]).sel(outcome=True).to_pandas()
    assert len(terms.columns) == 2 + len(model.terms_) == 2 + len(set(map(frozenset, model.terms_)))
    shown = model.effect("a").droplevel("outcome")["estimate"]
    assert np.ptp(terms["a"] - X.a[:200].map(shown)) < 1e-9


def test_the_ranking_puts_the_idle_column_last(trial):
    ranking = trial[0].ranking()
    assert ranking.index[-1] == "idle"
    assert ranking.loc["idle", "upper"] < ranking.loc["site", "lower"]
    # The information of three equally common levels, whose effects are added to the base rate.
    given = expit(logit(trial[2].mean()) + np.array(list(SITES.values())))
    truth = np.mean([p * np.log(p / p.mean()) for p in (given, 1 - given)], axis=1).sum()
    lower, upper = ranking.loc["site", ["lower", "upper"]]
    assert_within_error(ranking.loc["site", "information"], truth, (upper - lower) / (2 * 1.645))


@pytest.mark.parametrize("columns", [["dose"], ["site"], ["a", "b"]])
def test_effects_can_be_drawn(trial, columns):
    assert nb.plots.effect(trial[0].effect(*columns), figure=Figure()).axes[0].has_data()


def test_pairs_are_those_named(trial):
    _, X, y = trial
    for pairs, expected in (0, []), ([("site", "dose"), ("dose", "site")], [{"dose", "site"}]):
        model = nb.CalibratedNaiveBayes(pairs=pairs).fit(X[:1500], y[:1500])
        assert [set(columns) for columns in model.terms_ if len(columns) > 1] == expected


@pytest.mark.parametrize("sign", [1, -1])
def test_a_monotone_column_is_so_in_every_draw(trial, sign):
    _, X, y = trial
    model = nb.CalibratedNaiveBayes(monotone={"dose": sign}, random_state=0).fit(X[:1500], y[:1500])
    rows = X.iloc[[0] * 50].assign(dose=np.linspace(-2, 2, 50))
    steps = sign * np.diff(model.predict_proba(rows)[:, 1])
    assert steps.min() >= -1e-9
    assert steps.sum() > 0.1
    assert (sign * np.diff(model.sample_proba(rows, 100)[..., 1], axis=1)).min() > -1e-6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pairs": ("dose", "site")}, "a list such as"),
        ({"pairs": -1}, "a list such as"),
        ({"pairs": [("dose", "place")]}, "'place', which X lacks"),
        ({"pairs": [("dose", "site")], "features": {"site": "drop"}}, "'site', which is left out"),
        ({"pairs": [("dose", "site")], "monotone": {"dose": 1}}, "could undo"),
        ({"monotone": {"dose": "up"}}, "rising"),
        ({"monotone": {"site": 1}}, "no order"),
    ],
)
def test_bad_controls_are_named(trial, options, message):
    _, X, y = trial
    with pytest.raises(nb.InputError, match=message):
        nb.CalibratedNaiveBayes(**options).fit(X[:100], y[:100])


def test_groups_count_as_their_patients(seed):
    """No column repeats between visits, so only `groups` can tell that 1,000 rows are 100 patients."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(100), 10)
    X = rng.normal(size=(100, 8))[patient] + rng.normal(0, 0.01, (1000, 8))
    y, new = rng.integers(2, size=100)[patient], rng.normal(size=(500, 8))
    fooled, told = (
        nb.CalibratedNaiveBayes().fit(X, y, groups=groups).predict_log_proba(new) for groups in (None, patient)
    )
    assert -told.mean() < np.log(2) + 0.1 < -fooled.mean()
    # A splitter by groups that keeps them from the model would score as `fooled` does.
    comparison = nb.compare(X, y, groups=patient, methods=["calibrated"])
    assert comparison.table.loc["calibrated", "log_loss"] < np.log(2) + 0.15
    with pytest.raises(nb.InputError, match="one value for each"):
        nb.CalibratedNaiveBayes().fit(X, y, groups=patient[:5])


def test_an_unseen_level_widens_the_interval_and_adds_nothing(trial):
    model, X, _ = trial
    rows = X.iloc[[0, 0]].assign(site=["north", "elsewhere"]).reset_index(drop=True)
    with pytest.warns(nb.Notice, match="never saw"):
        bounds, terms = logit(model.predict_interval(rows)[True]), model.explain(rows)
    known, unknown = bounds["upper"] - bounds["lower"]
    assert unknown > 3 * known
    assert_allclose(terms.sel(term="site")[1], 0, atol=1e-9)


def test_many_classes(seed):
    rng = np.random.default_rng(seed)
    centres, y = rng.normal(0, 2, (100, 3)), np.arange(2000) % 100
    X = centres[y] + rng.normal(0, 0.5, (2000, 3))
    model = nb.CalibratedNaiveBayes(draws=25).fit(X[:1000], y[:1000])
    assert -model.predict_log_proba(X[1000:])[np.arange(1000), y[1000:]].mean() < np.log(100) / 2
    assert np.isfinite(model.predict_interval(X[:3])).all(axis=None)


def test_ordered_levels_borrow_from_their_neighbours(seed):
    rng, grades = np.random.default_rng(seed), [f"grade {letter}" for letter in "qwertyuiopasdfghjkl"]
    place = rng.choice(np.delete(np.arange(19), 15), 1500)
    X = pd.DataFrame({"grade": pd.Categorical.from_codes(place, grades, ordered=True)})
    model = nb.CalibratedNaiveBayes(random_state=seed).fit(X, rng.random(1500) < expit(place / 4 - 2))
    # No row has this grade.
    bounds = logit(model.predict_interval(pd.DataFrame({"grade": [grades[15]]}))[True])
    assert_in_band(bounds.rename(columns={"median": "estimate"}), 15 / 4 - 2)
    assert bounds["lower"].item() > 0.5
    assert model.effect("grade").index.get_level_values(0).tolist()[:14] == grades[:14]


@pytest.mark.parametrize("features", [None, {"when": nb.Date()}])
def test_a_date_has_a_course_and_cycles(features, seed, tmp_path):
    rng = np.random.default_rng(seed)
    day = rng.integers(400, size=4000)
    X = pd.DataFrame({"when": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")})
    truth = expit(day / 200 - 1.5 + 1.5 * (X.when.dt.day_of_week == 2))
    nb.CalibratedNaiveBayes(features=features).fit(X, rng.random(4000) < truth).save(tmp_path / "model")
    model = nb.load(tmp_path / "model")
    assert abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.04
    assert model.explain(X[:1])["term"].values.tolist()[2:] == ["when"]
    assert model.effect("when (weekday)")["estimate"].idxmax() == ("Wednesday", True)
    assert nb.plots.effect(model.effect("when"), figure=Figure()).axes[0].has_data()
    assert np.isfinite(model.predict_interval(pd.DataFrame({"when": [pd.Timestamp("2030-01-01"), pd.NaT]}))).all(
        axis=None
    )
