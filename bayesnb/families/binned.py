"""Numbers of any shape: a histogram for each class, with a Dirichlet prior on the bins' probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayesnb.encoding.base import Encoder
from bayesnb.encoding.bins import Bins
from bayesnb.encoding.source import Column, Reader, Source
from bayesnb.errors import InputError
from bayesnb.families.domain import Domain, of_numbers
from bayesnb.families.numeric import widened
from bayesnb.families.tabular import TableFamily, TableLikelihood
from bayesnb.priors.options import check_whole

_MAX_BINS = 10_000


@dataclass(frozen=True, kw_only=True)
class Binned(TableFamily):
    """A histogram for each class. Values beyond the outer edges count in the outer bins.

    `bins` is the edges, or how many bins of about equal weight to make. A value that would fill a bin
    by itself, such as the zeros among amounts, gets its own.
    """

    name = "binned"
    is_ordered = True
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

    def encoder(self, columns: Sequence[Column], source: Source) -> tuple[Encoder, Reader]:
        edges, n_bins = (self.bins, 0) if isinstance(self.bins, Sequence) else ((), self.bins)
        return Bins.of(columns, [np.array(edges)] * len(columns), n_bins).extended(source)

    @property
    def likelihood(self) -> type["BinnedLikelihood"]:
        return BinnedLikelihood


class BinnedLikelihood(TableLikelihood[Bins]):
    def usual_ranges(self) -> dict[Column, tuple[float, float]]:
        by_column = zip(self.encoder.columns, self.encoder.edges, strict=True)
        return {column: widened(edges[0], edges[-1]) for column, edges in by_column if len(edges) > 2}

    @cached_property
    def domains(self) -> list[Domain]:
        by_column = enumerate(zip(self.encoder.columns, self.encoder.edges, strict=True))
        return [of_numbers(column, (), edges, self.counts_in(j)) for j, (column, edges) in by_column]
