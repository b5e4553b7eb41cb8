"""Checks that a device agrees with the CPU, and prints how many times as fast it is.

    python benchmarks/devices.py [--device gpu] [--rows 10000000]

The rows lie on the device beforehand. Fit and prediction race scikit-learn's GaussianNB on Torch arrays on the same
device, if Torch is installed. The rest race bayesnb on this machine's CPU. Each side's first call, which compiles,
is shown apart. It fails if any answers differ.
"""

import os

# scikit-learn needs the first to take Torch arrays, and Torch needs the second to share a GPU with JAX.
os.environ.setdefault("SCIPY_ARRAY_API", "1")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import argparse
import importlib.util
import time
import warnings

import jax
import numpy as np
import pandas as pd
import sklearn
from sklearn.naive_bayes import GaussianNB
from workloads import gaussian

import bayesnb as nb


def timed(call):
    """The answer, the seconds of the first call, and those of the second."""
    seconds = []
    for _ in range(2):
        began = time.perf_counter()
        answer = jax.block_until_ready(call())
        seconds.append(time.perf_counter() - began)
    return answer, *seconds


def work_of(X, y, device, put):
    """By name: a call, and how far its answer may lie from the CPU's. NUTS gets Monte Carlo error's room."""
    n_few = len(y) // 100
    rows, labels, few, probe = put(X), put(y), put(X[:n_few]), X[:1000]
    n_sampled = min(len(y), max(len(y) // 1000, 2000))
    mixed, hidden = put(X[:n_sampled]), np.where(np.arange(n_sampled) % 2, np.nan, y[:n_sampled])
    options = {"device": device, "random_state": 0}
    model, calibrated = nb.NaiveBayes(**options), nb.CalibratedNaiveBayes(**options)
    sampled = nb.NaiveBayes("nuts", semi_supervised=True, draws=100, warmup=100, **options)
    return {
        "fit": (lambda: model.fit(rows, labels).predict_proba(probe), 1e-4),
        "predict": (lambda: model.predict_proba(rows), 1e-4),
        "intervals, 1% of the rows": (lambda: model.predict_interval(few).to_numpy(), 1e-4),
        "calibrated fit": (lambda: calibrated.fit(rows, labels).predict_proba(probe), 0.05),
        f"NUTS, {n_sampled:,} rows, half unlabelled": (lambda: sampled.fit(mixed, hidden).predict_proba(probe), 0.1),
    }


def torch_seconds(X, y, kind):
    if kind == "tpu" or not importlib.util.find_spec("torch"):
        return {}
    import torch

    rows, labels = (torch.as_tensor(array, device={"gpu": "cuda"}.get(kind, kind)) for array in (X, y))
    peer = GaussianNB()
    with sklearn.config_context(array_api_dispatch=True):
        # Reading one number waits for the device.
        return {
            "fit": timed(lambda: float(peer.fit(rows, labels).theta_[0, 0]))[2],
            "predict": timed(lambda: float(peer.predict_proba(rows)[0, 0]))[2],
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", choices=["cpu", "gpu", "tpu"], default="gpu")
    parser.add_argument("--rows", type=int, default=10_000_000)
    arguments = parser.parse_args()
    for category in nb.Notice, nb.ConvergenceWarning:
        warnings.simplefilter("ignore", category)
    (processor, *_), (X, y, *_) = nb.Device(arguments.device).processors(), gaussian(arguments.rows, convert=np.float32)
    ours, host = work_of(X, y, processor, lambda a: jax.device_put(a, processor)), work_of(X, y, "cpu", np.asarray)
    torch, rows = torch_seconds(X, y, arguments.device), {}
    for name, (call, tolerance) in ours.items():
        (answer, first, seconds), (expected, _, on_cpu) = timed(call), timed(host[name][0])
        gap = np.abs(np.asarray(answer) - expected).max()
        speeds = {"÷ CPU": on_cpu / seconds, "÷ Torch": torch.get(name, np.nan) / seconds}
        rows[name] = {"first s": first, "s": seconds, **speeds, "gap": gap, "agrees": gap <= tolerance}
    table = pd.DataFrame.from_dict(rows, "index")
    print(f"{processor.device_kind}, {X.shape[0]:,} rows of {X.shape[1]} columns")
    print(table.to_string(float_format="{:.3g}".format))
    if not table["agrees"].all():
        raise SystemExit("The answers differ.")


if __name__ == "__main__":
    main()
