"""Likelihood ratios: by how much each level, range or word multiplies the odds of a class."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from bayesnb.analysis.account import Account, Bag, Profile, log_ratio
from bayesnb.analysis.intervals import bounds_of
from bayesnb.analysis.outcomes import outcome_index
from bayesnb.analysis.ranges import even_starts, line_names, pooled
from bayesnb.backend.arrays import Array, log
from bayesnb.encoding.order import as_objects
from bayesnb.encoding.source import Column
from bayesnb.priors.options import check_whole


def in_table_order[T: Profile | Bag](profiles: Sequence[T], columns: Sequence[Column]) -> list[T]:
    place = {column: index for index, column in enumerate(columns)}
    return sorted(profiles, key=lambda one: place.get(one.domain.column, len(place)))


def likelihood_ratios(
    account: Account, columns: Sequence[Column], outcome: Hashable, prob: float, n_ranges: int
) -> pd.DataFrame:
    check_whole("ranges", n_ranges, 2)
    classes = account.tally.classes
    index = outcome_index(outcome, classes, account.tally.class_counts)
    names: list[Hashable] = []
    values: list[Hashable] = []
    numbers = [np.empty((0, 4))]
    for one in in_table_order(account.readable, columns):
        if isinstance(one, Bag):
            lines, rows = list(one.domain.levels), one.domain.counts.sum(axis=0)
            estimate = log_ratio(one.log_prob, account.log_shares, index)
            lower, upper = cell_bounds(account, one, [index], prob)[:, 0].T
        else:
            starts = even_starts(one, n_ranges)
            lines, rows = line_names(one, starts), np.add.reduceat(one.counts.sum(axis=0), starts)
            estimate = log_ratio(pooled(one.log_prob, starts), account.log_shares, index)
            lower, upper = _line_bounds(account, one, starts, index, prob)
        with np.errstate(over="ignore"):
            ratios = np.exp([np.minimum(lower, estimate), estimate, np.maximum(upper, estimate)])
        numbers.append(np.column_stack([*ratios, rows.round(1)]))
        names += [one.domain.name] * len(lines)
        values += lines
    table = pd.DataFrame(np.concatenate(numbers), columns=["lower", "ratio", "upper", "rows"])
    table.insert(0, "value", pd.Series(as_objects(values), dtype=object))
    table.insert(0, "column", pd.Series(as_objects(names), dtype=object).infer_objects())
    table.attrs["outcome"] = classes[index]
    return table


def _line_bounds(account: Account, profile: Profile, starts: Array, outcome: int, prob: float) -> tuple[Array, Array]:
    """A prior that is made from the training rows counts them twice, and its intervals cover too seldom.

    A line then gets the interval of its own rows, under Jeffreys's prior. Other columns can only widen that.
    """
    if account.share_draws is None:
        return np.full(len(starts), np.nan), np.full(len(starts), np.nan)
    shares, draws = account.share_draws(), []
    if profile.borrows_rows:
        rows = np.add.reduceat(profile.counts, starts, axis=1).T + 0.5
        drawn = np.random.default_rng(0).standard_gamma(rows, (len(shares), *rows.shape))
        draws.append(log(drawn / drawn.sum(axis=1, keepdims=True)))
    if profile.is_adjusted or not profile.borrows_rows:
        draws.append(pooled(profile.draws(), starts))
    lower, upper = np.array([_bounds(own, shares, outcome, prob) for own in draws]).T
    return lower.min(axis=1), upper.max(axis=1)


def cell_bounds(account: Account, one: Profile | Bag, outcomes: Sequence[int], prob: float) -> Array:
    """Under the posterior, as (cell, outcome, lower or upper). A point estimate has NaN."""
    if account.share_draws is None:
        return np.full((len(one.log_prob), len(outcomes), 2), np.nan)
    (draws, kind), shares = one.draws() if isinstance(one, Bag) else (one.draws(), slice(None)), account.share_draws()
    return np.stack([_bounds(draws, shares[: len(draws)], outcome, prob) for outcome in outcomes], axis=1)[kind]


def _bounds(draws: Array, log_shares: Array, outcome: int, prob: float) -> Array:
    """Of the log ratios, as (cell, lower or upper)."""
    return bounds_of(np.nan_to_num(log_ratio(draws, log_shares, outcome), posinf=1e300, neginf=-1e300), prob)[:, ::2]
