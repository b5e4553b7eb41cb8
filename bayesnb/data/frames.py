"""pandas tables, with columns of any type."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesnb.backend.arrays import Array
from bayesnb.data.foreign import STR
from bayesnb.data.table import Table
from bayesnb.encoding.source import Reader

# Beyond this many columns pandas converts a slice of rows sooner than a loop over the columns does.
_WIDE = 100


def holds_numbers(dtype: Any) -> bool:
    return dtype.kind in "biuf"


def parse_numbers(distinct: pd.Index) -> Array:
    """Each value as a float, and NaN if it is not a number."""
    if distinct.dtype.kind in "mMc":
        return np.full(len(distinct), np.nan)
    values = distinct if distinct.dtype == STR else distinct.astype(object)
    parsed = pd.to_numeric(values, errors="coerce")
    return np.full(len(distinct), np.nan) if parsed.dtype.kind == "c" else parsed.to_numpy(float, na_value=np.nan)


class FrameTable(Table):
    data: pd.DataFrame

    @cached_property
    def _labels(self) -> list[Any]:
        return self.data.columns.tolist()

    @cached_property
    def dtypes(self) -> list[Any]:
        return self.data.dtypes.tolist()

    @cached_property
    def _series(self) -> dict[int, pd.Series]:
        return {}

    def series(self, position: int) -> pd.Series:
        if position not in self._series:
            self._series[position] = self.data[self._labels[position]]
        return self._series[position]

    def _rows(self, rows: Array | slice) -> pd.DataFrame:
        return self.data.iloc[rows]

    def is_declared(self, position: int) -> bool:
        return isinstance(self.dtypes[position], pd.CategoricalDtype)

    def is_ordered(self, position: int) -> bool:
        return self.is_declared(position) and self.dtypes[position].ordered

    def floats(self, positions: Sequence[int]) -> Reader:
        if len(positions) > _WIDE and all(map(holds_numbers, {self.dtypes[position] for position in positions})):
            chosen = np.asarray(positions)
            return lambda rows: self.data.iloc[rows].take(chosen, axis=1).to_numpy(float, na_value=np.nan)
        columns = [self._column_of_floats(position) for position in positions]

        def read(rows: slice) -> Array:
            x = np.empty((rows.stop - rows.start, len(columns)), order="F")
            for j, column in enumerate(columns):
                x[:, j] = column(rows)
            return x

        return read

    def _column_of_floats(self, position: int) -> Reader:
        series = self.series(position)
        if holds_numbers(series.dtype):
            if isinstance(series.dtype, np.dtype):
                return series.to_numpy().__getitem__
            return lambda rows: series.array[rows].to_numpy(float, na_value=np.nan)
        codes, distinct = self.factorised(position)
        numbers = np.append(np.nan, parse_numbers(distinct))
        is_word = np.append(False, np.isnan(numbers[1:]))
        if is_word.any() and is_word[codes].any():
            self.refuse_word(position, int(np.argmax(is_word[codes])))
        return lambda rows: numbers[codes[rows]]

    def refuse_word(self, position: int, row: int) -> None:
        column = self.columns[position]
        self.refuse(
            column,
            row,
            self.series(position).iloc[row],
            "The column is read as numbers. Correct that value, or make it NaN if it is unknown, "
            f"or fit with features={{{column!r}: 'categorical'}}.",
        )
