"""Leave-one-out beside prediction, and the time and memory of the calls that a notebook waits for.

python benchmarks/analysis.py adult.csv   # the UCI adult table, with a header and the label last
"""

import argparse
import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd

import bayesnb as nb


def seconds(call, repeats):
    """The quickest of several runs, after one that pays for imports and draws."""
    call()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return min(times)


def report(what, model, call):
    """Each run has a fresh fit, so that it pays for its own draws. Tracing slows the second, so it is not timed."""
    fitted = model()
    began = time.perf_counter()
    call(fitted)
    elapsed, fitted = time.perf_counter() - began, model()
    tracemalloc.start()
    call(fitted)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"{what:<58}{elapsed:8.2f} s{peak / 2**20:8,.0f} MiB", flush=True)


def fitter(X, y):
    return lambda: nb.NaiveBayes(random_state=0).fit(X, y)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("adult", help="the path of the adult table")
    parser.add_argument("--rows", type=int, default=1_000_000, help="how many rows the long run of intervals has")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", nb.Notice)
    X = pd.read_csv(arguments.adult)
    y = X.pop(X.columns[-1])
    adult = fitter(X, y)
    model = adult()
    predict, loo = seconds(lambda: model.predict_proba(X), 9), seconds(lambda: model.loo_proba(X, y), 9)
    print(f"adult, {len(X):,} rows: predict_proba {predict * 1e3:.1f} ms, loo_proba {loo * 1e3:.1f} ms")
    print(f"loo_proba costs {loo / predict:.1f} calls of predict_proba\n")

    model.to_arviz()
    report("adult: summary", adult, lambda model: model.summary())
    report("adult: ranking", adult, lambda model: model.ranking())
    report("adult: dependence", adult, lambda model: model.dependence(X, y))
    report("adult: explain", adult, lambda model: model.explain(X))
    report("adult: predict_interval", adult, lambda model: model.predict_interval(X))
    report("adult: uncertainty", adult, lambda model: model.uncertainty(X))
    report("adult: to_arviz()", adult, lambda model: model.to_arviz())
    report("adult: to_arviz on 5,000 rows", adult, lambda model: model.to_arviz(X[:5000], y[:5000]))

    subjects, labels = nb.datasets.load_spam()
    spam = fitter(subjects, labels)
    report(f"spam: predict_interval on {len(labels):,} rows", spam, lambda model: model.predict_interval(subjects))
    report("spam: predict_interval on one row", spam, lambda model: model.predict_interval(subjects[:1]))
    report("spam: ranking", spam, lambda model: model.ranking())

    passengers, survived = nb.datasets.load_titanic()
    many = passengers.take(np.random.default_rng(0).integers(len(survived), size=arguments.rows))
    what = f"Titanic: predict_interval on {len(many):,} rows"
    report(what, fitter(passengers, survived), lambda model: model.predict_interval(many))


if __name__ == "__main__":
    main()
