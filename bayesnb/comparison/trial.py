"""A user's table, ready to be fitted many times on subsets of its rows."""

import inspect
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesnb.backend.arrays import Array
from bayesnb.comparison.folds import Part
from bayesnb.data.guess import DROP
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import Conventions, Labelled
from bayesnb.data.matrices import SparseTable
from bayesnb.data.schema import Schema
from bayesnb.errors import ConvergenceWarning, InputError, Notice
from bayesnb.estimators.base import announce
from bayesnb.estimators.calibrated import CalibratedNaiveBayes
from bayesnb.estimators.naive_bayes import NaiveBayes
from bayesnb.families.levels import as_objects, places
from bayesnb.inference.methods import METHODS
from bayesnb.model.model import Assumptions
from bayesnb.priors.options import by_class, check_choice

CALIBRATED = "calibrated"
ALL_METHODS = (*METHODS, CALIBRATED)


@dataclass(frozen=True)
class Trial:
    rows: Labelled  # all of the user's, of which those of weight zero have no label
    schema: Schema
    options: dict[str, Any]

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any, options: dict[str, Any]) -> Self:
        known = [name for name in inspect.signature(NaiveBayes).parameters if name != "method"]
        for name in options:
            check_choice("An option", name, known)
        conventions = Conventions(options.get("weights"), options.get("semi_supervised", False))
        rows = Labelled.of(as_table(X), y, sample_weight, conventions, is_whole=True, keep_weightless=True)
        if len(rows.labels.classes) < 2:
            raise InputError(
                f"A comparison needs rows of two classes or more, but y has only {list(rows.labels.classes)}."
            )
        Assumptions.of(class_prior=options.get("class_prior")).require_classes(rows.labels.classes)
        # Families and the weights' meaning are settled once, so that every fold fits the same model.
        schema = Schema.settle(rows.with_labels().table, options.get("features"))
        trial = cls(rows, schema, options | {"weights": "sampling" if rows.table.is_sampled else "counts"})
        announce([*rows.assumed, *schema.notice()], 0 if conventions.semi_supervised else len(trial.unlabelled.rows))
        return trial

    @property
    def labelled(self) -> Part:
        return Part.of(self.rows.membership().copies * (self.rows.labels.outcome >= 0))

    @cached_property
    def unlabelled(self) -> Part:
        return Part.of(self.rows.membership().copies * (self.rows.labels.outcome < 0))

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
        if is_partial and not isinstance(self.rows.table, SparseTable):
            options = options | {"features": self.schema.families}
        return NaiveBayes(method, **options)

    def fit(self, estimator: Any, part: Part) -> Any:
        table, (classes, outcome, _), _ = self.rows
        if isinstance(prior := self.options.get("class_prior"), Mapping):
            present = [classes[index] for index in np.unique(outcome[part.rows])]
            shares = np.array(by_class("class_prior", prior, present))
            estimator.class_prior = dict(zip(present, shares / shares.sum(), strict=True))
        if self.options.get("semi_supervised"):
            part = Part(*map(np.concatenate, zip(part, self.unlabelled, strict=True)))
        y = pd.Categorical.from_codes(outcome[part.rows], pd.Index(as_objects(classes)))
        return estimator.fit(table.take(part.rows), y, None if table.weight is None else part.weight)

    def log_proba(self, estimator: Any, rows: Array) -> Array:
        """Among all the classes, of which a training set may lack some."""
        classes = self.rows.labels.classes
        result = np.full((len(rows), len(classes)), -np.inf)
        known = places(estimator._state.predictor.classes, classes)
        result[:, known] = estimator.predict_log_proba(self.rows.table.take(rows))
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
