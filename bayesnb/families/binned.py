"""Numbers of any shape: a histogram for each class, with a Dirichlet prior on the bins' probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from bayesnb.backend.arrays import Array, append_zero
from bayesnb.backend.deferred import jnp, numpyro
from bayesnb.conjugate.factor import Parameters
from bayesnb.errors import InputError
from bayesnb.families.base import Block, KnownLevels
from bayesnb.families.categorical import CategoricalBlock
from bayesnb.families.numeric import widened
from bayesnb.families.source import Column, Reader, Source
from bayesnb.families.tabular import TableFamily
from bayesnb.priors.options import check_whole

_MAX_BINS = 10_000


@dataclass(frozen=True, kw_only=True)
class Binned(TableFamily):
    """A histogram for each class. Values beyond the outer edges count in the outer bins.

    `bins` is the edges, or how many bins of about equal weight to make. A value that would fill a bin
    by itself, such as the zeros among amounts, gets its own.
    """

    name = "binned"
    bins: int | Sequence[float] = field(default=10, kw_only=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.ndim(self.bins) == 0:
            check_whole("bins", self.bins, 2, _MAX_BINS)
            return
        edges = np.asarray(self.bins)
        is_numbers = edges.ndim == 1 and edges.dtype.kind in "iuf" and np.isfinite(edges).all()
        if not is_numbers or len(edges) < 2 or (np.diff(edges) <= 0).any():
            raise InputError(f"Bin edges must be two or more finite, rising numbers, not {self.bins!r}.")
        object.__setattr__(self, "bins", tuple(edges.astype(float).tolist()))

    def start(self, columns: Sequence[Column], source: Source) -> tuple[Block, Reader]:
        block = BinnedBlock.of(self, columns, [self.edges(column, source) for column in columns])
        return block, block.read(source)

    def edges(self, column: Column, source: Source) -> Array:
        if isinstance(self.bins, Sequence):
            return np.array(self.bins)
        x = source.numbers([column])(slice(0, source.n_rows))[:, 0]
        present = ~np.isnan(x)
        if source.weight is None:
            return even_edges(*np.unique(x[present], return_counts=True), self.bins)
        values, place = np.unique(x[present], return_inverse=True)
        return even_edges(values, np.bincount(place, source.weight[present]), self.bins)


def even_edges(values: Array, mass: Array, bins: int) -> Array:
    """Edges midway between sorted distinct values, which share their mass about evenly among the bins."""
    if len(values) < 2:
        return np.concatenate([values - 0.5, values + 0.5 + np.abs(values) * 1e-9])
    # Setting one spike aside lowers the bar for the next.
    is_spike = np.zeros(len(values), dtype=bool)
    while True:
        rest = np.where(is_spike, 0, mass)
        share = rest.sum() / max(bins - is_spike.sum(), 1)
        more = (rest >= share) & ~is_spike
        if not more.any():
            break
        is_spike |= more
    quantile = np.floor((rest.cumsum() - rest / 2) / (share or 1.0) + 1e-9)
    cut = np.flatnonzero(is_spike[:-1] | is_spike[1:] | (np.diff(quantile) > 0))
    lowest, highest = values[0] - (values[1] - values[0]) / 2, values[-1] + (values[-1] - values[-2]) / 2
    return np.unique([lowest, *(values[cut] + values[cut + 1]) / 2, highest])


def _interval_names(edges: Array) -> tuple[str, ...]:
    """With as few digits as tell the edges apart."""
    for digits in range(5, 18):
        names = [f"{edge:.{digits}g}" for edge in edges]
        if len(set(names)) == len(names):
            break
    return tuple(f"[{low}, {high})" for low, high in pairwise(names))


@dataclass(frozen=True, eq=False)
class BinnedBlock(CategoricalBlock):
    """The bins are declared levels, and a bin's density is its probability over its width."""

    edges: tuple[Array, ...]

    @classmethod
    def of(cls, family: Binned, columns: Sequence[Column], edges: Sequence[Array]) -> Self:
        levels = tuple(map(_interval_names, edges))
        return cls(family, columns, levels, tuple(map(len, levels)), tuple(edges))

    def read(self, source: Source) -> Reader:
        numbers, starts = source.numbers(self.columns), self.tables.starts

        def bins(rows: slice) -> Array:
            x = numbers(rows).T
            cells = np.stack([np.searchsorted(edges[1:-1], x[j], "right") for j, edges in enumerate(self.edges)])
            return np.where(np.isnan(x) | (self.tables.sizes == 0)[:, None], -1, cells + starts[:, None]).T

        return bins

    def restart(self, source: Source) -> tuple[Block, Reader]:
        # A column that has been empty so far has no edges to keep.
        edges = [
            edges if len(edges) else self.family.edges(column, source)
            for column, edges in zip(self.columns, self.edges, strict=True)
        ]
        block = self.of(self.family, self.columns, edges)
        return block, block.read(source)

    def merge(self, other: Self) -> Self:
        for column, ours, theirs in zip(self.columns, self.edges, other.edges, strict=True):
            if len(ours) and len(theirs) and not np.array_equal(ours, theirs):
                raise InputError(
                    f"The models cannot merge: column {column!r} has different bin edges in each. "
                    "Fit both with the same Binned(bins=[...]), or use partial_fit."
                )
        edges = tuple(max(pair, key=len) for pair in zip(self.edges, other.edges, strict=True))
        return replace(super().merge(other), edges=edges)

    @cached_property
    def log_offset(self) -> Array:
        # The one bin of a constant column has no width to speak of.
        widths = [np.diff(edges) if len(edges) != 2 else np.ones(1) for edges in self.edges]
        return -np.log(np.concatenate(widths))

    def log_constant(self) -> float:
        return float(self.statistics.n.sum(axis=0) @ self.log_offset)

    def observe(self, parameters: Parameters, outcome: Array, cells: Array | None) -> None:
        super().observe(parameters, outcome, cells)
        if cells is not None:
            widths = jnp.asarray(append_zero(self.log_offset))[cells].sum(axis=1)
            numpyro.factor(f"widths[{self.columns[0]}]", widths)

    def known_levels(self) -> dict[Column, KnownLevels]:
        return {}

    def usual_ranges(self) -> dict[Column, tuple[float, float]]:
        return {c: widened(e[0], e[-1]) for c, e in zip(self.columns, self.edges, strict=True) if len(e) > 2}

    def values_of(self, rng: np.random.Generator, j: int, level: Array) -> Array:
        return rng.uniform(self.edges[j][level], self.edges[j][level + 1])
