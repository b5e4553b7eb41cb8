"""The shapes of numeric columns, many at a time, from a sample of the rows and the extremes of them all."""

import numpy as np

from bayesnb.backend.arrays import Array, PerColumn, Values
from bayesnb.data.table import Table

SAMPLE_ROWS = 1024
# Fewer values than this say nothing about a shape.
_LEAST_VALUES = 20
# In standard deviations. A normal sample of a billion stays within it.
WILD = 7


def sample_rows(table: Table, most: int = SAMPLE_ROWS) -> Array:
    """At even steps, and through every copy of a row that has a count."""
    total = table.n_rows if table.copies is None else int(table.copies.sum())
    steps = np.arange(min(total, most))
    if total > most:
        # The golden ratio's jitter keeps the steps from beating with a period of the rows.
        steps = ((steps + steps * 0.6180339887 % 1) * (total / most)).astype(int)
    return steps if table.copies is None else np.searchsorted(table.copies.cumsum(), steps, "right")


def are_bells(sample: Values, lowest: PerColumn, highest: PerColumn, *, may_repeat: PerColumn) -> PerColumn:
    """Skewness and kurtosis must exceed a size that matters by more than their standard errors allow."""
    is_present = ~np.isnan(sample)
    n = is_present.sum(axis=0)
    with np.errstate(all="ignore"):
        z = (sample - lowest) / (highest - lowest)
        if has_gaps := (n < len(sample)).any():
            z[~is_present] = 0
        mean = z.sum(axis=0) / n
        z -= is_present * mean if has_gaps else mean
        squares = z * z
        variance, third, fourth = (np.einsum("ij,ij->j", *pair) / n for pair in ((z, z), (squares, z), (squares,) * 2))
        is_odd = np.abs(third) / variance**1.5 > 0.5 + 2 * np.sqrt(6 / n)
        is_odd |= fourth / variance**2 - 3 > 1 + 3 * np.sqrt(24 / n)
        # A wild cell shows in the kurtosis if the sample has it, and here if not.
        is_odd |= np.maximum(mean, 1 - mean) > WILD * np.sqrt(variance)
    for j in np.flatnonzero(may_repeat & ~is_odd).tolist():
        is_odd[j] = _is_spiked(sample[is_present[:, j], j])
    return (n < _LEAST_VALUES) | ~is_odd


def _is_spiked(x: Array) -> bool:
    """One value holds a tenth of the rows, and three times as many as any other."""
    counts = np.sort(np.append([0, 0], np.unique(x, return_counts=True)[1]))
    return bool(counts[-1] > max(len(x) // 10, 5) and counts[-1] >= 3 * counts[-2])
