"""Dense and sparse matrices of numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesnb.backend.arrays import Array
from bayesnb.backend.sparse import row_range
from bayesnb.backend.threads import CACHE_CELLS, in_threads, row_blocks, workers_for
from bayesnb.data.table import Table
from bayesnb.encoding.source import Coded, Column, Reader, Support

# Integers are their own codes, and need no hashing, while their range times the columns is within this.
_NARROW_RANGE = 2**18


def _columns_of(matrix: Any, positions: Sequence[int]) -> Any:
    return matrix if positions == range(matrix.shape[1]) else matrix[:, positions]


class ArrayTable(Table):
    data: np.ndarray

    def series(self, position: int) -> pd.Series:
        column = self.data[:, position]
        return pd.Series(column.astype(float) if column.dtype.kind == "f" else column, copy=False)

    def _rows(self, rows: Array | slice) -> np.ndarray:
        return self.data[rows]

    def floats(self, positions: Sequence[int]) -> Reader:
        if positions == range(len(self.columns)):
            return lambda rows: self.data[rows].astype(float, copy=False)
        chosen = np.asarray(positions, np.intp)
        return lambda rows: self.data[rows].take(chosen, axis=1).astype(float, copy=False)

    def levels(self, columns: Sequence[Column]) -> Coded:
        if self.data.dtype.kind not in "iu":
            return super().levels(columns)
        positions, workers = self.positions(columns), workers_for(self.n_rows * len(columns))
        chunks = row_blocks(self.n_rows, len(columns), 2 * CACHE_CELLS)

        def extremes(rows: slice) -> tuple[int, int]:
            x = _columns_of(self.data[rows], positions)
            return int(x.min()), int(x.max())

        lows, highs = zip(*in_threads(extremes, chunks, workers=workers), strict=True)
        low, span = min(lows), max(highs) - min(lows) + 2
        if span * len(columns) > _NARROW_RANGE:
            return super().levels(columns)
        codes = np.empty((len(columns), self.n_rows), np.min_scalar_type(span))
        in_use, offsets = np.zeros(len(columns) * span, dtype=bool), np.arange(len(columns)) * span

        def encode(rows: slice) -> None:
            # Narrowing first wraps around, which the subtraction undoes.
            narrow = _columns_of(self.data[rows], positions).astype(codes.dtype)
            codes[:, rows] = (narrow - np.array(low).astype(codes.dtype) + 1).T
            # A column has nothing new to mark once every code in its range is in use.
            lowest, highest = (extreme(codes[:, rows], axis=1) + offsets for extreme in (np.min, np.max))
            unused = (~in_use).cumsum()
            is_open = unused[highest] > unused[lowest - 1]
            in_use[(codes[is_open, rows] + offsets[is_open, None]).ravel()] = True

        in_threads(encode, chunks, workers=workers)
        used = map(np.flatnonzero, in_use.reshape(len(columns), span))
        values = [dict(zip(own.tolist(), (own.astype(object) + (low - 1)).tolist(), strict=True)) for own in used]
        return Coded(lambda rows: codes[:, rows], values, [False] * len(columns))


class SparseTable(Table):
    """`data` is in canonical CSR form. Only a family of plain numbers makes rows dense, a chunk at a time."""

    def series(self, position: int) -> pd.Series:
        return pd.Series(self.data[:, [position]].toarray()[:, 0])

    def _rows(self, rows: Array | slice) -> Any:
        return self.data[rows]

    def floats(self, positions: Sequence[int]) -> Reader:
        return lambda rows: _columns_of(row_range(self.data, rows), positions).toarray().astype(float, copy=False)

    def counts(self, columns: Sequence[Column], support: Support) -> Reader:
        positions = self.positions(columns)

        def read(rows: slice) -> Any:
            cells = _columns_of(row_range(self.data, rows), positions)
            cells.data = cells.data.astype(float, copy=False)

            def locate(entry: int) -> tuple[Column, int]:
                return columns[cells.indices[entry]], rows.start + np.searchsorted(cells.indptr, entry, "right") - 1

            self._check(cells.data, support, locate)
            return cells

        return read
