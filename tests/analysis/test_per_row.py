"""Intervals, entropy, explanations and leave-one-out."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from cases import CASES, MIXED, Y
from monte_carlo import FALSE_ALARM, assert_share, assert_within_error, may_not_converge
from scipy import sparse, stats
from scipy.special import logit, softmax

import bayesnb as nb

pytestmark = pytest.mark.xdist_group("analysis")
POSTERIORS = ["exact", "nuts"]


@pytest.mark.parametrize("method", ["mle", "map", *POSTERIORS])
def test_explanation_of_every_family_reproduces_the_prediction(mixed_by, method):
    model = mixed_by(method)
    explained = model.explain(MIXED)
    assert explained.dims == ("row", "term", "outcome")
    np.testing.assert_allclose(
        softmax(explained.sum("term").values, axis=1), model.predict_proba(MIXED), atol=1e-9, rtol=0
    )
    for column in ["hue", "height", "price", "age", "nests", "hasa"]:
        assert (explained.sel(term=column).values[MIXED[column].isna()] == 0).all()


@pytest.mark.parametrize("family", CASES)
@pytest.mark.parametrize("method", ["mle", "map", "exact"])
def test_each_family_explains_itself_alone(family, method):
    features, X = CASES[family]
    model = nb.NaiveBayes(method, features=features).fit(X, Y)
    total = model.explain(X).sum("term").values
    np.testing.assert_allclose(softmax(total, axis=1), model.predict_proba(X), atol=1e-9, rtol=0)


def test_terms_are_the_textbook_factors(playtennis):
    query = pd.DataFrame([["Sunny", "Cool", "High", "Strong"]], ["today"], playtennis[0].columns)
    table = np.exp(nb.NaiveBayes("mle").fit(*playtennis).explain(query).sel(row="today").to_pandas())
    assert table.loc["(class prior)"].tolist() == pytest.approx([5 / 14, 9 / 14])
    assert table.loc["Outlook"].tolist() == pytest.approx([3 / 5, 2 / 9])
    assert table.prod().tolist() == pytest.approx([18 / 875, 1 / 189])


def test_text_is_explained_by_its_words_and_length(mixed_by):
    terms = mixed_by("exact").explain(MIXED.head(1).assign(note="red red unheard leaf")).term.values.tolist()
    assert [term for term in terms if term.startswith("note")] == ["note: leaf", "note: red", "note (length)"]


def test_a_row_impossible_under_every_class_is_explained_by_the_prior():
    model = nb.NaiveBayes("mle", features="multinomial").fit([[2, 0], [2, 0], [0, 2]], list("AAB"))
    with pytest.warns(nb.Notice, match="class prior alone"):
        explained = model.explain([[1, 1], [1, 0]])
    np.testing.assert_allclose(softmax(explained.sum("term").values, axis=1), [[2 / 3, 1 / 3], [1, 0]])


def test_interval_of_an_empty_row_is_that_of_the_beta_posterior(playtennis, seed):
    (X, y), draws = playtennis, 400_000
    model = nb.NaiveBayes(draws=draws // 4, random_state=seed).fit(X, y)
    empty, beta = pd.DataFrame(None, [0], X.columns), stats.beta(9 + 2, 5 + 2)
    bounds = model.predict_interval(empty, prob=0.8, draws=draws)["Yes"].iloc[0]
    assert_share(beta.cdf(bounds), [0.1, 0.5, 0.9], draws)
    split, entropy = model.uncertainty(empty, draws=draws).iloc[0], stats.bernoulli.entropy
    # The slope of the entropy is minus the logit.
    assert_within_error(split["total"], entropy(beta.mean()), logit(beta.mean()) * beta.std() / np.sqrt(draws))
    noise = beta.expect(entropy)
    assert_within_error(split["noise"], noise, np.sqrt(beta.expect(lambda p: (entropy(p) - noise) ** 2) / draws))


@pytest.mark.parametrize("case", ["two classes", *POSTERIORS])
@pytest.mark.filterwarnings("ignore:This model is overconfident")
def test_intervals_and_entropy_are_those_of_the_sampled_probabilities(mixed_by, titanic, case, seed):
    model, X = (
        (nb.NaiveBayes(random_state=seed).fit(*titanic), titanic[0][:300])
        if case == "two classes"
        else (mixed_by(case), MIXED)
    )
    sampled = model.sample_proba(X)
    assert sampled.sizes == {"draw": 1000, "row": len(X), "outcome": len(model.classes_)}
    expected = np.quantile(sampled, [0.05, 0.5, 0.95], axis=0).transpose(1, 2, 0).reshape(len(X), -1)
    np.testing.assert_allclose(model.predict_interval(X), expected, rtol=1e-5, atol=1e-37)
    total, noise = stats.entropy(sampled.mean("draw"), axis=-1), stats.entropy(sampled, axis=-1).mean(axis=0)
    np.testing.assert_allclose(model.uncertainty(X), np.transpose([total, noise, total - noise]), atol=1e-12)


def covered(method, seed):
    """Draw parameters from the prior and rows from those, all by hand, and see whether the intervals hold the truth."""
    rng = np.random.default_rng(seed)
    shares, table = rng.dirichlet([4, 4]), rng.dirichlet([2, 2, 2], 2)
    sd, rate = rng.gamma(3, 1 / 2, 2) ** -0.5, rng.gamma(4, 1 / 2, 2)
    mean, y = rng.normal(0, sd), rng.choice(2, 26, p=shares)
    level, x, count = [rng.choice(3, p=table[c]) for c in y], rng.normal(mean[y], sd[y]), rng.poisson(rate[y])
    X = pd.DataFrame({"level": pd.Categorical(level, range(3)), "x": x, "count": count})
    features = {"x": nb.Gaussian(nb.NormalGamma(0, 1, 3, 2)), "count": nb.Poisson(nb.Gamma(4, 2))}
    model = nb.NaiveBayes(method, features=features, concentration=2, class_concentration=4, random_state=seed)
    model.partial_fit(X[:25], y[:25], classes=[0, 1])
    # Choosing the query without regard to the parameters keeps it from telling anything about them.
    query = {"level": [seed % 3], "x": [rng.normal()], "count": [rng.poisson(2)]}
    joint = shares * table[:, seed % 3] * stats.norm.pdf(query["x"], mean, sd) * stats.poisson.pmf(query["count"], rate)
    lower, _, upper = model.predict_interval(query)[1].iloc[0]
    return lower <= joint[1] / joint.sum() <= upper


@pytest.mark.slow
@pytest.mark.parametrize(("method", "n"), [("exact", 1200), pytest.param("nuts", 900, marks=may_not_converge)])
@pytest.mark.filterwarnings("ignore:Column .* has")
def test_intervals_cover_the_truth_nine_times_in_ten(method, n, seed):
    n_covered = sum(covered(method, seed * n + run) for run in range(n))
    assert stats.binomtest(n_covered, n, 0.9).pvalue > FALSE_ALARM


@pytest.mark.filterwarnings("ignore:Read the weights as")
def test_more_rows_cure_lack_of_data_but_not_noise(titanic, seed):
    X, y, draws = titanic[0][["Sex", "Age"]], titanic[1], 20_000
    model = nb.NaiveBayes(draws=draws // 4, random_state=seed)
    few, many = (model.fit(X, y, weight).uncertainty(X[:50], draws=draws).mean() for weight in (1, 100))
    # Each is nearly a variance, with a relative error of at most √(2 / draws). The prior's rows bias the ratio.
    assert_within_error(few["lack_of_data"] / many["lack_of_data"] / 100, 1, np.sqrt(4 / draws), bias=0.05)
    # An entropy's standard deviation is less than half its range.
    assert_within_error(few["noise"], many["noise"], np.log(2) / 2 / np.sqrt(draws), bias=few["lack_of_data"])


@pytest.mark.parametrize("index", [pd.Index(["b", "a", "a"]), pd.MultiIndex.from_arrays([[1, 1, 2], list("xyz")])])
def test_results_keep_the_index(mixed_by, index):
    model, X = mixed_by("exact"), MIXED.head(3).set_axis(index)
    assert model.predict_interval(X).index.equals(index)
    assert model.uncertainty(X).index.equals(index)
    assert model.explain(X).row.values.tolist() == model.sample_proba(X).row.values.tolist() == index.tolist()


@pytest.mark.parametrize("call", ["sample_proba", "predict_interval", "uncertainty"])
def test_a_point_estimate_says_which_methods_give_intervals(mixed_by, call):
    with pytest.raises(nb.UnavailableError, match="method='exact' or method='nuts'"):
        getattr(mixed_by("map"), call)(MIXED)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"prob": 90}, "not 90"), ({"prob": "wide"}, "'wide'"), ({"draws": 0}, "not 0"), ({"draws": 4001}, "4,000")],
)
def test_bad_settings_are_named(mixed_by, options, message):
    with pytest.raises(nb.InputError, match=message):
        mixed_by("exact").predict_interval(MIXED, **options)


def peak_bytes(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_a_million_rows_are_refused_their_draws_but_get_intervals_in_bounded_memory(monkeypatch):
    monkeypatch.setattr("bayesnb.inference.closed_form.core_count", lambda: 2)
    monkeypatch.setattr("bayesnb.backend.threads.core_count", lambda: 2)
    X = np.random.default_rng(0).normal(size=(1_000_000, 2))
    model = nb.NaiveBayes().fit(X[:100], X[:100, 0] > 0)
    with pytest.raises(nb.InputError, match=r"14.9 GiB \(1,000 draws × 1,000,000 rows × 2 classes\)"):
        model.sample_proba(X)
    intervals, peak = peak_bytes(lambda: model.predict_interval(X))
    assert peak < 2 * intervals.to_numpy().nbytes
    pd.testing.assert_frame_equal(
        intervals[-5:], model.predict_interval(X[-5:]).set_axis(intervals.index[-5:]), rtol=1e-5
    )


def test_a_large_vocabulary_gives_the_same_draws_without_holding_them(monkeypatch):
    monkeypatch.setattr("bayesnb.inference.closed_form.core_count", lambda: 2)
    monkeypatch.setattr("bayesnb.backend.threads.core_count", lambda: 2)
    X = sparse.random_array((40, 20_000), density=0.002, format="csr", rng=0)
    model = nb.NaiveBayes(random_state=0).fit(X, np.arange(40) % 2)
    streamed, peak = peak_bytes(lambda: model.sample_proba(X, draws=500).values)
    assert peak < 8 * 500 * 2 * 20_000
    monkeypatch.setattr("bayesnb.inference.closed_form._HELD_CELLS", np.inf)
    np.testing.assert_allclose(streamed, model.sample_proba(X, draws=500), rtol=1e-12)


@pytest.mark.slow
def test_tables_of_results_import_nothing_heavy():
    script = """
import sys, bayesnb as nb
X, y = nb.datasets.load_penguins()
model = nb.NaiveBayes().fit(X, y)
model.predict(X), model.predict_interval(X), model.summary(), model.dependence(X, y), model._repr_html_()
print(*{"arviz", "xarray", "matplotlib", "jax"} & sys.modules.keys())
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


def test_leave_one_out_in_many_parts_equals_refits():
    rng = np.random.default_rng(0)
    X, y = rng.integers(40, size=(6000, 12)), rng.integers(3, size=6000)
    left_out = nb.NaiveBayes(features="categorical", concentration=2).fit(X, y).loo_proba(X, y)
    for row in 0, 3000, 5999:
        refit = nb.NaiveBayes(features="categorical", concentration=2).fit(np.delete(X, row, axis=0), np.delete(y, row))
        np.testing.assert_allclose(left_out[row], refit.predict_proba(X[[row]])[0], rtol=1e-10)
