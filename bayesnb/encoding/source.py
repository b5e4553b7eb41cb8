"""What an encoder may ask of a table. The data layer answers, and raises every input error."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa

from bayesnb.backend.arrays import Array
from bayesnb.backend.executor import Executor

type Column = Hashable
# An encoder's form of some rows: a dense array, a sparse one, or a tuple of those.
type Cells = Any
# Encodes a slice of rows on demand, so that a large table is never copied whole.
type Reader = Callable[[slice], Cells]
# An Arrow array of large strings.
type Strings = pa.LargeStringArray


class Support(NamedTuple):
    """Which numbers a family refuses, and what to tell the user about them."""

    excludes: Callable[[Array], Array | np.bool_]
    explanation: str


class Coded(NamedTuple):
    """Columns as small integers."""

    codes: Reader  # gives (column, row); 0 is a gap
    values: list[dict[int, Hashable]]  # for each column, what the codes in use stand for; a gap is None
    declared: list[bool]  # whether the column's type lists its levels, and so their order


class Source(Protocol):
    n_rows: int
    weight: Array | None
    # Where its rows are worked on. If they lie on a device, so does all that is read from them.
    executor: Executor

    def take(self, rows: Array | slice) -> Self: ...

    def numbers(self, columns: Sequence[Column], support: Support | None = None) -> Reader:
        """Float64 arrays (row, column), in which a gap is NaN."""

    def counts(self, columns: Sequence[Column], support: Support) -> Reader:
        """Sparse CSR arrays (row, column) without duplicate entries, in which a gap is a stored NaN."""

    def levels(self, columns: Sequence[Column]) -> Coded: ...

    def dates(self, column: Column, day_first: bool | None = None) -> Array:
        """Seconds since 1970 by the local clock, with NaN for a gap. `day_first` settles strings such as 01/02/2024."""

    def is_day_first(self, column: Column) -> bool | None:
        """What the column's strings show of that, if anything."""

    def holds_text(self, column: Column) -> bool: ...

    def strings(self, column: Column) -> Strings:
        """A gap is null."""
