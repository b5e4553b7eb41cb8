"""Numbers as they are: floats (row, column), with NaN for a gap."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from bayesnb.backend.arrays import Array, PerColumn, namespace
from bayesnb.conjugate.histograms import EXACT_VALUES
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
        lambda x: (x < 0) | (x > namespace(x).floor(x)),
        "This family takes only whole numbers from 0 up. Use 'lognormal', 'binned' or 'gaussian'.",
    )

    def notes(self) -> dict[Column, str]:
        return dict.fromkeys(super().notes(), "always zero in training, so it carries no evidence")


@dataclass(frozen=True, eq=False)
class DistinctNumbers(Numbers):
    """Numbers that are counted into histograms."""

    most_exact: int = EXACT_VALUES

    @property
    def overhead(self) -> int:
        return min(2**15 * self.width, 2**19)

    def extended(self, source: Source) -> tuple[Encoder, Reader]:
        """A further batch gets more room, so that exact values stay exact and the batch can be forgotten again."""
        return replace(self, most_exact=8 * EXACT_VALUES), self.read(source)

    def history(self, statistics: Any, column: int) -> tuple[Sequence[Hashable], Array] | None:
        values, n, dropped_bits = statistics.columns[column]
        return None if dropped_bits else (values.tolist(), n)


@dataclass(frozen=True, eq=False)
class Dispersed(WholeNumbers):
    """Counts, each column with the size of its negative binomial."""

    size: PerColumn
    # The sum of the training rows' log coefficients, which hold no parameter.
    log_coefficients: float

    def notes(self) -> dict[Column, str]:
        sizes = {
            c: f"of size {size:.3g}, so its mean is size · prob / (1 − prob)"
            for c, size in zip(self.columns, self.size, strict=True)
        }
        return sizes | super().notes()
