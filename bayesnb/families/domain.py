"""The values that a column can take, as a finite set of cells. Sums over cells then serve every family."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesnb.backend.arrays import Array, ClassByCell, PerClass
from bayesnb.encoding.source import Column, Source

# In place of a cell.
GAP, UNSEEN = -1, -2
NO_EDGES = np.zeros(0)
# A density is summed over about this many cells, which reach so many standard deviations from each class's mean.
_CELLS, _LEAST_CELLS_A_CLASS, _REACH = 256, 24, 12.0


class Summary(NamedTuple):
    """What a family keeps of numbers in place of a histogram, on the scale to which `transform` brings them."""

    n: PerClass
    mean: PerClass
    variance: PerClass
    transform: Callable[[Array], Array] = np.asarray
    # Whether the variance is the model's own, which the rows may far exceed.
    is_assumed: bool = False


class Domain(NamedTuple):
    """The cells are the `levels`, and then the ranges between the `edges`, of which the outer two have no end."""

    column: Column
    levels: Sequence[Hashable]
    edges: Array
    # Each row's cell, GAP or UNSEEN. For words: a sparse array of counts (row, word), and each row's unseen words.
    locate: Callable[[Source], Array]
    # The training rows. With a `summary`, only their sum over the ranges is known.
    counts: ClassByCell
    summary: Summary | None = None
    # Which of a column's several tables this is, such as "month".
    aspect: str = ""

    @property
    def name(self) -> Column:
        return f"{self.column} ({self.aspect})" if self.aspect else self.column

    @property
    def centres(self) -> Array:
        return self.edges[:-1] / 2 + self.edges[1:] / 2


def numbers_of(source: Source, column: Column) -> Array:
    return source.numbers([column])(slice(0, source.n_rows))[:, 0]


def of_numbers(
    column: Column, levels: Sequence[Any], edges: Array, counts: ClassByCell, summary: Summary | None = None
) -> Domain:
    """The `levels` are numbers that have a probability of their own."""

    def locate(source: Source) -> Array:
        x = numbers_of(source, column)
        cell = len(levels) + np.searchsorted(edges[1:-1], x, "right") if len(edges) else np.full(len(x), UNSEEN)
        for index, level in enumerate(levels):
            cell[np.isclose(x, level, rtol=1e-7, atol=0)] = index
        return np.where(np.isnan(x), GAP, cell)

    return Domain(column, levels, edges, locate, counts, summary)


def of_density(column: Column, edges: Array, summary: Summary, zeros: PerClass | None = None) -> Domain:
    """With `zeros`, so many rows were exactly 0 beside those of the summary."""
    n_ranges = max(len(edges) - 1, 0)
    counts = np.repeat(summary.n[:, None] / max(n_ranges, 1), n_ranges, axis=1)
    if zeros is None:
        return of_numbers(column, (), edges, counts, summary)
    return of_numbers(column, (0,), edges, np.column_stack([zeros, counts]), summary)


def of_whole_numbers(column: Column, summary: Summary) -> Domain:
    """Each cell holds one whole number or a run of them."""
    points = spanning(summary.mean, np.sqrt(summary.variance + 1) * 2)
    return of_density(column, np.unique(np.append(0, np.ceil(points).clip(0))) - 0.5, summary)


def spanning(mean: PerClass, sd: PerClass) -> Array:
    """Sorted points that are dense wherever some class has its mass."""
    steps = np.sinh(np.linspace(-1, 1, max(_CELLS // len(mean), _LEAST_CELLS_A_CLASS)) * np.arcsinh(_REACH))
    return np.unique(mean[:, None] + sd[:, None] * steps)


def snapped(points: Array) -> Array:
    """Distinct edges near the points, with no more digits than their spacing needs."""
    if len(points) < 2:
        return points
    spacing = np.convolve(np.pad(np.diff(points), (3, 3), "edge"), np.ones(6) / 6, "valid")
    return np.unique(rounded_up(points, 2 * spacing))


def rounded_up(x: Array, room: Array) -> Array:
    """Each to a multiple of the greatest power of ten within its `room`."""
    step = 10.0 ** np.floor(np.log10(np.maximum(room, 1e-300)))
    return np.array([float(f"{value:.15g}") for value in np.ceil(x / step - 1e-9) * step]) + 0.0


def by_quadrature(
    terms: Callable[[Array], Array], domains: Sequence[Domain], node: Callable[[Array], Array] = np.asarray
) -> list[Array]:
    """For each column, its cells' log probabilities (cell, class), by the midpoint rule."""
    nodes = [np.append(np.array(domain.levels, float), node(domain.centres)) for domain in domains]
    x = np.full((max(map(len, nodes)), len(nodes)), np.nan)
    for j, own in enumerate(nodes):
        x[: len(own), j] = own
    log_density, tables = terms(x), []
    for j, domain in enumerate(domains):
        log_width = np.append(np.zeros(len(domain.levels)), np.log(np.diff(domain.edges)))
        table = log_density[: len(log_width), j] + log_width[:, None]
        table -= np.nan_to_num(table.max(axis=0, initial=-np.inf), neginf=0)
        tables.append(table - np.log(np.maximum(np.exp(table).sum(axis=0), 1)))
    return tables
