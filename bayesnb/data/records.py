"""Rows given as mappings. A key that a row lacks is a gap, unless rows list only the things that they have."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesnb.data.foreign import encode_strings
from bayesnb.data.frames import FrameTable
from bayesnb.data.matrices import SparseTable
from bayesnb.data.table import Table
from bayesnb.encoding.source import Column

type Records = Sequence[Mapping[Column, Any]]
# For each key, the rows that have it and their values.
type Entries = dict[Column, dict[int, Any]]


def as_records(X: Any) -> Records | None:
    if isinstance(X, Mapping):
        return [X] if all(map(pd.api.types.is_scalar, X.values())) else None
    is_list = isinstance(X, list | tuple) or (isinstance(X, pd.Series | np.ndarray) and X.ndim == 1)
    return X if is_list and len(X) and all(isinstance(row, Mapping) for row in X) else None


def from_records(records: Records, columns: Sequence[Column] | None = None, implied: Collection[Column] = ()) -> Table:
    """A table of all the keys, or of a fitted model's `columns`. In those of `implied`, an absent key is zero."""
    entries: Entries = defaultdict(dict)
    for row, record in enumerate(records):
        for key, value in record.items():
            entries[key][row] = value
    if columns is None:
        encode_strings(entries)
        columns, implied = tuple(entries), _implied_by_absence(records, entries)
    index = records.index if isinstance(records, pd.Series) else pd.RangeIndex(len(records))
    is_bag = 0 < len(implied) == len(columns) and all(_are_numbers(cells.values()) for cells in entries.values())
    table = _sparse(entries, columns, index) if is_bag else _frame(entries, columns, implied, index)
    table.implied = frozenset(implied)
    return table


def _are_numbers(values: Collection[Any]) -> bool:
    return all(isinstance(value, int | float | np.number | np.bool_) for value in values)


def _implied_by_absence(records: Records, entries: Entries) -> Collection[Column]:
    """Every key of bags of words. Among other findings, those that are only ever stated to be true."""
    values = [value for cells in entries.values() for value in cells.values()]
    filled = len(values) / max(len(records) * len(entries), 1)
    if filled < 1 and _are_numbers(values) and all(value >= 1 and value % 1 == 0 for value in values):  # noqa: SIM102
        if filled < 0.5 or max(values) == 1 or all(isinstance(record, Counter) for record in records):
            return entries.keys()
    return {
        key
        for key, cells in entries.items()
        if len(cells) < len(records) and _are_numbers(cells.values()) and set(cells.values()) == {1}
    }


def _sparse(entries: Entries, columns: Sequence[Column], index: pd.Index) -> Table:
    by_column = [entries.get(column, {}) for column in columns]
    rows = np.fromiter((row for cells in by_column for row in cells), np.intp)
    values = np.fromiter((value for cells in by_column for value in cells.values()), float)
    matrix = sparse.csc_array((values, rows, np.cumsum([0, *map(len, by_column)])), (len(index), len(columns)))
    return SparseTable(matrix.tocsr(), columns, index, named=True)


def _frame(entries: Entries, columns: Sequence[Column], implied: Collection[Column], index: pd.Index) -> Table:
    def cells(column: Column) -> list[Any]:
        given, otherwise = entries.get(column, {}), False if column in implied else np.nan
        return [given.get(row, otherwise) for row in range(len(index))]

    return FrameTable(pd.DataFrame(dict(enumerate(map(cells, columns))), index), columns, index, named=True)
