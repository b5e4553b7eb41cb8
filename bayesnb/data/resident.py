"""A JAX array, whose rows stay on their devices. Only summaries and small samples come to the host."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesnb.backend import resident
from bayesnb.backend.arrays import Array
from bayesnb.backend.deferred import jnp
from bayesnb.backend.device import Device
from bayesnb.backend.executor import Executor
from bayesnb.backend.kernels import kernel
from bayesnb.backend.sparse import Entries
from bayesnb.data.matrices import ArrayTable
from bayesnb.data.table import Table
from bayesnb.encoding.source import Column, Reader, Support


class ResidentTable(Table):
    @classmethod
    def of(cls, array: Any, device: Device) -> Table | None:
        """None if it is no matrix of numbers, or if the user has asked for another device."""
        if array.ndim != 2 or not array.size or jnp.iscomplexobj(array):
            return None
        array = resident.in_whole_rows(array)
        executor = Executor.at(array, device.dtype)
        if device.kind not in (None, executor.device.kind) or device.index not in (None, executor.device.index):
            return None
        if array.dtype.kind not in "biu" and array.itemsize < 4:
            array = resident.by_shard(lambda part: part.astype(np.float32), array)
        return cls(array, range(array.shape[1]), pd.RangeIndex(len(array)), named=False).on(
            executor._replace(home=array)
        )

    def placed(self, device: Device, operations: float) -> Self:
        return self

    def as_given(self, result: Array) -> Array:
        """Float64 is of use only to someone who has switched it on."""
        with self.executor.scope():
            return result if self.data.itemsize == 8 else result.astype(np.float32)

    def _executor_of(self, part: Self) -> Executor:
        return Executor.at(part.data, self.executor.device.dtype)

    def _rows(self, rows: Array | slice) -> Any:
        with self.executor.scope():
            return resident.rows_of(self.data, rows)

    def sample(self, rows: Array) -> Table:
        table = ArrayTable(np.asarray(self._rows(rows)), self.columns, self.index[rows], named=False)
        return table.weighted(None if self.weight is None else self.weight[rows], is_sampled=self.is_sampled)

    def series(self, position: int) -> pd.Series:
        return pd.Series(np.asarray(self._column(position)))

    def _column(self, position: int) -> Any:
        with self.executor.scope():
            return resident.by_shard(lambda part: part[:, position], self.data)

    def floats(self, positions: Sequence[int]) -> Reader:
        chosen = None if positions == range(len(self.columns)) else np.asarray(positions)
        return lambda rows: _as_floats(resident.rows_of(self.data, rows), chosen)

    def counts(self, columns: Sequence[Column], support: Support) -> Reader:
        numbers = self.numbers(columns, support)
        return lambda rows: Entries.of_dense(numbers(rows))

    def holds_text(self, column: Column) -> bool:
        return False

    def factorised(self, position: int) -> tuple[Array, pd.Index]:
        if position not in self._factorised:
            column = self._column(position)
            with self.executor.scope():
                values = resident.distinct(column)
                codes = resident.by_shard(functools.partial(_codes, values=values), column)
            self._factorised[position] = codes, pd.Index(values.astype(float) if values.dtype.kind == "f" else values)
        return self._factorised[position]

    def _stacked(self, codes: Sequence[Array]) -> Reader:
        return lambda rows: jnp.stack([resident.rows_of(own, rows) for own in codes])


@kernel
def _as_floats(rows: Any, columns: Array | None) -> Any:
    return (rows if columns is None else rows[:, columns]).astype(float)


@kernel
def _codes(column: Any, values: Array) -> Any:
    return (resident.places(column, values) + 1).astype(np.min_scalar_type(len(values)))
