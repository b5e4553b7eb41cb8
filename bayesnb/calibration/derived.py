"""The encodings that release 0.1.0 derived from the user's columns, whose densities its saved models weigh.

Nothing is fitted on them any more. The likelihoods are the Gaussian and categorical families' own.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array
from bayesnb.encoding.base import Encoder
from bayesnb.encoding.levels import Levels as LevelsEncoder
from bayesnb.encoding.levels import Tabular
from bayesnb.encoding.numbers import Numbers
from bayesnb.encoding.source import Column, Reader, Source
from bayesnb.families.base import Likelihood
from bayesnb.families.gaussian import Gaussian, GaussianLikelihood
from bayesnb.families.numeric import widened
from bayesnb.families.tabular import TableFamily, TableLikelihood


def _by_column(source: Source, columns: Sequence[Column]) -> Reader:
    """For a slice of rows, the numbers of each of these columns, which are read once however often named."""
    distinct = list(dict.fromkeys(columns))
    numbers = source.numbers(distinct) if distinct else None
    return lambda rows: dict(zip(distinct, np.asfortranarray(numbers(rows)).T, strict=True)) if numbers else {}


class Scale(NamedTuple):
    """A number held within its training range, so that no wild value outvotes the other columns."""

    column: Column
    low: float
    high: float
    # With a shift, the scale is log(x + shift).
    shift: float | None = None

    def apply(self, x: Array) -> Array:
        x = x.clip(self.low, self.high)
        return x if self.shift is None else np.log(x + self.shift)


# A weighted sum of scales, most often of just one.
type Blend = tuple[tuple[float, Scale], ...]


@dataclass(frozen=True)
class Curves(Gaussian):
    """Bell curves whose columns are `Blend`s."""

    def encoder(self, columns: Sequence[Any], source: Source) -> tuple[Numbers, Reader]:
        return (encoder := Blends(columns)), encoder.read(source)

    @property
    def likelihood(self) -> type[GaussianLikelihood]:
        return CurveLikelihood


class CurveLikelihood(GaussianLikelihood):
    def usual_ranges(self) -> dict[Column, tuple[float, float]]:
        blends: Sequence[Any] = self.encoder.columns
        return {scale.column: widened(scale.low, scale.high) for blend in blends for _, scale in blend}


class Blends(Numbers):
    columns: Sequence[Blend]

    def read(self, source: Source) -> Reader:
        numbers = _by_column(source, [scale.column for blend in self.columns for _, scale in blend])

        def cells(rows: slice) -> Array:
            x = numbers(rows)
            return np.array([sum(k * scale.apply(x[scale.column]) for k, scale in blend) for blend in self.columns]).T

        return cells


class Bins(NamedTuple):
    """An axis of a grid: the intervals between `cuts`, and then the gap if `counts_gap`."""

    column: Column
    cuts: tuple[float, ...]
    counts_gap: bool

    @property
    def size(self) -> int:
        return len(self.cuts) + 1 + self.counts_gap

    def codes(self, x: Array) -> Array:
        # With so few cuts, comparing with each is several times quicker than a search.
        codes = (x >= np.array(self.cuts)[:, None]).sum(axis=0, dtype=np.int8)
        codes[np.isnan(x)] = self.size - 1 if self.counts_gap else -1
        return codes


class Levels(NamedTuple):
    """An axis of a grid: these levels, among which None is the gap, and then all others as one."""

    column: Column
    levels: tuple[Hashable, ...]

    @property
    def size(self) -> int:
        return len(self.levels) + 1


type Axis = Bins | Levels
type Grid = tuple[Axis, ...]


def _read_axes(source: Source, axes: Sequence[Axis]) -> Reader:
    """Each row's code on each axis."""
    numbers = _by_column(source, [axis.column for axis in axes if isinstance(axis, Bins)])
    named = [axis for axis in axes if isinstance(axis, Levels)]
    columns, levels = [axis.column for axis in named], tuple(axis.levels for axis in named)
    matcher = LevelsEncoder(columns, levels, (0,) * len(named))
    matches, starts = matcher.read(source) if named else None, matcher.tables.starts

    def codes(rows: slice) -> list[Array]:
        x, cells = numbers(rows), matches(rows).T if matches else ()
        found = (
            np.where(cell < 0, len(own), cell - start) for cell, own, start in zip(cells, levels, starts, strict=True)
        )
        return [axis.codes(x[axis.column]) if isinstance(axis, Bins) else next(found) for axis in axes]

    return codes


def read_grids(source: Source, grids: Sequence[Grid]) -> Reader:
    """Each row's cell (grid, row) in each grid, or −1 where it drops out."""
    axes = list(dict.fromkeys(axis for grid in grids for axis in grid))
    place = {axis: index for index, axis in enumerate(axes)}
    places, read = [[place[axis] for axis in grid] for grid in grids], _read_axes(source, axes)

    def cells(rows: slice) -> Array:
        codes, result = read(rows), np.empty((len(grids), rows.stop - rows.start), np.intp)
        for cell, (first, *others) in zip(result, places, strict=True):
            cell[:] = codes[first]
            # Only a grid of one axis lets a gap drop out, so no −1 is ever multiplied.
            for other in others:
                cell *= axes[other].size
                cell += codes[other]
        return result

    return cells


def grid_size(grid: Grid) -> int:
    return math.prod(axis.size for axis in grid)


@dataclass(frozen=True, kw_only=True)
class Grids(TableFamily):
    """Probability tables whose columns are `Grid`s."""

    numeric = False

    def encoder(self, columns: Sequence[Any], source: Source) -> tuple[Encoder, Reader]:
        return (encoder := GridCells.of(columns)), encoder.read(source)

    @property
    def likelihood(self) -> type[Likelihood]:
        return TableLikelihood


@dataclass(frozen=True, eq=False)
class GridCells(Tabular):
    """A cell that no training row fell into drops out, as an unseen level does."""

    columns: Sequence[Grid]
    seen: Array

    @classmethod
    def of(cls, grids: Sequence[Grid], seen: Array | None = None) -> Self:
        levels = tuple(range(grid_size(grid)) for grid in grids)
        return cls(grids, levels, np.ones(sum(map(len, levels)), dtype=bool) if seen is None else seen)

    @property
    def is_declared(self) -> Array:
        return np.zeros(len(self.seen), dtype=bool)

    def read(self, source: Source) -> Reader:
        cells, tables = read_grids(source, self.columns), self.tables
        # Each grid's cells in the tables, each grid's preceded by the −1 of what drops out.
        place = np.insert(np.where(self.seen, np.arange(len(self.seen)), -1), tables.starts, -1)
        first = tables.starts + np.arange(1, len(self.columns) + 1)
        return lambda rows: place.take(cells(rows) + first[:, None]).T

    def notes(self) -> dict[Column, str]:
        return {}


# Set here, the name stays out of those that users can choose.
Grids.name = "categorical"
