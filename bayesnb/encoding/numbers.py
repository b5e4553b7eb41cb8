"""Numbers as they are: floats (row, column), with NaN for a gap."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from bayesnb.backend.arrays import Array, PerColumn
from bayesnb.encoding.base import CONSTANT, Encoder
from bayesnb.encoding.source import Column, Reader, Source, Support


@dataclass(frozen=True, eq=False)
class Numbers(Encoder):
    support: ClassVar[Support | None] = None

    # The one value of each column that never varied in training, and NaN for the others.
    constant: PerColumn | None = field(default=None, kw_only=True)

    @cached_property
    def varies(self) -> PerColumn:
        return np.ones(len(self.columns), dtype=bool) if self.constant is None else np.isnan(self.constant)

    def read(self, source: Source) -> Reader:
        return source.numbers(self.columns, self.support)

    def decode(self, rng: np.random.Generator, drawn: Mapping[int, Array], n_rows: int) -> dict[Column, Array]:
        constant = np.full(len(self.columns), np.nan) if self.constant is None else self.constant
        return {c: drawn[j] if j in drawn else np.full(n_rows, constant[j]) for j, c in enumerate(self.columns)}

    def notes(self) -> dict[Column, str]:
        return {self.columns[j]: CONSTANT for j in np.flatnonzero(~self.varies).tolist()}


class WholeNumbers(Numbers):
    support = Support(
        lambda x: (x < 0) | (x > np.floor(x)),
        "This family takes only whole numbers from 0 up. Use 'lognormal', 'binned' or 'gaussian'.",
    )

    def notes(self) -> dict[Column, str]:
        return dict.fromkeys(super().notes(), "always zero in training, so it carries no evidence")
