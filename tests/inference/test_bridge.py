"""NumPyro's own samplers and guides on `model_`, and the way back through `with_draws`."""

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from cases import MIXED, MIXED_FEATURES, Y
from numpy.testing import assert_allclose
from numpyro.infer import MCMC, NUTS, SVI, Predictive, Trace_ELBO, autoguide

import bayesnb as nb


def by_mcmc(model, rows, seed):
    mcmc = MCMC(NUTS(model), num_warmup=300, num_samples=2000, progress_bar=False)
    mcmc.run(jax.random.key(seed), **rows)
    return mcmc.get_samples()


def by_svi(model, rows, seed):
    guide = autoguide.AutoNormal(model)
    svi = SVI(model, guide, numpyro.optim.Adam(lambda step: 0.05 / (1 + step / 200)), Trace_ELBO(num_particles=8))
    result = svi.run(jax.random.key(seed), 4000, progress_bar=False, **rows)
    return Predictive(guide, params=result.params, num_samples=2000)(jax.random.key(seed + 1), **rows)


@pytest.mark.slow
@pytest.mark.parametrize("infer", [by_mcmc, by_svi])
@pytest.mark.parametrize("data", ["titanic", "penguins"])
def test_numpyros_inference_predicts_as_the_exact_posterior(data, infer, request, seed):
    X, y = request.getfixturevalue(data)
    exact = nb.NaiveBayes().fit(X, y)
    theirs = exact.with_draws(infer(exact.model_, exact.encode(X, y), seed))
    assert np.abs(theirs.predict_proba(X) - exact.predict_proba(X)).max() < 0.02


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayesnb.Notice")
def test_stated_learned_and_custom_priors_from_the_default_start(seed):
    from student import StudentT

    features = {
        "height": nb.Gaussian({"mean": dist.Normal(1000, 50), "variance": dist.HalfNormal(5.0)}),
        "girth": StudentT(),
        "hue": nb.Categorical(concentration=dist.Gamma(4, 1), base="learned"),
        "flag": nb.Categorical(prior={"prob": dist.Dirichlet(np.ones(2))}),
        "hasa": nb.Bernoulli(concentration=dist.Gamma(4, 1)),
        "nests": nb.Poisson({"rate": dict.fromkeys(Y, dist.HalfNormal(9.0))}),
    }
    X = MIXED[list(features)]
    ours = nb.NaiveBayes("nuts", features=features, draws=2500, random_state=seed).fit(X, Y)
    theirs = ours.with_draws(by_svi(ours.model_, ours.encode(X, Y), seed))
    assert np.abs(theirs.predict_proba(X) - ours.predict_proba(X)).mean() < 0.02
    assert set(theirs.to_arviz(X, Y).posterior) == set(ours.to_arviz().posterior)


@pytest.mark.slow
def test_arvizs_draws_come_back_to_every_analysis(tmp_path):
    exact = nb.NaiveBayes(features=MIXED_FEATURES, draws=50, random_state=0).fit(MIXED, Y)
    posterior = exact.to_arviz().posterior
    exact.with_draws({name: values.values for name, values in posterior.items()}).save(tmp_path / "model")
    back = nb.load(tmp_path / "model")
    assert_allclose(back.sample_proba(MIXED), exact.sample_proba(MIXED), atol=1e-9)
    assert_allclose(back.summary().estimate, exact.summary().estimate)
    assert back.to_arviz(MIXED, Y).posterior.sizes == posterior.sizes
    assert len(back.ranking(draws=5)) == len(exact.ranking(draws=5))
    assert "draws that it was given" in back._repr_html_()


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([1, 2], "takes a mapping"),
        ({"class_prob": np.full((9, 2), 0.5)}, "lack the site 'Wind_prob'"),
        ({"class_prob": np.full((9, 3), 1 / 3)}, r"'class_prob' have shape \(9, 3\)"),
        ({"class_prob": np.full((9, 2), 0.5), "Wind_prob": np.full((8, 2, 2), 0.5)}, "different numbers"),
        ({"class_prob": np.full((9, 2), 0.5), "Wind_prob": np.full((9, 2, 2), -1)}, "impossible values"),
    ],
)
def test_samples_of_another_model_are_refused(playtennis, samples, message):
    with pytest.raises(nb.InputError, match=message):
        nb.NaiveBayes().fit(playtennis[0][["Wind"]], playtennis[1]).with_draws(samples)
