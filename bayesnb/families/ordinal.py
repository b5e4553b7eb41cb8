"""Levels in order: a categorical family whose levels borrow strength from their neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesnb.backend.arrays import Array
from bayesnb.conjugate.dirichlet import Counts
from bayesnb.encoding.base import Encoder
from bayesnb.encoding.levels import OrderedLevels
from bayesnb.encoding.source import Column, Reader, Source
from bayesnb.errors import InputError
from bayesnb.families.categorical import LevelsLikelihood
from bayesnb.families.numeric import widened
from bayesnb.families.tabular import TableFamily
from bayesnb.priors.shrinkage import Borrowed

# Imaginary rows for each level and class, on average, that fall to the classes as the rows of its neighbours do.
_FROM_NEIGHBOURS = 2.0


@dataclass(frozen=True, kw_only=True)
class Ordinal(TableFamily):
    """Small whole numbers, or an ordered pandas categorical. A number beyond those seen counts as the nearest.

    With a stated `concentration` the levels borrow nothing, as under `Categorical`.
    """

    name = "ordinal"
    numeric = False
    is_ordered = True

    def encoder(self, columns: Sequence[Column], source: Source) -> tuple[Encoder, Reader]:
        encoder, read = OrderedLevels.of(columns, source, counts_gaps=False)
        for column, levels, n_declared in zip(columns, encoder.levels, encoder.n_declared, strict=True):
            if not n_declared and (word := next((level for level in levels if isinstance(level, str)), None)):
                raise InputError(
                    f"Column {column!r} holds {word!r}, and strings have no order of their own. "
                    "Make it pandas.Categorical(values, categories=[...], ordered=True), or convert it to numbers."
                )
        return encoder, read

    def borrowed(self, encoder: OrderedLevels, counts: Counts) -> Borrowed:
        is_joined = counts.tables.owner[1:] == counts.tables.owner[:-1]

        def of_neighbours(values: Array) -> Array:
            total = np.zeros(values.shape)
            total[..., 1:] += values[..., :-1] * is_joined
            total[..., :-1] += values[..., 1:] * is_joined
            return total

        # Neighbours never lend more rows than they have.
        rows, near = _FROM_NEIGHBOURS * len(counts.n), of_neighbours(counts.n)
        each = rows / (near.sum(axis=0) + rows)
        return super().borrowed(encoder, counts).plus(Borrowed(near * each, 0.0, of_neighbours(each)))

    @property
    def likelihood(self) -> type["OrdinalLikelihood"]:
        return OrdinalLikelihood


class OrdinalLikelihood(LevelsLikelihood[OrderedLevels]):
    def counts_as_seen(self) -> Array:
        """Without its only row, a level still has its neighbours to speak for it."""
        return np.ones(len(self.encoder.tables.owner), dtype=bool)

    def usual_ranges(self) -> dict[Column, tuple[float, float]]:
        by_column = zip(self.encoder.columns, self.encoder.numbers, strict=True)
        return {column: widened(x.min() - 1, x.max() + 1) for column, x in by_column if x is not None}
