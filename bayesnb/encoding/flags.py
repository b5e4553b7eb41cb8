"""Columns of 0 and 1, as sparse indicators."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesnb.backend.arrays import Array, Values
from bayesnb.backend.sparse import Sparse, with_values
from bayesnb.encoding.base import Encoder
from bayesnb.encoding.source import Column, Reader, Source, Support
from bayesnb.limits import check_array_size

_ZERO_OR_ONE = Support(
    lambda x: (x != 0) & (x != 1) & (x == x),
    "The bernoulli family takes only 0 and 1. To read any positive count as 1, use Bernoulli(threshold=0).",
)
_NOT_NEGATIVE = Support(lambda x: x < 0, "A count cannot be negative. For numbers of either sign use 'binned'.")


class Indicators(NamedTuple):
    """A cell (row, column) in neither is a 0."""

    ones: Sparse
    gaps: Sparse

    def as_cells(self, n_classes: int = 1) -> Values:
        """Indices into a table of two cells for each column, or −1."""
        rows, columns = self.ones.shape
        check_array_size(
            "A term for every cell", "Use fewer rows at a time.", rows=rows, columns=columns, classes=n_classes
        )
        return np.where(self.gaps.toarray() > 0, -1, 2 * np.arange(columns) + (self.ones.toarray() > 0))


@dataclass(frozen=True, eq=False)
class Flags(Encoder):
    """With a threshold, counts above it are 1."""

    threshold: float | None = None

    @property
    def width(self) -> int:
        return min(len(self.columns), 32)

    @property
    def overhead(self) -> int:
        return 2 * len(self.columns)

    def read(self, source: Source) -> Reader:
        counts = source.counts(self.columns, _ZERO_OR_ONE if self.threshold is None else _NOT_NEGATIVE)

        def flags(rows: slice) -> Indicators:
            cells = counts(rows)
            return Indicators(
                with_values(cells, cells.data > (self.threshold or 0)), with_values(cells, cells.data != cells.data)
            )

        return flags

    def decode(self, rng: np.random.Generator, drawn: Mapping[int, Array], n_rows: int) -> dict[Column, Array]:
        return {self.columns[j]: self._one * values for j, values in drawn.items()}

    def comparable(self, values: Array) -> Array:
        return np.where(np.isnan(values), np.nan, self._one * (values > (self.threshold or 0)))

    @property
    def _one(self) -> int:
        """The least whole number that reads as a 1."""
        return int(self.threshold or 0) + 1
