"""What the sampler integrates out, and the coordinates that it moves in, against answers worked out otherwise."""

import jax
import jax.flatten_util
import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln, softmax
from sites import Sites

import bayesnb as nb
from bayesnb.batch import Batch
from bayesnb.conjugate.rules import log_rising_smooth
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import Labelled
from bayesnb.model.assumptions import Assumptions
from bayesnb.model.joint import Joint
from bayesnb.pooling.shifts import Shifted


@pytest.fixture(autouse=True)
def _in_float64():
    with jax.enable_x64(True):
        yield


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    X, y, _ = Sites.drawn(rng, 3, n_numbers=1, n_tables=1).rows(rng, np.repeat([0, 1, 2], [40, 15, 2]))
    return X, y


@pytest.fixture
def joint(rows):
    features = {"x0": "gaussian", "k0": nb.Categorical(2)}
    return Joint.of(Batch.settling(Labelled.of(as_table(rows[0]), rows[1]), features, "site").tally, Assumptions())


def test_shifts_integrate_to_a_multivariate_normal(rows, joint):
    (X, y), mean, sd, between = rows, np.array([-0.3, 0.8]), np.array([0.7, 1.4]), 0.6
    same_site = X["site"].to_numpy()[:, None] == X["site"].to_numpy()
    expected = stats.multivariate_normal(mean[y], np.diag(sd[y] ** 2) + between**2 * same_site).logpdf(X["x0"])
    parameters = {"mean": mean[:, None], "precision": sd[:, None] ** -2, "group_sd": np.array([[between]])}
    assert Shifted(joint.groups.statistics["gaussian"]).log_likelihood(parameters) == pytest.approx(expected)


def test_tables_integrate_to_polyas_urn(rows, joint):
    (X, y), rng = rows, np.random.default_rng(1)
    prior, statistics = joint.factors["categorical"]
    log_prob, standard = np.log(rng.dirichlet(np.ones(3), 2)), rng.normal(size=(3, 2))
    urns, expected = 6 / 0.4**2 * softmax(log_prob + (0.7 * standard @ prior.basis)[:, None], axis=-1), 0.0
    for site, label, level in zip(X["site"].factorize()[0], y, X["k0"].map("abc".index), strict=True):
        expected += np.log(urns[site, label, level] / urns[site, label].sum())
        urns[site, label, level] += 1
    scales = {"group_sd": np.array([[0.7]]), "class_sd": np.array([[0.4]])}
    tilted = prior.reduce(statistics).factor.statistics
    assert tilted.log_likelihood({"log_prob": log_prob, "group_z": standard, **scales}) == pytest.approx(expected)


def test_a_standard_tilt_spreads_every_log_odds_alike(joint):
    basis = joint.variation["categorical"].basis
    for one, other in (0, 1), (0, 2), (1, 2):
        assert np.linalg.norm(basis[:, one] - basis[:, other]) == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize("block", ["class", "gaussian", "categorical"])
def test_a_chart_reports_its_own_jacobian(joint, block):
    """Up to a constant. Only here could a chart change the posterior."""
    prior, statistics = joint.factors[block].prior.reduce(joint.factors[block].statistics).factor
    chart = prior.chart(statistics)

    def free(z):
        sites = chart.at(z).sites
        if "log_prob" in sites:
            sites["log_prob"] = sites["log_prob"][:, 1:] - sites["log_prob"][:, :1]
        return jax.flatten_util.ravel_pytree(sites)[0]

    jacobian, at = jax.jit(jax.jacfwd(free)), jax.jit(chart.at)
    points = np.random.default_rng(2).normal(size=(4, chart.dimension))
    gaps = [np.linalg.slogdet(jacobian(z))[1] - at(z).log_jacobian - at(z).log_jacobian_of_shared for z in points]
    assert np.ptp(gaps) < 1e-8


def test_the_smooth_rising_factorial():
    a, x = np.meshgrid([1e-12, 0.01, 1, 7.5, 1e4], [0, 0.3, 1, 12, 1e6])
    np.testing.assert_allclose(log_rising_smooth(a, x), gammaln(a + x) - gammaln(a), rtol=1e-10, atol=1e-9)
