"""Fit and predict_proba beside scikit-learn, through the public API.

    python benchmarks/speed.py [--device gpu] [--only gaussian sparse ...]

Ratios are scikit-learn's time over ours, from alternating runs. "first" is the first call of each side.
Memory is the peak beyond what was held before: for a fit as a share of the input, for a prediction beyond its output.
"""

import argparse
import gc
import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from workloads import WORKLOADS

import bayesnb as nb


def timed(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def race(calls):
    """The first and the median time of each call."""
    first = [timed(call) for call in calls]
    repeats = int(np.clip(4 / sum(first), 5, 100))
    return np.array(first), np.median([[timed(call) for call in calls] for _ in range(repeats)], axis=0)


def peak_bytes(call):
    """NumPy's and Python's peak plus Arrow's, which is an upper bound on their joint peak."""
    gc.collect()
    usual = pa.default_memory_pool()
    POOLS.append(pa.proxy_memory_pool(usual))
    pa.set_memory_pool(POOLS[-1])
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1] + POOLS[-1].max_memory()
    tracemalloc.stop()
    pa.set_memory_pool(usual)
    return peak


# A pool must outlive the arrays that came from it.
POOLS = []


def size_of(X):
    if sparse.issparse(X):
        return X.data.nbytes + X.indices.nbytes
    return X.nbytes if isinstance(X, np.ndarray) else np.sum(X.memory_usage(deep=True))


def check_agreement(work, device):
    """Where the two sides have a model in common, they must give the same answers."""
    if work.twin is not None:
        shares = pd.Series(work.y).value_counts(normalize=True)
        ours = nb.NaiveBayes(class_prior=shares, device=device, **work.options | work.twin).fit(work.X, work.y)
        rows = work.X[:2000]
        gap = np.abs(ours.predict_proba(rows) - work.peer.predict_proba(rows)).max()
        if gap > work.tolerance:
            raise SystemExit(f"The answers differ by {gap:g}.")
        return f"{gap:.0e}"
    return "n/a"


def measure(name, device):
    work = WORKLOADS[name]()
    query = work.X if work.query is None else work.query
    models = [nb.NaiveBayes(method, device=device, **work.options) for method in ("exact", "mle")]
    sides = [work.peer, *models]
    first_fit, fit = race([lambda side=side: side.fit(work.X, work.y) for side in sides])
    first_predict, predict = race([lambda side=side: side.predict_proba(query) for side in sides])
    output = models[0].predict_proba(query).nbytes
    return {
        "fit s": fit[1],
        "fit exact": fit[0] / fit[1],
        "fit mle": fit[0] / fit[2],
        "fit first": first_fit[0] / first_fit[1],
        "predict s": predict[1],
        "predict exact": predict[0] / predict[1],
        "predict mle": predict[0] / predict[2],
        "predict first": first_predict[0] / first_predict[1],
        "fit memory": peak_bytes(lambda: models[0].fit(work.X, work.y)) / size_of(work.X),
        "predict MB": (peak_bytes(lambda: models[0].predict_proba(query)) - output) / 1e6,
        "agree to": check_agreement(work, device),
    }


def growth(name, device):
    """The time of ten times the rows, over the time of the rows."""
    small, large = WORKLOADS[name](200_000), WORKLOADS[name](2_000_000)
    model = nb.NaiveBayes(device=device, **small.options)
    fit = race([lambda work=work: model.fit(work.X, work.y) for work in (small, large)])[1]
    predict = race([lambda work=work: model.predict_proba(work.X) for work in (small, large)])[1]
    return (
        f"{name}: ten times the rows take {fit[1] / fit[0]:.1f}x to fit and {predict[1] / predict[0]:.1f}x to predict"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", choices=["cpu", "gpu", "tpu"])
    parser.add_argument("--only", nargs="+", choices=list(WORKLOADS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    table = pd.DataFrame.from_dict(
        {name: measure(name, arguments.device) for name in arguments.only or WORKLOADS}, "index"
    )
    print(table.to_string(float_format="{:.3g}".format), flush=True)
    for name in () if arguments.only else ("gaussian", "codes", "frame"):
        print(growth(name, arguments.device))


if __name__ == "__main__":
    main()
