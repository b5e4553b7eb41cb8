"""Work that is easy to do slowly, or in too much memory.

    python benchmarks/corners.py sms.csv label   # the SMS Spam Collection, with a header, and its target

It times `ranking` beside `mutual_info_classif`, an interval for one document, a report on text, and NUTS beside its
forecast. It also traces the memory of a text fit, and that which NUTS fits of many shapes leave behind.
"""

import argparse
import gc
import resource
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from sklearn.feature_selection import mutual_info_classif
from speed import peak_bytes, size_of, timed
from workloads import codes, gaussian, text

import bayesnb as nb


def kept_by_nuts():
    peaks = []
    for n_levels in range(2, 26):
        X, y, *_ = codes(500, 2, n_levels)
        nb.NaiveBayes("nuts", features="categorical", draws=100).fit(X, y)
        gc.collect()
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    print(
        "NUTS on 1, 8, 16 and 24 shapes: the process peaks at", *(f"{peaks[n - 1]:.0f}" for n in (1, 8, 16, 24)), "MB"
    )


def ranking():
    for n_rows, n_classes in (1000, 2), (5000, 5):
        X, y, *_ = gaussian(n_rows, 500, n_classes)
        ours, theirs = (
            timed(lambda X=X, y=y: nb.NaiveBayes().fit(X, y).ranking()),
            timed(lambda X=X, y=y: mutual_info_classif(X, y)),
        )
        print(f"ranking, {n_rows:,} × 500, {n_classes} classes: {ours:.2f} s, {theirs / ours:.1f}x the peer")


def one_document():
    X, y = nb.datasets.load_spam()
    times = [timed(lambda model=nb.NaiveBayes().fit(X, y): model.predict_interval(X[:1])) for _ in range(5)]  # noqa: B008
    print(f"the first interval of a fresh model, for one document: {np.median(times) * 1000:.1f} ms")


def text_memory():
    for n_rows in 200_000, 2_000_000:
        X, y, *_ = text(n_rows, 15)
        peak = peak_bytes(lambda X=X, y=y: nb.NaiveBayes().fit(X, y))
        print(f"a fit on {size_of(X) / 1e6:.0f} MB of text peaks at {peak / 1e6:.0f} MB")


def forecasts():
    for n_columns in 20, 100, 400:
        X, y, *_ = codes(2000, n_columns)
        model = nb.NaiveBayes("nuts", features="categorical")
        seconds, fit = timed(lambda model=model, X=X, y=y: model.fit(X, y)), model._fit
        dimension = fit.joint.dimension()
        print(f"NUTS on {dimension:,}: {seconds:.1f} s, forecast {fit.sampler.expected_seconds(dimension):.1f} s")


def report(path, target):
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("bayesnb"), "report", path, "--target", target]
        seconds = timed(
            lambda: subprocess.run([*command, "--out", f"{folder}/r.html"], capture_output=True, check=True)
        )
    print(f"bayesnb report: {seconds:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path")
    parser.add_argument("target")
    for category in nb.Notice, nb.ConvergenceWarning:
        warnings.simplefilter("ignore", category)
    arguments = parser.parse_args()
    for measure in kept_by_nuts, ranking, one_document, text_memory, forecasts:
        measure()
    report(arguments.path, arguments.target)
