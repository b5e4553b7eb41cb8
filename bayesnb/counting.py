"""From encoded rows and their classes to sufficient statistics.

These are pure functions of arrays. Counts, moments and totals run in NumPy, and under `jax.jit` too.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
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
from bayesnb.backend.sparse import Sparse
from bayesnb.backend.threads import row_blocks
from bayesnb.conjugate.dirichlet import Counts
from bayesnb.conjugate.gamma import Totals
from bayesnb.conjugate.histograms import Histogram, Histograms, bits_to_drop
from bayesnb.conjugate.normal_gamma import Moments
from bayesnb.conjugate.tables import Tables
from bayesnb.limits import check_array_size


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
        return self._replace(outcome=self.outcome[rows], weight=None if self.weight is None else self.weight[rows])

    def parts(self) -> Iterator["Membership"]:
        yield self

    def counts(self) -> PerClass:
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

    weight: Scores

    @property
    def n_rows(self) -> int:
        return len(self.weight)

    @property
    def n_classes(self) -> int:
        return self.weight.shape[1]

    def rows(self, rows: slice) -> Self:
        return type(self)(self.weight[rows])

    def parts(self) -> Iterator[Membership]:
        """Memberships whose statistics merge into those of the whole."""
        for label, weight in enumerate(self.weight.T):
            yield Membership(np.full(self.n_rows, label), weight, self.n_classes)

    def counts(self) -> PerClass:
        return self.weight.sum(axis=0)


def effective_scale(counts: PerClass, squares: PerClass) -> PerClass:
    """What makes sampling weights sum to (Σw)² / Σw², which is Kish's effective sample size."""
    return ratio(counts, squares)


def counts_of(cells: Values, membership: Membership, tables: Tables) -> Counts:
    """Of indices into the tables' cells, among which −1 drops out."""
    # Each class gets one slot more, in front, where −1 lands.
    slots = len(tables.owner) + 1
    place = cells.T + (membership.outcome.astype(int) * slots + 1)
    weight = None if membership.weight is None else namespace(cells).tile(membership.weight, len(place))
    return Counts(sum_at(place.ravel(), weight, membership.n_classes * slots).reshape(-1, slots)[:, 1:].copy(), tables)


def moments_of(cells: Values, membership: Membership) -> Moments:
    """One pass over the cells, measured from a value of their own class so that nothing cancels."""
    xp, indicator, outcome = namespace(cells), membership.indicator(), membership.outcome
    origin = any_at(outcome, cells, membership.n_classes)
    # The deviations take the cells' own memory layout.
    is_by_column = xp is np and cells.strides[0] < cells.strides[1]
    shortfall = origin.T.take(outcome, axis=1).T if is_by_column else origin.take(outcome, axis=0)
    shortfall -= cells
    if xp is np and not np.isnan(cells.max(initial=0.0)):
        n = np.repeat(membership.counts()[:, None], cells.shape[1], axis=1)
    else:
        n = indicator @ (~xp.isnan(cells)).astype(float)
        shortfall = xp.fmax(shortfall, 0) + xp.fmin(shortfall, 0)
    shift = ratio(indicator @ shortfall, n)
    shortfall *= shortfall
    return Moments(n, xp.where(n > 0, origin - shift, 0.0), xp.maximum(indicator @ shortfall - n * shift**2, 0.0))


def totals_of(cells: Values, membership: Membership) -> Totals:
    xp, indicator = namespace(cells), membership.indicator()
    x = xp.nan_to_num(cells)
    return Totals(indicator @ (~xp.isnan(cells)).astype(float), indicator @ x, indicator @ special(x).gammaln(x + 1))


def sums_of(cells: Sparse, membership: Membership) -> ClassByCell:
    """The dense sums of a sparse array's columns, in one scatter whose cost does not grow with the classes."""
    lengths = np.diff(cells.indptr)
    values = cells.data if membership.weight is None else cells.data * np.repeat(membership.weight, lengths)
    outcome = np.repeat(membership.outcome.astype(cells.indices.dtype), lengths)
    return sparse.coo_array((values, (outcome, cells.indices)), (membership.n_classes, cells.shape[1])).toarray()


def histograms_of(cells: Values, membership: Membership, most_exact: float) -> Histograms:
    by_column, n_classes = cells.T, membership.n_classes
    if not by_column.flags.c_contiguous:
        # Turned a few rows at a time, the cells stay in the cache.
        by_column = np.empty(by_column.shape)
        for rows in row_blocks(len(cells), cells.shape[1], 2**14):
            by_column[:, rows] = cells[rows].T

    def histogram(x: Array) -> Histogram:
        # If the first rows need a lattice, all of them need one at least as coarse.
        dropped_bits, looks = 0, (1.25, 4, 16) if len(x) > most_exact else ()
        for head in (np.unique(x[: int(times * most_exact)]) + 0.0 for times in looks):
            if len(head := head[~np.isnan(head)]) > most_exact:
                dropped_bits = bits_to_drop(head)
                break
        codes, keys = _factorised(x.view(np.int64) >> dropped_bits)
        values = (keys << dropped_bits).view(float)
        check_array_size("The histograms", "Merge rare classes.", classes=n_classes, values=len(values))
        n = sum_at(codes * n_classes + membership.outcome, membership.weight, len(values) * n_classes)
        return Histogram.of(values, n.reshape(-1, n_classes).T, dropped_bits, most_exact)

    return Histograms(tuple(map(histogram, by_column)), most_exact)


def _factorised(keys: Array) -> tuple[Array, Array]:
    """Each key's index among the distinct ones, and those. Keys in a narrow range need no hashing."""
    lowest, highest = int(keys.min(initial=0)), int(keys.max(initial=0))
    if highest - lowest > 32 * len(keys):
        encoded = pa.array(keys).dictionary_encode()
        return encoded.indices.to_numpy(), encoded.dictionary.to_numpy()
    is_seen, index = np.zeros(highest - lowest + 1, dtype=bool), np.empty(highest - lowest + 1, dtype=np.int32)
    # A negative key counts from the end.
    is_seen[keys] = True
    seen = np.flatnonzero(is_seen)
    index[seen] = np.arange(len(seen))
    return index.take(keys), np.where(seen > highest, seen - len(index), seen)
