"""A user's table, ready to be fitted many times on subsets of its rows."""

import inspect
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesnb.backend.arrays import Array, Scores
from bayesnb.calibration.pieces import group_codes
from bayesnb.comparison.folds import Part
from bayesnb.conjugate.factor import Name
from bayesnb.data.guess import DROP
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import Conventions, Labelled
from bayesnb.data.matrices import SparseTable
from bayesnb.data.schema import Schema
from bayesnb.encoding.order import as_objects, places
from bayesnb.errors import ConvergenceWarning, InputError, Notice, announce
from bayesnb.estimators.base import Classifier
from bayesnb.estimators.calibrated import CalibratedNaiveBayes
from bayesnb.estimators.naive_bayes import NaiveBayes
from bayesnb.inference.methods import METHODS
from bayesnb.inference.predictor import Predictor, probabilities
from bayesnb.model.assumptions import Assumptions
from bayesnb.model.groups import remarks_on_groups
from bayesnb.model.joint import Joint
from bayesnb.priors.options import by_class, check_choice

CALIBRATED = "calibrated"
ALL_METHODS = (*METHODS, CALIBRATED)
USUAL_METHODS = tuple(method for method in ALL_METHODS if method != "svi")
_PLAIN_OPTIONS, _CALIBRATED_OPTIONS = (
    inspect.signature(kind).parameters for kind in (NaiveBayes, CalibratedNaiveBayes)
)


@dataclass(frozen=True)
class Experiment:
    rows: Labelled  # all of the user's, of which those of weight zero have no label
    schema: Schema
    options: dict[str, Any]
    group: Array | None = None

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any, options: dict[str, Any], groups: Any = None) -> Self:
        known = [name for name in {**_PLAIN_OPTIONS, **_CALIBRATED_OPTIONS} if name != "method"]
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
        schema = Schema.settle(rows.with_labels().table, options.get("features"), options.get("pool_by"))
        options = options | {"weights": "sampling" if rows.table.is_sampled else "counts"}
        experiment = cls(rows, schema, options, None if groups is None else group_codes(groups, rows.table))
        announce(
            [*rows.assumed, *schema.notice(), *experiment._remarks_on_groups()],
            0 if conventions.semi_supervised else len(experiment.unlabelled.rows),
        )
        return experiment

    def _remarks_on_groups(self) -> list[str]:
        if (column := self.schema.pool_by) is None:
            return []
        table = self.rows.with_labels().table
        n_rows = table.n_rows if table.copies is None else table.copies.sum()
        return remarks_on_groups(column, set(table.levels([column]).values[0].values()), n_rows, is_whole=True)

    @property
    def labelled(self) -> Part:
        return Part.of(self.rows.membership().copies * (self.rows.labels.outcome >= 0))

    @cached_property
    def unlabelled(self) -> Part:
        return Part.of(self.rows.membership().copies * (self.rows.labels.outcome < 0))

    def estimator(self, method: str) -> Classifier:
        accepted, features = (
            _CALIBRATED_OPTIONS if method == CALIBRATED else _PLAIN_OPTIONS,
            self.options.get("features"),
        )
        options = {name: value for name, value in self.options.items() if name in accepted}
        is_partial = features is None or isinstance(features, dict)
        if method == CALIBRATED:
            # It reads a column otherwise if its family is named, so only what was left out is fixed for it.
            dropped = {column: DROP for column, guess in self.schema.remarks.items() if guess.family == DROP}
            if dropped and is_partial:
                options["features"] = dropped | (features or {})
            return CalibratedNaiveBayes(**options)
        if (is_partial or self.schema.pool_by is not None) and not isinstance(self.rows.table, SparseTable):
            options = options | {"features": self.schema.families}
        return NaiveBayes(method, **options)

    def counted(self, part: Part) -> Joint:
        """The model of these rows, before any costly inference."""
        estimator = self.estimator("mle").set_params(pool_by=None)
        return self.fit(estimator, part).joint

    def fit(self, estimator: Classifier, part: Part, padding: Mapping[Name, int] | None = None) -> Any:
        """The predictor. What a fit would assume or leave out has been told once already."""
        table, (classes, outcome, _), _ = self.rows
        recipe = estimator._recipe()
        recipe = recipe._replace(
            sampler=replace(recipe.sampler, padding=padding or {}, warns=False), tell=lambda *_: None, is_whole=False
        )
        if isinstance(prior := recipe.assumptions.class_prior, Mapping):
            present = [classes[index] for index in np.unique(outcome[part.rows])]
            class_prior = dict(zip(present, by_class("class_prior", prior, present), strict=True))
            recipe = recipe._replace(assumptions=recipe.assumptions._replace(class_prior=class_prior))
        if recipe.conventions.semi_supervised:
            part = Part(*map(np.concatenate, zip(part, self.unlabelled, strict=True)))
        y = pd.Categorical.from_codes(outcome[part.rows], pd.Index(as_objects(classes)))
        rows = table.take(part.rows), y, None if table.weight is None else part.weight
        if isinstance(estimator, CalibratedNaiveBayes) and self.group is not None:
            return estimator._train(recipe, *rows, self.group[part.rows]).predictor
        return estimator._train(recipe, *rows).predictor

    def log_proba(self, predictor: Predictor, rows: Array) -> Scores:
        """Among all the classes, of which a training set may lack some."""
        classes, table = self.rows.labels.classes, self.rows.table.take(rows)
        result = np.full((len(rows), len(classes)), -np.inf)
        result[:, places(predictor.classes, classes)] = probabilities(
            predictor, table, predictor.log_joint(table), log=True
        )
        return result


def chosen_methods(methods: Sequence[str] | str) -> list[str]:
    chosen = list(dict.fromkeys([methods] if isinstance(methods, str) else methods))
    for method in chosen:
        check_choice("A method", method, ALL_METHODS)
    return chosen


@contextmanager
def quietly() -> Iterator[list[str]]:
    """Gather what the fits warn of, each class of warning once."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", Notice)
        warnings.simplefilter("always", ConvergenceWarning)
        yield notes
    first = {warning.category: warning.message for warning in reversed(caught)}
    notes += [f"In some folds: {message}" for message in reversed(first.values())]
