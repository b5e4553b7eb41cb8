"""Yes or no: x | y=c ~ Bernoulli(θ[c]), with a Beta prior on θ. Sparse input stays sparse."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, log, namespace, ratio, remainder
from bayesnb.backend.deferred import dist, numpyro
from bayesnb.conjugate.dirichlet import Counts
from bayesnb.conjugate.factor import Parameters
from bayesnb.conjugate.tables import Tables
from bayesnb.errors import InputError
from bayesnb.families.base import Block, Scorer, Variable
from bayesnb.families.entries import class_totals, with_values
from bayesnb.families.numeric import with_own_class
from bayesnb.families.source import Column, Membership, Reader, Source, Support
from bayesnb.families.tabular import TableBlock, TableFamily, require_table_room
from bayesnb.limits import require_room
from bayesnb.priors.options import check_number

_ZERO_OR_ONE = Support(
    lambda x: (x != 0) & (x != 1) & ~np.isnan(x),
    "The bernoulli family takes only 0 and 1. To read any positive count as 1, use Bernoulli(threshold=0).",
)
_NOT_NEGATIVE = Support(lambda x: x < 0, "A count cannot be negative. For numbers of either sign use 'binned'.")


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

    def start(self, columns: Sequence[Column], source: Source) -> tuple[Block, Reader]:
        block = BernoulliBlock(self, columns)
        return block, block.read(source)


class Flags(NamedTuple):
    """Sparse indicators (row, column). A cell in neither is a 0."""

    ones: Any
    gaps: Any

    def dense(self, n_classes: int = 1) -> tuple[Array, Array]:
        rows, columns = self.ones.shape
        require_room(
            "A term for every cell",
            "Use fewer rows at a time.",
            rows=rows,
            columns=columns,
            classes=n_classes,
        )
        return self.ones.toarray() > 0, self.gaps.toarray() == 0


@dataclass(frozen=True)
class Coins(Scorer):
    log_zero: Array  # (column, class)
    log_one: Array

    @classmethod
    def of(cls, parameters: Parameters) -> Self:
        return cls(parameters["log_prob"][:, 0::2].T.copy(), parameters["log_prob"][:, 1::2].T.copy())

    def terms(self, cells: Flags) -> Array:
        is_one, present = cells.dense(self.log_one.shape[1])
        return np.where(present[..., None], np.where(is_one[..., None], self.log_one, self.log_zero), 0.0)

    def total(self, cells: Flags) -> Array:
        def summed(zero: Array, one: Array) -> Array:
            """Start from a row of zeros, and correct it at the stored entries."""
            return zero.sum(axis=0) + cells.ones @ (one - zero) - cells.gaps @ zero

        if namespace(self.log_zero) is not np or np.isfinite(self.log_zero).all():
            return summed(self.log_zero, self.log_one)
        # Under MLE a zero can be impossible, and ∞ − ∞ has no value, so those cells are counted apart.
        never = np.isinf(self.log_zero)
        impossible = summed(never.astype(float), np.zeros(never.shape)) > 0
        return np.where(impossible, -np.inf, summed(np.where(never, 0.0, self.log_zero), self.log_one))


@dataclass(frozen=True, eq=False)
class BernoulliBlock(TableBlock):
    """Each column is a table of two cells: 0, then 1."""

    @property
    def width(self) -> int:
        return min(len(self.columns), 32)

    @property
    def overhead(self) -> int:
        return 2 * len(self.columns)

    def read(self, source: Source) -> Reader:
        threshold = self.family.threshold
        counts = source.counts(self.columns, _ZERO_OR_ONE if threshold is None else _NOT_NEGATIVE)

        def flags(rows: slice) -> Flags:
            cells = counts(rows)
            return Flags(with_values(cells, cells.data > (threshold or 0)), with_values(cells, np.isnan(cells.data)))

        return flags

    def tally(self, cells: Flags, membership: Membership) -> Counts:
        require_table_room(self, membership.n_classes, 2 * len(self.columns))
        ones = class_totals(cells.ones, membership)
        zeros = remainder(membership.counts()[:, None], ones + class_totals(cells.gaps, membership))
        n = np.stack([zeros, ones], axis=-1).reshape(len(ones), -1)
        return Counts(n, Tables.of(np.full(len(self.columns), 2)))

    def observe(self, parameters: Parameters, outcome: Array, cells: Flags | None) -> None:
        coins = Coins.of(parameters)
        distribution = dist.Bernoulli(logits=(coins.log_one - coins.log_zero).T[outcome])
        is_one, present = (None, True) if cells is None else cells.dense()
        numpyro.sample(f"x[{self.columns[0]}, ...]", distribution.mask(present).to_event(1), obs=is_one)

    @property
    def likelihood(self) -> partial[Any]:
        return partial(Coins.of)

    def left_out(self, cells: Flags, membership: Membership) -> Array:
        weights, copies = self.smoothed_counts(), membership.copies[:, None]
        terms = Coins.of({"log_prob": log(self.statistics.tables.normalise(weights))}).terms(cells)
        (is_one, present), own = cells.dense(), weights[membership.outcome]
        zeros, ones = own[:, 0::2], own[:, 1::2]
        share = ratio(remainder(np.where(is_one, ones, zeros), copies), remainder(zeros + ones, copies), 0.5)
        return with_own_class(terms, membership.outcome, np.where(present, log(share), 0.0))

    def simulate(self, rng: np.random.Generator, parameters: Parameters, outcome: Array) -> dict[Column, Array]:
        require_room("The simulated rows", "Ask for fewer rows.", rows=len(outcome), columns=len(self.columns))
        prob = np.exp(Coins.of(parameters).log_one)[:, outcome]
        return dict(zip(self.columns, self._one * (rng.random(prob.shape) < prob), strict=True))

    def comparable(self, values: Array) -> Array:
        return np.where(np.isnan(values), np.nan, self._one * (values > (self.family.threshold or 0)))

    @property
    def _one(self) -> int:
        """The least whole number that reads as a 1."""
        return int(self.family.threshold or 0) + 1

    def variables(self, parameters: Parameters) -> Iterator[Variable]:
        """One probability for each column, that of a 1."""
        for variable in self.table_variables(parameters, [(0, 1)] * len(self.columns)):
            is_table = variable.levels is not None
            yield variable._replace(values=variable.values[..., 1], levels=None) if is_table else variable
