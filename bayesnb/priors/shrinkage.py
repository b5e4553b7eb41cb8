"""The default prior of tables, which shrinks each class towards what the other rows suggest.

    concentration[c, level] = α · pooled share of the level + imaginary rows of the level that fall to class c

The evidence sets α for each table. The imaginary rows are shared among the classes as real rows are: those of all
levels, or of the level's neighbours. So a level that is rare says little, and never speaks for a class that lacks it.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaln

from bayesnb.backend.arrays import Array, ClassByCell, Real, Terms, Values, ratio, remainder, sum_at
from bayesnb.backend.sparse import Sparse, row_of_entry, row_sums
from bayesnb.conjugate.dirichlet import Counts
from bayesnb.conjugate.tables import Tables

# The candidates for α, as powers of two for each level of the table. They are equally likely beforehand.
_EXPONENTS = np.arange(-4.0, 9, 2)


class Borrowed(NamedTuple):
    """Imaginary rows, which are linear in the real ones. So a row that is left out takes its share along."""

    n: ClassByCell
    # What one row of each class and cell adds to its own cell, and to its whole table.
    to_cell: Real
    to_table: Real

    @classmethod
    def from_all(cls, counts: Counts, rows: float) -> Self:
        """So many for each level and class, on average."""
        tables, totals = counts.tables, counts.tables.sum(counts.n)
        each = ratio(rows * len(totals), totals.sum(axis=0))
        # A class without a value in some column still needs a proper prior.
        n = np.where(totals > 0, totals * each, rows)
        return cls(n[:, tables.owner], each[tables.owner], (each * tables.sizes)[tables.owner])

    def plus(self, other: Self) -> Self:
        return type(self)(self.n + other.n, self.to_cell + other.to_cell, self.to_table + other.to_table)


class Evidence(NamedTuple):
    """For each candidate α, how well Dirichlet(α · base) explains each table."""

    log_evidence: Array  # (table, candidate)
    # For each cell: its counts and its base as the evidence saw them, perhaps lumped with others.
    n: ClassByCell
    base: Array

    @classmethod
    def of(cls, counts: Counts, base: Array, *, is_pooled: bool, most_levels: float) -> Self:
        lump, tables = _lumps(counts.tables, most_levels)
        n, totals = counts.n, counts.tables.sum(counts.n)[..., None]
        if tables is not counts.tables:
            n, base = (
                np.array([sum_at(lump, row, len(tables.owner)) for row in n]),
                sum_at(lump, base, len(tables.owner)),
            )
        alpha = 2 ** _EXPONENTS[:, None] * base
        cells = gammaln(alpha + n[:, None]).sum(axis=0) - len(n) * gammaln(alpha)
        total = 2**_EXPONENTS * np.maximum(counts.tables.sizes, 1)[:, None]
        log_evidence = tables.sum(cells).T - (gammaln(total + totals) - gammaln(total)).sum(axis=0)
        if is_pooled:
            # The base was fitted to these counts. Integrating it out, by Laplace's method, removes that flattery.
            precision = (totals * (total + 1) / (totals + total)).sum(axis=0)
            log_evidence -= np.maximum(tables.sizes - 1, 0)[:, None] / 2 * np.log(np.maximum(precision, 1e-300))
        return cls(log_evidence, n[:, lump], base[lump])


class Shrinkage(NamedTuple):
    counts: Counts
    fixed: Real
    borrowed: Borrowed
    # Its mean over a table's levels is 1. Without evidence there is no α, and it is not used.
    base: Array
    evidence: Evidence | None

    def concentration(self) -> ClassByCell:
        tuned = (
            0.0
            if self.evidence is None
            else _mean_alpha(self.evidence.log_evidence)[self.counts.tables.owner] * self.base
        )
        return self.fixed + tuned + self.borrowed.n

    def left_out(self, weights: ClassByCell, outcome: Array, copies: Array, cells: Values) -> Terms:
        """The probability of each row's cells in every class, under the prior that the other rows would give.

        `weights` are the counts and pseudo-counts of all rows, and `outcome` and `copies` are columns.
        """
        tables, shape = self.counts.tables, weights.shape
        table, is_own = tables.owner[cells], outcome[..., None] == np.arange(len(weights))
        level, total = weights.T[cells], tables.sum(weights).T[table]
        to_cell, to_table = (np.broadcast_to(one, shape)[outcome, cells] for one in self.borrowed[1:])
        level = remainder(level, is_own * (copies * (1 + to_cell))[..., None])
        total = remainder(total, is_own * (copies * (1 + to_table))[..., None])
        if self.evidence is not None:
            change = self._alpha_without(outcome, copies, cells, table) - _mean_alpha(self.evidence.log_evidence)[table]
            level, total = (
                level + (change * self.base[cells])[..., None],
                total + (change * tables.sizes[table])[..., None],
            )
        return ratio(np.maximum(level, 0), total, 1 / tables.sizes[table][..., None])

    def _alpha_without(self, outcome: Array, copies: Array, cells: Values, table: Values) -> Values:
        """The evidence of the other rows is that of all, less the row's own predictive."""
        (log_evidence, n, base), tables = self.evidence, self.counts.tables  # type: ignore[misc]

        def log_run(count: Array, prior: Array) -> Array:
            rest = remainder(count, copies)[..., None] + 2**_EXPONENTS * prior[..., None]
            return np.log(rest) if (copies == 1).all() else gammaln(rest + copies[..., None]) - gammaln(rest)

        own = log_run(n[outcome, cells], base[cells]) - log_run(
            tables.sum(self.counts.n)[outcome, table], tables.sizes[table]
        )
        return _mean_alpha(log_evidence[table] - own)

    def change_without_document(self, cells: Sparse, outcome: Array, copies: Array) -> Array:
        """How far α moves, for one table of words, when each row is left out."""
        (log_evidence, n, base), row, word = self.evidence, row_of_entry(cells), cells.indices  # type: ignore[misc]

        def log_run(count: Array, taken: Array, prior: Real) -> Array:
            rest = remainder(count, taken)[:, None] + 2**_EXPONENTS * np.reshape(prior, (-1, 1))
            return gammaln(rest + taken[:, None]) - gammaln(rest)

        taken = cells.data * copies[row]
        own = row_sums(cells, log_run(n[outcome[row], word], taken, base[word]))
        own -= log_run(self.counts.n.sum(axis=1)[outcome], row_sums(cells, taken), len(base))
        return _mean_alpha(log_evidence - own) - _mean_alpha(log_evidence)


def pooled_base(counts: Counts) -> Array:
    return counts.tables.normalise(counts.n.sum(axis=0) + 1) * counts.tables.spread(counts.tables.sizes)


def _mean_alpha(log_evidence: Array) -> Array:
    """At the posterior mean of its logarithm, which unlike the peak moves smoothly with each row."""
    weight = np.exp(log_evidence - log_evidence.max(axis=-1, keepdims=True))
    return 2 ** (weight @ _EXPONENTS / weight.sum(axis=-1))


def _lumps(tables: Tables, most_levels: float) -> tuple[Array, Tables]:
    """Each cell's place in tables that are small enough."""
    if tables.sizes.max(initial=0) <= most_levels:
        return np.arange(len(tables.owner)), tables
    step = np.maximum(-(-tables.sizes // int(most_levels)), 1)
    lumped = Tables.of(-(-tables.sizes // step) + (step > 1))
    place, skipped = np.divmod(np.arange(len(tables.owner)) - tables.starts[tables.owner], step[tables.owner])
    return lumped.starts[tables.owner] + np.where(skipped, lumped.sizes[tables.owner] - 1, place), lumped
