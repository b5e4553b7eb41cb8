"""Checks that the calibrated model is not fooled, and that its memory is bounded.

    python benchmarks/calibrated.py robustness FOLDER   # shuffled labels, and 200 columns of noise
    python benchmarks/calibrated.py bundled             # scikit-learn's own sets, beside two peers
    python benchmarks/calibrated.py memory              # a million rows by 50 columns

FOLDER holds CSV files, and a manifest.json that gives each one's "target", columns to "drop" and "text" columns.
"""

import argparse
import json
import time
import tracemalloc
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesnb as nb

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
NOISE_COLUMNS = 200


def log_loss(model: Any, X: Any, y: np.ndarray) -> float:
    proba = cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba")
    return float(-np.log(proba[np.arange(len(y)), y].clip(1e-15)).mean())


def data_sets(folder: Path) -> Iterator[tuple[str, pd.DataFrame, np.ndarray, dict[str, str] | None]]:
    """Each set without its classes of too few rows for the folds."""
    for file, entry in json.loads((folder / "manifest.json").read_text()).items():
        table = pd.read_csv(folder / file, keep_default_na=False, na_values=[""]).drop(columns=entry["drop"])
        table = table.groupby(entry["target"]).filter(lambda rows: len(rows) >= FOLDS.n_splits)
        y = pd.factorize(table.pop(entry["target"]), sort=True)[0]
        yield file.partition(".")[0], table, y, dict.fromkeys(entry["text"], "text") or None


def with_noise(X: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Half of the new columns are normal, and half have 2 to 6 levels."""
    noise = {
        f"noise {j}": rng.normal(size=len(X)) if j % 2 else rng.integers(2 + j % 5, size=len(X))
        for j in range(NOISE_COLUMNS)
    }
    return pd.concat([X, pd.DataFrame(noise, X.index)], axis=1)


def robustness(folder: Path) -> pd.DataFrame:
    rows = {}
    for name, X, y, features in data_sets(folder):
        rng, model = np.random.default_rng(0), nb.CalibratedNaiveBayes(features=features)
        loss, shuffled = log_loss(model, X, y), rng.permutation(y)
        rows[name] = {
            "log loss": loss,
            "÷ NaiveBayes": loss / log_loss(nb.NaiveBayes(features=features), X, y),
            "shuffled ÷ class prior": log_loss(model, X, shuffled) / log_loss(DummyClassifier(), X, shuffled),
            "noise ÷ without": log_loss(model, with_noise(X, rng), y) / loss,
        }
    return pd.DataFrame(rows).T


def bundled() -> pd.DataFrame:
    logistic = GridSearchCV(LogisticRegression(max_iter=300), {"C": np.logspace(-2, 2, 5)}, scoring="neg_log_loss")
    models = {
        "NaiveBayes": nb.NaiveBayes(),
        "calibrated": nb.CalibratedNaiveBayes(),
        "logistic": make_pipeline(StandardScaler(), logistic),
        "boosting": HistGradientBoostingClassifier(early_stopping=True, max_iter=300, random_state=0),
    }
    sets = {name: getattr(datasets, f"load_{name}")(return_X_y=True) for name in ("iris", "wine", "digits")}
    return pd.DataFrame({key: {name: log_loss(model, *sets[name]) for name in sets} for key, model in models.items()})


def memory(n_rows: int = 1_000_000, n_columns: int = 50, n_classes: int = 5) -> pd.DataFrame:
    """Every column tells of the class and is correlated with the others, so that none is simply dropped."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_rows)
    X = rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_rows, 1))
    X += rng.normal(scale=0.3, size=(n_classes, n_columns))[y]
    tracemalloc.start()
    start = time.perf_counter()
    nb.CalibratedNaiveBayes().fit(X, y)
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    return pd.DataFrame({"input MB": [X.nbytes / 1e6], "further MB at the peak": peak / 1e6, "seconds": seconds})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    checks = parser.add_subparsers(required=True)
    for check in (robustness, bundled, memory):
        command = checks.add_parser(check.__name__)
        command.set_defaults(check=check)
        if check is robustness:
            command.add_argument("folder", type=Path)
    arguments = vars(parser.parse_args())
    with warnings.catch_warnings(action="ignore", category=nb.Notice):
        # Newer versions of scikit-learn are renaming C.
        warnings.filterwarnings("ignore", "'C' was deprecated", FutureWarning)
        print(arguments.pop("check")(**arguments).round(4).to_string())
