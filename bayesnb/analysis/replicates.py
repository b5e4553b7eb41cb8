"""The ArviZ groups that need rows: their log likelihood, and replicates to hold against them."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bayesnb.analysis.datatree import TARGET, Labeller
from bayesnb.analysis.groups import in_groups
from bayesnb.analysis.intervals import DEFAULT_DRAWS
from bayesnb.analysis.names import as_text
from bayesnb.analysis.simulation import share_draws, simulate_columns
from bayesnb.analysis.variables import ParameterSource, Selection, one_value
from bayesnb.backend.arrays import ROUNDING, Array
from bayesnb.backend.executor import ON_HOST
from bayesnb.data.labels import Labelled
from bayesnb.data.table import Table
from bayesnb.encoding.order import spelling
from bayesnb.encoding.source import Column
from bayesnb.errors import warn
from bayesnb.families.variates import draw_levels
from bayesnb.inference.fit import Fit
from bayesnb.inference.predictor import PRIOR_TERM
from bayesnb.limits import check_array_size

# Past this many values, columns are replicated only when they are named.
_REPLICATED_CELLS = 2**25


class Observed(NamedTuple):
    """A column's values in the labelled rows that have one. ArviZ takes no gaps, and levels only as codes."""

    block: str
    column: Column
    rows: Array
    values: Array
    levels: Sequence[Hashable] | None


def prior_draw_count(fit: Fit) -> int:
    """The prior has the posterior's chains, so that a selection of chains works on the whole export."""
    return fit.sampler.chains * -(-min(fit.n_draws, DEFAULT_DRAWS) // fit.sampler.chains)


def row_groups(
    fit: Fit,
    rows: Labelled,
    selection: Selection,
    labeller: Labeller,
    prior: ParameterSource | None,
    *,
    is_joint: bool,
    is_chosen: bool,
) -> dict[str, xr.Dataset]:
    """Every group has the chains and draws of the parameters behind it, as ArviZ requires."""
    # Only the joint likelihood says anything of a row without a label.
    rows = rows if fit.used_unlabelled and is_joint else rows.with_labels()
    remedy = "Pass a sample of the rows, or fit with fewer draws=. loo_proba needs no draws at all."
    n_rows = rows.table.n_rows if rows.table.is_sampled else np.ceil(rows.membership().copies).sum()
    check_array_size("The log likelihood", remedy, draws=fit.n_draws, rows=int(n_rows))
    rows = rows.written_out()
    table, labelled, chains = rows.table, np.flatnonzero(rows.labels.outcome >= 0), fit.sampler.chains
    outcome, weight, membership = (
        np.full(table.n_rows, -1),
        np.ones(table.n_rows),
        rows.with_labels().membership(fit.classes),
    )
    outcome[labelled], weight[labelled] = membership.outcome, membership.effective().copies
    if fit.joint.groups:
        weight = fit.joint.groups.effective(membership, fit.joint.groups.of_training_rows(table))[0]
    observed = _affordable(list(_observed(fit, table, selection, outcome >= 0)), fit.n_draws, is_chosen=is_chosen)
    rng = np.random.default_rng([fit.sampler.seed, *b"replicates"])
    log_likelihood, predicted = _score_rows(fit, table, outcome, rng, is_joint=is_joint)
    log_likelihood *= weight
    # ArviZ refuses a row that every draw is sure of. Noise at the level of rounding gives it a tail to fit.
    certain = np.flatnonzero(log_likelihood.max(axis=0) < log_likelihood.min(axis=0) + 100 * ROUNDING)
    log_likelihood[:, certain] -= ROUNDING * rng.random((fit.n_draws, len(certain)))
    row = labeller.row_dimension(table.index.tolist())

    def group(targets: Array, columns: Sequence[Array], chains: int | None) -> xr.Dataset:
        def array(column: Column, at: Array, values: Array, levels: Sequence[Hashable] | None) -> xr.DataArray:
            dimension = row if len(at) == table.n_rows else labeller.dimension(column, "row", table.index[at].tolist())
            attrs = {} if levels is None else {"levels": list(map(as_text, levels))}
            return labeller.array(values, [dimension], chains, **attrs)

        arrays = {TARGET: array(PRIOR_TERM, labelled, targets, fit.classes)}
        for seen, values in zip(observed, columns, strict=True):
            arrays[labeller.name(seen.column)] = array(seen.column, seen.rows, values, seen.levels)
        return xr.Dataset(arrays)

    of_rows = fit.joint.groups.of_rows(table) if fit.joint.groups else np.zeros(table.n_rows, int)
    present, place = np.unique(of_rows, return_inverse=True)

    def draw_of(count: int) -> Array:
        """(draw, row): its place among the draws of all the groups."""
        return np.arange(count)[:, None] + count * place

    posterior = in_groups(fit, fit.draws, fit.n_draws, present)
    replicates = _replicate(fit, observed, outcome, rng, posterior, draw_of(fit.n_draws))
    # ArviZ tells counts from measurements by their type.
    as_typed = [seen.values.astype(made.dtype) for seen, made in zip(observed, replicates, strict=True)]
    groups = {
        "log_likelihood": xr.Dataset({TARGET: labeller.array(log_likelihood, [row], chains)}),
        "observed_data": group(outcome[labelled], as_typed, None),
        "posterior_predictive": group(predicted.take(labelled, axis=1), replicates, chains),
    }
    if prior is not None:
        count = prior_draw_count(fit)
        prior, draw = in_groups(fit, prior, count, present, prior_seed=fit.sampler.seed), draw_of(count)
        shares = share_draws(fit.joint, prior, count * len(present))
        targets = draw_levels(rng, shares, draw[:, labelled].ravel()).reshape(count, -1)
        groups["prior_predictive"] = group(targets, _replicate(fit, observed, outcome, rng, prior, draw), chains)
    return groups


def _affordable(observed: list[Observed], n_draws: int, *, is_chosen: bool) -> list[Observed]:
    cells = sum(len(seen.rows) for seen in observed)
    if is_chosen:
        check_array_size(
            "The replicated columns", "Name fewer columns=, or pass fewer rows.", draws=n_draws, cells=cells
        )
    elif n_draws * cells > _REPLICATED_CELLS:
        warn(
            f"The predictive groups hold y alone, since replicates of every column would take "
            f"{8 * n_draws * cells / 2**30:,.1f} GiB. To check some, pass for example columns=[{observed[0].column!r}]."
        )
        return []
    return observed


def _score_rows(
    fit: Fit, table: Table, outcome: Array, rng: np.random.Generator, *, is_joint: bool
) -> tuple[Array, Array]:
    """Under every draw, the log likelihood and a class from p(y | x, θ), both (draw, row)."""
    joint, seed = fit.log_joint_draws(table, fit.n_draws), rng.integers(2**63)
    predicted = np.empty((table.n_rows, fit.n_draws), np.int32)

    def log_likelihood(rows: slice) -> Array:
        scores, own = np.ascontiguousarray(joint(rows).swapaxes(1, 2)), outcome[rows]
        peak = scores.max(axis=1)
        cumulative = np.exp(scores - peak[:, None]).cumsum(axis=1)
        uniform = np.random.default_rng([seed, rows.start]).random(peak.shape)
        predicted[rows] = (cumulative < (uniform * cumulative[:, -1])[:, None]).sum(axis=1)
        marginal, chosen = peak + np.log(cumulative[:, -1]), scores[np.arange(len(own)), own]
        return np.where(own[:, None] < 0, marginal, chosen) if is_joint else chosen - marginal

    width = fit.n_draws * len(fit.classes) + fit.width
    return ON_HOST.fill_under_draws(predicted.shape, log_likelihood, width).T, predicted.T


def _observed(fit: Fit, table: Table, selection: Selection, is_labelled: Array) -> Iterator[Observed]:
    for name, terms in selection.blocks.items():
        block = fit.joint.likelihoods[name]
        # Words and dates have no one code for a row.
        if block.family.bag_of_words or (not block.family.numeric and any(part.prefix for part in block.parts)):
            continue
        levels_of = {v.column: v.levels for v in block.variables(one_value(fit, name)) if v.levels is not None}
        for column in filter(terms.__contains__, block.encoder.columns):
            levels = None if block.family.numeric else levels_of.get(column, ())
            if levels is None:
                values = block.encoder.comparable(table.numbers([column])(slice(0, table.n_rows))[:, 0])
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
    rng: np.random.Generator,
    parameters: ParameterSource,
    draws: Array,
) -> list[Array]:
    """For each observed column, values (draw, row) given each row's own class."""
    count, draw, classes = len(draws), draws.ravel(), np.tile(np.maximum(outcome, 0), len(draws))
    cells: dict[Column, Array] = {}
    for name in dict.fromkeys(seen.block for seen in observed):
        cells |= simulate_columns(fit.joint.likelihoods[name], rng, parameters(name), draw, classes)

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
