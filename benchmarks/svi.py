"""How close SVI comes to NUTS, and how long it takes on a million unlabelled rows.

    python benchmarks/svi.py [--rows 1000000]

The ratios of standard deviations are over all the parameters that `to_arviz` exports, and over the rows' log odds.
NUTS's time on all the rows is forecast, and the forecast is checked on a fiftieth of them.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import numpyro.distributions as dist
import pandas as pd
from workloads import gaussian

import bayesnb as nb

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from sites import Sites


class Heavy(nb.CustomFamily):
    name = "heavy"

    def priors(self, values):
        return {"loc": dist.Normal(0.0, 2.0), "scale": dist.LogNormal(0.0, 0.4)}

    @staticmethod
    def distribution(loc, scale):
        return dist.StudentT(3, loc, scale)


def examples():
    rng = np.random.default_rng(0)
    X, y = nb.datasets.load_titanic()
    yield "conjugate: Titanic", X[["Pclass", "Sex", "Age", "Fare", "Embarked"]], y, {}
    X, y, _ = Sites.drawn(rng, 20).rows(rng, rng.integers(20, size=1000))
    yield "pooled: 20 sites", X, y, {"pool_by": "site"}
    X, y = nb.datasets.load_penguins()
    yield "unlabelled: penguins", X, y.where(y.groupby(y).cumcount() < 10), {"semi_supervised": True}
    yield "unlabelled: 20,000 rows", *hidden(20_000), {"semi_supervised": True}
    y = np.arange(20_000) % 2
    yield "custom: 20,000 rows", pd.DataFrame({"x": y + rng.standard_t(3, len(y))}), y, {"features": Heavy()}


def hidden(n_rows):
    X, y, *_ = gaussian(n_rows, 5, 2)
    return X + y[:, None], np.where(np.arange(n_rows) < 200, y, np.nan)


def timed_fit(method, X, y, options):
    began = time.perf_counter()
    return nb.NaiveBayes(method, random_state=0, **options).fit(X, y), time.perf_counter() - began


def spreads(model, X):
    posterior = model.to_arviz().posterior.std(("chain", "draw"))
    proba = model.sample_proba(X[:200], draws=4000).to_numpy().clip(1e-300)
    return np.concatenate([np.ravel(sd) for sd in posterior.values()]), np.log(proba[..., 0] / proba[..., 1]).std(0)


def agreement():
    for name, X, y, options in examples():
        (nuts, nuts_seconds), (svi, seconds) = (timed_fit(method, X, y, options) for method in ("nuts", "svi"))
        gap = np.abs(nuts.predict_proba(X[:2000]) - svi.predict_proba(X[:2000])).mean()
        print(f"{name}: probabilities differ by {gap:.4f}; {seconds:.1f} s, and NUTS {nuts_seconds:.1f} s")
        for what, ours, theirs in zip(("parameters", "log odds"), spreads(svi, X), spreads(nuts, X), strict=True):
            ratio = ours[theirs > 0] / theirs[theirs > 0]
            within = np.mean(np.abs(ratio - 1) <= 0.2)
            print(f"  sd ÷ NUTS's, {what}: {ratio.min():.2f} to {ratio.max():.2f}, {within:.1%} within 20%")
        print(f"  {svi.diagnostics_}", flush=True)


def scale(n_rows):
    model, seconds = timed_fit("svi", *hidden(n_rows), {"semi_supervised": True})
    _, of_few = timed_fit("nuts", *hidden(n_rows // 50), {"semi_supervised": True})
    whole, few = (
        model._fit.sampler.expected_seconds(model._fit.joint.dimension(), 10 * n) for n in (n_rows, n_rows // 50)
    )
    print(f"{n_rows:,} rows: SVI takes {seconds:.0f} s, and NUTS is forecast {whole:,.0f} s, or {whole / seconds:.0f}x")
    print(f"  on {n_rows // 50:,} rows NUTS took {of_few:.0f} s, and was forecast {few:.0f} s\n  {model.diagnostics_}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    warnings.simplefilter("ignore", nb.Notice)
    n_rows = parser.parse_args().rows
    agreement()
    scale(n_rows)
