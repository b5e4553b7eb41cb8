"""Where each effect's parameters lie, and the arrays that a chunk of rows becomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayesnb.calibration.arrays import Floats, Ints, Rows, as_outputs, n_outputs
from bayesnb.calibration.effects import Effect


class Chunk(NamedTuple):
    rows: Rows
    cells: Ints  # (effect, row)
    indicators: sparse.csr_array  # (row, cell of any effect)
    terms: Floats  # (term, output, row)
    target: Floats  # (output, row), one-hot
    temper: Floats | float = 1.0  # (row): multiplies the scores, to stand for an average over their doubt

    @property
    def nbytes(self) -> int:
        return 3 * self.cells.nbytes + self.terms.nbytes + self.target.nbytes


class Panel(NamedTuple):
    """A run of effects whose joint curvature is kept."""

    effects: slice
    coefficients: slice
    terms: slice


def _slices(sizes: Sequence[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(np.cumsum([0, *sizes]).tolist())]


@dataclass(frozen=True, eq=False)
class Design:
    effects: tuple[Effect, ...]
    log_shares: Floats  # (class)

    @property
    def n_outputs(self) -> int:
        return n_outputs(len(self.log_shares))

    @cached_property
    def cells(self) -> list[slice]:
        return _slices([len(effect.basis) for effect in self.effects])

    @cached_property
    def coefficients(self) -> list[slice]:
        return _slices([effect.basis.shape[1] for effect in self.effects])

    @cached_property
    def terms(self) -> list[slice]:
        return _slices([len(effect.readings) for effect in self.effects])

    def panels(self, width: int) -> list[Panel]:
        starts, used = [0], 0
        for index, effect in enumerate(self.effects):
            size = effect.basis.shape[1] + len(effect.readings)
            if used and used + size > width:
                starts.append(index)
                used = 0
            used += size
        return list(map(self.panel, starts, [*starts[1:], len(self.effects)]))

    def panel(self, first: int, stop: int) -> Panel:
        spans = (slice(own[first].start, own[stop - 1].stop) for own in (self.coefficients, self.terms))
        return Panel(slice(first, stop), *spans)

    def chunk(self, rows: Rows, left_out: bool) -> Chunk:
        """Training rows are `left_out` of their own terms, for which single precision is enough."""
        cells = np.stack([effect.grid.cells(rows) for effect in self.effects], dtype=np.int32)
        n_effects, n_rows = cells.shape
        terms = np.empty((self.terms[-1].stop, self.n_outputs, n_rows), np.float32 if left_out else float)
        readings = ((reading, cell) for e, cell in zip(self.effects, cells, strict=True) for _, reading in e.readings)
        for term, (reading, cell) in zip(terms, readings, strict=True):
            term[:] = (reading.left_out if left_out else reading.score)(rows, cell)
        flat = (cells + np.array([[own.start] for own in self.cells], np.int32)).T.ravel()
        parts = np.ones(len(flat), np.float32), flat, np.arange(n_rows + 1, dtype=np.int32) * np.int32(n_effects)
        target = rows.label == np.arange(len(self.log_shares))[-self.n_outputs :, None]
        indicators = sparse.csr_array(parts, (n_rows, self.cells[-1].stop))
        return Chunk(rows, cells, indicators, terms, target.astype(np.float32))

    def tables(self, delta: Floats, dtype: type = np.float32) -> Floats:
        """What δ (coefficient, output) adds to the score in each cell (cell, output). The bias's holds log π."""
        delta = delta.astype(dtype)
        tables = np.concatenate([e.basis @ delta[own] for e, own in zip(self.effects, self.coefficients, strict=True)])
        tables[0] += as_outputs(self.log_shares)
        return tables

    def features(self, chunk: Chunk) -> Floats:
        """φ (row, coefficient), written out. Passes never need it."""
        return np.hstack([effect.basis[cell] for effect, cell in zip(self.effects, chunk.cells, strict=True)])

    def pull_back(self, by_cell: Floats) -> Floats:
        """The transpose of `tables`: a gradient by cell, as one by coefficient."""
        by_cell = by_cell.astype(np.float32)
        return np.concatenate([e.basis.T @ by_cell[own] for e, own in zip(self.effects, self.cells, strict=True)])
