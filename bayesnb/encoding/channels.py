"""Columns that each have several tables, as a date has its month and its weekday."""

from dataclasses import dataclass

import numpy as np

from bayesnb.backend.arrays import Terms
from bayesnb.encoding.levels import Tabular
from bayesnb.encoding.source import Column


@dataclass(frozen=True, eq=False)
class Channelled(Tabular):
    # For each table: the index of its column, and what it is called there, such as "month".
    channels: tuple[tuple[int, str], ...]

    @property
    def width(self) -> int:
        return max(len(self.channels), 1)

    def term_of(self, index: int) -> Column:
        return self.columns[self.channels[index][0]]

    def by_column(self, terms: Terms) -> Terms:
        """From a term for each table."""
        summed = np.zeros((len(terms), len(self.columns), terms.shape[2]))
        for table, (column, _) in enumerate(self.channels):
            summed[:, column] += terms[:, table]
        return summed
