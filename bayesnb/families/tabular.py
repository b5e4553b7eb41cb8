"""What the families of probability tables share: a Dirichlet prior on counts, and the parameter `log_prob`."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import rel_entr

from bayesnb.backend.arrays import (
    ROUNDING,
    Array,
    ClassByCell,
    Shares,
    Terms,
    Values,
    append_zero,
    log,
    ratio,
    remainder,
)
from bayesnb.backend.deferred import dist
from bayesnb.conjugate.dirichlet import Beta, Counts, Dirichlet
from bayesnb.conjugate.factor import Factor, Parameters
from bayesnb.conjugate.rules import Rule
from bayesnb.counting import Membership, counts_of
from bayesnb.encoding.base import Encoder
from bayesnb.encoding.levels import Tabular
from bayesnb.encoding.source import Reader
from bayesnb.errors import listed
from bayesnb.families.base import Context, Family, Likelihood, Removal
from bayesnb.families.part import Observed, Part, Variable
from bayesnb.limits import check_array_size
from bayesnb.priors.options import check_choice, check_concentration
from bayesnb.priors.smoothing import LearnedSmoothing, is_learned, table_prior
from bayesnb.scoring.base import Kernel, Scorer, with_own_class
from bayesnb.scoring.tables import TableKernel


@dataclass(frozen=True, kw_only=True)
class TableFamily(Family):
    # With this default MAP is Laplace smoothing.
    default_concentration: ClassVar[float] = 2.0

    concentration: Any = None
    base: str = "uniform"

    def __post_init__(self) -> None:
        check_concentration(self.concentration)
        check_choice("base", self.base, ("uniform", "pooled", "learned"))

    @staticmethod
    def distribution(prob: Array) -> "dist.Distribution":
        return dist.Categorical(prob)

    def under(self, concentration: object) -> Self:
        return (
            self
            if concentration is None or self.concentration is not None
            else replace(self, concentration=concentration)
        )

    def count(self, encoder: Any, cells: Any, membership: Membership) -> Counts:
        check_table_size(encoder, membership.n_classes, len(encoder.tables.owner))
        return counts_of(cells, membership, encoder.tables)

    def resolve_prior(self, counts: Counts, context: Context) -> Dirichlet:
        concentration = self.default_concentration if self.concentration is None else self.concentration
        return table_prior(counts, concentration, self.base, context.floor)


class TablePart(Part):
    """A column whose parameter is `prob` (class, level)."""

    names = ("prob",)

    @property
    def cells(self) -> slice:
        start = self.likelihood.starts[self.index]
        return slice(start, start + len(self.levels))

    @property
    def levels(self) -> Sequence[Hashable]:
        return self.likelihood.encoder.levels[self.index]

    @property
    def factor(self) -> Factor:
        return self.likelihood.factor(
            *(fields.of_table(self.index) for fields in (self.likelihood.prior, self.likelihood.statistics))
        )

    def select(self, parameters: Parameters) -> Parameters:
        return {"prob": np.exp(parameters["log_prob"][..., self.cells])}

    def observed(self, cells: Any) -> Any:
        own = self.own_cells(cells)[:, self.index]
        return Observed(np.maximum(own - self.cells.start, 0), own >= 0)

    def variables(self, parameters: Parameters) -> Iterator[Variable]:
        yield self._table(parameters)
        if "concentration" in parameters:
            yield Variable(
                self.column, f"{self.prefix}concentration", parameters["concentration"][..., 0, self.index], shared=True
            )
        if "base" in parameters:
            yield Variable(
                self.column, f"{self.prefix}base", parameters["base"][..., 0, self.cells], self.levels, shared=True
            )

    def _table(self, parameters: Parameters) -> Variable:
        return Variable(self.column, f"{self.prefix}prob", self.select(parameters)["prob"], self.levels)


class BinaryPart(TablePart):
    """A table of two cells, whose parameter is the `prob` (class) of the second."""

    levels = (0, 1)

    @property
    def factor(self) -> Factor:
        likelihood = self.likelihood
        return likelihood.factor(
            Beta(*likelihood.prior.of_table(self.index)), likelihood.statistics.of_table(self.index)
        )

    def select(self, parameters: Parameters) -> Parameters:
        return {"prob": np.exp(parameters["log_prob"][..., self.cells.start + 1])}

    def _table(self, parameters: Parameters) -> Variable:
        return super()._table(parameters)._replace(levels=None)


class DirichletLikelihood[E: Encoder](Likelihood[E, Counts, Dirichlet]):
    @cached_property
    def starts(self) -> list[int]:
        return self.statistics.tables.starts.tolist()

    def factor(self, prior: Dirichlet, counts: Counts) -> Factor:
        if is_learned(self.family.concentration, self.family.base):
            return Factor(LearnedSmoothing.of(prior, counts, self.family.concentration, self.family.base), counts)
        return Factor(prior, counts)

    def join(self, draws: Mapping[Part, Parameters], n_draws: int) -> Parameters:
        # A table without a part has at most one cell.
        tables, joined = self.statistics.tables, {"log_prob": np.zeros((n_draws, *self.statistics.n.shape))}
        for part, theta in draws.items():
            cells = tables.cells(part.index)
            joined["log_prob"][..., cells] = theta["log_prob"]
            if "concentration" in theta:
                joined.setdefault("concentration", np.ones((n_draws, 1, len(tables.sizes))))[:, 0, part.index] = theta[
                    "concentration"
                ]
            if "base" in theta:
                joined.setdefault("base", np.ones((n_draws, 1, len(tables.owner))))[:, 0, cells] = theta["base"]
        return joined

    # The likelihood of one cell is linear in θ, so its predictive is the likelihood at the mean.

    def predictive(self) -> Scorer:
        return self.kernel.at(self.factors[""].posterior.mean())

    def averaged(self, draws: Parameters) -> Scorer:
        return self.kernel.at({"log_prob": log(np.exp(draws["log_prob"]).mean(axis=0))})

    def information(self, draws: Parameters, shares: Shares) -> tuple[Sequence[Hashable], Array]:
        return self.encoder.columns, self.statistics.tables.sum(cell_information(draws, shares))

    def left_out_of_tables(
        self, removed: Membership, cells: Values, rule: Rule, is_declared: Array, log_offset: Array
    ) -> Terms:
        """For indices into the tables. The work is by kind of row where that is less than by row."""
        sizes, size = np.unique(removed.copies, return_inverse=True)
        n_classes, slots = removed.n_classes, len(is_declared) + 1

        def by_row(removed: Membership, cells: Values) -> Terms:
            terms = _left_out(self.statistics, self.statistics.n + rule.pseudo_counts(self.prior), removed, cells)
            terms += append_zero(log_offset)[cells][..., None]
            # A level that only this row has was never seen by the refit.
            seen = append_zero(np.where(is_declared, np.inf, self.statistics.n.sum(axis=0)))
            terms[seen[cells] * (1 - ROUNDING) <= removed.copies[:, None]] = 0
            return terms

        if 2 * len(sizes) * n_classes * slots > cells.size:
            return by_row(removed, cells)
        # Rows of one class and weight score alike, so each such kind is scored once, in every cell.
        kinds = Membership(np.tile(np.arange(n_classes), len(sizes)), np.repeat(sizes, n_classes), n_classes)
        table = by_row(kinds, np.tile(np.arange(-1, slots - 1), (kinds.n_rows, 1)))
        first = (size * n_classes + removed.outcome) * slots + 1
        return table.reshape(-1, n_classes).take(cells.T + first, axis=0).swapaxes(0, 1)


def _left_out(counts: Counts, weights: ClassByCell, removed: Membership, cells: Values) -> Terms:
    tables, outcome, copies = counts.tables, removed.outcome[:, None], removed.copies[:, None]
    terms = TableKernel().at({"log_prob": log(tables.normalise(weights))}).terms(cells)
    table = np.append(tables.owner, 0)[cells]
    level, total = append_zero(weights)[outcome, cells], tables.sum(weights)[outcome, table]
    own = ratio(remainder(level, copies), remainder(total, copies), 1 / np.maximum(tables.sizes, 1)[table])
    return with_own_class(terms, removed.outcome, log(own))


class TableLikelihood[E: Tabular](DirichletLikelihood[E]):
    """Of columns that are encoded as indices into their tables."""

    def split(self) -> Iterator[Part]:
        return (TablePart(self, j) for j in np.flatnonzero(self.encoder.tables.sizes).tolist())

    def log_constant(self) -> float:
        return float(self.statistics.n.sum(axis=0) @ self.encoder.log_offset)

    def count(self, cells: Values, membership: Membership) -> Counts:
        return counts_of(cells, membership, self.encoder.tables)

    @property
    def kernel(self) -> Kernel:
        return TableKernel(self.encoder.log_offset)

    def left_out(self, read: Reader, removal: Removal, rule: Rule) -> Callable[[slice], Terms]:
        is_declared, log_offset = self.encoder.is_declared, self.encoder.log_offset
        return lambda rows: self.left_out_of_tables(
            removal.removed.rows(rows), read(rows), rule, is_declared, log_offset
        )


def cell_information(draws: Parameters, shares: Shares) -> Array:
    """Each cell's part (draw, cell) of its table's mutual information with the class."""
    prob, weight = np.exp(draws["log_prob"]), shares[..., None]
    return (weight * rel_entr(prob, (weight * prob).sum(axis=1, keepdims=True))).sum(axis=1)


def check_table_size(encoder: Encoder, n_classes: int, n_cells: int) -> None:
    remedy = "Drop the columns with the most levels, or merge rare levels or classes."
    check_array_size(f"The tables of {listed(encoder.terms, 3)}", remedy, classes=n_classes, levels=n_cells)
