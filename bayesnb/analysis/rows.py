"""How sure each prediction is, and why it was made. Everything here works for any `Predictor`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesnb.analysis.intervals import BOUNDS, draw_count, quantile_levels, sorted_quantiles
from bayesnb.analysis.names import Namer, flat_index
from bayesnb.backend.arrays import Array, namespace, special
from bayesnb.backend.kernels import kernel
from bayesnb.data.table import Table
from bayesnb.errors import ImpossibleRowsNotice, warn
from bayesnb.inference.predictor import PRIOR_TERM, Predictor
from bayesnb.limits import check_array_size

if TYPE_CHECKING:
    import xarray as xr


def sample_proba(predictor: Predictor, table: Table, draws: int | None = None) -> "xr.DataArray":
    count, n_classes = draw_count(predictor.n_draws, draws), len(predictor.classes)
    remedy = "Pass fewer rows or lower draws=. predict_interval and uncertainty work on any number of rows."
    check_array_size("The sampled probabilities", remedy, draws=count, rows=table.n_rows, classes=n_classes)
    sampled = _over_draws(predictor, table, count, (n_classes, count), _proba)
    return _labelled(sampled.transpose(2, 0, 1), predictor, table, ("draw", "row"), draw=np.arange(count))


def predict_interval(predictor: Predictor, table: Table, prob: float, draws: int | None = None) -> pd.DataFrame:
    count, levels, n_classes = draw_count(predictor.n_draws, draws), quantile_levels(prob), len(predictor.classes)
    check_array_size("The intervals", "Pass fewer rows at a time.", rows=table.n_rows, classes=n_classes, bounds=3)
    bounds = _over_draws(predictor, table, count, (n_classes, 3), lambda scores: _bounds(scores, levels))
    columns = pd.MultiIndex.from_product([flat_index(predictor.classes), BOUNDS], names=["outcome", "bound"])
    return pd.DataFrame(bounds.reshape(table.n_rows, -1), table.index, columns, copy=False)


def uncertainty(predictor: Predictor, table: Table, draws: int | None = None) -> pd.DataFrame:
    parts = _over_draws(predictor, table, draw_count(predictor.n_draws, draws), (3,), _entropies)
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
    """A result (row, *shape) from the scores (row, draw, class), of which only a block a thread is ever held."""
    width = count * len(predictor.classes)
    table = table.placed(predictor.device, width * (predictor.width + 16))

    def of_group(own: Predictor, part: Table, _: object) -> Array:
        joint = own.for_rows(part).log_joint_draws(part, count)
        result = part.executor.fill_under_draws(
            (part.n_rows, *shape), lambda rows: reduce(joint(rows)), width + own.width
        )
        return np.asarray(result, float)

    return predictor.by_group(table, of_group)


def _draws_last(scores: Array) -> Array:
    """So that every loop is long. The floor keeps ∞ − ∞ and 0 · ∞ away."""
    xp, least = namespace(scores), np.finfo(scores.dtype).min
    return np.maximum(scores.swapaxes(1, 2), least, order="C") if xp is np else xp.maximum(scores.swapaxes(1, 2), least)


def _softmax(scores: Array) -> tuple[Array, Array, Array]:
    """The scores (row, class, draw) shifted to peak at zero, their probabilities, and their normaliser."""
    xp, scores = namespace(scores), _draws_last(scores)
    scores -= scores.max(axis=1, keepdims=True)
    weights = xp.exp(scores)
    total = weights.sum(axis=1, keepdims=True)
    weights /= total
    return scores, weights, total[:, 0]


@kernel
def _proba(scores: Array) -> Array:
    return _softmax(scores)[1]


@kernel
def _bounds(scores: Array, levels: Array) -> Array:
    xp = namespace(scores)
    if scores.shape[2] != 2:
        return sorted_quantiles(xp.sort(_proba(scores).astype(np.float32)), levels)
    # One sort of the log odds serves both classes, and needs no softmax.
    scores, expit = _draws_last(scores), special(scores).expit
    with np.errstate(over="ignore"):
        odds = xp.sort((scores[:, 1] - scores[:, 0]).astype(np.float32))
    first = sorted_quantiles(odds[:, ::-1], levels, lambda odds: expit(-odds))
    return xp.stack([first, sorted_quantiles(odds, levels, expit)], axis=1)


@kernel
def _entropies(scores: Array) -> Array:
    xp, (scores, prob, normaliser) = namespace(scores), _softmax(scores)
    total = special(prob).entr(prob.mean(axis=-1)).sum(axis=-1)
    # −Σ p log p from the scores, which spares a logarithm for each class.
    noise = xp.log(normaliser).mean(axis=-1) - xp.einsum("rcd,rcd->r", prob, scores) / scores.shape[-1]
    noise = xp.minimum(noise, total)
    return xp.column_stack([total, noise, total - noise])


def _labelled(
    values: Array, predictor: Predictor, table: Table, leading: tuple[str, str], **coords: Array
) -> "xr.DataArray":
    # Intervals come as DataFrames, and need not wait for this import.
    import xarray as xr

    coords |= {"row": table.index.to_flat_index(), "outcome": flat_index(predictor.classes)}
    return xr.DataArray(
        values, {name: pd.Index(labels, name=name) for name, labels in coords.items()}, [*leading, "outcome"]
    )
