"""How sure each prediction is, and why it was made. Everything here works for any `Predictor`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import entr, expit

from bayesnb.analysis.intervals import BOUNDS, draw_count, quantile_levels, sorted_quantiles
from bayesnb.analysis.names import Namer, flat_index
from bayesnb.backend.arrays import Array
from bayesnb.backend.executor import ON_HOST
from bayesnb.data.table import Table
from bayesnb.errors import ImpossibleRowsNotice, warn
from bayesnb.inference.predictor import PRIOR_TERM, Predictor
from bayesnb.limits import check_array_size

if TYPE_CHECKING:
    import xarray as xr

_LEAST_LOG = np.finfo(float).min


def sample_proba(predictor: Predictor, table: Table, draws: int | None = None) -> "xr.DataArray":
    count, n_classes = draw_count(predictor.n_draws, draws), len(predictor.classes)
    remedy = "Pass fewer rows or lower draws=. predict_interval and uncertainty work on any number of rows."
    check_array_size("The sampled probabilities", remedy, draws=count, rows=table.n_rows, classes=n_classes)
    sampled = _over_draws(predictor, table, count, (n_classes, count), lambda scores: _softmax(scores)[0])
    return _labelled(sampled.transpose(2, 0, 1), predictor, table, ("draw", "row"), draw=np.arange(count))


def predict_interval(predictor: Predictor, table: Table, prob: float, draws: int | None = None) -> pd.DataFrame:
    count, levels, n_classes = draw_count(predictor.n_draws, draws), quantile_levels(prob), len(predictor.classes)
    check_array_size("The intervals", "Pass fewer rows at a time.", rows=table.n_rows, classes=n_classes, bounds=3)

    def of_two_classes(scores: Array) -> Array:
        """One sort of the log odds serves both classes, and needs no softmax."""
        with np.errstate(over="ignore"):
            odds = (scores[:, 1] - scores[:, 0]).astype(np.float32)
        odds.sort(axis=-1)
        first = sorted_quantiles(odds, 1 - levels, lambda odds: expit(-odds))
        return np.stack([first, sorted_quantiles(odds, levels, expit)], axis=1)

    def of_any_classes(scores: Array) -> Array:
        ordered = _softmax(scores)[0].astype(np.float32)
        ordered.sort(axis=-1)
        return sorted_quantiles(ordered, levels)

    bounds = _over_draws(predictor, table, count, (n_classes, 3), of_two_classes if n_classes == 2 else of_any_classes)
    columns = pd.MultiIndex.from_product([flat_index(predictor.classes), BOUNDS], names=["outcome", "bound"])
    return pd.DataFrame(bounds.reshape(table.n_rows, -1), table.index, columns, copy=False)


def uncertainty(predictor: Predictor, table: Table, draws: int | None = None) -> pd.DataFrame:
    count = draw_count(predictor.n_draws, draws)

    def split(scores: Array) -> Array:
        prob, log_total = _softmax(scores)
        total = entr(prob.mean(axis=-1)).sum(axis=-1)
        # −Σ p log p from the scores, which spares a logarithm for each class.
        noise = np.minimum(log_total.mean(axis=-1) - np.einsum("rcd,rcd->r", prob, scores) / count, total)
        return np.column_stack([total, noise, total - noise])

    parts = _over_draws(predictor, table, count, (3,), split)
    return pd.DataFrame(parts, table.index, ["total", "noise", "lack_of_data"], copy=False)


def explain(predictor: Predictor, table: Table) -> "xr.DataArray":
    names, terms = predictor.explain(table)
    impossible = ~np.isfinite(terms.sum(axis=1).max(axis=1))
    if impossible.any():
        warn(
            f"{impossible.sum():,} of {table.n_rows:,} rows have probability zero under every class, so the class "
            "prior alone decides them. Unsmoothed estimates do this; method='exact' does not.",
            ImpossibleRowsNotice,
        )
        terms[impossible] = 0
        terms[impossible, names.index(PRIOR_TERM)] = predictor.log_shares
    unique = Namer()
    distinct = [unique(name) if isinstance(name, str) else name for name in names]
    return _labelled(terms, predictor, table, ("row", "term"), term=flat_index(distinct))


def _over_draws(
    predictor: Predictor, table: Table, count: int, shape: tuple[int, ...], reduce: Callable[[Array], Array]
) -> Array:
    """A result (row, *shape) from the scores (row, class, draw), of which only a block a thread is ever held."""
    joint = predictor.log_joint_draws(table, count)

    def of_rows(rows: slice) -> Array:
        # With the draws last, every loop is long. The floor keeps ∞ − ∞ and 0 · ∞ away.
        return reduce(np.maximum(joint(rows).swapaxes(1, 2), _LEAST_LOG, order="C"))

    return ON_HOST.fill_under_draws(
        np.empty((table.n_rows, *shape)), of_rows, count * len(predictor.classes) + predictor.width
    )


def _softmax(scores: Array) -> tuple[Array, Array]:
    """The probabilities, and the log of their normaliser. The scores are shifted in place to peak at zero."""
    scores -= scores.max(axis=1, keepdims=True)
    weights = np.exp(scores)
    total = weights.sum(axis=1, keepdims=True)
    return np.divide(weights, total, out=weights), np.log(total[:, 0])


def _labelled(
    values: Array, predictor: Predictor, table: Table, leading: tuple[str, str], **coords: Array
) -> "xr.DataArray":
    # Intervals come as DataFrames, and need not wait for this import.
    import xarray as xr

    coords |= {"row": table.index.to_flat_index(), "outcome": flat_index(predictor.classes)}
    return xr.DataArray(
        values, {name: pd.Index(labels, name=name) for name, labels in coords.items()}, [*leading, "outcome"]
    )
