"""Columns that each have several tables, as a date has its month and its weekday."""

from dataclasses import dataclass

from bayesnb.backend.arrays import Terms, namespace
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
        xp = namespace(terms)
        summed = [xp.zeros(terms.shape[::2])] * len(self.columns)
        for table, (column, _) in enumerate(self.channels):
            summed[column] = summed[column] + terms[:, table]
        return xp.stack(summed, axis=1)
