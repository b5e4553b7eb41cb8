"""Arithmetic on the stored entries of sparse CSR arrays."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from bayesnb.backend.arrays import Array, namespace, next_power_of_two, pad_rows
from bayesnb.backend.deferred import jax, jnp

type Sparse = sparse.csr_array


def row_of_entry(cells: Sparse) -> Array:
    return np.repeat(np.arange(cells.shape[0]), np.diff(cells.indptr))


def row_range(cells: Sparse, rows: slice) -> Sparse:
    """A slice of rows that shares its entries with the whole, where SciPy's own slicing would copy them."""
    offsets = cells.indptr[rows.start : rows.stop + 1]
    view = sparse.csr_array((len(offsets) - 1, cells.shape[1]), dtype=cells.dtype)
    entries = slice(offsets[0], offsets[-1])
    view.data, view.indices, view.indptr = cells.data[entries], cells.indices[entries], offsets - offsets[0]
    return view


def with_values(cells: Sparse, values: Array) -> Sparse:
    """A new array with these values in place of the stored ones, and no stored zeros."""
    result = sparse.csr_array((values, cells.indices, cells.indptr), cells.shape, dtype=float, copy=True)
    result.eliminate_zeros()
    return result


def row_sums(cells: Sparse, values: Array) -> Array:
    """From (entry, ...) to (row, ...)."""
    shape = (cells.shape[0], cells.nnz)
    return sparse.csr_array((np.ones(cells.nnz), np.arange(cells.nnz), cells.indptr), shape) @ values


def indicators(place: Array, n_slots: int) -> Any:
    """The matrix (row, slot) with a 1 at each of a row's places (row, k). It has `@` and `T @`."""
    if namespace(place) is not np:
        return _Indicators(place, n_slots)
    offsets = np.arange(0, place.size + 1, place.shape[1], dtype=place.dtype)
    return sparse.csr_array((np.ones(place.size, np.float32), place.ravel(), offsets), (len(place), n_slots))


class _Indicators(NamedTuple):
    place: Array
    n_slots: int
    is_transposed: bool = False

    @property
    def T(self) -> Self:
        return self._replace(is_transposed=not self.is_transposed)

    def __matmul__(self, values: Array) -> Any:
        if not self.is_transposed:
            return jnp.asarray(values)[self.place].sum(axis=1)
        return jnp.zeros((self.n_slots, *values.shape[1:]), values.dtype).at[self.place].add(values[:, None])


class Entries(NamedTuple):
    """A sparse array that JAX can multiply by a table, padded so that similar sizes share a compilation."""

    row: Array
    column: Array
    value: Array
    rows: Array  # only its length matters, which JAX must know when it compiles

    @classmethod
    def of(cls, cells: Sparse, n_rows: int | None = None) -> Self:
        length = next_power_of_two(cells.nnz)
        row, column, value = (pad_rows(part, length) for part in (row_of_entry(cells), cells.indices, cells.data))
        return cls(row, column, value, np.zeros(n_rows or cells.shape[0], dtype=bool))

    def __matmul__(self, table: Array) -> "jax.Array":
        products = self.value[:, None] * jnp.asarray(table)[self.column]
        return jax.ops.segment_sum(products, self.row, len(self.rows))
