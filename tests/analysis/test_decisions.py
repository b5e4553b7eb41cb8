"""Likelihood ratios, score cards, other prevalences, costs and the value of a finding, against sums done by hand."""

import pickle
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import CASES, MIXED, MIXED_FEATURES, OTHER_CASES, Y
from monte_carlo import assert_share, assert_within_error
from scipy import integrate, stats
from scipy.special import entr, expit, logit

import bayesnb as nb

ESTIMATORS = [nb.NaiveBayes, nb.CalibratedNaiveBayes]
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)
SAMPLES = Path(__file__).parents[1] / "storage" / "samples"


def two_by_two(sick=(80, 20), well=(90, 810)):
    X = pd.DataFrame({"test": np.repeat(["positive", "negative"] * 2, [*sick, *well])})
    return X, np.repeat(["sick", "well"], [sum(sick), sum(well)])


def study(n=400, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < 0.3
    X = pd.DataFrame(
        {
            "age": rng.normal(50 + 8 * y, 10).round(),
            "dose": rng.lognormal(0.6 * y) * (rng.random(n) < 0.7),
            "ward": np.array(list("abc"))[rng.binomial(2, 0.3 + 0.3 * y)],
        }
    )
    return X.mask(rng.random(X.shape) < 0.1).set_axis(np.arange(n)[::-1] * 3), np.where(y, "ill", "fit")


def added_by_hand(card, X):
    """The card's probabilities. The first line that fits a cell counts."""
    total = np.zeros(len(X))
    for column, lines in card.points.groupby("column"):
        for row, x in enumerate(X[column]):
            x = "(missing)" if pd.isna(x) else x
            fits = (x in v if isinstance(v, pd.Interval) and x != "(missing)" else x == v for v in lines["value"])
            total[row] += next((points for points, fit in zip(lines["points"], fits, strict=False) if fit), 0)
    return np.interp(total, card.risks["points"], card.risks["probability"])


def test_ratios_are_those_of_the_table():
    table = nb.NaiveBayes("mle").fit(*two_by_two()).likelihood_ratios()
    assert list(table) == ["column", "value", "lower", "ratio", "upper", "rows"]
    assert (table["value"].tolist(), table["rows"].tolist()) == (["negative", "positive"], [830, 170])
    np.testing.assert_allclose(table["ratio"], [0.2 / 0.9, 0.8 / 0.1])
    assert table["lower"].isna().all()


@each_estimator
def test_both_estimators_find_the_table_within_its_error(estimator):
    table = estimator(random_state=0).fit(*two_by_two()).likelihood_ratios("sick")
    error = np.sqrt([1 / 20 - 1 / 100 + 1 / 810 - 1 / 900, 1 / 80 - 1 / 100 + 1 / 90 - 1 / 900])
    assert (abs(np.log(table["ratio"] / [0.2 / 0.9, 8])) < error).all()
    assert (np.log(table["upper"] / table["lower"]) / (2 * 1.645 * error)).between(0.8, 1.5).all()


def test_intervals_are_those_of_the_beta_posteriors(seed):
    model = nb.NaiveBayes(concentration=1, random_state=seed).fit(*two_by_two((8, 2), (9, 81)))
    positive = model.likelihood_ratios(draws=4000).iloc[1]
    for end, level in ("lower", 0.05), ("upper", 0.95):
        below = integrate.quad(
            lambda p, end=end: stats.beta.pdf(p, 10, 82) * stats.beta.cdf(positive[end] * p, 9, 3), 0, 1
        )
        assert_share(below[0], level, 4000)


@pytest.mark.parametrize("family", ["categorical", "kernel"])
def test_intervals_cover(family, seed):
    rng, covered = np.random.default_rng(seed), []
    for _ in range(150):
        y = np.arange(300) < 90
        x = rng.normal(0.6 * y)
        model = nb.NaiveBayes(features=family, random_state=seed)
        line = model.fit((x if family == "kernel" else x > 0)[:, None], y).likelihood_ratios(ranges=3).iloc[-1]
        cut = line["value"].left if family == "kernel" else 0
        covered.append(line["lower"] < stats.norm.sf(cut - 0.6) / stats.norm.sf(cut) < line["upper"])
    assert_share(np.mean(covered), 0.9, len(covered))


def test_among_more_classes_a_ratio_takes_prior_odds_to_posterior_odds():
    X = CASES["categorical"][1][["hue"]]
    model = nb.NaiveBayes(features="categorical").fit(X, Y)
    table = model.likelihood_ratios("birch")
    odds = logit(model.predict_proba(pd.DataFrame({"hue": [*table["value"], None]}))[:, 1])
    np.testing.assert_allclose(np.log(table["ratio"]), odds[:-1] - odds[-1])
    with pytest.raises(nb.InputError, match="name one as outcome="):
        model.likelihood_ratios()


def test_a_range_has_the_ratio_of_its_probabilities():
    X, y = study()
    table = nb.NaiveBayes("mle", features="gaussian").fit(X[["age"]], y).likelihood_ratios()
    ends = pd.IntervalIndex(table["value"])
    ill, fit = (stats.norm(X["age"][y == c].mean(), X["age"][y == c].std(ddof=0)) for c in ("ill", "fit"))
    expected = (ill.cdf(ends.right) - ill.cdf(ends.left)) / (fit.cdf(ends.right) - fit.cdf(ends.left))
    np.testing.assert_allclose(table["ratio"], expected, rtol=2e-3)
    assert table["rows"].sum() == pytest.approx(X["age"].count(), abs=0.5)


def test_a_word_has_the_ratio_of_its_frequencies():
    texts, y = ["win win cash", "cash now", "lunch now", "now lunch cash", "lunch"], list("sshhh")
    table = nb.NaiveBayes(features=nb.Text(concentration=1), random_state=0).fit(texts, y).likelihood_ratios("s")
    win = table.set_index("value").loc["win"]
    assert (win["ratio"], win["rows"]) == (pytest.approx((3 / 9) / (1 / 10)), 2)
    assert_share(
        np.mean(
            stats.beta.rvs(3, 6, size=10**5, random_state=0)
            < win["lower"] * stats.beta.rvs(1, 9, size=10**5, random_state=1)
        ),
        0.05,
        1000,
    )


@each_estimator
@pytest.mark.parametrize("name", [*CASES, *OTHER_CASES])
def test_every_family_has_ratios_and_passes_its_own_check(estimator, name):
    family, X = (CASES | OTHER_CASES)[name]
    model = estimator(features=family, draws=25, random_state=0).fit(X, Y)
    table = model.likelihood_ratios("ash")
    assert len(table)
    assert ((table["lower"] > 0) & (table["lower"] <= table["upper"]) & (table["ratio"] > 0)).all()
    assert not model.check(X)["suspect"].any()
    explained = model.explain(X, prob=0.9)
    assert (explained.sel(bound="lower") <= explained.sel(bound="upper")).all()
    pickle.dumps(model)


@each_estimator
def test_explanations_with_intervals_add_up_and_agree_with_the_ratios(estimator):
    X, y = study()
    model = estimator(features={"ward": nb.Categorical(2)}, random_state=0).fit(X, y)
    explained = model.explain(X, prob=0.9).sel(outcome="ill")
    np.testing.assert_allclose(expit(explained.sel(bound="estimate").sum("term")), model.predict_proba(X)[:, 1], 1e-5)
    ward = explained.sel(term="ward", row=X.index[X["ward"] == "c"][0])
    line = model.likelihood_ratios().set_index("value").loc["c"]
    assert float(ward[2] - ward[0]) <= np.log(line["upper"] / line["lower"]) + 1e-9
    if estimator is nb.NaiveBayes:
        np.testing.assert_allclose(np.exp(ward), line[["lower", "ratio", "upper"]].astype(float))


@pytest.mark.parametrize(
    "model",
    [
        nb.NaiveBayes(),
        nb.NaiveBayes("map", features={"age": "gaussian", "dose": "lognormal"}, class_prior={"fit": 0.9, "ill": 0.1}),
        nb.NaiveBayes(features={"age": "poisson", "dose": "binned"}),
        nb.CalibratedNaiveBayes(pairs=0),
        nb.CalibratedNaiveBayes(pairs=0, monotone={"age": 1}, features={"dose": "lognormal"}),
    ],
    ids=str,
)
def test_the_card_added_by_hand_follows_the_model(model):
    X, y = study()
    card = model.fit(X, y).scorecard()
    points, risks = card
    assert (card.outcome, points["points"].dtype.kind, risks["points"].dtype.kind) == ("ill", "i", "i")
    assert np.quantile(abs(added_by_hand(card, X) - model.predict_proba(X)[:, 1]), 0.95) < 0.02
    assert len(model.scorecard(tolerance=0.1).points) < len(points)


def test_the_card_has_the_intervals_of_the_model(seed):
    model = nb.NaiveBayes(random_state=seed).fit(*two_by_two())
    card = model.scorecard()
    risk = card.risks.set_index("points").loc[card.points["points"].iloc[1]]
    lower, _, upper = logit(model.predict_interval({"test": "positive"})["sick"].iloc[0])
    # The card's spread rests on 200 draws.
    assert_within_error(np.log((logit(risk["upper"]) - logit(risk["lower"])) / (upper - lower)), 0, 0.06)


def test_the_card_tells_of_the_pairs_that_it_omits():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(["u", "v"], (600, 2)), columns=["a", "b"])
    model = nb.CalibratedNaiveBayes(pairs=[("a", "b")]).fit(X, (X["a"] == X["b"]) ^ (rng.random(600) < 0.2))
    with pytest.warns(nb.Notice, match="pairs=0"):
        card = model.scorecard(True)
    real = np.quantile(abs(added_by_hand(card, X) - model.predict_proba(X)[:, 1]), 0.95)
    assert card.departure.loc["all", "most rows"] == pytest.approx(real, abs=0.05)


@pytest.mark.parametrize(
    "model",
    [nb.NaiveBayes(random_state=0), nb.NaiveBayes("map"), nb.NaiveBayes("mle"), nb.CalibratedNaiveBayes()],
    ids=str,
)
def test_another_prior_equals_a_refit_and_can_be_saved(model, tmp_path):
    (X, y), prior = study(), {"fit": 0.98, "ill": 0.02}
    before = model.fit(X, y).predict_proba(X)
    moved, refit = model.with_class_prior(prior), type(model)(**model.get_params() | {"class_prior": prior}).fit(X, y)
    moved.save(tmp_path / "moved.bnb")
    for twin in moved, nb.load(tmp_path / "moved.bnb"):
        np.testing.assert_allclose(twin.predict_proba(X), refit.predict_proba(X), rtol=0, atol=1e-9)
        assert twin.get_params() == refit.get_params()
        np.testing.assert_allclose(twin.likelihood_ratios()["ratio"], model.likelihood_ratios()["ratio"])
    np.testing.assert_array_equal(model.predict_proba(X), before)


@pytest.mark.filterwarnings("ignore::bayesnb.Notice")
@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*/*.bnb")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_saved_samples_move_and_are_read(path, tmp_path):
    model = nb.load(path)
    nothing = [dict.fromkeys(model.features_)]
    model.with_class_prior("uniform").save(tmp_path / "moved.bnb")
    shift = nb.load(tmp_path / "moved.bnb").predict_joint_log_proba(nothing) - model.predict_joint_log_proba(nothing)
    np.testing.assert_allclose(shift[0], -np.log(len(model.classes_)) - model._state.predictor.log_shares, atol=1e-9)
    if path.parts[-2:] == ("version-1", "calibrated.bnb"):
        with pytest.raises(nb.UnavailableError, match="Fit it anew"):
            model.likelihood_ratios(model.classes_[0])
    else:
        assert (model.likelihood_ratios(model.classes_[0])["ratio"] > 0).all()


def test_further_actions_and_costs_by_row():
    X, y = study()
    model = nb.NaiveBayes().fit(X, y)
    ill, amount = model.predict_proba(X)[:, 1], pd.Series(np.linspace(1, 9, len(X)), X.index)
    referred = model.predict(X, {("fit", "refer"): 0.2, ("ill", "refer"): 0.2})
    assert referred.tolist() == np.select([ill < 0.2, ill > 0.8], ["fit", "ill"], "refer").tolist()
    assert ((model.predict(X, {"ill": amount}) == "ill") == (ill * amount > 1 - ill)).all()
    loan = {("ill", "lend"): amount, ("fit", "lend"): 0, ("ill", "decline"): 0, ("fit", "decline"): 3}
    assert model.predict(X, loan).tolist() == np.where(ill * amount > 3 * (1 - ill), "decline", "lend").tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, X: model.predict(X, {("ill", "refer"): 1}), r"\('fit', 'refer'\) is missing"),
        (lambda model, X: model.predict(X, {"ill": [1, 2]}), "one for each of X's 400 rows"),
        (lambda model, X: model.predict(X, {"ill": X["age"]}), "nan in row"),
        (lambda model, X: model.predict(X, {"ill": X["age"].fillna(1).sort_index()}), "another order"),
        (lambda model, X: model.with_class_prior({"ill": 0.1}), "sum to 1"),
        (lambda model, X: model.with_class_prior({"ill": 0.1, "fat": 0.9}), "'fat'"),
        (lambda model, X: model.likelihood_ratios("sick"), "Choose from 'fit', 'ill'"),
        (lambda model, X: model.likelihood_ratios(prob=90), "prob=0.9"),
        (lambda model, X: model.scorecard(tolerance=2), "such as 0.02"),
        (lambda model, X: nb.NaiveBayes("map").fit(X, X["age"].to_numpy() > 50).explain(X, prob=0.9), "no posterior"),
        (lambda *_: nb.NaiveBayes(features=MIXED_FEATURES).fit(MIXED, Y).scorecard("ash"), "no room for the words"),
    ],
)
def test_mistakes_are_named(call, message):
    X, y = study()
    with pytest.raises(nb.InputError, match=message):
        call(nb.NaiveBayes().fit(X, y), X)


@pytest.mark.parametrize("costs", [None, np.array([[0, 1, 4], [2, 0, 1], [5, 1, 0]])])
def test_the_value_of_a_finding_is_that_of_trying_each_answer(costs):
    X = MIXED[["hue", "grade", "hasa", "nests"]].set_axis(np.arange(48) + 100)
    model = nb.NaiveBayes(features={column: MIXED_FEATURES[column] for column in X}).fit(X, Y.to_numpy())
    gains = model.value_of_information(X, costs)
    pd.testing.assert_frame_equal(gains.isna(), X.notna(), check_column_type=False)

    def loss(proba):
        return entr(proba).sum(axis=1) if costs is None else (proba @ costs).min(axis=1)

    for column in X:
        row, answers = X[X[column].isna()][:1], range(14) if column == "nests" else X[column].dropna().unique()
        answered = pd.concat([row.assign(**{column: answer}) for answer in answers])
        joint = np.exp(model.predict_joint_log_proba(model._state.schema.read(answered)))
        chance = joint.sum(axis=1)
        expected = loss(model.predict_proba(row))[0] - chance @ loss(joint / chance[:, None]) / chance.sum()
        # Counts beyond 13 are not tried.
        assert gains.loc[row.index[0], column] == pytest.approx(expected, abs=2e-3 if column == "nests" else 1e-12)


@pytest.mark.parametrize("family", ["gaussian", "lognormal"])
def test_the_value_of_a_number_is_its_integral(family):
    X, y = study()
    z = X["age"] if family == "gaussian" else np.log(X["age"])
    shares, bells = zip(
        *((np.mean(y == c), stats.norm(z[y == c].mean(), z[y == c].std(ddof=0))) for c in ("fit", "ill")), strict=True
    )
    grid = np.linspace(z.mean() - 9 * z.std(), z.mean() + 9 * z.std(), 5001)
    mixed = np.trapezoid(entr(np.dot(shares, [bell.pdf(grid) for bell in bells])), grid)
    gain = nb.NaiveBayes("mle", features=family).fit(X[["age"]], y).value_of_information({"age": None})
    assert gain.iloc[0, 0] == pytest.approx(mixed - np.dot(shares, [bell.entropy() for bell in bells]), rel=2e-3)


def test_rows_have_probabilities_and_new_values_count_against_them(playtennis):
    X, y = playtennis
    model = nb.NaiveBayes().fit(X, y)
    every = pd.DataFrame(product(*(X[column].unique() for column in X)), columns=X.columns)
    assert np.exp(model.score_samples(every)).sum() == pytest.approx(1)
    assert model.score_samples(dict.fromkeys(X, "new")).iloc[0] < model.score_samples(every).min()
    model = nb.NaiveBayes(features=MIXED_FEATURES).fit(MIXED, Y)
    row = MIXED[["income", "age", "note", "grade", "fee"]].dropna()[:1].reindex(columns=MIXED.columns)
    for odd in {"income": 1e9}, {"age": 1e3}, {"note": row["note"] + " xylophone"}, {"grade": 99}, {"fee": 0}:
        assert model.score_samples(row.assign(**odd)).iloc[0] < model.score_samples(row).iloc[0] - 3
