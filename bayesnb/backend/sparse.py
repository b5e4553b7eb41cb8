"""Arithmetic on the stored entries of sparse CSR arrays."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from bayesnb.backend.arrays import Array, namespace, next_power_of_two, pad_rows
from bayesnb.backend.deferred import is_of_jax, jax, jnp
from bayesnb.backend.kernels import kernel
from bayesnb.backend.resident import fetched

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
    if isinstance(cells, Entries):
        return cells._replace(data=values.astype(cells.data.dtype))
    result = sparse.csr_array((values, cells.indices, cells.indptr), cells.shape, dtype=float, copy=True)
    result.eliminate_zeros()
    return result


def row_totals(cells: Sparse) -> Array:
    """`cells.sum(axis=1)`, which SciPy takes several times as long over."""
    totals, filled = np.zeros(cells.shape[0]), np.flatnonzero(np.diff(cells.indptr))
    totals[filled] = np.add.reduceat(cells.data, cells.indptr[filled])
    return totals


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
    """A sparse array for JAX, padded with zeros so that similar sizes share a compilation."""

    data: Array
    row: Array
    indices: Array
    extent: Array  # (row, column, 0): it holds nothing but the shape, which JAX must know when it compiles

    @classmethod
    def of(cls, cells: Sparse) -> Self:
        length = next_power_of_two(cells.nnz)
        data, row, indices = (pad_rows(part, length) for part in (cells.data, row_of_entry(cells), cells.indices))
        return cls(data, row, indices, np.zeros((*cells.shape, 0)))

    @classmethod
    def of_dense(cls, cells: Array) -> Self:
        data, row, column = _stored(cells, next_power_of_two(int((cells != 0).sum())))
        return cls(data, row, column, np.zeros((*cells.shape, 0)))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.extent.shape[:2]

    def with_rows(self, n_rows: int) -> Self:
        return self._replace(extent=np.zeros((n_rows, self.shape[1], 0)))

    def row_sums(self, values: Array) -> "jax.Array":
        """From (entry, k) to (row, k), without the entries that are zero."""
        return jax.ops.segment_sum(jnp.where(self.data[:, None] != 0, values, 0), self.row, self.shape[0])

    def __matmul__(self, table: Array) -> "jax.Array":
        return self.row_sums(self.data[:, None] * jnp.asarray(table)[self.indices])


def on_host(cells: Any) -> Any:
    """Encoded rows, for work that has no kernel."""
    if isinstance(cells, Entries):
        data, *places = map(np.asarray, cells[:3])
        return sparse.csr_array((data[data != 0].astype(float), [place[data != 0] for place in places]), cells.shape)
    if isinstance(cells, tuple):
        return type(cells)(*map(on_host, cells))
    return fetched(cells) if is_of_jax(cells) else cells


@kernel
def _stored(cells: Array, room: int) -> tuple[Any, ...]:
    row, column = jnp.nonzero(cells, size=room)
    return jnp.where(jnp.arange(room) < (cells != 0).sum(), cells[row, column], 0), row, column
