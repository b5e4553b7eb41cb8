"""The rows on which terms are chosen and weighted: distinct, and bounded in number."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bayesnb.backend.arrays import Array, ratio
from bayesnb.backend.threads import CACHE_CELLS, row_blocks
from bayesnb.data.labels import Labelled
from bayesnb.data.matrices import SparseTable
from bayesnb.data.schema import Schema
from bayesnb.data.table import Table
from bayesnb.families.entries import row_sums
from bayesnb.families.source import Membership

MAX_ROWS = 20_000
# Wide tables with many classes get fewer rows: rows × columns × (classes − 1) stays within this.
MAX_CELLS = 2**23
_LEAST_ROWS = 200
# A repeat is a copy if chance would give one in fewer than this share of such tables.
_CHANCE = 0.01
# A row that makes up more than this share of the data is a common case, however many columns describe it.
_COMMON = 0.05


class Sample(NamedTuple):
    """Rows that agree in every column and the label are one row here, with the sum of their weights."""

    rows: Labelled
    # Each row's weight in all the data, which differs from that in `rows` only if some rows were left out.
    full_weight: Array
    # Whether the same values occur with another label too.
    is_disputed: Array
    is_complete: bool

    @classmethod
    def of(cls, rows: Labelled, schema: Schema) -> Self:
        membership, values = rows.membership(), fingerprints(rows.table, schema)
        # Ordering by fingerprint makes the fit independent of the order of the rows.
        keys, first, place = np.unique(_mix(values + membership.outcome.astype(np.uint64)), True, True)
        weight, outcome = np.bincount(place, membership.copies), membership.outcome[first]
        _, pattern, n_labels = np.unique(values[first], return_inverse=True, return_counts=True)
        width = 1 if isinstance(rows.table, SparseTable) else len(schema.columns)
        room = int(np.clip(MAX_CELLS // (width * max(membership.n_classes - 1, 1)), _LEAST_ROWS, MAX_ROWS))
        kept, kept_weight = _priority_sample(keys, Membership(outcome, weight, membership.n_classes), room)
        table, labels = rows.take(first[kept])
        is_disputed = n_labels[pattern[kept]] > 1
        return cls(Labelled(table.weighted(kept_weight), labels), weight[kept], is_disputed, len(kept) == len(keys))

    def are_copies(self, log_chance: Array) -> Array:
        """Whether each row's repeats are copies of one observation, given the log probability of its values."""
        weight = self.rows.membership().copies
        is_improbable = log_chance + np.log(len(weight)) < np.log(_CHANCE)
        return is_improbable & ~self.is_disputed & (weight <= _COMMON * weight.sum())


def _priority_sample(keys: Array, membership: Membership, room: int) -> tuple[Array, Array]:
    """At most `room` rows, with weights under which each class looks as it does in all of them.

    Rare classes get more than their share. That shifts only the class probabilities, which come from all rows.
    """
    weight, outcome = membership.copies, membership.outcome
    if len(keys) <= room:
        return np.arange(len(keys)), weight
    size = weight / np.sqrt(membership.counts())[outcome]
    priority = size / ((keys + 1.0) / 2.0**64)
    bar = np.partition(priority, -room - 1)[-room - 1]
    kept = np.flatnonzero(priority > bar)
    actual = membership.rows(kept)
    unbiased = actual._replace(weight=np.maximum(size[kept], bar))
    return kept, unbiased.copies * ratio(actual.counts(), unbiased.counts())[actual.outcome]


def _mix(values: Array) -> Array:
    return pd.util.hash_array(values.ravel()).reshape(values.shape)


def fingerprints(table: Table, schema: Schema) -> Array:
    """A hash of each row's values, in the columns that the model reads."""
    salts = _mix(np.arange(1, len(table.columns) + 1, dtype=np.uint64)) | np.uint64(1)
    if isinstance(table, SparseTable):
        cells = table.data
        hashes = _mix(cells.data.astype(float)) * salts[cells.indices] * (cells.data != 0)
        # Sums of 32-bit numbers are exact in floating point.
        return row_sums(cells, (hashes >> np.uint64(32)).astype(float)).astype(np.uint64) << np.uint64(16)
    total = np.zeros(table.n_rows, np.uint64)
    for family, columns in schema.groups:
        positions = table.positions(columns)
        if family.numeric:
            numbers, salt = table.numbers(columns), salts[positions]
            for rows in row_blocks(table.n_rows, len(columns), CACHE_CELLS):
                total[rows] += _mix(np.nan_to_num(numbers(rows), nan=np.inf) + 0.0) @ salt
            continue
        for position, (codes, distinct) in zip(positions, table.factorise_all(positions), strict=True):
            texts = np.array(["", *map(str, distinct.tolist())], dtype=object)
            total += (pd.util.hash_array(texts, categorize=False) * salts[position])[codes]
    return total
