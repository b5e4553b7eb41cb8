"""NUTS on Titanic, beside a row-wise NumPyro model and PyMC with nutpie.

python benchmarks/nuts.py --pymc-python PATH   # an environment with pymc, nutpie and numba>=0.64
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd

import bayesnb as nb

X, y = nb.datasets.load_titanic()
X = X.drop(columns=["PassengerId", "Name", "Ticket", "Cabin"])
# The model that the peers are given too.
SHARED = {"concentration": 2, "features": {"Fare": "gaussian"}}

FIRST_FIT = f"""
import time, warnings, jax, numpyro, bayesnb as nb
warnings.simplefilter("ignore", nb.Notice)
model, (X, y) = nb.NaiveBayes("nuts", random_state=0, **{SHARED}), nb.datasets.load_titanic()
began = time.perf_counter()
model.fit(X, y)
print(time.perf_counter() - began)
"""


def run(*command, stdin=None):
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout


def peer(python, name):
    """Its times, and its draws of the same model with the same priors."""
    block = nb.NaiveBayes(**SHARED).fit(X, y)._fit.joint.likelihoods["gaussian"]
    columns, prior = block.encoder.columns, block.prior
    data = {
        "y": y.tolist(),
        "numbers": {c: (X[c].tolist(), [field[0, j] for field in prior]) for j, c in enumerate(columns)},
        "levels": {c: pd.factorize(X[c])[0].tolist() for c in X if c not in columns},
    }
    output = run(python, Path(__file__).with_name("nuts_peers.py"), name, stdin=json.dumps(data))
    result = json.loads(output.splitlines()[-1])
    draws = az.from_dict({"posterior": {name: np.array(values) for name, values in result["draws"].items()}})
    return result["first_fit"], result["sampling"], least_ess(draws)


def least_ess(draws):
    return min(float(ess.min()) for ess in az.ess(draws).data_vars.values())


def refit(X, y):
    """Medians of the whole fit's seconds, its sampling's seconds and its least ESS."""
    runs = []
    for seed in range(10):
        began = time.perf_counter()
        model = nb.NaiveBayes("nuts", random_state=seed, **SHARED).fit(X, y)
        runs.append([time.perf_counter() - began, model.diagnostics_.seconds, least_ess(model.to_arviz())])
    return np.median(runs[1:], axis=0)


def command_seconds():
    began = time.perf_counter()
    run(Path(sys.executable).with_name("bayesnb"), "compare", "titanic")
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pymc-python", required=True)
    pymc = parser.parse_args().pymc_python
    for name in "nutpie", "statistics":
        peer(pymc, name)  # fills its compiler's cache
    peers = {
        "row-wise NumPyro": (sys.executable, "numpyro"),
        "PyMC with nutpie": (pymc, "nutpie"),
        "nutpie on statistics": (pymc, "statistics"),
    }
    rows = {name: np.median([peer(*how) for _ in range(3)], axis=0) for name, how in peers.items()}
    first = np.median([float(run(sys.executable, "-c", FIRST_FIT)) for _ in range(3)])
    whole, sampling, ess = refit(X, y)
    rows["bayesnb"] = first, sampling, ess
    table = pd.DataFrame(rows, index=["first fit, s", "sampling, s", "least bulk ESS"]).T
    print(table.round(3).to_string(), "\n")

    rate = table["least bulk ESS"] / table["sampling, s"]
    many = np.random.default_rng(0).integers(len(X), size=1_000_000)
    command = np.median([command_seconds() for _ in range(3)])
    print(f"first fit: {table['first fit, s'].iloc[:-1].min() / first:.1f}x as fast as the quickest peer")
    print(f"ESS per second of sampling: {rate['bayesnb'] / rate['PyMC with nutpie']:.0f}x nutpie's")
    print(f"  and {rate['bayesnb'] / rate['nutpie on statistics']:.0f}x that of nutpie on sufficient statistics")
    print(f"  counting the whole refit of {whole:.3f} s: {rate['bayesnb'] * sampling / whole / rate.iloc[1]:.0f}x")
    print(f"sampling at a million rows: {refit(X.iloc[many], y.iloc[many])[1] / sampling:.2f}x its time at 891")
    print(f"bayesnb compare titanic: {command:.1f} s, {command / table.iloc[0, 0]:.2f} of the row-wise NumPyro fit")


if __name__ == "__main__":
    main()
