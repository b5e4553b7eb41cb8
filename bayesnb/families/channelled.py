"""What families share whose columns each have several tables."""

from collections.abc import Callable, Hashable, Iterator, Sequence

import numpy as np

from bayesnb.backend.arrays import Array, Shares, Terms, Values
from bayesnb.conjugate.factor import Parameters
from bayesnb.conjugate.rules import Rule
from bayesnb.encoding.channels import Channelled
from bayesnb.encoding.source import Reader
from bayesnb.families.base import Removal
from bayesnb.families.part import Part
from bayesnb.families.tabular import TableLikelihood, TablePart
from bayesnb.scoring.base import Scorer


class ChannelledLikelihood[E: Channelled](TableLikelihood[E]):
    """Its scorers have a term for each table. Users get one for each column."""

    def split(self) -> Iterator[Part]:
        for table in np.flatnonzero(self.encoder.tables.sizes).tolist():
            name = self.encoder.channels[table][1]
            yield TablePart(self, table, prefix=f"{name}_" * bool(name), label=f"{{}} {name}".strip())

    def left_out(self, read: Reader, removal: Removal, rule: Rule) -> Callable[[slice], Terms]:
        by_table = super().left_out(read, removal, rule)
        return lambda rows: self.encoder.by_column(by_table(rows))

    def itemise(self, scorer: Scorer, cells: Values) -> tuple[Sequence[Hashable], Terms]:
        return self.encoder.columns, self.encoder.by_column(scorer.terms(cells))

    def information(self, draws: Parameters, shares: Shares) -> tuple[Sequence[Hashable], Array]:
        columns, by_table = super().information(draws, shares)
        return columns, self.encoder.by_column(by_table[..., None])[..., 0]
