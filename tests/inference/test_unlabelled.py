import itertools
import warnings

import numpy as np
import numpyro.distributions as dist
import pytest
from cases import MIXED, MIXED_FEATURES, Y
from monte_carlo import STEADY_DRAWS, assert_mean
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp, softmax

import bayesnb as nb
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import Labelled
from bayesnb.inference.nuts import Sampler
from bayesnb.inference.unlabelled import PartlyLabelled, expectation_maximisation
from bayesnb.model.joint import block_of

may_warn_of_harm = pytest.mark.filterwarnings("ignore:The unlabelled rows seem to do harm")


@may_warn_of_harm
def test_nuts_agrees_with_enumerating_the_labels(seed):
    X = [[0.1, "u"], [0.9, "u"], [0.4, "v"], [2.2, "v"], [3.1, "v"], [2.5, "u"], [1.4, "u"], [2.8, "v"], [None, "u"]]
    known, query = list("AAABBB"), [[1.6, "v"], [0.3, None]]
    features = {0: nb.Gaussian(prior=nb.NormalGamma(1.5, 0.5, 3, 2)), 1: nb.Categorical(concentration=2)}
    labellings = [known + list(rest) for rest in itertools.product("AB", repeat=3)]
    fits = [nb.NaiveBayes(features=features).fit(X, labels) for labels in labellings]
    weights = softmax([fit.log_evidence_ for fit in fits])
    joint = np.tensordot(weights, [np.exp(fit.predict_joint_log_proba(query)) for fit in fits], 1)
    model = nb.NaiveBayes("nuts", features=features, semi_supervised=True, draws=20_000, random_state=seed)
    model.fit(X, known + [None] * 3)
    posterior = model.to_arviz().posterior
    share, mean, sd, level = (posterior[name].values for name in ("class_prob", "0_mean", "0_sd", "1_prob"))
    under_draws = share * [stats.norm.pdf(1.6, mean, sd) * level[..., 1], stats.norm.pdf(0.3, mean, sd)]
    assert_mean(np.moveaxis(under_draws, 0, 2), joint)
    assert_allclose(np.exp(model.predict_joint_log_proba(query)), under_draws.mean(axis=(1, 2)), rtol=2e-5)
    # The prior's mean of 1.5 counts as half a row.
    x, is_member = np.array([row[0] for row in X[:-1]]), np.array(labellings)[:, :-1, None] == ["A", "B"]
    assert_mean(mean, weights @ ((0.5 * 1.5 + x @ is_member) / (0.5 + is_member.sum(axis=1))))


@pytest.mark.parametrize("method", ["mle", "map"])
@pytest.mark.parametrize("weight", [1.0, 0.2])
def test_em_never_lowers_its_objective(method, weight):
    joint, labelled = (
        nb.NaiveBayes(features=MIXED_FEATURES).fit(MIXED, Y)._fit.joint,
        Labelled.of(as_table(MIXED[:30]), Y[:30]),
    )
    encoders, unlabelled = [block[:2] for block in joint.tally.blocks], (as_table(MIXED[30:]), np.full(18, weight))
    rows = PartlyLabelled(
        encoders, joint.classes, joint.assumptions, labelled.table, labelled.membership(), *unlabelled
    )
    rounds = expectation_maximisation(method, rows, Sampler())

    def log_density(step):
        total = weight * logsumexp(step.fit.log_joint(as_table(MIXED[30:]))(slice(0, 18)), axis=1).sum()
        for name, (prior, statistics) in step.labelled.factors.items():
            point = step.fit.parameters[block_of(name)]
            total += statistics.log_likelihood(point) + (prior.log_prob(point) if method == "map" else 0)
        return total

    objective = np.array([log_density(step) for step in itertools.islice(rounds, 25)])
    assert np.isfinite(objective).all()
    assert (np.diff(objective) > -1e-9).all()
    assert method == "mle" or objective[-1] > objective[0]


def simulated(rng, n_rows):
    means, y = 1.2 * np.array([[1, 0, 0, 1, 1, -1], [0, 1, 0, -1, 1, 1], [0, 0, 1, 0, -1, 0]]), np.arange(n_rows) % 3
    X = rng.normal(means[y])
    return X, y, np.mean(stats.norm.logpdf(X[:, None], means).sum(axis=2).argmax(axis=1) != y)


@may_warn_of_harm
def test_unlabelled_rows_bring_a_right_model_close_to_the_best_error(seed):
    rng, excess = np.random.default_rng(seed), []
    for _ in range(25):
        (X, y, _), (X_test, y_test, best) = simulated(rng, 900), simulated(rng, 3000)
        few = np.where(np.arange(900) < 9, y, np.nan)
        models = nb.NaiveBayes("map").fit(X[:9], y[:9]), nb.NaiveBayes("map", semi_supervised=True).fit(X, few)
        excess.append([1 - model.score(X_test, y_test) - best for model in models])
    # The medians are near 0.15 and 0.002, with standard errors of 0.02 and 0.0005: each is over five from its bound.
    without, with_them = np.median(excess, axis=0)
    assert with_them < 0.005
    assert without > 0.04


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
def test_every_family_samples_with_unlabelled_rows(seed):
    features = MIXED_FEATURES | {"girth": nb.Gaussian(prior={"sd": dist.HalfNormal(3.0)})}
    model = nb.NaiveBayes("nuts", features=features, semi_supervised=True, draws=STEADY_DRAWS, random_state=seed)
    model.fit(MIXED, Y.where(Y.index < 40))
    with warnings.catch_warnings(action="ignore", category=nb.Notice):
        assert model.score(MIXED[40:], Y[40:]) >= 7 / 8
