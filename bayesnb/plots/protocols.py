"""What the plots need of the objects that the layers above hand them."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from bayesnb.data.labels import Labelled
from bayesnb.data.schema import Schema
from bayesnb.data.table import Table
from bayesnb.errors import InputError, UnavailableError
from bayesnb.inference.fit import Fit


class Estimator(Protocol):
    @property
    def _state(self) -> Any: ...

    @property
    def _class_sizes(self) -> np.ndarray: ...

    def _read(self, X: Any) -> tuple[Any, Table]: ...

    def _labelled(self, X: Any, y: Any, sample_weight: Any) -> Labelled: ...


@runtime_checkable
class Comparison(Protocol):
    @property
    def table(self) -> pd.DataFrame: ...

    @property
    def predictions(self) -> Mapping[str, np.ndarray]: ...

    @property
    def outcome(self) -> np.ndarray: ...

    @property
    def weight(self) -> np.ndarray: ...

    @property
    def observations(self) -> np.ndarray: ...

    @property
    def classes(self) -> np.ndarray: ...


def generative_fit(model: Estimator) -> tuple[Fit, Schema]:
    schema, predictor = model._state.schema, model._state.predictor
    if not isinstance(predictor, Fit):
        raise UnavailableError(
            f"This plot shows the generative model, which a {type(model).__name__} is not. Pass a NaiveBayes."
        )
    return predictor, schema


def require_table(table: Any, columns: list[str], source: str) -> None:
    if not isinstance(table, pd.DataFrame) or not set(columns) <= set(table.columns):
        raise InputError(f"This plot takes the table that {source} returns, not this {type(table).__name__}.")
