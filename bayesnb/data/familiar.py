"""What the training rows were like, and what to tell a user whose new rows are plainly not."""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy.special import bdtrc

from bayesnb.backend.arrays import Array, evenly_spaced
from bayesnb.data.table import Table, as_levels
from bayesnb.encoding.source import Column
from bayesnb.errors import listed
from bayesnb.families.base import Acquainted, KnownLevels

# A batch is judged by this many rows, and its numbers by fewer still.
_ROWS_OF_LEVELS, _ROWS_OF_NUMBERS = 2048, 32
# New levels are mentioned if they fill this share of a column, and would do so by chance this seldom.
_NOTICEABLE, _CHANCE = 0.05, 0.01
_MOST_LINES = 8


class Familiar(NamedTuple):
    levels: dict[Column, KnownLevels]
    numbers: tuple[Column, ...]
    ranges: Array  # (low or high, number)
    pool_by: Column | None = None

    @classmethod
    def of(cls, likelihoods: Iterable[Acquainted], pool_by: Column | None = None) -> Self:
        levels: dict[Column, KnownLevels] = {}
        ranges: dict[Column, tuple[float, float]] = {}
        for likelihood in likelihoods:
            levels |= likelihood.known_levels()
            ranges |= likelihood.usual_ranges()
        return cls(levels, tuple(ranges), np.array(list(ranges.values())).reshape(-1, 2).T, pool_by)

    def doubts(self, table: Table, *, every_level: bool = False) -> list[str]:
        """A line for each column that the model cannot use as it is. Ordinary batches have none."""
        if (table.n_rows > _ROWS_OF_LEVELS and not every_level) or table.executor.home is not None:
            table = table.sample(evenly_spaced(min(_ROWS_OF_LEVELS // 8, table.n_rows), table.n_rows))
        lines = [*self._of_levels(table, every_level), *self._of_numbers(table)]
        return (
            lines
            if len(lines) <= _MOST_LINES
            else [*lines[:_MOST_LINES], f"{len(lines) - _MOST_LINES:,} more columns are as doubtful."]
        )

    def _of_levels(self, table: Table, every_level: bool) -> Iterator[str]:
        for column, (levels, knows, novelty) in self.levels.items():
            codes, distinct = table.factorised(table.position_of[column])
            values: list[Hashable] = as_levels(distinct)
            new = [code for code, value in enumerate(values, start=1) if not knows(value)]
            if not new or not len(rows := np.flatnonzero(np.isin(codes, new))):
                continue
            filled = np.count_nonzero(codes)
            is_odd = len(rows) >= _NOTICEABLE * filled and bdtrc(len(rows) - 1, filled, novelty) < _CHANCE
            if is_odd or every_level or table.n_rows == 1:
                unseen = listed([values[code - 1] for code in np.unique(codes[rows])], 4)
                where = "every row" if len(rows) == filled > 1 else f"row {listed(table.index[rows].tolist(), 4)}"
                effect = "it predicted for a new group" if column == self.pool_by else "the column was ignored"
                yield (
                    f"Column {column!r} has {unseen}, which the model never saw, so {effect} in "
                    f"{where}. It knows {listed(levels, 6)}. Check that it is coded as in training."
                )

    def _of_numbers(self, table: Table) -> Iterator[str]:
        if not self.numbers:
            return
        read, (low, high) = table.floats(table.positions(self.numbers)), self.ranges
        # Nearly always a first look shows that no column is out of range.
        for n_rows in min(table.n_rows, _ROWS_OF_NUMBERS), min(table.n_rows, _ROWS_OF_LEVELS):
            x = read(slice(0, n_rows))
            is_far = 2 * ((x < low) | (x > high)).sum(axis=0) > (x == x).sum(axis=0)
            if not is_far.any():
                return
        for j in np.flatnonzero(is_far):
            yield (
                f"Column {self.numbers[j]!r} has values such as {np.nanmedian(x[:, j]):.4g}, far from those of "
                f"training (within {low[j]:.4g} to {high[j]:.4g}). Check that it is in the same units."
            )
