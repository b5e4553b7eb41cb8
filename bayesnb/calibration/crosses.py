"""Which columns may act together: a quick screen of every combination, on what the model still gets wrong.

A cross is the table of a stem (one column, or a cross already admitted) with one column more. Its term is the
joint log likelihood less those of the two parts, so it says only what they could not say apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesnb.backend.arrays import Array
from bayesnb.calibration.derived import GRIDS, Axis, Grid, grid_size, read_grids
from bayesnb.calibration.terms import Reading, Term
from bayesnb.calibration.weights import Evidence
from bayesnb.encoding.source import Column, Source

_SHORTLIST = 24
_MAX_CELLS = 512
# Every pair holds one of this many of the most telling columns.
_LEADING = 32
# The screen only ranks, so a few thousand rows serve.
_SCREENED_ROWS = 4096
_VIEWS = {2: "pair", 3: "triple", 4: "quadruple"}


def chance_level(rivals: Array | int) -> Array:
    """About the highest z-score that chance gives among so many candidates."""
    return np.sqrt(2 * np.log1p(np.asarray(rivals)))


class _Cells(NamedTuple):
    """Indicators (cell, row) of the occupied cells of some grids, and the first cell of each grid."""

    indicators: Array
    starts: Array

    def first(self, count: int) -> "_Cells":
        return self if count >= len(self.starts) else _Cells(self.indicators[: self.starts[count]], self.starts[:count])


@dataclass
class Screen:
    source: Source
    axes: Sequence[Axis]
    # For each axis, how many others it was picked from. A cross of likely columns then has few rivals,
    # however many idle columns there are.
    rivals: Array
    _tried: set[frozenset[Column]] = field(default_factory=set)

    @property
    def singles(self) -> list[Grid]:
        return [(axis,) for axis in self.axes]

    @property
    def _rows(self) -> slice:
        return slice(0, min(self.source.n_rows, _SCREENED_ROWS))

    @cached_property
    def _single_cells(self) -> _Cells:
        return self._cells(self.singles)

    def _cells(self, grids: Sequence[Grid]) -> _Cells:
        starts = np.cumsum([0, *map(grid_size, grids)])
        cells = read_grids(self.source, grids)(self._rows) + starts[:-1, None]
        place = np.append(0, np.bincount(cells.ravel(), minlength=starts[-1]).astype(bool).cumsum())
        indicators = np.zeros((place[-1], self._rows.stop), np.float32)
        indicators[place[cells], np.arange(self._rows.stop)] = 1
        return _Cells(indicators, place[starts[:-1]])

    def shortlist(self, stems: Sequence[Grid] | None, evidence: Evidence, prob: Array) -> tuple[list[Term], Array]:
        """The most promising crosses not yet tried, and each one's rivals. Without stems, those are pairs."""
        if stems is None:
            left = self._single_cells.first(_LEADING)
            rivals = np.outer(self.rivals[:_LEADING], self.rivals) / 2
        else:
            left, rivals = self._cells(stems), np.tile(len(stems) * self.rivals, (len(stems), 1))
        residuals = evidence.residuals(prob)[:, self._rows]
        promise = _agreement(left, self._single_cells, residuals) / chance_level(rivals)
        stems, places = stems or self.singles, []
        terms: list[Term] = []
        for place in np.argsort(-promise, axis=None, kind="stable").tolist():
            if len(terms) == _SHORTLIST or promise.flat[place] <= 0:
                break
            stem, axis = stems[place // len(self.axes)], self.axes[place % len(self.axes)]
            grid = (*stem, axis)
            columns = tuple(part.column for part in grid)
            if len({*columns}) == len(grid) and frozenset(columns) not in self._tried and grid_size(grid) <= _MAX_CELLS:
                self._tried.add(frozenset(columns))
                parts = Reading(GRIDS, stem), Reading(GRIDS, (axis,))
                terms.append(Term(columns, _VIEWS[len(grid)], Reading(GRIDS, grid), parts))
                places.append(place)
        return terms, rivals.ravel()[places]


def _agreement(left: _Cells, right: _Cells, residuals: Array) -> Array:
    """For each left grid with each right one, how far the residuals of different rows agree within its cells."""
    if len(residuals) > 1:
        residuals = np.vstack([residuals, -residuals.sum(axis=0)])
    excess, variance = np.zeros((2, len(left.indicators), len(right.indicators)), np.float32)
    for residual in residuals.astype(np.float32):
        total, squares = ((left.indicators * values) @ right.indicators.T for values in (residual, residual**2))
        # One row's worth in the denominator keeps nearly empty cells from deciding.
        excess += (total**2 - squares) / (squares + 1)
        variance += (squares / (squares + 1)) ** 2

    def by_cross(values: Array) -> Array:
        return np.add.reduceat(np.add.reduceat(values, left.starts, axis=0), right.starts, axis=1)

    return by_cross(excess) / np.sqrt(by_cross(variance) + 1)
