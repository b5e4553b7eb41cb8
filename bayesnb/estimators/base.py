"""What both estimators share: the fitted state, and predictions from it."""

import copy
import functools
import os
from abc import abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from bayesnb.analysis.names import Namer
from bayesnb.backend.deferred import is_of_jax
from bayesnb.backend.device import Device
from bayesnb.data.costs import read_costs
from bayesnb.data.inputs import is_partitioned
from bayesnb.data.labels import Conventions, Labelled, label_array, labels_at, require_comparable
from bayesnb.data.table import Table
from bayesnb.data.weights import Weighting
from bayesnb.errors import InputError, announce, listed
from bayesnb.estimators.decisions import DecisionMixin
from bayesnb.estimators.per_row import PerRowMixin
from bayesnb.families import Family
from bayesnb.fitted import Fitted
from bayesnb.inference.nuts import Sampler
from bayesnb.inference.predictor import Predictor, in_blocks, probabilities
from bayesnb.priors.options import check_number, check_whole
from bayesnb.training import Recipe

# Levels and words are encoded for a whole table at once. A longer one goes piece by piece to bound the memory.
_ENCODED_AT_ONCE = 2**21


class Classifier[P: Predictor](PerRowMixin, DecisionMixin, ClassifierMixin, BaseEstimator):
    _fitted: Fitted[P]
    weights: Weighting | None
    draws: int
    chains: int
    warmup: int | None
    target_accept: float | None
    device: Any
    random_state: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _portable(self) -> Self:
        """One of JAX's own devices can be neither copied nor saved, but a `Device` can stand for it."""
        if not is_of_jax(self.device, "Device"):
            return self
        twin = object.__new__(type(self))
        twin.__dict__ = vars(self) | {"device": Device.of(self.device)}
        return twin

    def __sklearn_clone__(self) -> Self:
        return BaseEstimator.__sklearn_clone__(self._portable())

    def __getstate__(self) -> dict[str, Any]:
        return BaseEstimator.__getstate__(self._portable())

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    @property
    def _state(self) -> Fitted[P]:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit(X, y) first.")
        return self._fitted

    @property
    def classes_(self) -> np.ndarray:
        return label_array(self._state.predictor.classes, self._state.label_dtype)

    @property
    def features_(self) -> dict[Hashable, Family | str]:
        """Each column's family, in a form that `features=` accepts."""
        return dict(self._state.schema.families)

    @property
    def n_features_in_(self) -> int:
        return len(self._state.schema.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        schema = self._state.schema
        if not schema.named or not all(isinstance(column, str) for column in schema.columns):
            raise AttributeError("The model was not fitted on a table whose column names are all strings.")
        return np.array(schema.columns, dtype=object)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone. A row of weight zero is left out."""
        self._fitted = self._train(self._recipe(), X, y, sample_weight)
        return self

    @abstractmethod
    def _recipe(self) -> Recipe: ...

    @abstractmethod
    def _train(self, recipe: Recipe, X: Any, y: Any, sample_weight: Any) -> Fitted[P]: ...

    def predict_joint_log_proba(self, X: Any) -> np.ndarray:
        """The log scores (row, class) whose softmax is `predict_proba`."""
        return self._predict(X, in_blocks)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`, which stays finite where that would round to zero."""
        return self._predict(X, functools.partial(probabilities, log=True))

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class (row, class), in the order of `classes_`. A Dask X gives a Dask frame."""
        return self._predict(X, probabilities)

    def predict(self, X: Any, costs: Any = None) -> np.ndarray:
        """The most probable label, or with `costs` the label or action of least expected cost.

        `costs` maps a true label, or a (true, predicted) pair, to what that mistake costs; other mistakes
        cost 1. A matrix or DataFrame with a row for each true class works too. A pair may name a further action,
        such as "refer", and a cost may be a number for each row.
        """
        classes, labels = self.classes_, self._state.predictor.classes
        if is_partitioned(X):
            actions = classes if costs is None else read_costs(costs, labels, None).names(classes)
            return self._lazily(X, "predict", pd.Series(actions)[:0], costs)
        if costs is None:
            return labels_at(classes, self.predict_proba(X).argmax(axis=1))
        table = self._read(X)[1]
        given = read_costs(costs, labels, table.index)
        return given.names(classes)[given.expected(self.predict_proba(table)).argmin(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, on the rows that have a label."""
        table, classes = self._state.schema.read(X, type(self).__name__), self._state.predictor.classes
        # Both kinds of weight give the same average.
        conventions = self._conventions(fitted=True)._replace(weights="counts")
        rows = Labelled.of(table, y, sample_weight, conventions).with_labels()
        rows.require_labels()
        require_comparable(classes, rows.labels.classes)
        outcome, doubts = rows.outcome_among(classes), self._state.familiar.doubts(table)
        if (outcome < 0).any():
            unseen = [label for label in rows.labels.classes if label not in classes]
            doubts.append(
                f"y has {listed(unseen, 4)}, which the model never saw, so {np.count_nonzero(outcome < 0):,} rows "
                f"count as wrong. It knows {listed(classes)}."
            )
        announce(doubts)
        return float(np.average(self.predict_proba(rows.table).argmax(axis=1) == outcome, weights=rows.table.weight))

    def _predict(self, X: Any, finish: Callable[..., np.ndarray]) -> np.ndarray:
        if is_partitioned(X):
            return self._lazily(X, "_predict", pd.DataFrame(columns=self._class_names(), dtype=float), finish)
        predictor, table = self._read(X, on_device=True)
        table = table.placed(predictor.device, predictor.width * len(predictor.classes))
        if table.n_rows <= _ENCODED_AT_ONCE or table.executor.home is not None:
            return table.as_given(finish(predictor, table, predictor.log_joint(table)))

        def joint(rows: slice) -> np.ndarray:
            return predictor.log_joint(table.take(rows))(slice(0, rows.stop - rows.start))

        return finish(predictor, table, joint)

    def _class_names(self) -> list[str]:
        """Parquet takes only strings as the names of columns."""
        return list(map(Namer(), map(str, self._state.predictor.classes)))

    def _lazily(self, X: Any, method: str, empty: pd.DataFrame | pd.Series, argument: Any) -> Any:
        from bayesnb.distributed import by_partition

        # A later fit must not change a result that has yet to be computed.
        frozen = getattr(copy.copy(self), method)
        return by_partition(lambda part: frozen(part, argument), X, empty)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that `bayesnb.load` opens. A failed write leaves an earlier file whole."""
        from bayesnb.storage import Saved, write

        write(path, Saved(type(self).__name__, self._portable().get_params(deep=False), self._state))

    def _read(self, X: Any, *, on_device: bool = False) -> tuple[P, Table]:
        """A `Table` comes from within the package, where its doubts have been told already."""
        fitted = self._state
        table = fitted.schema.read(X, type(self).__name__, fitted.predictor.device if on_device else None)
        if not isinstance(X, Table):
            announce(fitted.familiar.doubts(table))
        return fitted.predictor, table

    def _conventions(self, *, fitted: bool = False) -> Conventions:
        return Conventions(self.weights)

    def _sampler(self) -> Sampler:
        check_whole("draws", self.draws, 8)
        check_whole("chains", self.chains, 1, 1024)
        if self.warmup is not None:
            check_whole("warmup", self.warmup, 0)
        if self.target_accept is not None:
            check_number("target_accept", self.target_accept)
            if self.target_accept >= 1:
                raise InputError(f"target_accept must lie between 0 and 1, not {self.target_accept!r}.")
        seed, device = as_seed(self.random_state), Device.named(self.device)
        return Sampler(self.draws, self.chains, self.warmup, self.target_accept, seed, device)


def as_seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    check_whole("random_state", random_state, 0)
    return int(random_state)
