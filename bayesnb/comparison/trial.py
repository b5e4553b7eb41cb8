"""A user's table, ready to be fitted many times on subsets of its rows."""

import inspect
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesnb.backend.arrays import Array
from bayesnb.data.guess import DROP
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import Labels, encode_labels, paired
from bayesnb.data.matrices import SparseTable
from bayesnb.data.schema import Schema
from bayesnb.data.table import Table
from bayesnb.errors import ConvergenceWarning, InputError, Notice
from bayesnb.estimators.base import announce
from bayesnb.estimators.calibrated import CalibratedNaiveBayes
from bayesnb.estimators.naive_bayes import NaiveBayes
from bayesnb.families.levels import as_objects
from bayesnb.inference.methods import METHODS
from bayesnb.model.model import Assumptions
from bayesnb.priors.options import by_class, check_choice

CALIBRATED = "calibrated"
ALL_METHODS = (*METHODS, CALIBRATED)


@dataclass(frozen=True)
class Trial:
    table: Table
    labels: Labels
    weight: Array | None
    usable: Array  # (row): whether it has a label and a weight
    unlabelled: Array  # the rows that a semi-supervised model adds to every training set
    schema: Schema
    options: dict[str, Any]

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any, options: dict[str, Any]) -> Self:
        known = [name for name in inspect.signature(NaiveBayes).parameters if name != "method"]
        for name in options:
            check_choice("An option", name, known)
        series, table = paired(as_table(X), y, sample_weight)
        labels, weight = encode_labels(series, is_whole=True), table.weight
        counts = np.ones(table.n_rows, dtype=bool) if weight is None else weight > 0
        usable, unlabelled = counts & (labels.outcome >= 0), np.flatnonzero(counts & (labels.outcome < 0))
        if len(np.unique(labels.outcome[usable])) < 2:
            raise InputError(f"A comparison needs rows of two classes or more, but y has only {list(labels.classes)}.")
        Assumptions.of(class_prior=options.get("class_prior")).require_classes(labels.classes)
        # Families are settled once, without the labels, so that every fold fits the same model.
        schema = Schema.settle(table if usable.all() else table.take(np.flatnonzero(usable)), options.get("features"))
        is_semi = options.get("semi_supervised", False)
        announce(schema.notice(), 0 if is_semi else len(unlabelled))
        return cls(table, labels, weight, usable, unlabelled if is_semi else unlabelled[:0], schema, options)

    def weights(self, rows: Array) -> Array:
        return np.ones(len(rows)) if self.weight is None else self.weight[rows]

    def estimator(self, method: str) -> Any:
        options, features = self.options, self.options.get("features")
        is_partial = features is None or isinstance(features, dict)
        if method == CALIBRATED:
            accepted = inspect.signature(CalibratedNaiveBayes).parameters
            options = {name: value for name, value in options.items() if name in accepted}
            # It chooses each number's family itself, so only what was left out is fixed for it.
            dropped = {column: DROP for column, guess in self.schema.remarks.items() if guess.family == DROP}
            if dropped and is_partial:
                options["features"] = dropped | (features or {})
            return CalibratedNaiveBayes(**options)
        if is_partial and not isinstance(self.table, SparseTable):
            options = options | {"features": self.schema.families}
        return NaiveBayes(method, **options)

    def fit(self, estimator: Any, rows: Array) -> Any:
        if (prior := self.options.get("class_prior")) is not None:
            present = [self.labels.classes[index] for index in np.unique(self.labels.outcome[rows])]
            shares = np.array(by_class("class_prior", prior, present))
            estimator.class_prior = dict(zip(present, shares / shares.sum(), strict=True))
        rows = np.concatenate([rows, self.unlabelled])
        y = pd.Categorical.from_codes(self.labels.outcome[rows], pd.Index(as_objects(self.labels.classes)))
        return estimator.fit(self.table.take(rows), y, None if self.weight is None else self.weight[rows])

    def log_proba(self, estimator: Any, rows: Array) -> Array:
        """Among all the classes, of which a training set may lack some."""
        place = {label: index for index, label in enumerate(self.labels.classes)}
        result = np.full((len(rows), len(place)), -np.inf)
        known = [place[label] for label in estimator._state.predictor.classes]
        result[:, known] = estimator.predict_log_proba(self.table.take(rows))
        return result


def chosen_methods(methods: Sequence[str] | str) -> list[str]:
    chosen = list(dict.fromkeys([methods] if isinstance(methods, str) else methods))
    for method in chosen:
        check_choice("A method", method, ALL_METHODS)
    return chosen


@contextmanager
def quietly() -> Iterator[list[str]]:
    """Gather what the fits warn of, each kind once, less what a comparison says in its own way."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", Notice)
        warnings.simplefilter("always", ConvergenceWarning)
        warnings.filterwarnings("ignore", "Left out |Read |The labels |NUTS has not|The least populated class")
        yield notes
    by_kind = {re.sub(r"[\d,]", "", str(warning.message)): warning.message for warning in reversed(caught)}
    notes += [f"In some folds: {message}" for message in reversed(by_kind.values())]
