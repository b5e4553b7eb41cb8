"""The ArviZ groups that need rows: their log likelihood, and replicates to hold against them."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import log_softmax, logsumexp

from bayesnb.analysis.blocks import blocks_under_draws
from bayesnb.analysis.datatree import TARGET, Labeller
from bayesnb.analysis.intervals import affordable_draws
from bayesnb.analysis.names import as_text
from bayesnb.analysis.simulation import share_draws, simulate_columns
from bayesnb.analysis.variables import ParameterSource, Selection, one_value
from bayesnb.backend.arrays import Array, evenly_spaced, log
from bayesnb.backend.threads import in_threads
from bayesnb.conjugate.factor import Parameters
from bayesnb.data.labels import Labelled
from bayesnb.data.table import Table
from bayesnb.families.levels import spelling
from bayesnb.families.source import Column
from bayesnb.families.tabular import draw_levels
from bayesnb.inference.fit import Fit
from bayesnb.inference.predictor import PRIOR_TERM
from bayesnb.limits import require_room

_MOST_REPLICATES = 400


class Observed(NamedTuple):
    """A column's values in the labelled rows that have one. ArviZ takes no gaps, and levels only as codes."""

    block: str
    column: Column
    rows: Array
    values: Array
    levels: Sequence[Hashable] | None


def row_groups(
    fit: Fit, rows: Labelled, selection: Selection, labeller: Labeller, prior: ParameterSource | None
) -> dict[str, xr.Dataset]:
    rows = rows if fit.used_unlabelled else rows.with_labels()
    table, labelled, chains = rows.table, np.flatnonzero(rows.labels.outcome >= 0), fit.sampler.chains
    remedy = "Pass a sample of the rows, or fit with fewer draws=. loo_proba needs no draws at all."
    require_room("The log likelihood", remedy, draws=fit.n_draws, rows=table.n_rows)
    outcome = np.full(table.n_rows, -1)
    outcome[labelled] = rows.with_labels().membership(fit.classes).outcome
    observed = list(_observed(fit, table, selection, outcome >= 0))
    count = affordable_draws(table.n_rows * (len(observed) + 1), min(_MOST_REPLICATES, fit.n_draws), least=50)
    require_room("The replicated rows", remedy, draws=count, rows=table.n_rows, columns=2 * (len(observed) + 1))
    rng = np.random.default_rng([fit.sampler.seed, *b"replicates"])
    log_likelihood, predicted = _score_rows(fit, table, outcome, count, rng)
    row = labeller.row_dimension(table.index.tolist())

    def labelled_array(column: Column, at: Array, values: Array, levels: Sequence[Hashable] | None) -> xr.DataArray:
        dimension = row if len(at) == table.n_rows else labeller.dimension(column, "row", table.index[at].tolist())
        attrs = {} if levels is None else {"levels": list(map(as_text, levels))}
        return labeller.array(values, [dimension], 1 if values.ndim == 2 else None, **attrs)

    def group(targets: Array, columns: Sequence[Array]) -> xr.Dataset:
        arrays = {TARGET: labelled_array(PRIOR_TERM, labelled, targets, fit.classes)}
        for seen, values in zip(observed, columns, strict=True):
            arrays[labeller.name(seen.column)] = labelled_array(seen.column, seen.rows, values, seen.levels)
        return xr.Dataset(arrays)

    replicate = partial(_replicate, fit, observed, outcome, count, rng)
    replicates = replicate(partial(fit.draws, count=count))
    # ArviZ tells counts from measurements by their type.
    as_typed = [seen.values.astype(made.dtype) for seen, made in zip(observed, replicates, strict=True)]
    groups = {
        "log_likelihood": xr.Dataset({TARGET: labeller.array(log_likelihood, [row], chains)}),
        "observed_data": group(outcome[labelled], as_typed),
        "posterior_predictive": group(predicted[:, labelled], replicates),
    }
    if prior is not None:

        def first_draws(name: str) -> Parameters:
            return {key: value[:count] for key, value in prior(name).items()}

        draw = np.repeat(np.arange(count), len(labelled))
        targets = draw_levels(rng, log(share_draws(fit.model, first_draws, count)), draw).reshape(count, -1)
        groups["prior_predictive"] = group(targets, replicate(first_draws))
    return groups


def _score_rows(fit: Fit, table: Table, outcome: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """log p(x, y | θ) under every draw, and a class from p(y | x, θ) under `count` of them, both (draw, row)."""
    n_draws, n_classes = fit.n_draws, len(fit.classes)
    joint, spaced = fit.log_joint_draws(table, n_draws), evenly_spaced(count, n_draws)
    log_likelihood, predicted = np.empty((n_draws, table.n_rows)), np.empty((count, table.n_rows), dtype=int)
    blocks = blocks_under_draws(fit, table.n_rows, n_draws)

    def fill(work: tuple[slice, np.random.Generator]) -> None:
        rows, own_rng = work
        scores, own = joint(rows), outcome[rows]
        chosen = scores[np.arange(len(own)), :, own]
        # A row without a label is scored by p(x).
        chosen[own < 0] = logsumexp(scores[own < 0], axis=-1)
        log_likelihood[:, rows] = chosen.T
        given_x = log_softmax(scores[:, spaced], axis=-1).reshape(-1, n_classes)
        predicted[:, rows] = draw_levels(own_rng, given_x, np.arange(len(given_x))).reshape(len(own), count).T

    list(in_threads(fill, list(zip(blocks, rng.spawn(len(blocks)), strict=True))))
    return log_likelihood, predicted


def _observed(fit: Fit, table: Table, selection: Selection, is_labelled: Array) -> Iterator[Observed]:
    for name, terms in selection.blocks.items():
        block = fit.model.blocks[name]
        if block.family.bag_of_words:
            continue
        levels_of = {v.column: v.levels for v in block.variables(one_value(fit, name)) if v.levels is not None}
        for column in filter(terms.__contains__, block.columns):
            levels = None if block.family.numeric else levels_of.get(column, ())
            if levels is None:
                values = block.comparable(table.numbers([column])(slice(0, table.n_rows))[:, 0])
                rows = np.flatnonzero(is_labelled & ~np.isnan(values))
            else:
                values = _level_codes(table.series(table.position_of[column]), levels)
                rows = np.flatnonzero(is_labelled & (values >= 0))
            if len(rows):
                yield Observed(name, column, rows, values[rows], levels)


def _replicate(
    fit: Fit,
    observed: Sequence[Observed],
    outcome: Array,
    count: int,
    rng: np.random.Generator,
    parameters: ParameterSource,
) -> list[Array]:
    """For each observed column, values (draw, row) given each row's own class."""
    draw, classes = np.repeat(np.arange(count), len(outcome)), np.tile(np.maximum(outcome, 0), count)
    cells: dict[Column, Array] = {}
    for name in dict.fromkeys(seen.block for seen in observed):
        cells |= simulate_columns(fit.model.blocks[name], rng, parameters(name), draw, classes)

    def as_observed(seen: Observed) -> Array:
        values = cells.pop(seen.column).reshape(count, -1)[:, seen.rows]
        return values if seen.levels is None else _level_codes(values.ravel(), seen.levels).reshape(values.shape)

    return list(map(as_observed, observed))


def _level_codes(values: Array | pd.Series, levels: Sequence[Hashable]) -> Array:
    """Each value's place among the levels, or −1."""
    place: dict[Hashable, int] = {spelling(level): code for code, level in enumerate(levels) if level is not None}
    place |= {level: code for code, level in enumerate(levels)}
    codes, distinct = pd.factorize(values)
    found = [place.get(value, place.get(spelling(value), -1)) for value in distinct.tolist()]
    return np.array([*found, place.get(None, -1)])[codes]
