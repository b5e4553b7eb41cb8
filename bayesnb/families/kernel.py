"""Numbers of any shape: a kernel density for each class, on a grid, with spikes kept apart.

The cell that x falls into is Categorical(θ[c]), and the Dirichlet prior on θ[c] is what smooths: each cell borrows
the class's rows in nearby cells, weighted by a Gaussian kernel of height 1. So the posterior mean is the kernel
density estimate, and its uncertainty at x is that of the rows near x.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from bayesnb.backend.arrays import Array, ClassByCell, PerClass, Shares, Values, ratio
from bayesnb.conjugate.dirichlet import Counts, Dirichlet
from bayesnb.conjugate.factor import Factor, Parameters
from bayesnb.conjugate.histograms import Histograms
from bayesnb.counting import Membership
from bayesnb.encoding.grid import SPIKE, Grid, Ruler
from bayesnb.encoding.numbers import DistinctNumbers
from bayesnb.encoding.source import Column, Reader, Source
from bayesnb.errors import InputError
from bayesnb.families.base import Context
from bayesnb.families.channelled import ChannelledLikelihood
from bayesnb.families.domain import Domain, of_numbers
from bayesnb.families.histograms import histograms_of
from bayesnb.families.numeric import widened
from bayesnb.families.tabular import TableFamily
from bayesnb.priors.options import check_number, check_whole
from bayesnb.priors.shrinkage import Borrowed, Shrinkage
from bayesnb.scoring.base import Scorer

# Imaginary rows for each cell and class, on average, which keep the tails from being sure.
_IMAGINARY_ROWS = 1.0


@dataclass(frozen=True, kw_only=True)
class Kernel(TableFamily):
    """A smooth density of any shape. A value that stands out, such as the zeros among amounts, has its own probability.

    `bandwidth` multiplies that of Scott's rule, and `cells` is how fine the grid is. A number as `concentration` is
    added to each cell, beside what it borrows. Values beyond those of training count in the outer cells.
    """

    name = "kernel"

    bandwidth: float = field(default=1.0, kw_only=False)
    cells: int = 48

    def __post_init__(self) -> None:
        check_number("bandwidth", self.bandwidth)
        check_whole("cells", self.cells, 2, 512)
        if self.concentration is not None:
            check_number("The concentration of a kernel", self.concentration)
        if self.base is not None:
            raise InputError("A kernel's cells borrow from their neighbours, so base must be left out.")

    def under(self, concentration: object) -> Self:
        """The estimator's concentration is meant for levels, of which each holds far more rows than a cell does."""
        return self

    def encoder(self, columns: Sequence[Column], source: Source) -> tuple[DistinctNumbers, Reader]:
        return (encoder := DistinctNumbers(columns)), encoder.read(source)

    def count(self, encoder: DistinctNumbers, cells: Values, membership: Membership) -> Histograms:  # type: ignore[override]
        return histograms_of(cells, membership, encoder.most_exact)

    def modelled(self, encoder: DistinctNumbers, histograms: Histograms, context: Context) -> tuple[Grid, Counts]:
        grid = Grid.of(encoder.columns, [Ruler.of(one.modelled(), self.cells) for one in histograms.columns])
        return grid, _on_grid(grid, histograms)

    def shrinkage(self, encoder: Grid, counts: Counts, context: Context) -> Shrinkage:
        near = np.zeros((3, *counts.n.shape))
        for (_, name), start, size in zip(
            encoder.channels, counts.tables.starts.tolist(), counts.tables.sizes.tolist(), strict=True
        ):
            if name != SPIKE and size > 1:
                near[..., start : start + size] = _from_nearby(counts.n[:, start : start + size], self.bandwidth)
        borrowed = Borrowed(*near).plus(Borrowed.from_all(counts, 0.0 if self.concentration else _IMAGINARY_ROWS))
        return Shrinkage(counts, self.concentration or context.floor, borrowed, np.ones(0), None)

    @property
    def likelihood(self) -> type["KernelLikelihood"]:
        return KernelLikelihood

    @property
    def borrows_rows(self) -> bool:
        return True


def _on_grid(grid: Grid, histograms: Histograms) -> Counts:
    tables = []
    for ruler, histogram in zip(grid.rulers, (one.modelled() for one in histograms.columns), strict=True):
        sizes = [len(ruler.spikes) + 1] * bool(len(ruler.spikes)) + [len(ruler.edges[1:])]
        for cell, size in zip(ruler.cells((histogram.values + histogram.far_ends) / 2), sizes, strict=True):
            tables.append([np.bincount(cell + 1, n, size + 1)[1:] for n in histogram.n])
    return Counts(np.hstack(tables, dtype=float), grid.tables)


def _from_nearby(n: ClassByCell, bandwidth: float) -> Array:
    """The fields of `Borrowed`. The kernel is reflected at the ends, so that every row lends alike."""
    size = n.shape[1]
    offset = np.abs(np.arange(-size, size))
    # On a circle of the grid and its mirror image, a reflected kernel is a plain convolution.
    kernel = np.fft.ifftshift(np.exp(-0.5 * (offset / (bandwidth * _scott(n))[:, None]) ** 2), axes=1)
    kernel[:, 0] = 0
    near = np.fft.irfft(np.fft.rfft(np.hstack([n, n[:, ::-1]])) * np.fft.rfft(kernel))[:, :size]
    return np.array([np.maximum(near, 0), kernel[:, 1::2], np.broadcast_to(kernel.sum(axis=1, keepdims=True), n.shape)])


def _scott(n: ClassByCell) -> PerClass:
    """In cells. One imaginary row, spread over the grid, gives a class of a single value some width."""
    place, rows = np.arange(n.shape[1]), n.sum(axis=1)
    squares = n @ place**2 - ratio((n @ place) ** 2, rows)
    return np.sqrt((squares + n.shape[1] ** 2 / 12) / (rows + 1)) * (rows + 1) ** -0.2


class _Smoothed(Factor):
    """Unsmoothed, a kernel density is a point at each row. So MLE keeps the smoothing."""

    def mle(self, pooled: object = None) -> Parameters:
        return self.posterior.mean()

    @property
    def kept_under_mle(self) -> Array:
        return self.prior.concentration


class KernelLikelihood(ChannelledLikelihood[Grid]):
    def factor(self, prior: Dirichlet, counts: Counts) -> Factor:
        return _Smoothed(prior, counts)

    def of_groups(self, counted: Histograms) -> Counts:
        return _on_grid(self.encoder, counted)

    @property
    def is_ordered(self) -> Array:
        return np.array([name != SPIKE for _, name in self.encoder.channels])

    def information(self, draws: Parameters, shares: Shares) -> tuple[Sequence[Hashable], Array]:
        """The grid's cells share the probability of being no spike."""
        log_prob, tables = draws["log_prob"].copy(), self.encoder.tables
        for table, (_, name) in enumerate(self.encoder.channels):
            if name == SPIKE and tables.sizes[table + 1]:
                other = tables.starts[table + 1] - 1
                log_prob[..., tables.cells(table + 1)] += log_prob[..., other, None]
                log_prob[..., other] = -np.inf
        return super().information({"log_prob": log_prob}, shares)

    def usual_ranges(self) -> dict[Column, tuple[float, float]]:
        values = (np.append(edges, spikes[:, 0]) for edges, spikes in self.encoder.rulers)
        return {c: widened(x.min(), x.max()) for c, x in zip(self.encoder.columns, values, strict=True) if len(x) > 2}

    @cached_property
    def domains(self) -> list[Domain]:
        counts = iter(map(self.counts_in, range(len(self.encoder.channels))))
        domains = []
        for column, (edges, spikes) in zip(self.encoder.columns, self.encoder.rulers, strict=True):
            own = np.hstack([next(counts)[:, :-1], next(counts)]) if len(spikes) else next(counts)
            domains.append(of_numbers(column, spikes[:, 0].tolist(), edges, own))
        return domains

    def tabulate(self, scorer: Scorer) -> list[Array]:
        tables, joined = iter(super().tabulate(scorer)), []
        for _, spikes in self.encoder.rulers:
            first = next(tables)
            joined.append(np.vstack([first[:-1], first[-1] + next(tables)]) if len(spikes) else first)
        return joined
