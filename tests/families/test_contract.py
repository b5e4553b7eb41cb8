"""What every family must do, checked by routes that share no formula with it."""

import dataclasses
import functools

import jax
import numpy as np
import pytest
from cases import CASES, MIXED, MIXED_FEATURES, N_ROWS, OTHER_CASES, Y
from hypothesis import given, settings
from hypothesis import strategies as st
from monte_carlo import STEADY_DRAWS, assert_predictions, assert_same_posterior, assert_within_error
from numpy.testing import assert_allclose
from numpyro import handlers
from numpyro.infer import Predictive
from numpyro.infer.util import log_density
from reference import assert_quick_scores_follow_the_distribution
from scipy import stats
from scipy.special import softmax

import bayesnb as nb
from bayesnb.backend.executor import ON_HOST
from bayesnb.conjugate.dirichlet import Beta, Dirichlet
from bayesnb.data.inputs import as_table
from bayesnb.inference.methods import infer

every_family = pytest.mark.parametrize("name", CASES)
# A kernel's grid moves with every row.
on_fixed_cells = pytest.mark.parametrize("name", [name for name in CASES if name != "kernel"])
closed_forms = pytest.mark.parametrize("method", ["mle", "map", "exact"])
quiet_about_mle = pytest.mark.filterwarnings("ignore:.*probability zero under every class")


def fit(name, method="exact", rows=slice(None), sample_weight=None, **options):
    family, X = CASES[name]
    return nb.NaiveBayes(method, features=family, **options).fit(X.iloc[rows], Y.iloc[rows], sample_weight)


def test_every_family_has_a_case():
    ours = {name for name, family in nb.Family.registry.items() if family.__module__.startswith("bayesnb")}
    assert ours == {*CASES, *OTHER_CASES}


def random_sites(model, seed):
    """Site values drawn from the prior, and their exact log posterior density by SciPy."""
    trace = handlers.trace(handlers.seed(model, seed)).get_trace(rows=0)
    sites = {name: np.asarray(site["value"]) for name, site in trace.items() if site["type"] == "sample"}
    log_posterior = 0.0
    for name, factor in model.factors.items():
        posterior = factor.posterior
        if isinstance(posterior, Beta):
            log_posterior += stats.beta.logpdf(sites[name("prob")], *posterior.concentration.T[::-1]).sum()
        elif isinstance(posterior, Dirichlet):
            tables = zip(np.atleast_2d(sites[name("prob")]), np.atleast_2d(posterior.concentration), strict=True)
            log_posterior += sum(stats.dirichlet.logpdf(prob, alpha) for prob, alpha in tables)
        else:
            positive = sites.get(name("precision"), sites.get(name("rate")))
            log_posterior += stats.gamma.logpdf(positive, posterior.shape, scale=1 / posterior.rate).sum()
            if name("mean") in sites:
                sd = (posterior.strength * positive) ** -0.5
                log_posterior += stats.norm.logpdf(sites[name("mean")], posterior.mean, sd).sum()
    return sites, log_posterior


@every_family
@pytest.mark.slow
def test_joint_minus_posterior_is_the_evidence_by_rows_and_by_statistics(name):
    weight = np.random.default_rng(1).uniform(0.5, 2, N_ROWS)
    estimator = fit(name, sample_weight=weight, weights="sampling")
    model, rows = estimator.model_, estimator.encode(CASES[name][1], Y, weight)
    with jax.enable_x64(True):
        by_statistics = jax.jit(lambda sites: log_density(model.on_statistics, (), {}, sites)[0])
        by_rows = jax.jit(lambda sites: log_density(model, (), rows, sites)[0])
        for seed in range(3):
            sites, log_posterior = random_sites(model, seed)
            assert float(by_statistics(sites)) - log_posterior == pytest.approx(estimator.log_evidence_, abs=1e-7)
            assert float(by_rows(sites)) == pytest.approx(float(by_statistics(sites)), abs=1e-7)


@every_family
def test_the_quick_scores_are_those_of_the_distribution(name):
    assert_quick_scores_follow_the_distribution(fit(name, "map"), CASES[name][1])


def with_priors_of(full, X, y):
    """A fit to other rows under the full fit's priors, which otherwise scale to the data."""
    refit = nb.NaiveBayes(full.method, features=full.features, concentration=full.concentration).fit(X, y)
    joint = refit._fit.joint
    likelihoods = {
        name: dataclasses.replace(own, prior=full._fit.joint.likelihoods[name].prior)
        if name in ("gaussian", "lognormal", "poisson")
        else own
        for name, own in joint.likelihoods.items()
    }
    predictor = infer(full.method, dataclasses.replace(joint, likelihoods=likelihoods), refit._fit.sampler)
    return refit._twin(dataclasses.replace(refit._state, predictor=predictor))


@on_fixed_cells
def test_the_predictive_is_a_ratio_of_evidences(name):
    X, full = CASES[name][1], fit(name, concentration=2)
    for row in (5, 6, 7):
        rest = with_priors_of(full, X.drop(index=row), Y.drop(index=row))
        joint = rest.predict_joint_log_proba(X.loc[[row]])[0, list(rest.classes_).index(Y[row])]
        assert joint == pytest.approx(full.log_evidence_ - rest.log_evidence_, abs=1e-9)


@every_family
@pytest.mark.filterwarnings("ignore:Column .* has")
def test_a_left_out_row_does_not_see_its_label_through_the_default_prior(name):
    family, X = CASES[name]
    model = fit(name)
    changes = []
    for row in range(0, N_ROWS, 3):
        other = Y.mask(Y.index == row, "birch" if Y[row] == "ash" else "ash")
        twin, own = nb.NaiveBayes(features=family).fit(X, other), list(model.classes_).index(Y[row])
        in_sample = model.predict_proba(X)[row, own] - twin.predict_proba(X)[row, own]
        changes.append([in_sample, model.loo_proba(X, Y)[row, own] - twin.loo_proba(X, other)[row, own]])
    in_sample, left_out = np.mean(changes, axis=0)
    # What remains comes through scales, such as a bandwidth, that keep their full-data values.
    assert abs(left_out) < in_sample / 5


@on_fixed_cells
@closed_forms
@quiet_about_mle
@pytest.mark.filterwarnings("ignore:Column .* has")
def test_leaving_one_out_equals_a_refit(name, method):
    X, full = CASES[name][1], fit(name, method, concentration=2)
    loo = full.loo_proba(X, Y)
    for row in range(N_ROWS):
        refit = with_priors_of(full, X.drop(index=row), Y.drop(index=row))
        assert_allclose(loo[row], refit.predict_proba(X.loc[[row]])[0], atol=1e-9)


@pytest.mark.slow
def test_the_model_generates_rows():
    model = nb.NaiveBayes(features=MIXED_FEATURES).fit(MIXED, Y).model_
    generated = jax.jit(lambda key: Predictive(model, num_samples=3)(key, rows=40))(jax.random.key(0))
    cells = [values for site, values in generated.items() if site.startswith("x[")]
    assert set(np.unique(generated["y"])) == {0, 1, 2}
    # Counts share a site, and a column with zeros or spikes has two.
    assert len(cells) == MIXED.shape[1] - 3 + 2
    assert all(values.shape[:2] == (3, 40) and np.isfinite(values).all() for values in cells)


@pytest.mark.parametrize("name", [name for name in CASES if name != "kernel"])
def test_simulated_rows_give_back_their_parameters(name, seed):
    def table(model, **options):
        return model.summary(**options).set_index(["column", "parameter", "level", "outcome"]).sort_index()

    estimator = fit(name, "map")
    rows = estimator.sample(100_000, random_state=seed)
    again = nb.NaiveBayes(features=CASES[name][0], random_state=seed).fit(*rows)
    # With so many rows, the posterior's standard deviation is the estimate's standard error.
    truth, found = table(estimator), table(again, prob=stats.norm.cdf(1) - stats.norm.cdf(-1))
    assert found.index.equals(truth.index)
    assert_within_error(found["estimate"], truth["estimate"], (found["upper"] - found["lower"]) / 2)


@pytest.fixture(scope="module")
def mixed_nuts(seed):
    return nb.NaiveBayes("nuts", features=MIXED_FEATURES, draws=STEADY_DRAWS, random_state=seed).fit(MIXED, Y)


@every_family
@pytest.mark.xdist_group("mixed_nuts")
def test_nuts_agrees_with_the_closed_form(name, mixed_nuts, seed):
    X, exact = CASES[name][1], fit(name, draws=10_000, random_state=seed)
    posterior = mixed_nuts.to_arviz(columns=list(X)).posterior
    for variable, draws in exact.to_arviz().posterior.items():
        assert_same_posterior(posterior[variable], draws)
    # A probability near 0 rests on rare draws, which a standard error does not see.
    assert_predictions(mixed_nuts, X.reindex(columns=MIXED.columns), exact.predict_proba(X), bias=0.001)


@every_family
@closed_forms
@quiet_about_mle
def test_a_gap_drops_out(name, method):
    model, X = fit(name, method), CASES[name][1]
    empty = X.head(2).mask(np.ones((2, X.shape[1]), dtype=bool))
    shares = Y.value_counts().sort_index().to_numpy() + {"mle": 0, "map": 1, "exact": 2}[method]
    assert_allclose(model.predict_proba(empty), [shares / shares.sum()] * 2, atol=1e-12)
    # Rows of nothing but gaps tell of the classes alone.
    fixed = {"class_prior": dict.fromkeys(model.classes_, 1 / 3)}
    padded = fit(name, method, **fixed).partial_fit(empty, ["ash", "cedar"])
    assert_allclose(padded.predict_proba(X), fit(name, method, **fixed).predict_proba(X), atol=1e-12)


@every_family
@closed_forms
@quiet_about_mle
def test_weights_are_copies(name, method):
    X, copies = CASES[name][1], np.random.default_rng(2).integers(0, 4, N_ROWS)
    weighted, repeated = (
        fit(name, method, sample_weight=copies, weights="counts"),
        fit(name, method, np.repeat(np.arange(N_ROWS), copies)),
    )
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-9)
    assert weighted.log_evidence_ == pytest.approx(repeated.log_evidence_, abs=1e-9)


@every_family
@quiet_about_mle
@settings(max_examples=15)
@given(
    order=st.permutations(range(N_ROWS)),
    cuts=st.sets(st.integers(1, N_ROWS - 1), min_size=1, max_size=5),
    method=st.sampled_from(["mle", "map", "exact"]),
)
def test_batches_in_any_order_equal_one_fit(name, order, cuts, method):
    (family, X), whole = CASES[name], fit(name, method)
    batches, stream = np.split(np.array(order), sorted(cuts)), nb.NaiveBayes(method, features=family)
    for rows in batches:
        stream.partial_fit(X.iloc[rows], Y.iloc[rows])
    merged = functools.reduce(nb.NaiveBayes.merge, [fit(name, method, rows) for rows in batches])
    for model in (stream, merged):
        assert_allclose(model.predict_proba(X), whole.predict_proba(X), atol=1e-9)
        assert model.log_evidence_ == pytest.approx(whole.log_evidence_, abs=1e-9)


@pytest.mark.parametrize("name", [*CASES, "complement"])
@closed_forms
@quiet_about_mle
@pytest.mark.filterwarnings("ignore:Column .* has")
def test_forgetting_undoes_learning(name, method):
    family, X = (CASES | OTHER_CASES)[name]
    model = nb.NaiveBayes(method, features=family).fit(X[:30], Y[:30])
    before, labels = model.predict_proba(X), Y[30:].replace("ash", "oak")
    model.partial_fit(X[30:], labels).forget(X[30:], labels)
    assert_allclose(model.predict_proba(X), before, rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", OTHER_CASES)
@pytest.mark.parametrize("method", ["mle", "map"])
@quiet_about_mle
def test_other_families_take_weights_and_gaps_and_can_be_explained_and_saved(name, method, tmp_path):
    (family, X), copies = OTHER_CASES[name], np.random.default_rng(2).integers(1, 4, N_ROWS)
    model, rows = nb.NaiveBayes(method, features=family, weights="counts").fit(X, Y, copies), X.index.repeat(copies)
    proba = model.predict_proba(X)
    assert_allclose(nb.NaiveBayes(method, features=family).fit(X.loc[rows], Y[rows]).predict_proba(X), proba, atol=1e-6)
    assert_allclose(softmax(model.explain(X).sum("term").values, axis=1), proba, atol=1e-9)
    assert not model.explain(X[:1] * np.nan).values[0, 1:].any()
    model.save(tmp_path / "model.bnb")
    assert_allclose(nb.load(tmp_path / "model.bnb").predict_proba(X), proba, atol=1e-12)


@every_family
@closed_forms
def test_the_quick_route_equals_the_sum_of_terms(name, method):
    model = fit(name, method)._fit
    ((key, block),) = model.joint.likelihoods.items()
    cells = block.encoder.read(as_table(CASES[name][1]))(slice(0, N_ROWS))
    scorer = model.scorers[key]
    assert_allclose(scorer.bulk(cells, ON_HOST), block.itemise(scorer, cells)[1].sum(axis=1), atol=1e-9)
