"""Partial pooling: its log loss and coverage on simulated sites, and the speed of its sampler.

    python benchmarks/pooling.py scores | coverage | speed | groups
    python benchmarks/pooling.py table contraception.csv use district --drop woman

`speed` races the same model, written row by row in NumPyro with its whole sampler under `jax.jit`.
"""

import argparse
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import arviz as az
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from scipy import stats

import bayesnb as nb

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from sites import Sites, log_loss

FEATURES = {f"x{j}": "gaussian" for j in range(3)} | {f"k{j}": "categorical" for j in range(3)}
UNPOOLED = FEATURES | {"site": "drop"}
# Sites, and the rows of the average one.
SHAPES = (8, 150), (30, 30)


def estimators():
    return {
        "pooled": nb.NaiveBayes("nuts", pool_by="site", features=FEATURES, draws=250, warmup=250, random_state=0),
        "calibrated": nb.CalibratedNaiveBayes(pool_by="site", random_state=0),
    }


def studies(n_sites, size, spread, runs):
    """Training rows from sites of uneven size, and test rows from those and from as many new ones."""
    for run in range(runs):
        rng = np.random.default_rng([n_sites, run])
        sites, shares = Sites.drawn(rng, 2 * n_sites, spread), rng.dirichlet(np.full(n_sites, 2))
        site = np.append(np.arange(n_sites), rng.choice(n_sites, n_sites * (size - 1), p=shares))
        known = np.arange(3000) % n_sites
        yield sites.rows(rng, site)[:2], sites.rows(rng, known), sites.rows(rng, known + n_sites)


def one_for_each_site(X, y, new):
    """A site with one class in its rows falls back on the shared model."""
    proba = nb.NaiveBayes(features=UNPOOLED).fit(X, y).predict_proba(new)[:, 1]
    for site, own in X.groupby("site"):
        if np.ptp(y[own.index]):
            model, rows = nb.NaiveBayes(features=UNPOOLED).fit(own, y[own.index]), new["site"] == site
            proba[rows] = model.predict_proba(new[rows])[:, 1]
    return proba


def scores(runs=12):
    print("Log loss ÷ that of one shared model, ± one standard error")
    for shape in SHAPES:
        for spread in 1, 0:
            ratios = []
            for (X, y), (new, _, truth), _ in studies(*shape, spread, runs):
                models = {
                    "shared": nb.NaiveBayes(features=UNPOOLED),
                    "as a column": nb.NaiveBayes(features=FEATURES),
                    "MAP": nb.NaiveBayes("map", pool_by="site", features=FEATURES),
                    "NUTS": estimators()["pooled"],
                }
                proba = {name: model.fit(X, y).predict_proba(new)[:, 1] for name, model in models.items()}
                proba["one for each"] = one_for_each_site(X, y, new)
                losses = pd.Series({name: log_loss(truth, own.clip(1e-9, 1 - 1e-9)) for name, own in proba.items()})
                ratios.append(losses.drop("shared") / losses["shared"])
            found = (f"{name} {own.mean():.3f} ± {own.sem():.3f}" for name, own in pd.DataFrame(ratios).items())
            print(
                f"{shape[0]} sites of {shape[1]} rows, {'differing' if spread else 'alike'}:",
                *found,
                sep="  ",
                flush=True,
            )


def coverage(runs=24):
    print("How often a 90% interval holds a row's true probability, ± one standard error")
    for shape in SHAPES:
        found = []
        for training, *tests in studies(*shape, 1, runs):
            model = estimators()["pooled"].fit(*training)
            bounds = [(model.predict_interval(new)[1], truth) for new, _, truth in tests]
            found.append([((own["lower"] <= truth) & (truth <= own["upper"])).mean() for own, truth in bounds])
        _print_coverage("NaiveBayes", shape, found)
        found = []
        for run in range(4 * runs):
            # Intercepts are all that the calibrated model pools, so here the sites differ in prevalence alone.
            rng = np.random.default_rng([shape[0], run])
            sites = Sites.drawn(rng, 2 * shape[0], 0)._replace(prevalence=Sites.drawn(rng, 2 * shape[0]).prevalence)
            model = estimators()["calibrated"].fit(*sites.rows(rng, rng.integers(shape[0], size=np.prod(shape)))[:2])
            tests = (sites.rows(rng, np.arange(600) % shape[0] + first) for first in (0, shape[0]))
            bounds = [(model.predict_interval(new)[1], truth) for new, _, truth in tests]
            found.append([((own["lower"] <= truth) & (truth <= own["upper"])).mean() for own, truth in bounds])
        _print_coverage("CalibratedNaiveBayes", shape, found)


def _print_coverage(name, shape, found):
    known, new = (f"{mean:.1%} ± {error:.1%}" for mean, error in zip(np.mean(found, 0), stats.sem(found), strict=True))
    print(f"{name}, {shape[0]} sites of {shape[1]} rows: known {known}, new {new}", flush=True)


def table(path, target, group, drop):
    X = pd.read_csv(path).drop(columns=drop)
    y, methods = X.pop(target), {"as a column": nb.NaiveBayes(), "calibrated, as a column": nb.CalibratedNaiveBayes()}
    print(nb.NaiveBayes("nuts", pool_by=group, random_state=0).fit(X, y).diagnostics_)
    methods |= {method: nb.NaiveBayes(method, pool_by=group, random_state=0) for method in ("map", "nuts")}
    comparison = nb.compare(X, y, methods=methods | {"calibrated": nb.CalibratedNaiveBayes(pool_by=group)})
    print(comparison.table[["log_loss", "log_loss_se"]].round(4))


def row_by_row(site, y, x, level, class_sd, priors, n_sites):
    """The pooled model as one would write it by hand, non-centred. Tables are (class, column, level).

    A Dirichlet cannot be non-centred, and its funnel would stall the sampler. So this model is told `class_sd`.
    """
    classes, numbers, tables = priors
    shares = numpyro.sample("class_prob", dist.Dirichlet(classes.shared.concentration[0]))
    sd = numpyro.sample("class_group_sd", dist.Exponential(1 / classes.mean_sd[0, 0]))
    tilt = sd * numpyro.sample("class_z", dist.Normal().expand([n_sites, 1])) @ classes.basis

    centre, strength, shape, rate = numbers.shared
    precision = numpyro.sample("precision", dist.Gamma(shape, rate))
    mean = numpyro.sample("mean", dist.Normal(centre, (strength * precision) ** -0.5))
    sd = numpyro.sample("x_group_sd", dist.Exponential(1 / numbers.mean_sd[0]))
    shift = sd * numpyro.sample("x_z", dist.Normal().expand([n_sites, 3]))

    shared = numpyro.sample("prob", dist.Dirichlet(tables.shared.concentration.reshape(2, 3, 3)))
    sd = numpyro.sample("k_group_sd", dist.Exponential(1 / tables.mean_sd[0]))
    tilts = (sd[tables.table] * numpyro.sample("k_z", dist.Normal().expand([n_sites, 6]))) @ tables.basis
    expected = jax.nn.softmax(jnp.log(shared) + tilts.reshape(n_sites, 1, 3, 3))
    own = numpyro.sample("own", dist.Dirichlet(6 / class_sd[:, None] ** 2 * expected))

    with numpyro.plate("row", len(y)):
        numpyro.sample("y", dist.Categorical(logits=(jnp.log(shares) + tilt)[site]), obs=y)
        numpyro.sample("x", dist.Normal(mean[y] + shift[site], precision[y] ** -0.5).to_event(1), obs=x)
        numpyro.sample("k", dist.Categorical(own[site, y]).to_event(1), obs=level)


def _least_ess(draws):
    return min(float(np.min(az.ess(np.asarray(own), chain_axis=0, draw_axis=1))) for own in draws)


def speed(n_sites=100, n_rows=20_000):
    """The ESS is the least over the shared parameters and the scales. The peer runs one chain on each core."""
    rng = np.random.default_rng(0)
    X, y, _ = Sites.drawn(rng, n_sites).rows(rng, site := rng.integers(n_sites, size=n_rows))
    began = time.perf_counter()
    model = nb.NaiveBayes("nuts", pool_by="site", features=FEATURES, random_state=0).fit(X, y)
    seconds, posterior = time.perf_counter() - began, model.to_arviz().posterior
    ours = _least_ess(own for own in posterior.values() if "site" not in own.dims) / seconds
    print(f"bayesnb: {seconds:.0f} s with compilation, {ours:.1f} ESS a second, {model.diagnostics_}", flush=True)

    priors = [model._fit.joint.variation[name] for name in ("class", "gaussian", "categorical")]
    data = site, y, X.filter(like="x").to_numpy(), X.filter(like="k").map("abc".index).to_numpy()
    data += (model._fit.parameters["categorical"]["class_sd"].mean(axis=(0, 1)),)

    kernel, arguments = numpyro.infer.NUTS(row_by_row), (*data, priors, n_sites)

    def segment(state):
        """One execution for a whole chain would fill the memory."""
        return jax.lax.scan(lambda now, _: (new := kernel.sample(now, arguments, {}), new.z), state, length=10)

    def in_float64(state):
        with jax.enable_x64(True):
            parts = []
            for _ in range(150):
                state, z = jax.block_until_ready(compiled(state))
                parts.append(z)
            return jax.tree.map(lambda *own: np.concatenate(own), *parts[50:])

    with jax.enable_x64(True):
        starts = [kernel.init(jax.random.key(seed), 500, model_args=arguments) for seed in range(2)]
        compiled = jax.jit(segment).lower(starts[0]).compile()
    began = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        chains = jax.tree.map(lambda *own: np.stack(own), *pool.map(in_float64, starts))
    seconds = time.perf_counter() - began
    theirs = _least_ess(own for name, own in chains.items() if name != "own" and not name.endswith("_z")) / seconds
    print(f"row by row: {seconds:.0f} s once compiled, {theirs:.2f} ESS a second. bayesnb has {ours / theirs:.0f}x")


def groups():
    for n_sites in 10, 100, 1000:
        rng = np.random.default_rng(0)
        X, y, _ = Sites.drawn(rng, n_sites).rows(rng, rng.integers(n_sites, size=50 * n_sites))
        for method in "map", "svi", "nuts":
            began = time.perf_counter()
            model = nb.NaiveBayes(method, pool_by="site", features=FEATURES, random_state=0).fit(X, y)
            fit, _ = time.perf_counter() - began, model.predict_proba(X)
            predict = time.perf_counter() - began - fit
            print(
                f"{n_sites:,} sites, {method}: fit {fit:.1f} s, predict {predict:.1f} s",
                end="",
            )
            print("" if method == "map" else f", converged: {model.diagnostics_.converged}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["scores", "coverage", "speed", "groups", "table"])
    parser.add_argument("table", nargs="*", help="a file, its target and its column of groups")
    parser.add_argument("--drop", nargs="*", default=[])
    arguments = parser.parse_args()
    for category in nb.Notice, nb.ConvergenceWarning:
        warnings.simplefilter("ignore", category)
    globals()[arguments.what](*arguments.table, *[arguments.drop] * bool(arguments.table))
