"""Effective draws per second without a closed form, beside the same models written row by row in NumPyro.

Both sides run four chains of 1,000 draws in float64 on every core. The peer is timed inside one `jax.jit`, so that
"compiled" holds no compilation for either side. "first" holds it for both.
"""

import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import arviz as az
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from numpyro.infer import MCMC, NUTS, init_to_value

import bayesnb as nb

numpyro.enable_x64()
warnings.simplefilter("ignore", nb.Notice)
TITANIC, SURVIVED = nb.datasets.load_titanic()
PENGUINS, SPECIES = nb.datasets.load_penguins()


def classes(y, n_classes):
    shares = numpyro.sample("shares", dist.Dirichlet(np.full(n_classes, 2.0)))
    with numpyro.plate("labelled", len(y)):
        numpyro.sample("y", dist.Categorical(shares), obs=y)
    return shares


def stated():
    X, y = TITANIC[["Age", "Fare"]], SURVIVED.to_numpy()
    prior = {"mean": dist.Normal(30.0, 30.0), "sd": dist.HalfNormal(50.0)}

    def model():
        classes(y, 2)
        mean, sd = (numpyro.sample(name, part.expand((2, 2)).to_event()) for name, part in prior.items())
        with numpyro.plate("row", len(y)):
            numpyro.sample(
                "x", dist.Normal(mean[y], sd[y]).mask(X.notna().to_numpy()).to_event(1), obs=X.fillna(0).to_numpy()
            )

    return nb.NaiveBayes("nuts", features=nb.Gaussian(prior=prior)), X, y, model, {}


def learned():
    X, y = TITANIC[["Pclass", "Sex", "SibSp", "Parch", "Embarked"]], SURVIVED.to_numpy()

    def model():
        classes(y, 2)
        for column in X:
            codes, levels = pd.factorize(X[column])
            concentration = numpyro.sample(f"{column}_concentration", dist.LogNormal(0.0, 1.0))
            base = numpyro.sample(f"{column}_base", dist.Dirichlet(np.ones(len(levels))))
            table = numpyro.sample(
                f"{column}_prob", dist.Dirichlet(concentration * len(levels) * base).expand((2,)).to_event(1)
            )
            with numpyro.plate("row", len(y)):
                numpyro.sample(column, dist.Categorical(table[y]).mask(codes >= 0), obs=codes.clip(0))

    family = nb.Categorical(concentration=dist.LogNormal(0.0, 1.0), base="learned")
    return nb.NaiveBayes("nuts", features=family), X, y, model, {}


def unlabelled():
    X = PENGUINS.select_dtypes(float).dropna()
    X, y = ((X - X.mean()) / X.std()).to_numpy(), pd.factorize(SPECIES[X.index], sort=True)[0]
    known = pd.Series(y).groupby(y).cumcount().to_numpy() < 10
    options = {"features": nb.Gaussian(prior=nb.NormalGamma(0, 0.1, 1, 0.3)), "semi_supervised": True}
    few = np.where(known, y, np.nan)

    def model():
        shares = classes(y[known], 3)
        precision = numpyro.sample("precision", dist.Gamma(1.0, 0.3).expand((3, 4)).to_event())
        mean = numpyro.sample("mean", dist.Normal(0.0, (0.1 * precision) ** -0.5).to_event())
        with numpyro.plate("labelled", known.sum()):
            numpyro.sample("x", dist.Normal(mean[y[known]], precision[y[known]] ** -0.5).to_event(1), obs=X[known])
        joint = jnp.log(shares) + dist.Normal(mean, precision**-0.5).log_prob(X[~known, None]).sum(axis=-1)
        numpyro.factor("unlabelled", jax.nn.logsumexp(joint, axis=1).sum())

    # The peer starts from the EM solution too, without which its chains would not agree.
    start = nb.NaiveBayes("map", **options).fit(X, few)._fit.parameters["gaussian"]
    return nb.NaiveBayes("nuts", **options), X, few, model, {"init_strategy": init_to_value(values=start)}


def least_ess(draws):
    return min(float(ess.min()) for ess in az.ess(draws).data_vars.values())


def peer(model, options):
    @jax.jit
    def chain(key):
        mcmc = MCMC(NUTS(model, **options), num_warmup=1000, num_samples=1000, progress_bar=False)
        mcmc.run(key)
        return mcmc.get_samples()

    def fit(seed):
        with ThreadPoolExecutor(4) as pool:
            chains = list(pool.map(lambda key: jax.device_get(chain(key)), jax.random.split(jax.random.key(seed), 4)))
        return lambda: az.from_dict({"posterior": jax.tree.map(lambda *parts: np.stack(parts), *chains)})

    return fit


def rates(fit):
    """Least bulk ESS per second: of the first fit, and the median of three more."""
    found = []
    for seed in range(4):
        began = time.perf_counter()
        draws = fit(seed)
        found.append(1 / (time.perf_counter() - began) * least_ess(draws()))
    return np.array([found[0], np.median(found[1:])])


for kind in (stated, learned, unlabelled):
    estimator, X, y, model, options = kind()
    ours = rates(lambda seed: estimator.set_params(random_state=seed).fit(X, y).to_arviz)  # noqa: B023
    first, compiled = ours / rates(peer(model, options))
    print(
        f"{kind.__name__:11} {ours[1]:8,.0f} ESS/s: {compiled:.1f}x the peer's compiled, {first:.1f}x first", flush=True
    )
