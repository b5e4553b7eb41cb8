"""Where each effect's parameters and cells lie, and the way between the parameters and the cells' tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayesnb.backend.arrays import namespace
from bayesnb.calibration.arrays import Floats, Ints, Rows, as_outputs, n_outputs
from bayesnb.calibration.effects import Effect, Grid
from bayesnb.calibration.layout import Chunk, Layout, Tables, lost_to
from bayesnb.calibration.readings import Free, Tabled


class Panel(NamedTuple):
    """A run of effects whose joint curvature is kept."""

    effects: slice
    coefficients: slice
    terms: slice


def _slices(sizes: Sequence[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(np.cumsum([0, *sizes]).tolist())]


class Placed[R](NamedTuple):
    reading: R
    term: int
    effect: int


@dataclass(frozen=True, eq=False)
class Design:
    effects: tuple[Effect, ...]
    log_shares: Floats  # (class)
    # Whether every training row holds 1, so that what leaving it out changes can be tabled.
    holds_ones: bool = False

    def __getstate__(self) -> dict[str, object]:
        """A pickle leaves out the caches."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def n_classes(self) -> int:
        return len(self.log_shares)

    @property
    def n_outputs(self) -> int:
        return n_outputs(self.n_classes)

    @cached_property
    def grids(self) -> dict[tuple[int, ...], Grid]:
        """By their axes. Effects of the same axes, such as a curve and its jumps, share one."""
        return {effect.grid.columns: effect.grid for effect in self.effects}

    @cached_property
    def place_of(self) -> dict[tuple[int, ...], int]:
        """Each grid's place among the cells of a chunk."""
        return {axes: place for place, axes in enumerate(self.grids)}

    @cached_property
    def cells(self) -> list[slice]:
        """Of each effect, among those of all the grids."""
        by_grid = _slices([grid.size for grid in self.grids.values()])
        return [by_grid[self.place_of[effect.grid.columns]] for effect in self.effects]

    @cached_property
    def n_cells(self) -> int:
        return max(own.stop for own in self.cells)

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

    @cached_property
    def tabled(self) -> list[Placed[Tabled]]:
        return self._readings(Tabled)

    @cached_property
    def free(self) -> list[Placed[Free]]:
        return self._readings(Free)

    def _readings(self, kind: type) -> list[Placed[Any]]:
        every = ((reading, index) for index, effect in enumerate(self.effects) for _, reading in effect.readings)
        return [Placed(one, term, effect) for term, (one, effect) in enumerate(every) if isinstance(one, kind)]

    @cached_property
    def layout(self) -> Layout:
        grids, readings = tuple(self.place_of[e.grid.columns] for e in self.effects), [r for r, *_ in self.tabled]

        def joined(parts: Iterable[Floats], width: int) -> Floats:
            return np.concatenate([np.zeros((0, width)), *parts], dtype=np.float32)

        return Layout(
            tuple(effect.basis for effect in self.effects),
            grids,
            np.array([grids[effect] for *_, effect in self.tabled], np.int32),
            np.cumsum([0, *(reading.scores.shape[1] for reading in readings)], dtype=np.int32)[:-1],
            joined((reading.scores.T for reading in readings), self.n_outputs),
            joined((reading.counts.T for reading in readings), self.n_classes),
            joined((reading.prior[None] for reading in readings), self.n_classes).T.copy(),
            np.argsort([term for _, term, _ in (*self.tabled, *self.free)]).astype(np.int32),
        )

    def chunk(self, rows: Rows, *, left_out: bool) -> Chunk:
        """Training rows are `left_out` of their own terms, for which single precision is enough."""
        xp, n_rows, grids = namespace(rows.cells), len(rows.label), self.grids.values()
        narrow = np.min_scalar_type(max(grid.size for grid in grids) - 1)
        cells = xp.stack([grid.cells(rows).astype(narrow) for grid in grids]).T.copy()
        free = [(reading.left_out if left_out else reading.score)(rows).T[:, None] for reading, *_ in self.free]
        joined = xp.concatenate([np.zeros((n_rows, 0, self.n_outputs), np.float32), *free], axis=1)
        chunk = Chunk(cells, joined.astype(np.float32) if left_out else joined, rows.label, rows.weight, rows.held)
        return chunk._replace(lost=self.layout.lost(chunk)) if left_out and not self.holds_ones else chunk

    def tables(self, delta: Floats, weight: Floats, dtype: type = float) -> Tables:
        """For new rows, without log π."""
        delta, weight = delta.astype(dtype), weight.astype(dtype)
        shared = (self._to_shared.T @ weight[self._is_tabled]).reshape(self.n_cells, self.n_outputs)
        for effect, cells, own in zip(self.effects, self.cells, self.coefficients, strict=True):
            shared[cells] += effect.basis @ delta[own]
        return Tables(self._starts, self.n_cells, self.n_classes, shared, None, weight[~self._is_tabled])

    def training_tables(self, delta: Floats, weight: Floats) -> Tables:
        tables, tabled = self.tables(delta, weight, np.float32), weight[self._is_tabled].astype(np.float32)
        assert tables.shared is not None
        tables.shared[0] += as_outputs(self.log_shares)
        if not self.holds_ones:
            return tables._replace(own=tabled)
        own = self._to_own.T @ tabled
        if self.n_classes == 2:
            return tables._replace(shared=None, own=own + np.tile(tables.shared[:, 0], 2))
        return tables._replace(own=own)

    def pull_back(self, by_shared: Floats, by_own: Floats, by_free: Floats) -> tuple[Floats, Floats]:
        """The transpose of `training_tables`: from gradients by its fields to those by δ and by the weights."""
        if not by_shared.size:
            by_shared = by_own.reshape(2, -1).sum(axis=0)[:, None]
        by_weight = np.empty(len(self._is_tabled))
        by_weight[~self._is_tabled] = by_free
        by_weight[self._is_tabled] = self._to_shared @ by_shared.ravel()
        by_weight[self._is_tabled] += self._to_own @ by_own if self.holds_ones else by_own
        by_delta = [effect.basis.T @ by_shared[own] for effect, own in zip(self.effects, self.cells, strict=True)]
        return np.concatenate(by_delta), by_weight

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum([0, *(grid.size for grid in self.grids.values())], dtype=np.int32)[:-1]

    @cached_property
    def _is_tabled(self) -> NDArray[np.bool_]:
        return self.layout.order < len(self.tabled)

    @cached_property
    def _to_shared(self) -> sparse.csr_array:
        return self._by_reading(self.layout.scores, self.n_outputs, 1)

    @cached_property
    def _to_own(self) -> sparse.csr_array:
        layout, labels = self.layout, np.arange(self.n_classes)
        prior = layout.prior.T.repeat(np.diff(self._bounds), axis=0)
        lost = lost_to(np.ones(1, np.float32), layout.counts, prior, labels, self.n_classes)
        return self._by_reading(lost, 1, self.n_cells)

    @cached_property
    def _bounds(self) -> Ints:
        """Between the tabled readings' entries."""
        return np.array([*self.layout.first, len(self.layout.scores)], np.intp)

    def _by_reading(self, by_entry: Floats, cell_step: int, step: int) -> sparse.csr_array:
        """From (entry, k) to (tabled reading, slot), where a slot is `cell_step` · cell + `step` · k."""
        bounds, width = self._bounds, by_entry.shape[1]
        cell = np.arange(len(by_entry)) + (self._starts[self.layout.grid] - bounds[:-1]).repeat(np.diff(bounds))
        slot = (cell_step * cell[:, None] + step * np.arange(width)).ravel()
        return sparse.csr_array((by_entry.ravel(), slot, bounds * width), (len(self.tabled), self.n_cells * width))
