"""What every encoder provides."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesnb.backend.arrays import Array, ClassByCell, PerRow
from bayesnb.conjugate.factor import Statistics
from bayesnb.encoding.source import Cells, Column, Reader, Source

CONSTANT = "constant in training, so it carries no evidence"


@dataclass(frozen=True, eq=False)
class Encoder(ABC):
    """Some columns, with the levels, edges or words by which their cells become arrays."""

    columns: Sequence[Column]

    @abstractmethod
    def read(self, source: Source) -> Reader: ...

    def decode(self, rng: np.random.Generator, drawn: Mapping[int, Array], n_rows: int) -> dict[Column, Array]:
        """Columns as a user would have typed them, from values that were drawn for the terms of these indices."""
        return {self.columns[index]: values for index, values in drawn.items()}

    def extended(self, source: Source) -> tuple["Encoder", Reader]:
        """An encoder and its reader for a further batch, keeping whatever the first batch settled."""
        return self, self.read(source)

    def merge[S: Statistics](self, ours: S, other: Self, theirs: S) -> tuple[Self, S]:
        """One encoder for the rows of two, with the statistics of both."""
        return self, ours.merge(theirs)

    def pruned(self, statistics: Any) -> tuple[Self, Any]:
        """Without the levels or words that no row has any longer."""
        return self, statistics

    def among(self, columns: Array) -> Self:
        """For some of the columns, by their indices."""
        return replace(self, columns=tuple(self.columns[j] for j in columns))

    def history(self, statistics: Any, column: int) -> tuple[Sequence[Hashable], ClassByCell] | None:
        """A column's values and their counts, if the statistics hold them all, so that another family can follow."""
        return None

    def term_of(self, index: int) -> Column:
        """The term to which a part of this index belongs."""
        return self.terms[index]

    @property
    def terms(self) -> Sequence[Column]:
        """The names under which the columns are scored. Words are scored together."""
        return self.columns

    @property
    def width(self) -> int:
        """Roughly the cells in an encoded row, which sets how many rows are handled at once."""
        return len(self.columns)

    @property
    def overhead(self) -> int:
        """How many cells a chunk should hold for each class, to outweigh the cost of its own statistics."""
        return 4 * self.width

    def log_jacobian(self, cells: Cells) -> PerRow | float:
        """What turns the log density of encoded rows into one in the columns' own units."""
        return 0.0

    def comparable(self, values: Array) -> Array:
        """A column's numbers on the scale of those that `decode` makes."""
        return values

    def notes(self) -> dict[Column, str]:
        """What a user should know about some of the columns."""
        return {}
