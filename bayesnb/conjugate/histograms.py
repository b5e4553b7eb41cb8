"""How often each class had each value, in bounded room: the statistics of families that need more than sums.

While a column has few distinct values they are kept exactly. Beyond that the last bits of each float are dropped,
as few as will do. That lattice depends on the set of values alone, so chunks and batches in any order give one result,
and its cells grow with the numbers, so neither a long tail nor a wild value costs the rest their resolution.
"""

from typing import NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, ClassByCell, append_zero
from bayesnb.conjugate.factor import settle

# A model is derived from exact values up to the first number, and else from a lattice of the second.
EXACT_VALUES, _MODELLED_CELLS = 4096, 1024
# What is stored is finer than that, so that forgetting a batch can undo it.
_STORED_CELLS = 2 * _MODELLED_CELLS


def truncated(values: Array, dropped_bits: int) -> Array:
    return (values.view(np.int64) & (-1 << dropped_bits)).view(float)


def bits_to_drop(distinct: Array, most: int = _STORED_CELLS) -> int:
    """The fewest that leave these sorted values in at most so many cells."""
    bits = distinct.view(np.uint64)
    # Neighbours fall into one cell once the highest bit in which they differ is gone.
    highest = np.frexp((bits[1:] ^ bits[:-1]).astype(float))[1]
    cells = len(distinct) - np.bincount(highest, minlength=64).cumsum()
    return int(np.argmax(cells <= most))


class Histogram(NamedTuple):
    values: Array  # sorted; each is the end of its cell that lies nearer to zero
    n: ClassByCell
    dropped_bits: int = 0

    @classmethod
    def of(cls, values: Array, n: ClassByCell, dropped_bits: int, most_exact: float) -> Self:
        """From values in any order, which may repeat or be gaps."""
        order = np.argsort(values, kind="stable" if len(values) > _STORED_CELLS else None)
        order = order[np.isfinite(values[order])]
        histogram = cls(values[order], n.take(order, axis=1))._on_lattice(dropped_bits)
        if len(histogram.values) > (_STORED_CELLS if dropped_bits else most_exact):
            return histogram._on_lattice(bits_to_drop(histogram.values))
        return histogram

    def _on_lattice(self, dropped_bits: int) -> Self:
        values = truncated(self.values, dropped_bits) + 0.0
        is_first = np.ones(len(values), dtype=bool)
        is_first[1:] = values[1:] != values[:-1]
        if is_first.all():
            return type(self)(values, self.n, dropped_bits)
        return type(self)(values[is_first], np.add.reduceat(self.n, np.flatnonzero(is_first), axis=1), dropped_bits)

    def modelled(self) -> Self:
        if not self.dropped_bits and len(self.values) <= EXACT_VALUES:
            return self
        return self._on_lattice(max(self.dropped_bits, bits_to_drop(self.values, _MODELLED_CELLS)))

    @property
    def far_ends(self) -> Array:
        """The other end of each value's cell."""
        return (self.values.view(np.int64) | ((1 << self.dropped_bits) - 1)).view(float)


class Histograms(NamedTuple):
    columns: tuple[Histogram, ...]
    # How many distinct values a column may have and still be kept exactly.
    most_exact: float

    def merge(self, other: Self) -> Self:
        most = max(self.most_exact, other.most_exact)
        merged = (
            Histogram.of(
                np.append(a.values, b.values), np.hstack([a.n, b.n]), max(a.dropped_bits, b.dropped_bits), most
            )
            for a, b in zip(self.columns, other.columns, strict=True)
        )
        return type(self)(tuple(merged), most)

    def scaled(self, factor: Array) -> Self:
        return self._replace(columns=tuple(one._replace(n=one.n * factor[:, None]) for one in self.columns))

    def settled(self, size: Self) -> Self:
        counts = (settle(one.n, whole.n) for one, whole in zip(self.columns, size.columns, strict=True))
        kept = (
            one._replace(values=one.values[n.any(axis=0)], n=n[:, n.any(axis=0)])
            for one, n in zip(self.columns, counts, strict=True)
        )
        return self._replace(columns=tuple(kept))

    def among(self, columns: Array) -> Self:
        return self._replace(columns=tuple(self.columns[j] for j in columns))

    def for_classes(self, index: Array) -> Self:
        return self._replace(columns=tuple(one._replace(n=append_zero(one.n, axis=0)[index]) for one in self.columns))
