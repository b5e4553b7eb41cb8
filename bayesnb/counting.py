"""From encoded rows and their classes to sufficient statistics.

These are pure functions of arrays. NumPy runs them, and they are compiled for cells that lie on a device.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from bayesnb.backend.arrays import (
    Array,
    ClassByCell,
    PerClass,
    PerRow,
    Scores,
    Values,
    any_at,
    namespace,
    ratio,
    special,
    sum_at,
)
from bayesnb.backend.deferred import is_of_jax, jax, jnp
from bayesnb.backend.kernels import kernel
from bayesnb.backend.resident import fetched, rows_of, shards
from bayesnb.backend.sparse import Entries, Sparse
from bayesnb.backend.threads import CACHE_CELLS, row_blocks
from bayesnb.conjugate.dirichlet import Counts
from bayesnb.conjugate.gamma import Totals
from bayesnb.conjugate.normal_gamma import Moments
from bayesnb.conjugate.tables import Tables

# The chunks of a table with more columns than this outgrow the cache, so they are taken some columns at a time.
_WIDE = 2048


class Membership(NamedTuple):
    """The class of each row, and how many copies of the row there are."""

    outcome: PerRow
    weight: PerRow | None
    n_classes: int
    # Whether each row is one observation with a sampling weight.
    is_sampled: bool = False

    @property
    def n_rows(self) -> int:
        return len(self.outcome)

    @property
    def copies(self) -> PerRow:
        return np.ones(self.n_rows) if self.weight is None else self.weight

    def rows(self, rows: slice | Array) -> Self:
        weight = None if self.weight is None else rows_of(self.weight, rows)
        return self._replace(outcome=rows_of(self.outcome, rows), weight=weight)

    def after(self, n_skipped: int) -> Self:
        """With no weight on the first rows."""
        return self._replace(weight=self.copies * (np.arange(self.n_rows) >= n_skipped))

    def parts(self) -> Iterator["Membership"]:
        yield self

    def counts(self) -> PerClass:
        if is_of_jax(self.outcome) and self.weight is None:
            return sum(fetched(_class_sizes(data, self.n_classes)) for _, data in shards(self.outcome)) + np.zeros(1)
        return sum_at(self.outcome, self.weight, self.n_classes)

    def squares(self, counts: PerClass) -> PerClass:
        """The sum of the squared weights, given that of the weights."""
        return counts if self.weight is None else sum_at(self.outcome, self.weight**2, self.n_classes)

    def effective(self) -> "Membership":
        """With sampling weights as the counts that they are worth."""
        if not self.is_sampled:
            return self
        scale = effective_scale(counts := self.counts(), self.squares(counts))
        return Membership(self.outcome, self.copies * scale[self.outcome], self.n_classes)

    def indicator(self) -> Array | Sparse:
        """The (class, row) matrix whose product with a table sums its rows by class."""
        # With few classes a dense product is quicker, and with many its cost would grow with them.
        if self.n_classes <= 16 or namespace(self.outcome) is not np:
            return (self.outcome == np.arange(self.n_classes)[:, None]) * self.copies
        return sparse.csc_array((self.copies, self.outcome, np.arange(self.n_rows + 1)), (self.n_classes, self.n_rows))


class SoftMembership(NamedTuple):
    """Rows that are shared out among the classes, as EM's are."""

    shares: Scores
    weight: PerRow

    @property
    def n_rows(self) -> int:
        return len(self.weight)

    @property
    def n_classes(self) -> int:
        return self.shares.shape[1]

    def rows(self, rows: slice) -> Self:
        return type(self)(rows_of(self.shares, rows), self.weight[rows])

    def parts(self) -> Iterator[Membership]:
        """Memberships whose statistics merge into those of the whole."""
        for label, share in enumerate(self.shares.T):
            yield Membership(np.full(self.n_rows, label), share * self.weight, self.n_classes)

    def counts(self) -> PerClass:
        if not is_of_jax(self.shares):
            return self.weight @ self.shares
        with jax.enable_x64(self.shares.itemsize == 8), jax.default_matmul_precision("highest"):
            return np.asarray(self.weight @ self.shares, float)


@kernel
def _class_sizes(outcome: PerRow, n_classes: int) -> PerClass:
    return namespace(outcome).bincount(outcome, length=n_classes)


def effective_scale(counts: PerClass, squares: PerClass) -> PerClass:
    """What makes sampling weights sum to (Σw)² / Σw², which is Kish's effective sample size."""
    return ratio(counts, squares)


@kernel
def counts_of(cells: Values, membership: Membership, tables: Tables) -> Counts:
    """Of indices into the tables' cells, among which −1 drops out."""
    # Each class gets one slot more, in front, where −1 lands.
    slots = len(tables.owner) + 1
    place = cells.T + (membership.outcome.astype(int) * slots + 1)
    weight = None if membership.weight is None else namespace(cells).tile(membership.weight, len(place))
    return Counts(sum_at(place.ravel(), weight, membership.n_classes * slots).reshape(-1, slots)[:, 1:].copy(), tables)


@kernel
def moments_of(cells: Values, membership: Membership) -> Moments:
    """One pass over the cells, measured from a value of their own class so that nothing cancels."""
    if not is_of_jax(cells) and cells.shape[1] > _WIDE and cells.size > 2 * CACHE_CELLS:
        parts = (moments_of(cells[:, own], membership) for own in row_blocks(cells.shape[1], len(cells), CACHE_CELLS))
        return Moments(*map(np.hstack, zip(*parts, strict=True)))
    xp, indicator, outcome = namespace(cells), membership.indicator(), membership.outcome
    origin = any_at(outcome, cells, membership.n_classes)
    # The deviations take the cells' own memory layout.
    is_by_column = xp is np and cells.strides[0] < cells.strides[1]
    shortfall = origin.T.take(outcome, axis=1).T if is_by_column else origin.take(outcome, axis=0)
    shortfall -= cells
    if xp is np and not np.isnan(sums := indicator @ shortfall).any():
        n = np.repeat(membership.counts()[:, None], cells.shape[1], axis=1)
    else:
        n = indicator @ (~xp.isnan(cells)).astype(float)
        shortfall = xp.fmax(shortfall, 0) + xp.fmin(shortfall, 0)
        sums = indicator @ shortfall
    shift = ratio(sums, n)
    shortfall *= shortfall
    return Moments(n, xp.where(n > 0, origin - shift, 0.0), xp.maximum(indicator @ shortfall - n * shift**2, 0.0))


@kernel
def totals_of(cells: Values, membership: Membership) -> Totals:
    xp, indicator = namespace(cells), membership.indicator()
    x = xp.nan_to_num(cells)
    return Totals(indicator @ (~xp.isnan(cells)).astype(float), indicator @ x, indicator @ special(x).gammaln(x + 1))


@kernel
def sums_of(cells: Sparse, membership: Membership) -> ClassByCell:
    """The dense sums of a sparse array's columns, in one scatter whose cost does not grow with the classes."""
    if isinstance(cells, Entries):
        place = membership.outcome[cells.row], cells.indices
        sums = jnp.zeros((membership.n_classes, cells.shape[1]))
        return sums.at[place].add(cells.data * membership.copies[cells.row])
    lengths = np.diff(cells.indptr)
    values = cells.data if membership.weight is None else cells.data * np.repeat(membership.weight, lengths)
    outcome = np.repeat(membership.outcome.astype(cells.indices.dtype), lengths)
    return sparse.coo_array((values, (outcome, cells.indices)), (membership.n_classes, cells.shape[1])).toarray()
