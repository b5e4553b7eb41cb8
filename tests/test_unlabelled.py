import itertools
import warnings

import numpy as np
import numpyro.distributions as dist
import pytest
from cases import MIXED, MIXED_FEATURES, Y
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp, softmax

import bayesnb as nb
from bayesnb.data.inputs import as_table
from bayesnb.inference.nuts import Sampler
from bayesnb.inference.unlabelled import expectation_maximisation
from bayesnb.model.model import block_of

may_warn_of_harm = pytest.mark.filterwarnings("ignore:The unlabelled rows seem to do harm")


@may_warn_of_harm
def test_nuts_agrees_with_enumerating_the_labels():
    X = [[0.1, "u"], [0.9, "u"], [0.4, "v"], [2.2, "v"], [3.1, "v"], [2.5, "u"], [1.4, "u"], [2.8, "v"], [None, "u"]]
    known, query = list("AAABBB"), [[1.6, "v"], [0.3, None]]
    features = {0: nb.Gaussian(prior=nb.NormalGamma(1.5, 0.5, 3, 2)), 1: "categorical"}
    fits = [nb.NaiveBayes(features=features).fit(X, known + list(rest)) for rest in itertools.product("AB", repeat=3)]
    weights = softmax([fit.log_evidence_ for fit in fits])
    joint = np.tensordot(weights, [np.exp(fit.predict_joint_log_proba(query)) for fit in fits], 1)
    model = nb.NaiveBayes("nuts", features=features, semi_supervised=True, draws=2500, random_state=0)
    model.fit(X, known + [None] * 3)
    assert_allclose(np.exp(model.predict_joint_log_proba(query)), joint, rtol=0.03)
    means = np.tensordot(weights, [fit.model_.factors["gaussian"].posterior.mean for fit in fits], 1)
    assert_allclose(model._fit.draws("gaussian")["mean"].mean(axis=0), means, atol=0.025)


@pytest.mark.parametrize("method", ["mle", "map"])
@pytest.mark.parametrize("weight", [1.0, 0.2])
def test_em_never_lowers_its_objective(method, weight):
    model = nb.NaiveBayes(method, features=MIXED_FEATURES).fit(MIXED[:30], Y[:30]).model_
    rounds = expectation_maximisation(model, Sampler(), as_table(MIXED[30:]), np.full(18, weight))

    def log_density(step):
        total = weight * logsumexp(step.fit.log_joint(as_table(MIXED[30:]))(slice(0, 18)), axis=1).sum()
        for name, (prior, statistics) in step.labelled.factors.items():
            point = step.fit.point[block_of(name)]
            total += statistics.log_likelihood(point) + (prior.log_prob(point) if method == "map" else 0)
        return total

    objective = np.array([log_density(step) for step in itertools.islice(rounds, 25)])
    assert np.isfinite(objective).all()
    assert (np.diff(objective) > -1e-9).all()
    assert method == "mle" or objective[-1] > objective[0]


def simulated(seed, n_rows):
    rng = np.random.default_rng(seed)
    means, y = 1.2 * np.array([[1, 0, 0, 1, 1, -1], [0, 1, 0, -1, 1, 1], [0, 0, 1, 0, -1, 0]]), np.arange(n_rows) % 3
    X = rng.normal(means[y])
    return X, y, np.mean(stats.norm.logpdf(X[:, None], means).sum(axis=2).argmax(axis=1) != y)


@may_warn_of_harm
def test_unlabelled_rows_bring_a_right_model_close_to_the_best_error():
    errors = []
    for seed in range(5):
        (X, y, _), (X_test, y_test, best) = simulated(seed, 900), simulated(seed + 99, 3000)
        few = np.where(np.arange(900) < 9, y, np.nan)
        models = nb.NaiveBayes("map").fit(X[:9], y[:9]), nb.NaiveBayes("map", semi_supervised=True).fit(X, few)
        errors.append([*(1 - model.score(X_test, y_test) for model in models), best])
    without, with_them, best = np.mean(errors, axis=0)
    assert with_them < best + 0.005
    assert without > best + 0.04


def test_the_user_is_told_of_harm(penguins):
    # Within a species, the four measurements all follow a bird's sex.
    X, y = penguins[0].select_dtypes(float), penguins[1]
    few = y.where(y.groupby(y).cumcount() < 15)
    with pytest.warns(nb.Notice, match="unlabelled rows seem to do harm.*unlabelled_weight"):
        harmed = nb.NaiveBayes("map", semi_supervised=True).fit(X, few)
    weighed_down = nb.NaiveBayes("map", semi_supervised=True, unlabelled_weight=0.01).fit(X, few)
    assert harmed.score(X, y) < 0.9 < weighed_down.score(X, y)


def test_without_the_option_unlabelled_rows_are_left_out(penguins):
    X, y = penguins
    with pytest.warns(nb.Notice, match="Left out 172 rows that have no label"):
        model = nb.NaiveBayes().fit(X, y.where(y.index % 2 == 0))
    assert_allclose(model.predict_proba(X), nb.NaiveBayes().fit(X[::2], y[::2]).predict_proba(X))


@may_warn_of_harm
def test_what_unlabelled_rows_rule_out(penguins):
    X, few = penguins[0], penguins[1].where(penguins[1].index % 2 == 0)
    model = nb.NaiveBayes("map", semi_supervised=True).fit(X, few)
    for call in [
        lambda: nb.NaiveBayes(semi_supervised=True).fit(X, few),
        lambda: model.partial_fit(*penguins),
        lambda: model.loo_proba(X, few),
        lambda: model.log_evidence_,
    ]:
        with pytest.raises(nb.UnavailableError, match="unlabelled rows leave none"):
            call()
    with pytest.raises(nb.UnavailableError, match="does not combine"):
        nb.NaiveBayes("nuts", semi_supervised=True, concentration=dist.Gamma(2, 1)).fit(X, few)
    with pytest.raises(nb.InputError, match="No row has a label"):
        model.fit(X, [None] * len(X))


@pytest.mark.slow
@may_warn_of_harm
def test_every_family_samples_with_unlabelled_rows():
    features = MIXED_FEATURES | {"girth": nb.Gaussian(prior={"sd": dist.HalfNormal(3.0)})}
    model = nb.NaiveBayes("nuts", features=features, semi_supervised=True, random_state=0)
    model.fit(MIXED, Y.where(Y.index < 40))
    with warnings.catch_warnings(action="ignore", category=nb.Notice):
        assert model.score(MIXED[40:], Y[40:]) >= 7 / 8
