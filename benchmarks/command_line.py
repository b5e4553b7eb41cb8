"""`bayesnb fit --plain` beside a pandas and scikit-learn script, each as a whole process.

    python benchmarks/command_line.py [--rows 1000000] [--repeats 3]

Both read a CSV of 10 string and 10 numeric columns with gaps, fit naive Bayes and save it.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import bayesnb as nb

PEER = """
import sys
import joblib
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

X = pd.read_csv(sys.argv[1])
y = X.pop("label")
levels = make_pipeline(OrdinalEncoder(), CategoricalNB()).fit(X.select_dtypes(exclude="number"), y)
numbers = make_pipeline(SimpleImputer(), GaussianNB()).fit(X.select_dtypes("number"), y)
joblib.dump((levels, numbers), sys.argv[2])
"""
SMALL_ROWS = 1000


def mixed_table(n_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    label = rng.integers(5, size=n_rows)
    words = np.array([f"level_{k}" for k in range(12)])
    columns = {f"s{j}": words[(label + rng.poisson(3, n_rows)) % len(words)] for j in range(10)}
    columns |= {f"x{j}": rng.normal(50 + label, 10).round(3) for j in range(10)}
    columns["x0"][rng.random(n_rows) < 0.1] = np.nan
    return pd.DataFrame(columns | {"label": np.array(list("abcde"))[label]})


def seconds(command: list[str | Path]) -> tuple[float, float]:
    """On the clock, and of all processors together."""

    def processor_time() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    began, used = time.perf_counter(), processor_time()
    subprocess.run([sys.executable, *command], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began, processor_time() - used


def measure(n_rows: int, repeats: int, folder: Path) -> None:
    table, path, model = mixed_table(n_rows), folder / "train.csv", folder / "model.bnb"
    table.to_csv(path, index=False)
    ours = ["-m", "bayesnb.cli", "fit", path, "--plain", "--target", "label", "--out", model]
    theirs = ["-c", PEER, path, folder / "model.joblib"]
    # Taking turns spreads any other load on the machine over both.
    (clock, processor), (peer_clock, peer_processor) = np.min(
        [[seconds(ours), seconds(theirs)] for _ in range(repeats)], axis=0
    )
    X, y = table.drop(columns="label"), table["label"]
    expected = nb.NaiveBayes().fit(X, y).predict_proba(X.head(1000))
    np.testing.assert_allclose(nb.load(model).predict_proba(X.head(1000)), expected, rtol=1e-9)
    print(
        f"{n_rows:>10,} rows  bayesnb {clock:5.2f} s ({processor:.2f} s of CPU)  "
        f"pandas and scikit-learn {peer_clock:5.2f} s ({peer_processor:.2f} s of CPU)  "
        f"{peer_clock / clock:.2f}× as fast"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for n_rows in (SMALL_ROWS, arguments.rows):
            measure(n_rows, arguments.repeats, Path(folder))


if __name__ == "__main__":
    main()
