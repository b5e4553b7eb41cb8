import numpy as np
import pytest
from bayesnb.calibration.newton import find_mode
from bayesnb.calibration.weights import Evidence, WeightPrior
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import log_softmax

import bayesnb as nb
from bayesnb.calibration.posterior import WEIGHTS, sample_weights, target_of
from bayesnb.counting import Membership
from bayesnb.inference.nuts import Sampler
from bayesnb.model.generative import Model


def problem(n_classes, signals=(1.0, 0.5, -1.0), n_rows=80):
    """The evidence, the prior, the mode, and the log posterior as a textbook would write it."""
    rng, n_terms = np.random.default_rng(0), len(signals)
    y, copies = rng.integers(n_classes, size=n_rows), rng.uniform(0.5, 2, n_rows)
    terms = rng.normal(size=(n_rows, n_classes, n_terms)) + np.eye(n_classes)[y][..., None] * signals
    contrasts = (terms[:, 1:] - terms[:, :1]).T.astype(np.float32)
    evidence = Evidence.of(Membership(y, copies, n_classes))._replace(terms=contrasts)
    prior = WeightPrior(np.linspace(2, 0, n_terms), np.linspace(0.5, 1, n_terms), np.full(n_classes, 2.0))

    def log_posterior(point):
        weight, bias = point[:n_terms], point[n_terms:]
        log_prob = log_softmax(np.log(np.bincount(y, copies)) + bias + terms @ weight, axis=1)
        centre = -prior.cost * prior.sd**2
        log_prior = stats.truncnorm.logpdf(weight, -centre / prior.sd, np.inf, centre, prior.sd).sum()
        log_prior += stats.norm.logpdf(bias, scale=2).sum()
        return copies @ log_prob[np.arange(n_rows), y] + log_prior

    mode = find_mode(evidence, prior, {"weight": np.zeros(n_terms), "bias": np.zeros(n_classes)}, 1e-6)
    return evidence, prior, mode, log_posterior


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_mode_is_scipys(n_classes):
    _, _, mode, log_posterior = problem(n_classes)
    bounds = [(0, None)] * 3 + [(None, None)] * n_classes
    best = optimize.minimize(lambda point: -log_posterior(point), np.ones(len(bounds)), bounds=bounds, tol=1e-13).x
    assert_allclose(np.append(mode.weight, mode.bias), best, atol=1e-3)
    assert mode.weight[2] == 0


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_curvature_is_the_second_difference(n_classes):
    _, _, mode, f = problem(n_classes, signals=(1.0, 0.5))
    x, steps = np.append(mode.weight, mode.bias), 1e-3 * np.eye(2 + n_classes)
    second = [[(f(x + a + b) - f(x + a - b) - f(x - a + b) + f(x - a - b)) / 4e-6 for a in steps] for b in steps]
    assert_allclose(mode.curvature, -np.array(second), rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_numpyro_model_has_the_same_density(n_classes):
    from numpyro.infer.util import log_density

    evidence, prior, mode, log_posterior = problem(n_classes)
    model, offsets = Model(target_of(evidence, prior, mode).factors).on_statistics, []
    for point in np.random.default_rng(1).uniform(0, 1, (3, 3 + n_classes)):
        parameters = {"weight": point[:3], "bias": point[3:]}
        with nb.Device("cpu").scope():
            theirs = float(log_density(model, (), {}, {WEIGHTS(k): v for k, v in parameters.items()})[0])
        assert theirs == pytest.approx(log_posterior(point), rel=1e-6)
        offsets.append(theirs - evidence.log_likelihood(parameters) - prior.log_kernel(parameters))
    assert np.ptp(offsets) < 1e-4


@pytest.mark.slow
def test_nuts_agrees_with_quadrature_near_the_bound():
    evidence, prior, mode, log_posterior = problem(2, signals=(-0.1,))
    weight, difference = np.meshgrid(np.arange(0.005, 1, 0.01), np.linspace(-1.5, 1.5, 41))
    # The sum of the biases is independent of the rest, so it may stay at zero.
    logs = [log_posterior(np.array([w, -d / 2, d / 2])) for w, d in zip(weight.flat, difference.flat, strict=True)]
    mass = np.exp(log_softmax(logs))
    mean = mass @ weight.ravel()
    sd = np.sqrt(mass @ (weight.ravel() - mean) ** 2)
    assert mean < 2.5 * sd
    draws, run = sample_weights(evidence, prior, mode, Sampler())
    draws = draws["weight"]
    assert draws.mean() == pytest.approx(mean, abs=4 * sd / np.sqrt(run.diagnostics.ess))
    assert draws.std() == pytest.approx(sd, rel=0.1)


@pytest.mark.slow
def test_nuts_converges_and_exports_to_arviz(titanic, tmp_path):
    import arviz as az

    X, y = titanic
    model = nb.CalibratedNaiveBayes("nuts", random_state=0).fit(X, y)
    assert model.diagnostics_.converged
    tree = model.to_arviz()
    assert (tree.posterior["weight"] > 0).all()
    summary = az.summary(tree, round_to="none")
    assert summary["r_hat"].max() < 1.01
    assert "weight[Sex (categorical)]" in summary.index
    assert np.abs(model.predict_proba(X) - nb.CalibratedNaiveBayes().fit(X, y).predict_proba(X)).mean() < 0.03
    model.save(tmp_path / "model")
    assert_allclose(nb.load(tmp_path / "model").predict_interval(X.head()), model.predict_interval(X.head()))
