"""The shapes of numeric columns, many at a time, from a sample of the rows and the extremes of them all."""

from typing import NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, PerColumn, Values, ratio
from bayesnb.data.table import Table

SAMPLE_ROWS = 1024
# Fewer values than this say nothing about a shape.
_LEAST_VALUES = 20
# In robust standard deviations. A normal sample of a billion stays within it.
WILD = 7


def sample_rows(table: Table) -> Array:
    """At even steps, and through every copy of a row that has a count."""
    total = table.n_rows if table.copies is None else int(table.copies.sum())
    steps = np.arange(min(total, SAMPLE_ROWS))
    if total > SAMPLE_ROWS:
        # The golden ratio's jitter keeps the steps from beating with a period of the rows.
        steps = ((steps + steps * 0.6180339887 % 1) * (total / SAMPLE_ROWS)).astype(int)
    return steps if table.copies is None else np.searchsorted(table.copies.cumsum(), steps, "right")


class Shapes(NamedTuple):
    """Each field has a value for each column."""

    n_present: PerColumn
    n_distinct: PerColumn
    median: PerColumn
    is_whole: PerColumn
    is_bell: PerColumn

    @classmethod
    def of(cls, sample: Values, lowest: PerColumn, highest: PerColumn) -> Self:
        x = np.sort(sample.T, axis=1)
        n = (~np.isnan(x)).sum(axis=1)
        with np.errstate(all="ignore"):
            at = (np.array([0.1, 0.5, 0.9]) * np.maximum(n - 1, 0)[:, None]).round().astype(int)
            low, median, high = np.take_along_axis(x, at, axis=1).T
            # The middle 80% of a normal distribution span 2.563 standard deviations.
            reach = np.maximum(highest - median, median - lowest) / ((high - low) / 2.563)
            is_odd = (reach > WILD + 50 / n) | _is_lopsided_or_heavy(x - median[:, None], n) | _is_spiked(x, n)
            n_distinct = (x[:, 1:] > x[:, :-1]).sum(axis=1) + (n > 0)
            return cls(n, n_distinct, median, ~(x > np.floor(x)).any(axis=1), (n < _LEAST_VALUES) | ~is_odd)


def _is_lopsided_or_heavy(x: Array, n: PerColumn) -> PerColumn:
    """Skewness and kurtosis must exceed a size that matters by more than their standard errors allow."""
    is_present = ~np.isnan(x)
    z = np.where(is_present, x / np.fmax.reduce(np.abs(x), axis=1, keepdims=True), 0)
    z -= is_present * ratio(z.sum(axis=1), n)[:, None]
    squares = z * z
    variance, third, fourth = (np.einsum("ij,ij->i", *pair) / n for pair in ((z, z), (squares, z), (squares, squares)))
    skewness, kurtosis = third / variance**1.5, fourth / variance**2 - 3
    return (np.abs(skewness) > 0.5 + 2 * np.sqrt(6 / n)) | (kurtosis > 1 + 3 * np.sqrt(24 / n))


def _is_spiked(x: Array, n: PerColumn) -> PerColumn:
    """One value holds a tenth of the rows, and three times as many as any other."""
    step = np.maximum(n // 10, 5)
    is_spiked = np.zeros(len(x), dtype=bool)
    least = int(step.min(initial=x.shape[1]))
    for j in np.flatnonzero((x[:, least:] == x[:, :-least]).any(axis=1)):
        counts = np.sort(np.append(0, np.unique(x[j, : n[j]], return_counts=True)[1]))
        is_spiked[j] = counts[-1] > step[j] and counts[-1] >= 3 * counts[-2]
    return is_spiked
