"""Arithmetic on the stored entries of sparse CSR arrays."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from bayesnb.backend.arrays import Array, next_power_of_two, pad_rows
from bayesnb.backend.deferred import jax, jnp
from bayesnb.families.source import Membership


def row_of_entry(cells: Any) -> Array:
    return np.repeat(np.arange(cells.shape[0]), np.diff(cells.indptr))


def row_range(cells: Any, rows: slice) -> Any:
    """A slice of rows that shares its entries with the whole, where SciPy's own slicing would copy them."""
    offsets = cells.indptr[rows.start : rows.stop + 1]
    view = sparse.csr_array((len(offsets) - 1, cells.shape[1]), dtype=cells.dtype)
    entries = slice(offsets[0], offsets[-1])
    view.data, view.indices, view.indptr = cells.data[entries], cells.indices[entries], offsets - offsets[0]
    return view


def with_values(cells: Any, values: Array) -> Any:
    """A new array with these values in place of the stored ones, and no stored zeros."""
    result = sparse.csr_array((values, cells.indices, cells.indptr), cells.shape, dtype=float, copy=True)
    result.eliminate_zeros()
    return result


def row_sums(cells: Any, values: Array) -> Array:
    """From (entry, ...) to (row, ...)."""
    shape = (cells.shape[0], cells.nnz)
    return sparse.csr_array((np.ones(cells.nnz), np.arange(cells.nnz), cells.indptr), shape) @ values


def class_totals(cells: Any, membership: Membership) -> Array:
    """The dense (class, column) sums, in one scatter whose cost does not grow with the classes."""
    lengths = np.diff(cells.indptr)
    values = cells.data if membership.weight is None else cells.data * np.repeat(membership.weight, lengths)
    outcome = np.repeat(membership.outcome.astype(cells.indices.dtype), lengths)
    return sparse.coo_array((values, (outcome, cells.indices)), (membership.n_classes, cells.shape[1])).toarray()


class Entries(NamedTuple):
    """A sparse array that JAX can multiply by a table, padded so that similar sizes share a compilation."""

    row: Array
    column: Array
    value: Array
    rows: Array  # only its length matters, which JAX must know when it compiles

    @classmethod
    def of(cls, cells: Any, n_rows: int | None = None) -> Self:
        length = next_power_of_two(cells.nnz)
        row, column, value = (pad_rows(part, length) for part in (row_of_entry(cells), cells.indices, cells.data))
        return cls(row, column, value, np.zeros(n_rows or cells.shape[0], dtype=bool))

    def __matmul__(self, table: Array) -> Array:
        products = self.value[:, None] * jnp.asarray(table)[self.column]
        return jax.ops.segment_sum(products, self.row, len(self.rows))
