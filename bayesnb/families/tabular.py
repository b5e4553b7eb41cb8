"""What the families of probability tables share: a Dirichlet prior on counts, and the parameter `log_prob`."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import rel_entr

from bayesnb.backend.arrays import (
    ROUNDING,
    Array,
    Shares,
    Terms,
    Values,
    append_zero,
    log,
    namespace,
)
from bayesnb.backend.deferred import dist, is_distribution
from bayesnb.backend.sparse import on_host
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
from bayesnb.pooling.tilts import Tilts
from bayesnb.priors.options import check_choice, check_concentration
from bayesnb.priors.shrinkage import Borrowed, Evidence, Shrinkage, pooled_base
from bayesnb.priors.smoothing import LearnedSmoothing, is_learned
from bayesnb.scoring.base import Kernel, Scorer
from bayesnb.scoring.tables import TableKernel

# Imaginary rows for each level and class, on average.
_IMAGINARY_ROWS = 0.25


@dataclass(frozen=True, kw_only=True)
class TableFamily(Family):
    """By default tables shrink towards their pooled frequencies. A stated concentration is shared uniformly."""

    # Where only a base is stated. With this default MAP is Laplace smoothing.
    default_concentration: ClassVar[float] = 2.0
    shrinks_by_default: ClassVar[bool] = True
    # So many levels settle the evidence. Those of a larger table are taken at even steps, with all the rest as one.
    telling_levels: ClassVar[float] = 1024
    is_ordered: ClassVar[bool] = False

    concentration: Any = None
    base: str | None = None

    def __post_init__(self) -> None:
        check_concentration(self.concentration)
        if self.base is not None:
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

    def resolve_prior(self, encoder: Any, counts: Counts, context: Context) -> Dirichlet:
        return Dirichlet(
            np.broadcast_to(self.shrinkage(encoder, counts, context).concentration(), counts.n.shape), counts.tables
        )

    def shrinkage(self, encoder: Any, counts: Counts, context: Context) -> Shrinkage:
        """What is to be learned stands at 1 here."""
        is_default = self.shrinks_by_default and self.concentration is None and self.base in (None, "pooled")
        is_pooled = is_default or self.base == "pooled"
        base = pooled_base(counts) if is_pooled else np.ones(len(counts.tables.owner))
        borrowed = self.borrowed(encoder, counts) if is_default else Borrowed(np.zeros(()), 0.0, 0.0)
        if is_default or isinstance(self.concentration, str):
            evidence = Evidence.of(counts, base, is_pooled=is_pooled, most_levels=self.telling_levels)
            return Shrinkage(counts, context.floor, borrowed, base, evidence)
        stated = 1.0 if is_distribution(self.concentration) else self.concentration or self.default_concentration
        return Shrinkage(counts, stated * base, borrowed, base, None)

    def borrowed(self, encoder: Any, counts: Counts) -> Borrowed:
        return Borrowed.from_all(counts, _IMAGINARY_ROWS)

    @property
    def borrows_rows(self) -> bool:
        is_default = self.shrinks_by_default and self.concentration is None and self.base in (None, "pooled")
        return is_default or isinstance(self.concentration, str)

    @property
    def pools(self) -> bool:
        return not self.bag_of_words and not is_learned(self.concentration, self.base)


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

    @property
    def is_ordered(self) -> Array:
        """Whether the cells of each table lie along a scale."""
        return np.full(len(self.statistics.tables.sizes), self.family.is_ordered)

    def variation(self, grouped: Counts) -> Tilts:
        tilts = Tilts.of(self.prior, self.statistics, len(grouped.n), self.is_ordered)
        resolve = partial(self.family.resolve_prior, self.encoder, context=self.context)
        return tilts.resolved_without_tilts(grouped, resolve) if self.family.borrows_rows else tilts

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

    def shrinkage(self, rule: Rule) -> Shrinkage:
        """How the prior follows from the counts. One settled otherwise, or that the rule ignores, stays fixed."""
        shrinkage = self.family.shrinkage(self.encoder, self.statistics, self.context)
        if np.any(rule.pseudo_counts(self.factors[""])) and np.allclose(
            shrinkage.concentration(), self.prior.concentration
        ):
            return shrinkage
        return shrinkage._replace(borrowed=Borrowed(np.zeros(()), 0.0, 0.0), evidence=None)

    def left_out_of_tables(
        self, rule: Rule, is_declared: Array, log_offset: Array
    ) -> Callable[[Membership, Values], Terms]:
        """For indices into the tables."""
        shrinkage, weights = self.shrinkage(rule), self.statistics.n + rule.pseudo_counts(self.factors[""])
        # A level that only this row has was never seen by the refit.
        seen = append_zero(np.where(is_declared, np.inf, self.statistics.n.sum(axis=0)))

        def by_row(removed: Membership, cells: Values) -> Terms:
            if not len(is_declared):
                return np.zeros((*cells.shape, removed.n_classes))
            copies = removed.copies[:, None]
            terms = (
                log(shrinkage.left_out(weights, removed.outcome[:, None], copies, cells)) + log_offset[cells][..., None]
            )
            terms[seen[cells] * (1 - ROUNDING) <= copies] = 0
            return terms

        return partial(_by_kind, by_row, len(is_declared) + 1)


def _by_kind(by_row: Callable[[Membership, Values], Terms], slots: int, removed: Membership, cells: Values) -> Terms:
    (sizes, size), n_classes = np.unique(removed.copies, return_inverse=True), removed.n_classes
    if 2 * len(sizes) * n_classes * slots > cells.size:
        return by_row(removed, on_host(cells))
    # Rows of one class and weight score alike, so each such kind is scored once, in every cell.
    kinds = Membership(np.tile(np.arange(n_classes), len(sizes)), np.repeat(sizes, n_classes), n_classes)
    table = by_row(kinds, np.tile(np.arange(-1, slots - 1), (kinds.n_rows, 1)))
    first = (size * n_classes + removed.outcome) * slots + 1
    return namespace(cells).take(table.reshape(-1, n_classes), cells.T + first, axis=0).swapaxes(0, 1)


class TableLikelihood[E: Tabular](DirichletLikelihood[E]):
    """Of columns that are encoded as indices into their tables."""

    leaves_out_on_device = True

    def split(self) -> Iterator[Part]:
        return (TablePart(self, j) for j in np.flatnonzero(self.encoder.tables.sizes).tolist())

    def log_constant(self) -> float:
        return float(self.statistics.n.sum(axis=0) @ self.encoder.log_offset)

    def count(self, cells: Values, membership: Membership) -> Counts:
        return counts_of(cells, membership, self.encoder.tables)

    @property
    def kernel(self) -> Kernel:
        return TableKernel(self.encoder.log_offset)

    def counts_as_seen(self) -> Array:
        """Whether each cell would stay in the model without any row."""
        return self.encoder.is_declared

    def left_out(self, read: Reader, removal: Removal, rule: Rule) -> Callable[[slice], Terms]:
        terms = self.left_out_of_tables(rule, self.counts_as_seen(), self.encoder.log_offset)
        return lambda rows: terms(removal.removed.rows(rows), read(rows))

    def tabulate(self, scorer: Scorer) -> list[Array]:
        tables = self.encoder.tables
        log_density = scorer.terms(np.arange(len(tables.owner))[:, None])[:, 0]
        return np.split(log_density - self.encoder.log_offset[:, None], tables.starts[1:])[: len(tables.sizes)]

    def counts_in(self, table: int) -> Array:
        return self.statistics.n[:, self.encoder.tables.cells(table)]


def cell_information(draws: Parameters, shares: Shares) -> Array:
    """Each cell's part (draw, cell) of its table's mutual information with the class."""
    prob, weight = np.exp(draws["log_prob"]), shares[..., None]
    return (weight * rel_entr(prob, (weight * prob).sum(axis=1, keepdims=True))).sum(axis=1)


def check_table_size(encoder: Encoder, n_classes: int, n_cells: int) -> None:
    remedy = "Drop the columns with the most levels, or merge rare levels or classes."
    check_array_size(f"The tables of {listed(encoder.terms, 3)}", remedy, classes=n_classes, levels=n_cells)
