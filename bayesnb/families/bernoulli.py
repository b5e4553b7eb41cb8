"""Yes or no: x | y=c ~ Bernoulli(θ[c]), with a Beta prior on θ. Sparse input stays sparse."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from bayesnb.backend.arrays import Array, PerRow, Terms, remainder
from bayesnb.backend.deferred import dist
from bayesnb.backend.sparse import Sparse
from bayesnb.conjugate.dirichlet import Counts
from bayesnb.conjugate.factor import Parameters
from bayesnb.conjugate.rules import Rule
from bayesnb.conjugate.tables import Tables
from bayesnb.counting import Membership, sums_of
from bayesnb.encoding.flags import Flags, Indicators
from bayesnb.encoding.source import Column, Reader, Source
from bayesnb.errors import InputError
from bayesnb.families.base import Removal
from bayesnb.families.domain import GAP, NO_EDGES, Domain
from bayesnb.families.part import Observed, Part
from bayesnb.families.tabular import BinaryPart, DirichletLikelihood, TableFamily, check_table_size
from bayesnb.limits import check_array_size
from bayesnb.priors.options import check_number
from bayesnb.scoring.tables import FlagKernel, FlagLookup


@dataclass(frozen=True, kw_only=True)
class Bernoulli(TableFamily):
    """Columns of 0 and 1, in which a 0 is evidence too. With a `threshold`, counts above it are 1."""

    name = "bernoulli"
    threshold: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.threshold is not None:
            check_number("threshold", self.threshold, positive=False)
            if self.threshold < 0:
                raise InputError(f"threshold must be at least 0, not {self.threshold!r}.")

    @staticmethod
    def distribution(prob: Array) -> "dist.Distribution":
        return dist.Bernoulli(prob)

    def encoder(self, columns: Sequence[Column], source: Source) -> tuple[Flags, Reader]:
        return (encoder := Flags(columns, self.threshold)), encoder.read(source)

    def count(self, encoder: Flags, cells: Indicators, membership: Membership) -> Counts:
        """Each column is a table of two cells: 0, then 1."""
        check_table_size(encoder, membership.n_classes, 2 * len(encoder.columns))
        ones = sums_of(cells.ones, membership)
        zeros = remainder(membership.counts()[:, None], ones + sums_of(cells.gaps, membership))
        return Counts(
            np.stack([zeros, ones], axis=-1).reshape(len(ones), -1), Tables.of(np.full(len(encoder.columns), 2))
        )

    @property
    def likelihood(self) -> type["BernoulliLikelihood"]:
        return BernoulliLikelihood


class FlagPart(BinaryPart):
    def observed(self, cells: Indicators) -> Observed:
        ones, gaps = (flags[:, [self.index]].toarray()[:, 0] for flags in cells)
        return Observed(ones.astype(int), gaps == 0)


class BernoulliLikelihood(DirichletLikelihood[Flags]):
    def split(self) -> Iterator[Part]:
        return (FlagPart(self, j) for j in range(len(self.encoder.columns)))

    def simulate(self, rng: np.random.Generator, parameters: Parameters, outcome: PerRow) -> dict[Column, Array]:
        check_array_size(
            "The simulated rows", "Ask for fewer rows.", rows=len(outcome), columns=len(self.encoder.columns)
        )
        return super().simulate(rng, parameters, outcome)

    @property
    def kernel(self) -> FlagKernel:
        return FlagKernel()

    def left_out(self, read: Reader, removal: Removal, rule: Rule) -> Callable[[slice], Terms]:
        n_classes, n_cells = self.statistics.n.shape
        terms = self.left_out_of_tables(rule, np.ones(n_cells, dtype=bool), np.zeros(n_cells))
        return lambda rows: terms(removal.removed.rows(rows), read(rows).as_cells(n_classes))

    @property
    def domains(self) -> list[Domain]:
        """Not cached, since they hold on to the last table that they read."""
        threshold = self.encoder.threshold
        levels = (0, 1) if threshold is None else (f"≤ {threshold:g}", f"> {threshold:g}")

        @lru_cache(1)
        def by_column(source: Source) -> list[Sparse]:
            return [flags.tocsc() for flags in self.encoder.read(source)(slice(0, source.n_rows))]

        def locate(j: int, source: Any) -> Array:
            cell = np.zeros(source.n_rows, np.intp)
            for flags, value in zip(by_column(source), (1, GAP), strict=True):
                entries = slice(*flags.indptr[j : j + 2])
                cell[flags.indices[entries][flags.data[entries] > 0]] = value
            return cell

        return [
            Domain(column, levels, NO_EDGES, partial(locate, j), self.statistics.n[:, 2 * j : 2 * j + 2])
            for j, column in enumerate(self.encoder.columns)
        ]

    def tabulate(self, scorer: FlagLookup) -> list[Array]:
        return list(scorer.log_prob.reshape(len(self.encoder.columns), 2, -1))
