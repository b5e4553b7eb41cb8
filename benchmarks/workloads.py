"""Seeded tables, each with the scikit-learn estimator that a user would reach for."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import bayesnb as nb

# MAP at concentration 2 is scikit-learn's default smoothing.
LAPLACE = {"method": "map", "concentration": 2}


class Workload(NamedTuple):
    X: Any
    y: Any
    peer: Any
    options: dict
    twin: dict | None = None  # options under which our model is the peer's
    query: Any = None
    tolerance: float = 1e-6


class MixedNB:
    """Encoders and two estimators, joined by hand."""

    def __init__(self, levels, numbers, has_gaps):
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        fill = [[SimpleImputer(strategy=how)] if has_gaps else [] for how in ("most_frequent", "mean")]
        self.parts = [
            (levels, make_pipeline(encoder, *fill[0], CategoricalNB())),
            (numbers, make_pipeline(*fill[1], GaussianNB())),
        ]

    def fit(self, X, y):
        for columns, part in self.parts:
            part.fit(X[columns], y)

    def predict_proba(self, X):
        joint = -self.parts[0][1][-1].class_log_prior_
        for columns, part in self.parts:
            cells = part[:-1].transform(X[columns]) if len(part) > 1 else X[columns]
            joint = joint + part[-1].predict_joint_log_proba(cells)
        return softmax(joint, axis=1)


def gaussian(n_rows=1_000_000, n_columns=50, n_classes=5, gaps=0.0, convert=np.asarray):
    rng = np.random.default_rng(0)
    y = rng.permutation(n_rows) % n_classes
    X = rng.standard_normal((n_rows, n_columns))
    X += rng.normal(0, 0.2, (n_classes, n_columns))[y]
    if gaps:
        X[rng.random(X.shape) < gaps] = np.nan
        return Workload(X, y, make_pipeline(SimpleImputer(), GaussianNB()), {})
    X = convert(X)
    # scikit-learn sums float32 input in float32.
    tolerance = 1e-2 if np.asarray(X[:1]).dtype == np.float32 else 1e-6
    return Workload(X, y, GaussianNB(var_smoothing=0), {}, {"method": "mle"}, tolerance=tolerance)


def skewed(n_rows=1_000_000, n_columns=20):
    """Amounts, of which every other column is a third zeros."""
    X, y, *_ = gaussian(n_rows, n_columns)
    X = np.exp(X)
    X[:, ::2] *= np.random.default_rng(1).random(X[:, ::2].shape) > 1 / 3
    return Workload(X, y, GaussianNB(), {})


def codes(n_rows=1_000_000, n_columns=20, n_levels=8):
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=n_rows)
    X = (rng.integers(n_levels, size=(n_rows, n_columns)) + y[:, None] * (rng.random((n_rows, 1)) < 0.3)) % n_levels
    X[:n_levels] = np.arange(n_levels)[:, None]
    return Workload(X, y, CategoricalNB(), {"features": "categorical"}, LAPLACE)


def mixed_frame(n_rows, seed=0):
    rng, names = np.random.default_rng(seed), pd.array([f"level {k}" for k in range(25)], dtype="str")
    y = rng.integers(5, size=n_rows)
    strings = {f"s{j}": names.take(rng.integers(2 + 2 * j, size=n_rows) + y // 2) for j in range(10)}
    return pd.DataFrame(strings | {f"x{j}": rng.normal(0.1 * y) for j in range(10)}), y


def frame(n_rows=1_000_000):
    X, y = mixed_frame(n_rows)
    return Workload(X, y, MixedNB(list(X)[:10], list(X)[10:], has_gaps=False), {})


def zipf(rng, n_words, size):
    return (n_words ** rng.random(size)).astype(np.int32) - 1


def counts(n_rows=200_000, n_words=100_000, n_classes=20, tfidf=False):
    rng, length = np.random.default_rng(0), 60
    y = rng.integers(n_classes, size=n_rows)
    words = (zipf(rng, n_words, (n_rows, length)) + (y[:, None] * (rng.random((n_rows, length)) < 0.2))) % n_words
    offsets = np.arange(0, words.size + 1, length, dtype=np.int32)
    X = sparse.csr_array((np.ones(words.size), words.ravel().astype(np.int32), offsets), (n_rows, n_words))
    X.sum_duplicates()
    return Workload(TfidfTransformer().fit_transform(X) if tfidf else X, y, MultinomialNB(), {}, LAPLACE)


def text(n_rows, length):
    rng, letters = np.random.default_rng(0), np.array(list("abcdefghijklmnopqrstuvwxyz"))
    stems = ["".join(rng.choice(letters, rng.integers(2, 10))) for _ in range(50_000)]
    forms = np.array([[stem, stem.title(), f"{stem},", f"{stem}."] for stem in stems], dtype=object)
    y = rng.integers(2, size=n_rows)
    words = (zipf(rng, len(stems), (n_rows, length)) + y[:, None] * (rng.random((n_rows, length)) < 0.2)) % len(stems)
    X = pd.Series(map(" ".join, forms[words, rng.choice(4, words.shape, p=[0.8, 0.08, 0.06, 0.06])]))
    return Workload(X, y, make_pipeline(CountVectorizer(), MultinomialNB()), {}, LAPLACE)


def titanic(n_queries=None):
    X, y = nb.datasets.load_titanic()
    peer = MixedNB(["Pclass", "Sex", "SibSp", "Parch", "Embarked"], ["Age", "Fare"], has_gaps=True)
    return Workload(X, y, peer, {}, query=X[:n_queries])


WORKLOADS = {
    "gaussian": gaussian,
    "gaps": partial(gaussian, gaps=0.1),
    "skewed": skewed,
    "skewed-2k-rows": partial(skewed, 2000),
    "codes": codes,
    "frame": frame,
    "sparse": counts,
    "titanic": titanic,
    "titanic-1-row": partial(titanic, 1),
    "messages": partial(text, 200_000, 15),
    "documents": partial(text, 10_000, 500),
    "100-rows": partial(gaussian, 100, 10, 2),
    "10k-columns": partial(gaussian, 2000, 10_000),
    "10k-column-frame": partial(gaussian, 2000, 10_000, convert=pd.DataFrame),
    "200-classes": partial(gaussian, 100_000, 20, 200),
    "100k-levels": partial(codes, 1_000_000, 1, 100_000),
    "float32": partial(gaussian, convert=np.float32),
    "column-major": partial(gaussian, convert=np.asfortranarray),
    "tf-idf": partial(counts, 50_000, tfidf=True),
    "1m-words": partial(counts, 200_000, 1_000_000, 5),
}
