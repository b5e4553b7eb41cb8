"""One column's distribution within each class: the model's, with its uncertainty, beside the data's."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesnb.analysis.intervals import DEFAULT_DRAWS, DEFAULT_PROB, affordable_draws, bounds_of
from bayesnb.analysis.names import flat_index
from bayesnb.analysis.simulation import simulate_columns
from bayesnb.analysis.variables import locate
from bayesnb.backend.arrays import Array, log, ratio
from bayesnb.backend.executor import ON_HOST
from bayesnb.conjugate.factor import Parameters
from bayesnb.counting import Membership
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import Labelled
from bayesnb.data.schema import Schema
from bayesnb.encoding.order import as_objects
from bayesnb.encoding.source import Column
from bayesnb.errors import InputError
from bayesnb.families.base import Likelihood
from bayesnb.inference.fit import Fit
from bayesnb.scoring.base import fold_draws

_MOST_LEVELS, _CURVE_POINTS, _MOST_BINS, _SIMULATED_ROWS = 15, 240, 40, 2000


class Conditional(NamedTuple):
    """Over levels, or over the `points` of a number. Whole numbers have probabilities, and others densities."""

    term: Column
    bounds: Array  # (class, level or point, bound)
    observed: Array | None  # (class, level or bin)
    levels: Sequence[Hashable] | None = None
    n_levels: int = 0  # in all, of which `levels` may be the commonest
    points: Array = np.zeros(0)
    edges: Array = np.zeros(0)  # of the bins of `observed`
    is_whole: bool = False


def conditional(fit: Fit, schema: Schema, column: Column, rows: Labelled | None, prob: float | None) -> Conditional:
    name, term = locate(fit.joint, schema, column)
    block, rows = fit.joint.likelihoods[name], rows and rows.with_labels()
    draws = fit.draws(name, affordable_draws(fit.joint.dimension(name), min(DEFAULT_DRAWS, fit.n_values)))
    if not any(variable.column == term for variable in block.variables(draws)):
        raise InputError(f"Column {column!r} carries no evidence, and so has no distribution. Choose another.")
    describe = _of_number if block.family.numeric and not block.family.bag_of_words else _of_levels
    return describe(block, term, draws, rows, prob or DEFAULT_PROB)


def _of_levels(block: Likelihood, term: Column, draws: Parameters, rows: Labelled | None, prob: float) -> Conditional:
    def table(parameters: Parameters) -> tuple[Array, Sequence[Hashable]]:
        return next((v.values, v.levels or ()) for v in block.variables(parameters) if v.column == term)

    values, levels = table(draws)
    shown = np.arange(len(levels))
    if len(levels) > _MOST_LEVELS:
        shown = np.argsort(-values.mean(axis=(0, 1)), kind="stable")[:_MOST_LEVELS]
    observed = None
    if rows is not None:
        cells = block.encoder.read(rows.table)(slice(0, rows.table.n_rows))
        counts = block.count(cells, rows.membership(block.context.classes))
        # Counts in the place of probabilities come out under the same names, and stay zero for an empty class.
        n = table({"log_prob": log(counts.n)})[0]
        observed = ratio(n, n.sum(axis=1, keepdims=True))[:, shown]
    return Conditional(
        term, bounds_of(values[..., shown], prob), observed, list(as_objects(levels)[shown]), len(levels)
    )


def _of_number(block: Likelihood, column: Column, draws: Parameters, rows: Labelled | None, prob: float) -> Conditional:
    n_draws, n_classes = len(next(iter(draws.values()))), len(block.context.classes)
    rng = np.random.default_rng(0)
    draw, outcome = rng.integers(n_draws, size=_SIMULATED_ROWS), np.arange(_SIMULATED_ROWS) % n_classes
    values = simulate_columns(block, rng, draws, draw, outcome)[column]
    is_whole, has_data, members = values.dtype.kind in "iub", False, Membership(outcome, None, n_classes)
    if rows is not None:
        seen = rows.table.numbers([column])(slice(0, rows.table.n_rows))[:, 0]
        present = ~np.isnan(seen)
        if has_data := len(np.unique(seen[present])) > 1:
            values, members = (
                block.encoder.comparable(seen[present]),
                rows.membership(block.context.classes).effective().rows(present),
            )
    points, edges = _grid(values.astype(float), members.copies, n_classes, is_whole=is_whole)
    # With every other column a gap, the block's score is this column's log density.
    grid = np.full((len(points), len(block.encoder.columns)), np.nan)
    grid[:, block.encoder.columns.index(column)] = points
    cells = block.encoder.read(as_table(pd.DataFrame(grid, columns=flat_index(block.encoder.columns))))(
        slice(0, len(points))
    )
    scores = block.kernel.at(fold_draws(draws)).bulk(cells, ON_HOST)
    density = np.exp(scores).reshape(len(points), n_draws, n_classes).transpose(1, 2, 0)
    observed = None
    if has_data:
        own = (members.copies * (members.outcome == label) for label in range(n_classes))
        counts = np.array([np.histogram(values, edges, weights=weight)[0] for weight in own])
        observed = ratio(counts, members.counts()[:, None] * np.diff(edges))
    return Conditional(column, bounds_of(density, prob), observed, points=points, edges=edges, is_whole=is_whole)


def _grid(values: Array, weight: Array, n_classes: int, *, is_whole: bool) -> tuple[Array, Array]:
    """Where to draw the curve, and the histogram's edges. A stray value does not stretch them."""
    low, high = np.quantile(values, [0.01, 0.99], weights=weight, method="inverted_cdf")
    reach = (high - low) / 4 or np.inf
    low, high = values[values >= low - reach].min(), values[values <= high + reach].max()
    if is_whole:
        step = max(1, round((high - low) / _MOST_BINS))
        return np.arange(np.floor(low), high + 1, step), np.arange(np.floor(low), high + step + 1, step) - 0.5
    bins = int(np.clip(2 * np.sqrt(weight.sum() / min(n_classes, 4)), 8, _MOST_BINS))
    # The ends are left out, since zero is a point mass in some families and outside the support of others.
    return np.linspace(low, high, _CURVE_POINTS + 2)[1:-1], np.linspace(low, high, bins + 1)
