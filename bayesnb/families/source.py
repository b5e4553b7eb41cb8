"""What a family may ask of a table. The data layer answers, and raises every input error."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from bayesnb.backend.arrays import Array, ratio

type Column = Hashable
# A block's encoding of some rows.
type Cells = Any
# Encodes a slice of rows on demand, so that a large table is never copied whole.
type Reader = Callable[[slice], Cells]


class Support(NamedTuple):
    """Which numbers a family refuses, and what to tell the user about them."""

    excludes: Callable[[Array], Array]
    explanation: str


class Coded(NamedTuple):
    """Columns as small integers."""

    codes: Array  # (column, row); 0 is a gap
    values: list[dict[int, Hashable]]  # for each column, what the codes in use stand for; a gap is None
    declared: list[bool]  # whether the column's type lists its levels, and so their order


class Source(Protocol):
    n_rows: int
    weight: Array | None

    def numbers(self, columns: Sequence[Column], support: Support | None = None) -> Reader:
        """Float64 arrays (row, column), in which a gap is NaN."""

    def counts(self, columns: Sequence[Column], support: Support) -> Reader:
        """Sparse CSR arrays (row, column) without duplicate entries, in which a gap is a stored NaN."""

    def levels(self, columns: Sequence[Column]) -> Coded: ...

    def strings(self, column: Column) -> Any:
        """An Arrow array of large strings, in which a gap is null."""


class Membership(NamedTuple):
    """The class of each row, and how many copies of the row there are."""

    outcome: Array
    weight: Array | None
    n_classes: int
    # Whether each row is one observation with a sampling weight.
    is_sampled: bool = False

    def rows(self, rows: slice | Array) -> "Membership":
        return self._replace(outcome=self.outcome[rows], weight=None if self.weight is None else self.weight[rows])

    @property
    def copies(self) -> Array:
        return np.ones(len(self.outcome)) if self.weight is None else self.weight

    def counts(self) -> Array:
        return np.bincount(self.outcome, self.weight, self.n_classes).astype(float)

    def squares(self) -> Array:
        return self.counts() if self.weight is None else np.bincount(self.outcome, self.weight**2, self.n_classes)

    def effective(self) -> "Membership":
        """With sampling weights as the counts that they are worth."""
        if not self.is_sampled:
            return self
        return Membership(
            self.outcome, self.copies * ratio(self.counts(), self.squares())[self.outcome], self.n_classes
        )

    def indicator(self) -> Any:
        """The (class, row) matrix whose product with a table sums its rows by class."""
        n_rows = len(self.outcome)
        # With few classes a dense product is quicker, and with many its cost would grow with them.
        if self.n_classes <= 16:
            return (self.outcome == np.arange(self.n_classes)[:, None]) * self.copies
        return sparse.csc_array((self.copies, self.outcome, np.arange(n_rows + 1)), (self.n_classes, n_rows))
