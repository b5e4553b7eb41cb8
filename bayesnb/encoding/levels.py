"""Levels as indices (row, column) into the tables of all the columns, laid end to end. −1 drops out."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import compress
from numbers import Real
from typing import Any, Self

import numpy as np

from bayesnb.backend.arrays import Array, PerRow, Values, append_zero
from bayesnb.backend.kernels import kernel
from bayesnb.conjugate.dirichlet import Counts
from bayesnb.conjugate.tables import Tables
from bayesnb.encoding.base import CONSTANT, Encoder
from bayesnb.encoding.order import as_objects, in_order, spelling
from bayesnb.encoding.source import Coded, Column, Reader, Source


@dataclass(frozen=True, eq=False)
class Tabular(Encoder):
    """Each column has a table, whose cells have these names."""

    levels: tuple[Sequence[Hashable], ...]

    @cached_property
    def tables(self) -> Tables:
        return Tables.of([len(levels) for levels in self.levels])

    @property
    def overhead(self) -> int:
        return 2 * len(self.tables.owner)

    @property
    def is_declared(self) -> Array:
        """Whether each cell counts as seen even when no row has it."""
        return np.ones(len(self.tables.owner), dtype=bool)

    @property
    def log_offset(self) -> Array:
        """What each cell's log density holds beyond its log probability."""
        return np.zeros(len(self.tables.owner))

    def log_jacobian(self, cells: Values) -> PerRow:
        return append_zero(self.log_offset)[cells].sum(axis=1)

    def decode(self, rng: np.random.Generator, drawn: Mapping[int, Array], n_rows: int) -> dict[Column, Array]:
        return {
            column: self.values_of(rng, j, drawn[j]) if j in drawn else np.full(n_rows, None)
            for j, column in enumerate(self.columns)
        }

    def values_of(self, rng: np.random.Generator, j: int, level: Array) -> Array:
        return as_objects(self.levels[j])[level]

    def notes(self) -> dict[Column, str]:
        return {self.columns[j]: CONSTANT for j in np.flatnonzero(self.tables.sizes < 2).tolist()}


@dataclass(frozen=True, eq=False)
class Levels(Tabular):
    """The values that training had, of any type. None stands for a gap, where that is a level."""

    # How many of each column's first levels its type declared.
    n_declared: tuple[int, ...]
    counts_gaps: bool = False

    @classmethod
    def of(cls, columns: Sequence[Column], source: Source, *, counts_gaps: bool) -> tuple[Self, Reader]:
        coded, levels, n_declared = cls._found(source, columns), [], []
        for values, is_declared in zip(coded.values, coded.declared, strict=True):
            (found := dict.fromkeys(values.values())).pop(None, None)
            gap = [None] if counts_gaps and 0 in values else []
            levels.append((*(found if is_declared else in_order(found)), *gap))
            n_declared.append(len(found) if is_declared else 0)
        encoder = cls(columns, tuple(levels), tuple(n_declared), counts_gaps)
        return encoder, encoder._reader(coded)

    @classmethod
    def _found(cls, source: Source, columns: Sequence[Column]) -> Coded:
        return source.levels(columns)

    def extended(self, source: Source) -> tuple[Encoder, Reader]:
        return self.of(self.columns, source, counts_gaps=self.counts_gaps)

    def among(self, columns: Array) -> Self:
        levels, n_declared = (tuple(values[j] for j in columns) for values in (self.levels, self.n_declared))
        return replace(self, columns=tuple(self.columns[j] for j in columns), levels=levels, n_declared=n_declared)

    def pruned(self, statistics: Any) -> tuple[Self, Any]:
        kept = self.is_declared | statistics.n.any(axis=0)
        levels = tuple(tuple(compress(own, kept[self.tables.cells(j)])) for j, own in enumerate(self.levels))
        encoder = replace(self, levels=levels)
        return encoder, Counts(statistics.n[:, kept], encoder.tables)

    def history(self, statistics: Any, column: int) -> tuple[Sequence[Hashable], Array] | None:
        """A type that declares its levels has settled the matter."""
        return None if self.n_declared[column] else (self.levels[column], statistics.n[:, self.tables.cells(column)])

    @property
    def is_declared(self) -> Array:
        return np.arange(len(self.tables.owner)) < (self.tables.starts + self.n_declared)[self.tables.owner]

    @cached_property
    def _cell_of(self) -> list[dict[Hashable, int]]:
        return [
            dict(zip(levels, range(start, start + len(levels)), strict=True))
            for levels, start in zip(self.levels, self.tables.starts.tolist(), strict=True)
        ]

    @cached_property
    def _cell_spelt(self) -> list[dict[str, int]]:
        return [
            {spelling(level).casefold(): cell for level, cell in cells.items() if level is not None}
            for cells in self._cell_of
        ]

    def read(self, source: Source) -> Reader:
        return self._reader(source.levels(self.columns))

    def cell(self, j: int, value: Hashable) -> int:
        """A value that is no level may be one in another case or type."""
        cell = self._cell_of[j].get(value, -1)
        return cell if cell >= 0 or value is None else self._cell_spelt[j].get(spelling(value).casefold(), -1)

    def _cells_of(self, j: int, values: Sequence[Hashable]) -> list[int]:
        cell_of = self._cell_of[j]
        return [cell_of[value] if value in cell_of else self.cell(j, value) for value in values]

    def _reader(self, coded: Coded) -> Reader:
        lookups = []
        for j, (values, levels, first) in enumerate(zip(coded.values, self.levels, self.tables.starts, strict=True)):
            codes, given = np.fromiter(values, np.intp, len(values)), tuple(values.values())
            lookups.append(cells := np.full(codes.max(initial=0) + 1, -1))
            cells[codes] = np.arange(first, first + len(levels)) if given == levels else self._cells_of(j, given)
        cell_at, start = np.concatenate(lookups), np.cumsum([0, *map(len, lookups[:-1])])[:, None]
        return lambda rows: _cells(coded.codes(rows), start, cell_at)

    def merge(self, ours: Any, other: Self, theirs: Any) -> tuple[Self, Any]:
        if (self.levels, self.n_declared) == (other.levels, other.n_declared):
            return self, ours.merge(theirs)
        self, other = self._spelt_as(other), other._spelt_as(self)
        levels, n_declared = [], []
        for j, (known, further) in enumerate(zip(self.levels, other.levels, strict=True)):
            declared = dict.fromkeys([*known[: self.n_declared[j]], *further[: other.n_declared[j]]])
            levels.append((*declared, *in_order({*known, *further} - declared.keys())))
            n_declared.append(len(declared))
        union = replace(self, levels=tuple(levels), n_declared=tuple(n_declared))

        def moved(encoder: Self, counts: Counts) -> Counts:
            cells = [union._cell_of[j][level] for j, levels in enumerate(encoder.levels) for level in levels]
            return counts.moved(np.array(cells, dtype=np.intp), union.tables)

        return union, moved(self, ours).merge(moved(other, theirs))

    def _spelt_as(self, other: Self) -> Self:
        """A column of 1 and 2 is read as strings once a "3+" turns up, so the strings' spelling wins."""
        levels = []
        for ours, theirs in zip(self.levels, other.levels, strict=True):
            if not all(isinstance(level, str | None) for level in ours):
                new = set(theirs) - set(ours)
                strings = {spelling(level): level for level in new if isinstance(level, str)}
                ours = tuple(
                    level if isinstance(level, str | None) else strings.pop(spelling(level), level) for level in ours
                )
            levels.append(ours)
        return replace(self, levels=tuple(levels))


@kernel
def _cells(codes: Array, start: Array, cell_at: Array) -> Values:
    return cell_at.take(codes + start).T


class OrderedLevels(Levels):
    """A number that training never had counts as the nearest one that it had."""

    @classmethod
    def _found(cls, source: Source, columns: Sequence[Column]) -> Coded:
        """Strings that spell numbers are those numbers."""
        coded = source.levels(columns)
        values = [
            own if is_declared else {code: _as_number(value) for code, value in own.items()}
            for own, is_declared in zip(coded.values, coded.declared, strict=True)
        ]
        return coded._replace(values=values)

    @cached_property
    def numbers(self) -> list[Array | None]:
        """The levels of each column, where they are all numbers."""
        return [
            np.array(levels, dtype=float) if levels and all(isinstance(level, Real) for level in levels) else None
            for levels in self.levels
        ]

    def cell(self, j: int, value: Hashable) -> int:
        cell, numbers = super().cell(j, value), self.numbers[j]
        if cell >= 0 or numbers is None:
            return cell
        try:
            distance = np.abs(numbers - np.clip(float(value), numbers.min(), numbers.max()))  # type: ignore[arg-type]
        except (TypeError, ValueError):
            return -1
        return -1 if np.isnan(distance[0]) else int(self.tables.starts[j] + distance.argmin())


def _as_number(value: Any) -> Any:
    try:
        number = float(value) if isinstance(value, str | Decimal) else np.nan
    except ValueError:
        return value
    return value if not np.isfinite(number) else int(number) if number.is_integer() else number
