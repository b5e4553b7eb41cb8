"""The plots draw the right numbers, and any name."""

from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from cases import MIXED, Y
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

import bayesnb as nb
from bayesnb import plots

pytestmark = pytest.mark.xdist_group("analysis")


def artist(ax, label):
    handles, labels = ax.get_legend_handles_labels()
    return handles[labels.index(label)]


def row_names(ax):
    return [text.get_text() for text in ax.get_yticklabels()]


def test_parameter_shows_the_beta_densities_and_both_estimates(playtennis, seed):
    model = nb.NaiveBayes(concentration=2, draws=25_000, random_state=seed).fit(*playtennis)
    (ax,) = plots.parameter(model, "Outlook", level="Overcast", outcomes=["No"]).axes
    assert artist(ax, "MLE").get_xdata()[0] == 0
    assert artist(ax, "MAP").get_xdata()[0] == pytest.approx(1 / 8)
    # Either kernel estimate is off by about 0.025 on average, give or take 0.005.
    x, prior = artist(ax, "prior").get_data()
    assert np.abs(prior - stats.beta.pdf(x, 2, 4)).mean() < 0.06
    x, posterior = artist(ax, "posterior").get_paths()[0].vertices.T
    assert np.abs(posterior - stats.beta.pdf(x, 2, 9))[posterior > 0].mean() < 0.06


def test_distribution_of_a_number_is_its_density_over_its_histogram(mixed_by):
    ax = plots.distributions(mixed_by("mle"), "height", MIXED, Y).axes[1]
    heights, (x, density) = MIXED["height"][Y == "birch"].dropna(), artist(ax, "model").get_data()
    assert density == pytest.approx(stats.norm.pdf(x, heights.mean(), heights.std(ddof=0)))
    values, edges, _ = artist(ax, "data").get_data()
    assert values == pytest.approx(np.histogram(heights, edges, density=True)[0])


def test_distribution_of_levels_is_over_the_rows_given(playtennis):
    X, y = playtennis
    ax = plots.distributions(nb.NaiveBayes().fit(X, y), "Outlook", X[:6], y[:6]).axes[0]
    assert row_names(ax) == ["Overcast", "Rain", "Sunny"]
    assert [bar.get_width() for bar in artist(ax, "data")] == pytest.approx([0, 1 / 3, 2 / 3])


@pytest.mark.parametrize("column", ["flag", "girth", "price", "age", "nests", "hasa", "n1", "note"])
def test_every_family_has_both_plots(mixed_by, column):
    for plot, data in (plots.distributions, (MIXED, Y)), (plots.parameter, ()):
        figure = Figure(layout="constrained")
        assert plot(mixed_by("exact"), column, *data, outcomes="ash", figure=figure) is figure
        assert all(np.isfinite(line.get_xydata()).all() for line in figure.axes[0].lines)


@pytest.mark.filterwarnings("ignore:This model is overconfident")
def test_intervals_are_those_of_the_model(titanic):
    X, model = titanic[0], nb.NaiveBayes().fit(*titanic)
    given = plt.figure().add_subplot()
    assert plots.intervals(model, X[:4], ax=given) is given
    drawn = np.array(artist(given, "90% interval").get_segments())[..., 0]
    np.testing.assert_allclose(drawn, model.predict_interval(X[:4])[1][["lower", "upper"]], rtol=1e-6)
    assert (np.diff(artist(plots.intervals(model, X, outcome=0), "prediction").get_ydata()) >= 0).all()


def test_explanation_bars_sum_to_the_log_odds(mixed_by):
    model, row = mixed_by("exact"), MIXED.iloc[[1]]
    ax, log_proba = plots.explanation(model, row, "cedar", "ash", most=5), model.predict_log_proba(row)[0]
    assert len(ax.patches) == 6
    assert sum(bar.get_width() for bar in ax.patches) == pytest.approx(log_proba[2] - log_proba[0])


def test_a_zero_count_is_an_infinite_bar(playtennis):
    X, y = playtennis
    ax = plots.explanation(nb.NaiveBayes("mle").fit(X, y), X[X["Outlook"] == "Overcast"][:1])
    assert (row_names(ax)[0], ax.texts[0].get_text()) == ("Outlook = Overcast", "+∞")


def test_reliability_counts_what_came_true():
    claimed = np.repeat([0.25, 0.85, 0.99], [20, 18, 2])
    y = np.repeat(["yes", "no", "yes", "no"], [5, 15, 15, 5])
    line = artist(plots.reliability(np.c_[1 - claimed, claimed], y, outcome="yes", bins=2), "model").lines[0]
    np.testing.assert_allclose(line.get_xydata(), [[0.25, 0.25], [0.864, 0.75]])


def test_infinite_losses_are_shown_as_such(playtennis):
    result = nb.compare(*playtennis, methods=["mle", "exact"], cv=3)
    assert [text.get_text()[:8] for text in plots.comparison(result).axes[0].texts] == ["infinite"]
    assert {"mle", "exact"} <= {text.get_text() for text in plots.reliability(result).get_legend().texts}
    curves = pd.DataFrame({"method": "mle", "rows": [4, 8, 16], "log_loss": [np.inf, 2, 1], "accuracy": 0.5})
    loss = plots.learning_curves(curves.assign(log_loss_se=0.1, accuracy_se=0.1)).axes[0]
    np.testing.assert_array_equal(loss.lines[0].get_ydata(), [np.nan, 2, 1])
    assert list(loss.lines[1].get_xdata()) == [4]


def assert_readable(figure):
    """Every title, axis label and row name lies within the figure, and none is read as a formula."""
    figure.canvas.draw()
    for text in figure.findobj(Text):
        assert text.get_text().count("$") == text.get_text().count(r"\$")
    whole = figure.get_tightbbox()
    assert (whole.min >= 0).all()
    assert (whole.max <= figure.get_size_inches()).all()


@pytest.mark.slow
def test_awkward_names_fit_and_stay_text(awkward):
    model, X, y = awkward
    drawn = [
        plots.parameter(model, "a/b", level="$0_$"),
        plots.distributions(model, "a/b", X, y),
        plots.distributions(model, "$x_$", X, y),
        plots.intervals(model, X[:5].set_axis(["$i_$"] * 5)),
        plots.explanation(model, X[:1]),
        plots.effect(model, "a/b", outcome=model.classes_[0]),
        plots.nomogram(model.scorecard(model.classes_[0], tolerance=0.9)),
        plots.decision_curve({"$m_$": model.loo_proba(X, y)}, y, outcome=model.classes_[0]),
        plots.ranking(model.ranking(draws=20)),
        plots.dependence(model.dependence(X, y)),
        plots.reliability({"$m_$": model.loo_proba(X, y)}, y),
    ]
    for plot in drawn:
        assert_readable(plot.figure)


@pytest.mark.slow
def test_nineteen_classes_get_panels_whose_titles_do_not_touch():
    y = [f"a disease with a long and hyphenated-latin-name, number {n % 19}" for n in range(190)]
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=190)})
    figure = plots.distributions(nb.NaiveBayes(draws=50).fit(X, y), "x", X, y)
    assert_readable(figure)
    boxes = [ax.title.get_window_extent() for ax in figure.axes]
    assert len({ax.get_title() for ax in figure.axes}) == 19
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda model: plots.parameter(model, "height", "rate"), "no parameter 'rate'.*'mean', 'sd'"),
        (lambda model: plots.parameter(model, "hue", level="mauve"), "no level 'mauve'"),
        (lambda model: plots.parameter(model, "height", level="p"), "has no levels"),
        (lambda model: plots.distributions(model, "hue", outcomes=["oak"]), "no class 'oak'"),
        (lambda model: plots.distributions(model, "hue", MIXED), "both X and y"),
        (lambda model: plots.explanation(model, MIXED), "one row, but X has 48"),
        (lambda model: plots.explanation(model, MIXED[:1], "ash", "ash"), "one class against another"),
        (plots.ranking, r"model.ranking\(\)"),
        (plots.comparison, r"compare\(X, y\)"),
        (lambda _: plots.reliability(np.full((48, 2), 0.5), Y), "3 classes"),
        (
            lambda _: plots.parameter(SimpleNamespace(_state=SimpleNamespace(schema=None, predictor=None))),
            "Pass a NaiveBayes",
        ),
    ],
)
def test_mistakes_are_named(mixed_by, draw, message):
    with pytest.raises(nb.InputError, match=message):
        draw(mixed_by("exact"))
