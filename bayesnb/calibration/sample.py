"""The rows on which terms are chosen and weighted: distinct, and bounded in number."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bayesnb.backend.arrays import Array, ratio
from bayesnb.backend.sparse import row_sums
from bayesnb.backend.threads import CACHE_CELLS, row_blocks
from bayesnb.counting import Membership
from bayesnb.data.labels import Labelled
from bayesnb.data.matrices import SparseTable
from bayesnb.data.schema import Schema
from bayesnb.data.table import Table

MAX_ROWS = 2**14
# Wide tables and many classes get fewer rows, so that rows × columns × (classes − 1) stays within this.
_MAX_CELLS, _LEAST_ROWS = 2**23, 500
# A repeat is a copy if a table of this size would hold its values less often than this by chance.
_CHANCE = 0.01
# A row that makes up more than this share of the data is a common case, however many columns describe it.
_COMMON = 0.05


class Sample(NamedTuple):
    """Rows that agree in every column and the label are one row here, with the sum of their weights."""

    rows: Labelled
    # Each row's weight in all the data, which differs from that in `rows` only if some rows were left out.
    full_weight: Array
    # How many times each row occurs. A count of k is k times, and a sampling weight is once.
    repeats: Array
    # Whether the same values occur with another label too.
    is_disputed: Array
    is_complete: bool

    @classmethod
    def of(cls, rows: Labelled, schema: Schema) -> Self:
        membership, values = rows.membership(), _fingerprints(rows.table, schema)
        # Ordering by fingerprint makes the fit independent of the order of the rows.
        labelled = _mix(values + membership.outcome.astype(np.uint64))
        keys, first, place = np.unique(labelled, return_index=True, return_inverse=True)
        distinct = Membership(membership.outcome[first], np.bincount(place, membership.copies), membership.n_classes)
        kept, weight = _priority_sample(keys, distinct, _room(rows.table, schema, membership.n_classes))
        _, pattern, n_labels = np.unique(values[first], return_inverse=True, return_counts=True)
        table, labels, _ = rows.take(first[kept])
        return cls(
            Labelled(table.weighted(weight), labels),
            distinct.copies[kept],
            np.bincount(place, None if membership.is_sampled else np.maximum(membership.copies, 1))[kept],
            n_labels[pattern[kept]] > 1,
            len(kept) == len(keys),
        )

    def observations(self, log_chance: Array) -> Array:
        """How many independent observations each row stands for, given the log probability of its values.

        Repeats among a few discrete columns are natural, and each is an observation. Other repeats are copies
        of one, and would vouch for each other unless they were left out together.
        """
        is_improbable = log_chance + np.log(len(log_chance)) < np.log(_CHANCE)
        is_rare = self.repeats <= _COMMON * self.repeats.sum()
        return np.where(is_improbable & is_rare & ~self.is_disputed, 1.0, self.repeats)


def _room(table: Table, schema: Schema, n_classes: int) -> int:
    is_sparse = isinstance(table, SparseTable)
    width = sum(1 if is_sparse or family.bag_of_words else len(columns) for family, columns in schema.groups)
    return int(np.clip(_MAX_CELLS // max(width * (n_classes - 1), 1), _LEAST_ROWS, MAX_ROWS))


def _priority_sample(keys: Array, membership: Membership, room: int) -> tuple[Array, Array]:
    """At most `room` rows, with weights under which each class looks as it does in all of them.

    Rare classes get more than their share. That shifts only the class probabilities, which come from all rows.
    """
    if len(keys) <= room:
        return np.arange(len(keys)), membership.copies
    size = membership.copies / np.sqrt(membership.counts())[membership.outcome]
    priority = size / ((keys + 1.0) / 2.0**64)
    bar = np.partition(priority, -room - 1)[-room - 1]
    kept = np.flatnonzero(priority > bar)
    actual = membership.rows(kept)
    unbiased = actual._replace(weight=np.maximum(size[kept], bar))
    return kept, unbiased.copies * ratio(actual.counts(), unbiased.counts())[actual.outcome]


def _mix(values: Array) -> Array:
    return pd.util.hash_array(values.ravel()).reshape(values.shape)


def _fingerprints(table: Table, schema: Schema) -> Array:
    """A hash of each row's values, in the columns that the model reads."""
    salts = _mix(np.arange(1, len(table.columns) + 1, dtype=np.uint64)) | np.uint64(1)
    if isinstance(table, SparseTable):
        cells = table.data
        hashes = _mix(_mix(cells.data.astype(float)) + salts[cells.indices]) * (cells.data != 0)
        # Sums of 40-bit numbers are exact in floating point, for rows of thousands of entries.
        return _mix(row_sums(cells, (hashes >> np.uint64(24)).astype(float)))
    total = np.zeros(table.n_rows, np.uint64)
    for family, columns in schema.groups:
        positions = table.positions(columns)
        if family.numeric:
            numbers, salt = table.numbers(columns), salts[positions]
            for rows in row_blocks(table.n_rows, len(columns), CACHE_CELLS):
                # Gaps and zeros each have several bit patterns.
                total[rows] += _mix(np.nan_to_num(numbers(rows), nan=np.inf) + 0.0) @ salt
            continue
        for position, (codes, distinct) in zip(positions, table.factorise_all(positions), strict=True):
            texts = np.array(["", *map(str, distinct.tolist())], dtype=object)
            total += (pd.util.hash_array(texts, categorize=False) * salts[position])[codes]
    return total
