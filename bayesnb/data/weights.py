"""What `sample_weight` holds: counts of independent rows, or sampling weights of single observations."""

from typing import Any, Literal

import numpy as np

from bayesnb.backend.arrays import Array, evenly_spaced
from bayesnb.backend.resident import imported
from bayesnb.data.foreign import in_pandas
from bayesnb.data.matrices import SparseTable
from bayesnb.data.table import Table
from bayesnb.errors import InputError

type Weighting = Literal["counts", "sampling"]
WEIGHTINGS = ("counts", "sampling")

# With fewer rows than this, any pattern among whole weights may be chance.
_TELLING_ROWS = 20
# A table of counts in which the typical row is this common lists at least this share of the possible rows.
_COMMON, _LEAST_FILL = 10, 0.01
_GLANCE = 1000


def as_weights(sample_weight: Any, n_rows: int) -> Array | None:
    if sample_weight is None:
        return None
    try:
        weight = np.asarray(imported(in_pandas(sample_weight)), dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold numbers: {error}.") from None
    weight = np.full(n_rows, weight) if weight.ndim == 0 else weight
    if weight.shape != (n_rows,):
        raise InputError(f"X has {n_rows:,} rows but sample_weight has shape {weight.shape}. Give each row one.")
    bad = ~((weight >= 0) & (weight < 1e100))
    if bad.any():
        row = int(np.argmax(bad))
        raise InputError(f"sample_weight holds {weight[row]} at position {row}. Weights must be finite and at least 0.")
    if not weight.any():
        raise InputError("Every sample weight is zero, which leaves no rows. Give some rows a weight above zero.")
    return weight


def interpret(table: Table, outcome: Array, stated: Weighting | None) -> tuple[Table, list[str]]:
    """The table with its weights' meaning settled, and a line that says so if it had to be assumed."""
    if table.weight is None or stated is not None:
        return table.weighted(table.weight, is_sampled=stated == "sampling"), []
    if reason := _why_not_counts(table, table.weight, outcome):
        return table.weighted(table.weight, is_sampled=True), [
            f"Read the weights as sampling weights, since {reason}: each row is one observation. "
            "To state that, pass weights='sampling'. If a weight of k means k rows, pass weights='counts'."
        ]
    line = (
        "Read the weights as counts: a weight of k means k independent rows. To state that, pass weights='counts'. "
        "If each row is one observation, as in a survey, pass weights='sampling'."
    )
    return table.weighted(table.weight), [line] if table.weight.max() > 1 else []


def _why_not_counts(table: Table, weight: Array, outcome: Array) -> str | None:
    if (weight != np.floor(weight)).any():
        return "they are not all whole numbers"
    weight, outcome = weight[weight > 0], outcome[weight > 0]
    if len(weight) < _TELLING_ROWS or weight.min() == weight.max():
        return None
    if (shared := _weight_of_a_stratum(weight, outcome)) is not None:
        return f"many rows of a class weigh exactly {shared:,.0f} and none nearly so, as in a case-control sample"
    if np.median(weight) > _COMMON and _log_possible_rows(table) > np.log(len(weight) / _LEAST_FILL):
        return "rows as detailed as these would not recur so often"
    return None


def _weight_of_a_stratum(weight: Array, outcome: Array) -> float | None:
    """Counts scatter by chance. A design gives a whole stratum one weight, and no row the next one up or down."""
    # Complex numbers sort as pairs do.
    pairs, rows = np.unique(outcome + 1j * weight, return_counts=True)
    is_alone = ~np.isin(pairs + 1j, pairs) & ~np.isin(pairs - 1j, pairs)
    found = pairs.imag[is_alone & (rows >= _TELLING_ROWS) & (pairs.imag > 1)]
    return float(found.max()) if len(found) else None


def _log_possible_rows(table: Table) -> float:
    """Of all combinations of the values that some of the rows show."""
    if isinstance(table, SparseTable):
        return len(table.columns) * np.log(2)
    some = table.sample(evenly_spaced(min(table.n_rows, _GLANCE), table.n_rows))
    found = some.factorise_all(range(min(len(table.columns), _GLANCE)))
    return sum(np.log(max(len(distinct), 1)) for _, distinct in found)
