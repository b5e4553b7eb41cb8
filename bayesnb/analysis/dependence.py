"""Which pairs of columns break the assumption that columns are independent within a class."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaincc

from bayesnb.analysis.names import flat_index
from bayesnb.analysis.variables import as_columns, locate
from bayesnb.backend.arrays import Array, ratio
from bayesnb.backend.threads import in_threads
from bayesnb.data.labels import Labelled
from bayesnb.data.schema import Schema
from bayesnb.data.table import Table
from bayesnb.encoding.bins import even_edges
from bayesnb.encoding.source import Column
from bayesnb.errors import InputError
from bayesnb.inference.fit import Fit

_MAX_COLUMNS = 300
# Within each class, a number is cut into about so many bins, and a column keeps at most so many groups.
_BINS, _GROUPS = 5, 12
# Smaller groups would make the test cry wolf.
_LEAST_ROWS = 5
# A pair is named if it is at least this strong, with this chance of naming any independent pair at all.
_LEAST_STRENGTH, _FALSE_ALARM = 0.1, 0.01


def dependence(fit: Fit, schema: Schema, rows: Labelled, columns: Any = None) -> pd.DataFrame:
    rows = rows.with_labels()
    outcome, weight, n_classes, _ = rows.membership(fit.classes).effective()
    is_numeric = _checked_columns(fit, schema, columns)
    members = [np.flatnonzero(outcome == label) for label in range(n_classes)]
    groups = [_grouped(rows.table, column, members, weight, numeric=numeric) for column, numeric in is_numeric.items()]
    # Each table has one group more, for the gaps.
    shape = (n_classes, _GROUPS + 1, _GROUPS + 1)

    def with_later_columns(first: int) -> Array:
        start = (outcome * shape[1] + groups[first]) * shape[2]
        tables = np.array([np.bincount(start + other, weight, np.prod(shape)) for other in groups[first + 1 :]])
        return association(tables.reshape(-1, *shape)[..., :-1, :-1].astype(float))

    strength, p_value = np.hstack([np.empty((2, 0)), *in_threads(with_later_columns, range(len(groups) - 1))])
    names, (first, second) = flat_index(list(is_numeric)), np.triu_indices(len(groups), 1)
    pairs = pd.DataFrame({"first": names[first], "second": names[second], "strength": strength, "p_value": p_value})
    pairs["dependent"] = (p_value * len(pairs) < _FALSE_ALARM) & (strength >= _LEAST_STRENGTH)
    return pairs.sort_values(["dependent", "strength"], ascending=False, ignore_index=True)


def association(tables: Array) -> Array:
    """Cramér's V beyond chance, and the p-value of independence, from counts (pair, class, group, group)."""
    statistic, mean, variance, ceiling = (part.sum(axis=-1) for part in pearson(tables))
    # A Gamma with the exact moments holds in small tables, where the χ² law does not.
    rate = ratio(mean, variance)
    p_value = np.where(rate > 0, gammaincc(np.where(rate > 0, mean * rate, 1.0), statistic * rate), 1.0)
    return np.stack([np.sqrt(np.clip(ratio(statistic - mean, ceiling - mean), 0, 1)), p_value])


def pearson(tables: Array) -> tuple[Array, Array, Array, Array]:
    """Each table's χ², its mean and variance over all shuffles of one column, and the most that it could be."""
    n, across, down = tables.sum(axis=(-2, -1)), tables.sum(axis=-1), tables.sum(axis=-2)
    statistic = n * (ratio(tables**2, across[..., :, None] * down[..., None, :]).sum(axis=(-2, -1)) - 1)

    def margin(totals: Array) -> tuple[Array, Array, Array]:
        size = np.count_nonzero(totals, axis=-1)
        unevenness = ratio(n * ratio(np.ones(()), totals).sum(axis=-1) - size**2, n - 2)
        return size - 1, ratio((size - 1) * (n - size), n - 1) - unevenness, unevenness

    (free_a, even_a, uneven_a), (free_b, even_b, uneven_b) = margin(across), margin(down)
    variance = ratio(2 * n, n - 3) * even_a * even_b + ratio(n**2, n - 1) * uneven_a * uneven_b
    usable, mean = (n > 3) & (free_a > 0) & (free_b > 0), ratio(n, n - 1) * free_a * free_b
    return usable * np.maximum(statistic, 0), usable * mean, usable * variance, usable * n * np.minimum(free_a, free_b)


def _checked_columns(fit: Fit, schema: Schema, columns: Any) -> dict[Column, bool]:
    """Whether each holds numbers. Words are not checked."""
    blocks = fit.joint.likelihoods
    families = {
        c: block.family for block in blocks.values() if not block.family.bag_of_words for c in block.encoder.columns
    }
    chosen = [c for c in schema.columns if c in families] if columns is None else as_columns(columns, schema)
    for column in chosen:
        if column not in families:
            locate(fit.joint, schema, column)
            raise InputError(f"Column {column!r} holds words or their counts, which are not checked. Leave it out.")
    if len(chosen) > _MAX_COLUMNS:
        raise InputError(
            f"{len(chosen):,} columns make too many pairs to check; the limit is {_MAX_COLUMNS} columns. "
            "Choose some with columns=, such as the first of ranking().index."
        )
    return {column: families[column].numeric for column in chosen}


def _grouped(table: Table, column: Column, members: list[Array], weight: Array | None, *, numeric: bool) -> Array:
    """Each row's group within its class, or `_GROUPS` for a gap."""
    if numeric:
        values = table.numbers([column])(slice(0, table.n_rows))[:, 0]
    else:
        codes = table.levels([column]).codes(slice(0, table.n_rows))[0]
        values = np.where(codes > 0, codes, np.nan)
    groups = np.full(table.n_rows, _GROUPS, dtype=np.uint8)
    for rows in members:
        rows = rows[~np.isnan(values[rows])]
        (distinct, place), copies = (
            np.unique(values[rows], return_inverse=True),
            None if weight is None else weight[rows],
        )
        counts = np.bincount(place, copies)
        if numeric and len(rows):
            bins = int(np.clip(counts.sum() // (2 * _LEAST_ROWS), 2, _BINS))
            place = np.searchsorted(even_edges(distinct, counts, bins)[1:-1], distinct)[place]
        groups[rows] = _pool_rare(np.bincount(place, copies))[place]
    return groups


def _pool_rare(counts: Array) -> Array:
    """A group for each of the commonest values, and one for all the rest."""
    rank = np.argsort(np.argsort(-counts, kind="stable"))
    is_rare = (rank >= _GROUPS - 1) | (counts < _LEAST_ROWS)
    return np.where(is_rare, _GROUPS - 1 if counts[is_rare].sum() >= _LEAST_ROWS else _GROUPS, rank)
