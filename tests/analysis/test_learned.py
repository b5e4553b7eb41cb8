"""The summary, the ranking, synthetic rows and the notebook's overview."""

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from cases import MIXED, Y
from monte_carlo import assert_mean_of_replicates, assert_share
from scipy import integrate, sparse, stats
from scipy.special import entr
from sklearn.metrics import mutual_info_score

import bayesnb as nb

pytestmark = pytest.mark.xdist_group("analysis")


def test_summary_of_a_point_estimate_is_the_counts(playtennis):
    model = nb.NaiveBayes("mle").fit(*playtennis)
    table = model.summary().query("column == 'Outlook'").set_index(["level", "outcome"])
    assert table["estimate"].to_dict() == pytest.approx(
        {("Overcast", "No"): 0, ("Rain", "No"): 2 / 5, ("Sunny", "No"): 3 / 5}
        | {("Overcast", "Yes"): 4 / 9, ("Rain", "Yes"): 3 / 9, ("Sunny", "Yes"): 2 / 9}
    )
    assert "lower" not in table
    for call in model.summary, model.ranking:
        with pytest.raises(nb.UnavailableError, match="method='exact' or method='nuts'"):
            call(prob=0.9)


def test_summary_intervals_are_those_of_the_student_t(seed):
    model = nb.NaiveBayes(features=nb.Gaussian(nb.NormalGamma(0, 1, 2, 2)), draws=25_000, random_state=seed)
    table = model.fit({"x": [1, 2, 3, 4, 6]}, list("AAABB")).summary(prob=0.8)
    bounds = table.query("parameter == 'mean' and outcome == 'A'")[["lower", "estimate", "upper"]].iloc[0]
    assert_share(stats.t(7, 1.5, np.sqrt(4.5 / (3.5 * 4))).cdf(bounds), [0.1, 0.5, 0.9], model.chains * model.draws)


def test_summary_accounts_for_every_column():
    X, y = nb.datasets.load_titanic()
    features = {"Name": "text", "Parch": "drop", "ship": "gaussian"}
    with pytest.warns(nb.Notice):
        model = nb.NaiveBayes(features=features, class_prior={0: 0.7, 1: 0.3}, draws=50).fit(X.assign(ship=1.0), y)
    first = model.summary().groupby("column").first()
    assert set(first.index) == {"(class prior)", "ship", *X}
    reasons = {"PassengerId": "row number", "Parch": "features=", "ship": "constant", "Name": "words"}
    for column, reason in (reasons | {"(class prior)": "class_prior"}).items():
        assert reason in first.loc[column, "note"]
    assert first.loc["(class prior)", "estimate"] == pytest.approx(0.7)
    assert "mrs" in set(model.summary("Name")["level"])
    with pytest.raises(nb.InputError, match="'Ticket' was left out"):
        model.summary("Ticket")


def test_information_of_levels_is_scikit_learns(playtennis):
    X, y = playtennis
    expected = pd.Series({column: mutual_info_score(X[column], y) for column in X}).sort_values(ascending=False)
    ranked = nb.NaiveBayes("mle").fit(X, y).ranking()["information"]
    assert ranked.index.tolist() == expected.index.tolist()
    assert ranked.tolist() == pytest.approx(expected.tolist())


def test_information_of_a_number_matches_quadrature(seed):
    # Even quantiles have no sampling error. The bound is for the ranking's own simulation, whose seed is fixed.
    z, y = stats.norm.ppf((np.arange(2000) + 0.5) / 2000).repeat(2), np.arange(4000) % 2
    X = pd.DataFrame({"noise": z, "signal": z + 2 * y})
    mixture = integrate.quad(lambda x: entr(stats.norm.pdf(x, [0, 2]).mean()), -10, 12)[0]
    table = nb.NaiveBayes(random_state=seed).fit(X, y).ranking(draws=100)
    assert table.index.tolist() == ["signal", "noise"]
    assert table.loc["signal", "information"] == pytest.approx(mixture - stats.norm.entropy(), abs=0.02)
    assert table.loc["noise", "upper"] < 0.005 < table.loc["signal", "lower"]


def test_words_are_ranked_with_the_class_that_they_favour(seed):
    texts, y = ["the prize prize", "the meeting"] * 20, ["spam", "ham"] * 20
    table = nb.NaiveBayes(features="text", random_state=seed).fit(pd.DataFrame({"t": texts}), y).ranking()
    assert table["favours"][:2].to_dict() == {"t: prize": "spam", "t: meeting": "ham"}


@pytest.mark.parametrize("method", ["mle", "map", "exact", "nuts"])
def test_every_family_is_summarised_ranked_and_sampled(mixed_by, method, seed):
    model = mixed_by(method)
    words = {"n0", "n1", "n2", "n3"}
    assert set(model.summary()["column"]) == {"(class prior)", "counts", *MIXED} - words
    ranked = model.ranking(draws=None if method in ("mle", "map") else 20)["information"]
    assert set(MIXED) - {"note"} < set(ranked.index)
    assert ranked.between(-1e-12, np.log(3)).all()
    X, y = model.sample(2000, random_state=seed)
    assert list(X) == list(MIXED)
    # Under a posterior it is about 0.94, with a standard error of 0.005.
    assert model.score(X, y) > 0.9
    pd.testing.assert_frame_equal(X, model.sample(2000, random_state=seed)[0])


def test_samples_follow_the_posterior_or_the_prior_predictive(playtennis, seed):
    rng = np.random.default_rng(seed)
    # The rows of one sample share their parameters' draws, so only whole fits are independent.
    models = [nb.NaiveBayes(concentration=2, random_state=rng).fit(*playtennis) for _ in range(30)]
    for prior, yes, overcast in [(False, 11 / 18, 2 / 11), (True, 1 / 2, 1 / 3)]:
        samples = [model.sample(4000, prior=prior, random_state=rng) for model in models]
        shares = [[(y == "Yes").mean(), (X["Outlook"][y == "No"] == "Overcast").mean()] for X, y in samples]
        assert_mean_of_replicates(shares, [yes, overcast])
    with pytest.raises(nb.InputError, match="GiB"):
        models[0].sample(10**10)


def test_overview_shows_names_as_text(awkward):
    page = BeautifulSoup(awkward[0]._repr_mimebundle_()["text/html"], "html.parser")
    assert not page.find_all(["b", "i"])
    assert {"<b>", "$x_$", "<i>birch</i>", "22"} <= {cell.get_text() for cell in page.find_all("td")}
    assert "sk-" in nb.NaiveBayes()._repr_html_()


def test_overview_gives_the_samplers_verdict(mixed_by):
    assert "It converged" in mixed_by("nuts")._repr_html_()
    assert "interval" not in mixed_by("map")._repr_html_()


def test_thousands_of_columns_stay_out_of_the_way():
    X = sparse.random_array((30, 3000), density=0.01, format="csr", rng=0).ceil()
    model = nb.NaiveBayes(features="bernoulli").fit(X, np.arange(30) % 2)
    assert "2,980 more columns" in model._repr_html_()
    assert model.summary()["estimate"].count() == 2
    with pytest.warns(nb.Notice, match="3,000 bernoulli columns"):
        assert list(model.to_arviz().posterior) == ["class_prob"]


def test_a_model_of_no_columns():
    model = nb.NaiveBayes(features="drop").fit(MIXED[["hue"]], Y)
    assert model.ranking().empty
    assert model.dependence(MIXED, Y).empty
    assert model.explain(MIXED).sizes["term"] == 1
    assert len(model.sample(4)[0]) == 4


def test_a_text_column_without_a_word_is_passed_over():
    X, y = pd.DataFrame({"t": ["", " ", "", None], "x": [1.5, 2, 3, 5]}), list("AABB")
    model = nb.NaiveBayes(features={"t": "text"}, draws=20).fit(X, y)
    assert model.ranking().index.tolist() == ["x"]
    assert list(model.to_arviz(X, y).observed_data) == ["y", "x"]
    assert model.predict_interval(model.sample(3)[0]).notna().all(axis=None)
