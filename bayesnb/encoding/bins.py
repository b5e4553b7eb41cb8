"""Numbers as the bins that they fall into. A bin's density is its probability over its width."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from bayesnb.backend.arrays import Array, Values, namespace, rounded_up
from bayesnb.backend.kernels import kernel
from bayesnb.conjugate.tables import Tables
from bayesnb.encoding.base import Encoder
from bayesnb.encoding.levels import Tabular
from bayesnb.encoding.source import Column, Reader, Source
from bayesnb.errors import InputError


@dataclass(frozen=True, eq=False)
class Bins(Tabular):
    edges: tuple[Array, ...]
    # How many bins to make for a column that has been empty so far, and so has no edges yet.
    n_bins: int = 0

    @classmethod
    def of(cls, columns: Sequence[Column], edges: Sequence[Array], n_bins: int = 0) -> Self:
        return cls(columns, tuple(map(Intervals, edges)), tuple(edges), n_bins)

    def read(self, source: Source) -> Reader:
        numbers = source.numbers(self.columns)
        return lambda rows: _bins(x := numbers(rows), [rounded_up(own[1:-1], x) for own in self.edges], self.tables)

    def extended(self, source: Source) -> tuple[Encoder, Reader]:
        edges = [
            edges if len(edges) else _edges_of(column, source, self.n_bins)
            for column, edges in zip(self.columns, self.edges, strict=True)
        ]
        encoder = self.of(self.columns, edges, self.n_bins)
        return encoder, encoder.read(source)

    def merge(self, ours: Any, other: Self, theirs: Any) -> tuple[Self, Any]:
        for column, known, further in zip(self.columns, self.edges, other.edges, strict=True):
            if len(known) and len(further) and not np.array_equal(known, further):
                raise InputError(
                    f"The models cannot merge: column {column!r} has different bin edges in each. "
                    "Fit both with the same Binned(bins=[...]), or use partial_fit."
                )
        union = self.of(
            self.columns, [max(pair, key=len) for pair in zip(self.edges, other.edges, strict=True)], self.n_bins
        )
        ours, theirs = (
            counts.moved(np.flatnonzero(counts.tables.sizes[union.tables.owner]), union.tables)
            for counts in (ours, theirs)
        )
        return union, ours.merge(theirs)

    @cached_property
    def log_offset(self) -> Array:
        # The one bin of a constant column has no width to speak of.
        widths = [np.diff(edges) if len(edges) != 2 else np.ones(1) for edges in self.edges]
        return -np.log(np.concatenate(widths))

    def values_of(self, rng: np.random.Generator, j: int, level: Array) -> Array:
        return rng.uniform(self.edges[j][level], self.edges[j][level + 1])


@kernel
def _bins(x: Values, edges: Sequence[Array], tables: Tables) -> Values:
    xp = namespace(x)
    cells = xp.stack([xp.searchsorted(own, column, "right") for own, column in zip(edges, x.T, strict=True)])
    return xp.where(xp.isnan(x.T) | (tables.sizes == 0)[:, None], -1, cells + tables.starts[:, None]).T


def _edges_of(column: Column, source: Source, n_bins: int) -> Array:
    x = np.asarray(source.numbers([column])(slice(0, source.n_rows)), float)[:, 0]
    present = ~np.isnan(x)
    if source.weight is None:
        return even_edges(*np.unique(x[present], return_counts=True), n_bins)
    values, place = np.unique(x[present], return_inverse=True)
    return even_edges(values, np.bincount(place, source.weight[present]), n_bins)


def even_edges(values: Array, mass: Array, bins: int) -> Array:
    """Edges midway between sorted distinct values, which share their mass about evenly among the bins."""
    if len(values) < 2:
        return np.concatenate([values - 0.5, values + 0.5 + np.abs(values) * 1e-9])
    # Setting one spike aside lowers the bar for the next.
    is_spike = np.zeros(len(values), dtype=bool)
    while True:
        rest = np.where(is_spike, 0, mass)
        share = rest.sum() / max(bins - int(is_spike.sum()), 1)
        more = (rest >= share) & ~is_spike
        if not more.any():
            break
        is_spike |= more
    quantile = np.floor((rest.cumsum() - rest / 2) / (share or 1.0) + 1e-9)
    cut = np.flatnonzero(is_spike[:-1] | is_spike[1:] | (np.diff(quantile) > 0))
    lowest, highest = values[0] - (values[1] - values[0]) / 2, values[-1] + (values[-1] - values[-2]) / 2
    return np.unique([lowest, *(values[cut] + values[cut + 1]) / 2, highest])


class Intervals(Sequence[str]):
    """The names of the bins between edges, with as few digits as tell those apart. Few models are asked for them."""

    def __init__(self, edges: Array) -> None:
        self._edges = edges

    def __len__(self) -> int:
        return max(len(self._edges) - 1, 0)

    def __getitem__(self, index: Any) -> Any:
        return self._names[index]

    @cached_property
    def _names(self) -> tuple[str, ...]:
        for digits in range(5, 18):
            names = [f"{edge:.{digits}g}" for edge in self._edges]
            if len(set(names)) == len(names):
                break
        return tuple(f"[{low}, {high})" for low, high in pairwise(names))
