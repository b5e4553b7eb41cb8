"""Amounts that are never negative, as whether each is zero and the logarithm of the others."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesnb.backend.arrays import Array, PerColumn, PerRow, Values, namespace
from bayesnb.conjugate.tables import Tables
from bayesnb.encoding.levels import Levels
from bayesnb.encoding.numbers import Numbers
from bayesnb.encoding.source import Column, Support


def logs_of(x: Values) -> Values:
    xp = namespace(x)
    return xp.log(xp.where(x > 0, x, xp.nan))


class Split(NamedTuple):
    """From amounts to the cells of their signs' tables."""

    positive_cell: PerColumn
    zero_cell: PerColumn  # −1 where a zero drops out
    varies: PerColumn

    def signs(self, x: Values) -> Values:
        xp = namespace(x, self.varies)
        return xp.where(x > 0, self.positive_cell, xp.where(x == 0, self.zero_cell, -1))

    def log_jacobian(self, x: Values) -> Values:
        xp = namespace(x, self.varies)
        return -xp.log(xp.where(x > 0, x, 1.0)) * self.varies


@dataclass(frozen=True, eq=False)
class Amounts(Numbers):
    """`constant` is that of the logarithms."""

    support = Support(lambda x: x < 0, "The lognormal family takes no negative numbers. Use 'binned' or 'gaussian'.")

    has_zeros: PerColumn

    @cached_property
    def signs(self) -> Levels:
        levels = tuple(("positive", "zero") if has else ("positive",) for has in self.has_zeros)
        return Levels(self.columns, levels, (1,) * len(levels))

    @property
    def tables(self) -> Tables:
        return self.signs.tables

    @cached_property
    def split(self) -> Split:
        starts = self.tables.starts
        return Split(starts, np.where(self.has_zeros, starts + 1, -1), self.varies)

    def log_jacobian(self, cells: Values) -> PerRow:
        return self.split.log_jacobian(cells).sum(axis=1)

    def decode(self, rng: np.random.Generator, drawn: Mapping[int, Array], n_rows: int) -> dict[Column, Array]:
        """The positive amounts, from their logarithms."""
        return {column: np.exp(np.clip(logs, -230, 230)) for column, logs in super().decode(rng, drawn, n_rows).items()}

    def notes(self) -> dict[Column, str]:
        """Being zero can still tell of the class."""
        return {}
