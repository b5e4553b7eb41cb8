"""The families that suit real columns, and the default priors, against independent answers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.naive_bayes import ComplementNB, MultinomialNB

import bayesnb as nb


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_kernel_scores_as_scipys_estimate_does(rng):
    y = rng.integers(2, size=5000)
    x = np.where(rng.random(5000) < 0.3 + 0.4 * y, rng.normal(0, 1, 5000), rng.normal(4 + y, 1.5))
    (train, test), (known, truth) = np.split(x, [4000]), np.split(y, [4000])
    joint = np.array([stats.gaussian_kde(train[known == c])(test) * np.mean(known == c) for c in (0, 1)]).T
    ours = nb.NaiveBayes(features="kernel").fit(train[:, None], known).predict_proba(test[:, None])
    assert log_loss(truth, ours) == pytest.approx(log_loss(truth, joint / joint.sum(axis=1)[:, None]), rel=0.02)


def test_a_spike_has_its_own_probability_and_the_density_holds_the_rest(rng):
    x = rng.lognormal(size=4000) * (rng.random(4000) < 0.7)
    model = nb.NaiveBayes().fit(x[:, None], np.zeros(4000, dtype=int))
    points = np.linspace(x[x > 0].min(), x.max(), 400_000)
    spike, density = (np.exp(model.predict_joint_log_proba(at[:, None])[:, 0]) for at in (np.zeros(1), points))
    assert spike[0] == pytest.approx(np.mean(x == 0), abs=0.001)
    assert spike[0] + np.trapezoid(density, points) == pytest.approx(1, abs=0.001)


@pytest.mark.parametrize("wild", [-999, 1e12])
def test_one_wild_cell_hardly_moves_the_predictions(rng, wild):
    y = rng.integers(2, size=3000)
    X = rng.normal(2 * y)[:, None]
    spoilt = np.where(np.arange(3000)[:, None] == 1234, wild, X)
    assert nb.NaiveBayes().fit(spoilt, y).score(X, y) > nb.NaiveBayes().fit(X, y).score(X, y) - 0.01


def test_an_ordinal_value_beyond_those_seen_counts_as_the_nearest(rng):
    x = rng.integers(1, 6, 500)
    model = nb.NaiveBayes().fit({"x": x}, rng.random(500) < x / 6)
    assert_allclose(model.predict_proba({"x": [0, 7]}), model.predict_proba({"x": [1, 5]}))


def test_an_ordinal_level_borrows_from_its_neighbours():
    X = pd.DataFrame({"x": pd.Categorical([*"aabb", *"ddee"] * 5, list("0abcde"), ordered=True)})
    y = [0, 0, 0, 0, 1, 1, 1, 1] * 5
    assert nb.NaiveBayes().fit(X, y).predict_proba({"x": "0"})[0, 0] > 0.7
    assert nb.NaiveBayes(features="categorical").fit(X, y).predict_proba({"x": "0"})[0, 0] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("days", "cycles"), [(10, ["hour"]), (400, ["day_of_week", "hour"]), (900, ["month", "day_of_week", "hour"])]
)
@pytest.mark.parametrize(
    "spelling", [None, "%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M", "%b %d, %Y %I:%M %p", "%d.%m.%Y %H:%M:%S"]
)
def test_a_date_is_the_cycles_that_it_spans_twice(rng, days, cycles, spelling):
    when = pd.Series(pd.Timestamp("2020-01-14") + pd.to_timedelta(rng.integers(days * 24, size=1500), "h"))
    y, X = rng.random(1500) < when.dt.hour / 24, {"when": when.dt.strftime(spelling) if spelling else when}
    parts = pd.DataFrame({cycle: getattr(when.dt, cycle) for cycle in cycles})
    by_hand = nb.NaiveBayes(features="categorical").fit(parts, y)
    assert_allclose(nb.NaiveBayes().fit(X, y).predict_proba(X), by_hand.predict_proba(parts), atol=1e-9)


def test_a_negative_binomial_recovers_the_true_probabilities(rng):
    y = rng.integers(2, size=50_000)
    truth = stats.nbinom(1.5, np.array([0.4, 0.2]))
    model = nb.NaiveBayes(features="negative_binomial").fit(rng.negative_binomial(1.5, 0.4 - 0.2 * y)[:, None], y)
    joint = truth.pmf(x := np.arange(12)[:, None])
    assert_allclose(model.predict_proba(x), joint / joint.sum(axis=1, keepdims=True), atol=0.015)


def test_complement_equals_scikit_learns(rng):
    y = rng.choice(3, 200, p=[0.7, 0.2, 0.1])
    X = rng.poisson(rng.gamma(1, size=(3, 30))[y])
    ours = nb.NaiveBayes("map", features=nb.Complement(concentration=2)).fit(X, y)
    assert_allclose(ours.predict_proba(X), ComplementNB().fit(X, y).predict_proba(X), atol=1e-10)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"stop_words": ["the", "IS"]}, {"stop_words": ["the", "is"]}),
        ({"characters": (2, 3)}, {"analyzer": "char", "ngram_range": (2, 3)}),
        ({"tokenizer": lambda text: text.split("e")}, {"analyzer": lambda text: text.split("e")}),
    ],
)
def test_text_options_count_what_scikit_learn_counts(ours, theirs):
    texts, y = ["the offer is free", "free cash offer", "the meeting is late", "late for the train"], [1, 1, 0, 0]
    model = nb.NaiveBayes("map", features=nb.Text(concentration=2, **ours)).fit({"note": texts}, y)
    counts = CountVectorizer(**theirs).fit_transform(texts)
    assert_allclose(model.predict_proba({"note": texts}), MultinomialNB().fit(counts, y).predict_proba(counts))


def test_dense_tf_idf_is_read_as_words(rng):
    X = TfidfTransformer().fit_transform(rng.poisson(0.1, (100, 80))).toarray()
    with pytest.warns(nb.Notice, match="Read all columns as multinomial .*TF-IDF"):
        assert nb.NaiveBayes().fit(X, np.arange(100) % 2).features_[0] == nb.Multinomial()


def test_a_finding_that_no_case_had_is_no_risk_factor():
    model = nb.NaiveBayes().fit({"finding": ["yes"] * 2 + ["no"] * 998}, [0] * 950 + [1] * 50)
    assert 0.005 < model.predict_proba({"finding": "yes"})[0, 1] < 0.06


@pytest.mark.parametrize("concentration", [None, "auto"])
def test_leaving_one_out_finds_nothing_in_noise(rng, concentration):
    X, y = rng.integers(3, size=(200, 300)), np.arange(200) % 2
    score = roc_auc_score(y, nb.NaiveBayes(concentration=concentration).fit(X, y).loo_proba(X, y)[:, 1])
    assert score < 0.5 + 3 * np.sqrt(201 / (12 * 100 * 100))


def test_the_summary_shows_the_resolved_priors(penguins):
    stated = {"body_mass_g": nb.Gaussian(nb.NormalGamma(4000, 1, 2, 3)), "sex": nb.Categorical(concentration=5)}
    priors = nb.NaiveBayes(features=stated).fit(*penguins).summary().groupby("column")["prior"].first()
    assert priors["body_mass_g"] == "NormalGamma(mean=4000, strength=1, shape=2, rate=3)"
    assert priors["sex"] == "Dirichlet(concentration=5)"


def test_overconfidence_is_told_once_and_only_where_it_is_clear(rng, tmp_path):
    y = rng.integers(2, size=3000)
    X = rng.normal(y)[:, None]
    nb.NaiveBayes().fit(X, y).predict_interval(X[:2])
    copied = nb.NaiveBayes().fit(X := X.repeat(6, axis=1), y)
    copied.save(tmp_path / "model.bnb")
    for model in copied, pickle.loads(pickle.dumps(copied)), nb.load(tmp_path / "model.bnb"):
        model.predict_proba(X)
        with pytest.warns(nb.Notice, match=r"is 9\d% sure on average but right for (6|7)\d%.*CalibratedNaiveBayes"):
            model.predict_interval(X[:2])
        model.predict_interval(X[:2])


DAYS, LATE = pd.date_range("2024-01-01", periods=300), np.arange(300) > 150


def test_dates_in_the_other_order_are_refused():
    model = nb.NaiveBayes().fit({"day": DAYS.strftime("%d/%m/%Y")}, LATE)
    with pytest.raises(nb.InputError, match=r"'04/23/2022' in row 1.*other way round"):
        model.predict({"day": ["03/04/2022", "04/23/2022"]})


def test_a_placeholder_date_lets_no_month_learn_a_trend():
    model = nb.NaiveBayes().fit({"day": ["1900-01-01", *DAYS[1:].strftime("%Y-%m-%d")]}, LATE)
    assert model.predict_proba({"day": "2025-02-03"})[0, 0] == pytest.approx(0.5, abs=0.05)


def test_a_word_among_dates_is_named():
    with pytest.warns(nb.Notice, match="Left out 'day' .dates.*'unknown' in row 0"):
        nb.NaiveBayes().fit({"day": ["unknown", *DAYS[1:].strftime("%Y-%m-%d")], "x": LATE}, LATE[::-1])
