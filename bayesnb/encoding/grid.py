"""Numbers as the cells of a fine grid, with a table of its own for the values that stand out as spikes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, Values, namespace, rounded_up
from bayesnb.backend.kernels import kernel
from bayesnb.conjugate.histograms import Histogram, truncated
from bayesnb.encoding.base import CONSTANT
from bayesnb.encoding.bins import Intervals
from bayesnb.encoding.channels import Channelled
from bayesnb.encoding.source import Column, Reader, Source

SPIKE = "spike"
# A spike holds this share of its column, this many rows, and this many times as much as the values beside it.
_SPIKE_SHARE, _SPIKE_ROWS, _SPIKE_HEIGHT = 0.02, 5, 5


class Ruler(NamedTuple):
    """One column's grid."""

    edges: Array
    spikes: Array  # (spike, value or lowest or highest)

    @classmethod
    def of(cls, histogram: Histogram, n_cells: int) -> Self:
        values, mass = histogram.values, histogram.n.sum(axis=0)
        if not mass.all():
            histogram, values, mass = histogram._replace(values=values[mass > 0]), values[mass > 0], mass[mass > 0]
        spiked = spikes_among(mass)
        # Within this margin a value is the spike's, spelt in another precision.
        beside = np.concatenate([[-np.inf], values, [np.inf]])
        at, far = values[spiked], histogram.far_ends[spiked]
        margin = np.minimum(np.minimum(at - beside[spiked], beside[spiked + 2] - at) / 4, 1e-7 * np.abs(at))
        spikes = np.array([at, np.minimum(at - margin, far), np.maximum(at + margin, far)]).T
        if len(spiked):
            values, mass = np.delete(values, spiked), np.delete(mass, spiked)
        edges = _edges(values, mass, n_cells)
        return cls(np.unique(truncated(edges, histogram.dropped_bits)), spikes)

    def for_values(self, x: Array) -> Self:
        """In their precision, with every value in the cell that it has in float64."""
        if x.dtype == self.edges.dtype:
            return self
        outward = np.array([1, 1, -1], x.dtype)
        return type(self)(rounded_up(self.edges, x), outward * rounded_up(outward * self.spikes, x))

    def cells(self, x: Array) -> list[Array]:
        """In the spikes' table if there is one, whose last cell is all other values, and then in the grid's."""
        # Nothing here branches, since a search or a mask costs several times as much. Or-ing with −1 gives −1.
        passed, gaps = (x >= self.edges[1:-1, None]).view(np.uint8), -(x != x).view(np.int8)
        cell = passed.sum(axis=0, dtype=np.min_scalar_type(len(passed))).astype(np.int16) - (not len(self.edges)) | gaps
        if not len(self.spikes):
            return [cell]
        spike = np.int16(len(self.spikes)) | gaps
        for index, (_, lowest, highest) in enumerate(self.spikes):
            is_spike = (x >= lowest) & (x <= highest)
            spike -= is_spike * np.int16(len(self.spikes) - index)
            cell |= -is_spike.view(np.int8)
        return [spike, cell]


@kernel
def _cells(x: Values, rulers: Sequence[Ruler], starts: Array) -> Values:
    by_column = zip(rulers, x.T.copy(), strict=True)
    own = namespace(x).stack([cells for ruler, column in by_column for cells in ruler.cells(column)])
    return ((own + starts[:, None]) | (own >> 15)).T


def spikes_among(mass: Array) -> Array:
    """The indices of the sorted values that stand out."""
    heavy = np.flatnonzero(mass >= max(_SPIKE_SHARE * mass.sum(), _SPIKE_ROWS))
    beside = np.concatenate([mass[1:2] if len(mass) > 1 else [0], mass, mass[-2:-1] if len(mass) > 1 else [0]])
    return heavy[mass[heavy] >= _SPIKE_HEIGHT * (beside[heavy] + beside[heavy + 2]) / 2]


def _edges(values: Array, mass: Array, n_cells: int) -> Array:
    """Evenly spaced on a scale that is half rank and half distance, so that both a crowd and a gap get their cells."""
    if len(values) < 2:
        return np.concatenate([values - 0.5, values + 0.5 + np.abs(values) * 1e-9])
    rank = (mass.cumsum() - mass / 2) / mass.sum()
    low, high = np.interp([0.05, 0.95], rank, values)
    # Distance stops counting a little beyond the bulk, so that a wild value takes no cells.
    distance = values.clip(1.25 * low - high / 4, 1.25 * high - low / 4)
    place = rank + (distance - distance[0]) / (distance[-1] - distance[0] or 1.0)
    # The slight shift keeps edges off whole numbers, where rounding would decide the cell.
    steps = place[0] + (place[-1] - place[0]) * (np.arange(n_cells + 1) + 1e-7) / n_cells
    steps[0] = place[0]
    return np.interp(steps, place, values)


@dataclass(frozen=True, eq=False)
class Grid(Channelled):
    rulers: tuple[Ruler, ...]

    @classmethod
    def of(cls, columns: Sequence[Column], rulers: Sequence[Ruler]) -> Self:
        levels: list[Sequence[str]] = []
        channels = []
        for j, (edges, spikes) in enumerate(rulers):
            if len(spikes):
                levels.append((*(f"{value:.10g}" for value in spikes[:, 0]), "other"))
                channels.append((j, SPIKE))
            levels.append(Intervals(edges))
            channels.append((j, ""))
        return cls(columns, tuple(levels), tuple(channels), tuple(rulers))

    def read(self, source: Source) -> Reader:
        numbers, starts = source.numbers(self.columns), self.tables.starts
        return lambda rows: _cells(x := numbers(rows), [ruler.for_values(x) for ruler in self.rulers], starts)

    @cached_property
    def log_offset(self) -> Array:
        """A spike has a probability and no width, and so has the one cell of a single value."""
        widths = [
            np.diff(edges) if name != SPIKE and len(edges := self.rulers[j].edges) > 2 else np.ones(len(levels))
            for (j, name), levels in zip(self.channels, self.levels, strict=True)
        ]
        return -np.log(np.concatenate(widths))

    def decode(self, rng: np.random.Generator, drawn: Mapping[int, Array], n_rows: int) -> dict[Column, Array]:
        values = {column: np.full(n_rows, np.nan) for column in self.columns}
        for table, (j, name) in reversed(list(enumerate(self.channels))):
            (edges, spikes), cell, own = self.rulers[j], drawn.get(table), values[self.columns[j]]
            if cell is None:
                continue
            if name != SPIKE:
                own[:] = rng.uniform(edges[cell], edges[cell + 1]) if len(edges) > 2 else edges[0] + 0.5
            else:
                is_spike = (cell < len(spikes)) | np.isnan(own)
                own[is_spike] = spikes[np.minimum(cell[is_spike], len(spikes) - 1), 0]
        return values

    def notes(self) -> dict[Column, str]:
        by_column = zip(self.columns, self.rulers, strict=True)
        return {column: CONSTANT for column, (edges, spikes) in by_column if len(edges[1:]) + len(spikes) < 2}
