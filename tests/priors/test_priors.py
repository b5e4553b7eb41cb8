"""Models without a closed form, against quadrature on tiny problems."""

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from compilations import compilations
from monte_carlo import STEADY_DRAWS, assert_mean, assert_predictions, assert_same_posterior
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import betaln, gammaln, softmax
from sklearn.base import clone
from student import StudentT

import bayesnb as nb

X = np.array([[1.0], [2.0], [3.5], [2.2], [4.0], [6.0], [5.5], [7.0]])
Y = np.array(list("AAAABBBB"))
MEAN, SD = np.meshgrid(np.linspace(-12, 20, 641), np.linspace(0.01, 14, 700), indexing="ij")


@pytest.fixture
def sampled(seed):
    def fit(family, X=X, y=Y, sample_weight=None):
        # Short steps keep a draw from diverging by chance where so few rows leave a funnel.
        model = nb.NaiveBayes("nuts", features=family, draws=5000, target_accept=0.99, random_state=seed)
        return model.fit(X, y, sample_weight)

    return fit


def normalised(log_density):
    weight = np.exp(log_density - log_density.max())
    return weight / weight.sum()


def assert_moments(draws, grid, weight):
    mean = (weight * grid).sum()
    assert_mean(draws, mean)
    assert_mean(abs(draws - mean), (weight * abs(grid - mean)).sum())


def log_posterior(label, mean, sd, density=stats.norm):
    prior = stats.norm.logpdf(mean, {"A": 0, "B": 4}[label], 3) + stats.gamma.logpdf(sd, 4, scale=0.4)
    return prior + sum(density.logpdf(x, loc=mean, scale=sd) for x in X[label == Y, 0])


BY_CLASS = nb.Gaussian(prior={"mean": {"A": dist.Normal(0.0, 3), "B": dist.Normal(4.0, 3)}, "sd": dist.Gamma(4, 2.5)})


@pytest.mark.slow
def test_stated_priors_agree_with_quadrature_and_refits_do_not_recompile(sampled):
    model = sampled(BY_CLASS)
    posterior, predictive = model.to_arviz().posterior, []
    for c, label in enumerate("AB"):
        weight = normalised(log_posterior(label, MEAN, SD))
        assert_moments(posterior["0_mean"].values[..., c], MEAN, weight)
        assert_moments(posterior["0_sd"].values[..., c], SD, weight)
        predictive.append((weight * stats.norm.pdf(3.9, MEAN, SD)).sum())
    assert_predictions(model, [[3.9]], predictive / np.sum(predictive))
    with compilations("advance_chains") as compiled:
        clone(model).fit(X[1:] + 0.1, Y[1:])
    assert not compiled


def test_map_is_the_mode_in_the_stated_coordinates():
    point = nb.NaiveBayes("map", features=BY_CLASS).fit(X, Y)._fit.parameters["gaussian"]
    for c, label in enumerate("AB"):
        best = optimize.minimize(lambda p, k: -log_posterior(k, *p), [3, 1], (label,), "Nelder-Mead", tol=1e-10)
        assert_allclose([point["mean"][c, 0], point["sd"][c, 0]], best.x, atol=1e-5)


def mean_given(precision):
    return dist.Normal(0.0, precision**-0.5)


PLAIN = {
    "x": nb.Gaussian(prior={"precision": dist.Gamma(2.0, 2.0), "mean": mean_given}),
    "n": nb.Poisson(prior={"rate": dist.Gamma(3.0, 1.0)}),
    "c": nb.Categorical(prior={"prob": dist.Dirichlet(np.full(3, 2.0))}),
}
CONJUGATE = {
    "x": nb.Gaussian(prior=nb.NormalGamma(0, 1, 2, 2)),
    "n": nb.Poisson(prior=nb.Gamma(3, 1)),
    "c": nb.Categorical(concentration=2),
}
TABLE = pd.DataFrame({"x": X[:, 0], "n": [0, 2, 1, 4, 3, 5, 2, 6], "c": list("uuvuwvwu")})


@pytest.mark.slow
def test_a_conjugate_prior_as_plain_distributions_gives_the_exact_posterior(sampled, seed):
    ours, exact = (
        sampled(PLAIN, TABLE),
        nb.NaiveBayes(features=CONJUGATE, draws=50_000, random_state=seed).fit(TABLE, Y),
    )
    posterior = ours.to_arviz().posterior
    for name, draws in exact.to_arviz().posterior.items():
        assert_same_posterior(posterior[name], draws)
    assert_predictions(ours, TABLE, exact.predict_proba(TABLE))


def test_a_conjugate_prior_as_plain_distributions_gives_the_same_mode():
    ours, theirs = (nb.NaiveBayes("map", features=features).fit(TABLE, Y) for features in (PLAIN, CONJUGATE))
    assert_allclose(ours.predict_proba(TABLE), theirs.predict_proba(TABLE), atol=1e-5)


@pytest.mark.filterwarnings("ignore:Read the weights as")
@pytest.mark.slow
def test_learned_smoothing_agrees_with_quadrature(sampled):
    counts = np.array([[9, 1], [6, 2], [1, 0]])
    x, y = np.tile([0, 1], 3)[:, None], np.repeat([0, 1, 2], 2)
    family = nb.Categorical(concentration=dist.LogNormal(0.5, 0.8), base="learned")
    posterior = sampled(family, x, y, counts.ravel()).to_arviz().posterior
    log_alpha, base = np.meshgrid(np.linspace(-4, 5, 400), np.linspace(0.001, 0.999, 500))
    a, b = 2 * np.exp(log_alpha) * base, 2 * np.exp(log_alpha) * (1 - base)
    weight = normalised(
        stats.norm.logpdf(log_alpha, 0.5, 0.8) + sum(betaln(a + n, b + m) - betaln(a, b) for n, m in counts)
    )
    assert_moments(np.log(posterior["0_concentration"].values), log_alpha, weight)
    assert_moments(posterior["0_base"].values[..., 0], base, weight)
    rare = (weight * (a + 1) / (a + b + 1)).sum()
    assert_mean(posterior["0_prob"].values[..., 2, 0], rare)


@pytest.mark.parametrize(("method", "floor"), [("exact", 0), ("map", 1)])
def test_auto_weighs_the_concentrations_by_each_columns_evidence(method, floor):
    rng = np.random.default_rng(0)
    y = rng.integers(6, size=400)
    X = pd.DataFrame(
        {name: [rng.choice(8, p=p) for p in rng.dirichlet([alpha] * 8, 6)[y]] for name, alpha in [("a", 0.3), ("b", 4)]}
    )
    prior = (
        nb.NaiveBayes(method, features="categorical", concentration="auto")
        .fit(X, y)
        ._fit.joint.factors["categorical"]
        .prior
    )

    def loss(alpha, n):
        k = n.shape[1]
        return -(
            (gammaln(alpha + n) - gammaln(alpha)).sum() + (gammaln(k * alpha) - gammaln(k * alpha + n.sum(1))).sum()
        )

    for j, column in enumerate(X):
        grid = 4.0 ** np.arange(-2, 5)
        weights = softmax([-loss(alpha, pd.crosstab(y, X[column]).to_numpy()) for alpha in grid])
        expected = floor + np.exp(weights @ np.log(grid))
        assert prior.concentration[0, prior.tables.starts[j]] == pytest.approx(expected)


def test_a_users_family_agrees_with_quadrature(sampled):
    model, (low, centre, high) = sampled(StudentT()), np.percentile(X, [25, 50, 75])
    prior = stats.norm.logpdf(MEAN, centre, 2 * (high - low)) + stats.lognorm.logpdf(SD, 1.5, scale=high - low)
    weights = [normalised(prior + sum(stats.t.logpdf(x, 4, MEAN, SD) for x in X[label == Y, 0])) for label in "AB"]
    predictive = np.array([(weight * stats.t.pdf(3.9, 4, MEAN, SD)).sum() for weight in weights])
    assert_predictions(model, [[3.9], [np.nan]], [predictive / predictive.sum(), [0.5, 0.5]])
    assert_moments(model.to_arviz().posterior["0_loc"].values[..., 0], MEAN, weights[0])


def test_student_t_shrugs_off_an_outlier(penguins):
    X, y = penguins[0][["flipper_length_mm"]], penguins[1]
    spoilt = X.copy()
    spoilt.iloc[0] = 99999
    robust = nb.NaiveBayes("mle", features="student_t").fit(spoilt, y)
    _, loc, scale = stats.t.fit(spoilt[y == "Adelie"].dropna().to_numpy().ravel(), fdf=4, loc=190, scale=6)
    assert_allclose(
        [robust._fit.parameters["student_t"][key][0, 0] for key in ("loc", "scale")], [loc, scale], rtol=1e-4
    )
    assert robust.score(X, y) > 0.75 > 0.6 > nb.NaiveBayes("mle", features="gaussian").fit(spoilt, y).score(X, y)


def test_a_dirichlet_on_the_classes_by_label():
    model = nb.NaiveBayes(class_concentration={"B": 7, "A": 1}).fit(X, Y)
    assert_allclose(model.predict_proba([[np.nan]]), [[5 / 16, 11 / 16]])


def test_no_conjugate_stand_in_is_ever_returned():
    model = nb.NaiveBayes("map", features=BY_CLASS).fit(X, Y)
    for call, instead in [
        (lambda: nb.NaiveBayes(features=BY_CLASS).fit(X, Y), "method='nuts'"),
        (lambda: model.partial_fit(X, Y), "Use fit"),
        (lambda: clone(model).partial_fit(X, Y), "Use fit"),
        (lambda: model.merge(model), "Use fit"),
        (lambda: model.loo_proba(X, Y), "cross_val_predict"),
        (lambda: model.log_evidence_, "az.compare"),
    ]:
        with pytest.raises(nb.UnavailableError, match=f"needs a closed form.*{instead}"):
            call()


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({"mean": {"A": dist.Normal()}}, "no entry for the class 'B'"),
        ({"mean": dist.Normal(np.zeros(5), 1)}, "does not broadcast"),
        ({"sd": dist.Poisson(3.0)}, "discrete"),
        ({"sd": dist.Normal(0, 1)}, "'sd' allows values of 0 and below"),
        ({"sigma": dist.HalfNormal(1)}, "'sigma'"),
        ({"sd": 2.0}, "NumPyro distribution"),
        ({"sd": dist.HalfNormal(1), "precision": dist.HalfNormal(1)}, "only one"),
    ],
)
def test_impossible_stated_priors(prior, message):
    with pytest.raises(nb.InputError, match=message):
        nb.NaiveBayes("map", features=nb.Gaussian(prior=prior)).fit(X, Y)


def test_a_mode_at_a_kink():
    family = nb.Gaussian(prior={"mean": dist.Laplace(3.0, 0.05), "sd": dist.HalfNormal(5.0)})
    assert_allclose(nb.NaiveBayes("map", features=family).fit(X, Y)._fit.parameters["gaussian"]["mean"], 3, atol=1e-4)


def test_a_density_without_a_mode_is_reported():
    family = nb.Gaussian(prior={"sd": dist.HalfNormal(1.0)})
    with pytest.raises(nb.InputError, match="MAP has no answer for 0"):
        nb.NaiveBayes("map", features=family).fit([[5.0], [5.0], [5.0], [1.0], [2.0]], list("AAABB"))


NUMBERS = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The unlabelled rows seem to do harm")
@pytest.mark.parametrize(
    "options",
    [
        {
            "features": {
                "body_mass_g": nb.Gaussian(prior={"mean": dist.Normal(4000, 1000), "precision": dist.Gamma(1, 1e5)})
            }
        },
        {"features": dict.fromkeys(NUMBERS[:3], nb.Gaussian(prior={"sd": dist.HalfNormal(10)}))},
        {"concentration": dist.LogNormal(0, 1)},
        {"features": dict.fromkeys(["island", "sex"], nb.Categorical(concentration=dist.Gamma(2, 1), base="learned"))},
        {"features": {"body_mass_g": StudentT()}},
        {"semi_supervised": True},
    ],
)
def test_default_sampler_settings_suffice_on_penguins(penguins, options, seed):
    X, y = penguins
    y = y.where(y.groupby(y).cumcount() < 20) if options.get("semi_supervised") else y
    # The default draws can leave R-hat above 1.01 by chance, so a longer run measures how well the chains mix.
    model = nb.NaiveBayes("nuts", draws=2 * STEADY_DRAWS, random_state=seed, **options).fit(X, y)
    assert model.diagnostics_.ess * nb.NaiveBayes().draws / model.draws >= 400
    assert model.diagnostics_.divergences == 0
    assert model.diagnostics_.r_hat <= 1.01
    with compilations("advance_chains") as compiled:
        clone(model).fit(X[:-5], y[:-5])
    assert not compiled
