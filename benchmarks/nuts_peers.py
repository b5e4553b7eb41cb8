"""The default Titanic model, as users of NumPyro and PyMC write it: row by row, or on sufficient statistics.

`nuts.py` runs this file in a fresh process. It imports nothing of bayesnb, so PyMC can have its own environment.
"""

import json
import sys
import time
from functools import partial

import numpy as np


def numpyro_fit(data):
    import jax
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import MCMC, NUTS

    numpyro.enable_x64()
    numpyro.set_host_device_count(4)
    y = np.array(data["y"])

    def model():
        shares = numpyro.sample("class_prob", dist.Dirichlet(np.full(2, 2.0)))
        likelihoods = {}
        with numpyro.plate("class", 2):
            for name, column in data["levels"].items():
                table = numpyro.sample(f"{name}_prob", dist.Dirichlet(np.full(max(column) + 1, 2.0)))
                likelihoods[name] = dist.Categorical(table[y]), np.maximum(column, 0), np.array(column) >= 0
            for name, (column, (mean, strength, shape, rate)) in data["numbers"].items():
                precision = numpyro.sample(f"{name}_precision", dist.Gamma(shape, rate))
                centre = numpyro.sample(f"{name}_mean", dist.Normal(mean, (strength * precision) ** -0.5))
                likelihoods[name] = (
                    dist.Normal(centre[y], precision[y] ** -0.5),
                    np.nan_to_num(column),
                    ~np.isnan(column),
                )
        with numpyro.plate("row", len(y)):
            numpyro.sample("y", dist.Categorical(shares), obs=y)
            for name, (likelihood, values, present) in likelihoods.items():
                numpyro.sample(name, likelihood.mask(present), obs=values)

    began = time.perf_counter()
    mcmc = MCMC(NUTS(model), num_warmup=1000, num_samples=1000, num_chains=4, progress_bar=False)
    mcmc.run(jax.random.key(0))
    draws = jax.block_until_ready(mcmc.get_samples(group_by_chain=True))
    seconds = time.perf_counter() - began
    return seconds, seconds, draws


def by_rows(pm, data):
    y = np.array(data["y"])
    pm.Categorical("y", pm.Dirichlet("class_prob", np.full(2, 2.0)), observed=y)
    for name, column in data["levels"].items():
        column = np.array(column)
        table = pm.Dirichlet(f"{name}_prob", np.full((2, column.max() + 1), 2.0))
        pm.Categorical(name, table[y[column >= 0]], observed=column[column >= 0])
    for name, (column, prior) in data["numbers"].items():
        column, (centre, precision) = np.array(column), normal_gamma(pm, name, *prior)
        outcome = y[~np.isnan(column)]
        pm.Normal(name, centre[outcome], tau=precision[outcome], observed=column[~np.isnan(column)])


def by_statistics(pm, data):
    """As an expert would write it."""
    members = np.array(data["y"]) == np.arange(2)[:, None]
    pm.Potential("y", (members.sum(axis=1) * pm.math.log(pm.Dirichlet("class_prob", np.full(2, 2.0)))).sum())
    for name, column in data["levels"].items():
        counts = members @ (np.array(column)[:, None] == np.arange(max(column) + 1)).astype(float)
        pm.Potential(name, (counts * pm.math.log(pm.Dirichlet(f"{name}_prob", np.full(counts.shape, 2.0)))).sum())
    for name, (column, prior) in data["numbers"].items():
        values, (centre, precision) = [np.array(column)[own] for own in members], normal_gamma(pm, name, *prior)
        n, mean, variance = np.array([[np.isfinite(x).sum(), np.nanmean(x), np.nanvar(x)] for x in values]).T
        pm.Potential(name, (n / 2 * (pm.math.log(precision) - precision * (variance + (mean - centre) ** 2))).sum())


def normal_gamma(pm, name, mean, strength, shape, rate):
    precision = pm.Gamma(f"{name}_precision", shape, rate, shape=2)
    return pm.Normal(f"{name}_mean", mean, tau=strength * precision, shape=2), precision


def nutpie_fit(data, write=by_rows):
    import nutpie
    import pymc as pm

    began = time.perf_counter()
    with pm.Model() as model:
        write(pm, data)
    compiled = nutpie.compile_pymc_model(model)
    sampling = time.perf_counter()
    trace = nutpie.sample(compiled, draws=1000, chains=4, seed=0, progress_bar=False)
    ended = time.perf_counter()
    return (
        ended - began,
        ended - sampling,
        {variable.name: trace.posterior[variable.name] for variable in model.free_RVs},
    )


if __name__ == "__main__":
    fits = {"numpyro": numpyro_fit, "nutpie": nutpie_fit, "statistics": partial(nutpie_fit, write=by_statistics)}
    first_fit, sampling, draws = fits[sys.argv[1]](json.load(sys.stdin))
    draws = {name: np.asarray(values).tolist() for name, values in draws.items()}
    print(json.dumps({"first_fit": first_fit, "sampling": sampling, "draws": draws}))
