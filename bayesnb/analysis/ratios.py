"""Likelihood ratios: by how much each level, range or word multiplies the odds of a class."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesnb.analysis.account import Account, Bag, Profile, log_odds, log_ratio
from bayesnb.analysis.intervals import bounds_of
from bayesnb.analysis.outcomes import outcome_index, require_odds
from bayesnb.analysis.ranges import even_starts, line_names, pooled
from bayesnb.backend.arrays import Array, log
from bayesnb.backend.sparse import row_of_entry
from bayesnb.data.table import Table
from bayesnb.encoding.order import as_objects
from bayesnb.encoding.source import Column
from bayesnb.inference.predictor import PRIOR_TERM
from bayesnb.limits import check_array_size
from bayesnb.priors.options import check_whole

if TYPE_CHECKING:
    import xarray as xr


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
            lower, upper = _cell_bounds(account, one, [index], prob)[:, 0].T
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


def _cell_bounds(account: Account, one: Profile | Bag, outcomes: Sequence[int], prob: float) -> Array:
    """Under the posterior, as (cell, outcome, lower or upper). A point estimate has NaN."""
    if account.share_draws is None:
        return np.full((len(one.log_prob), len(outcomes), 2), np.nan)
    (draws, kind), shares = one.draws() if isinstance(one, Bag) else (one.draws(), slice(None)), account.share_draws()
    return np.stack([_bounds(draws, shares[: len(draws)], outcome, prob) for outcome in outcomes], axis=1)[kind]


def _bounds(draws: Array, log_shares: Array, outcome: int, prob: float) -> Array:
    """Of the log ratios, as (cell, lower or upper)."""
    return bounds_of(np.nan_to_num(log_ratio(draws, log_shares, outcome), posinf=1e300, neginf=-1e300), prob)[:, ::2]


def with_intervals(account: Account, explained: "xr.DataArray", table: Table, prob: float) -> "xr.DataArray":
    """From an explanation's scores to what each term adds to each class's log odds, with a credible interval."""
    assert account.share_draws is not None
    require_odds(account.tally.classes)
    n_rows, n_terms, n_classes = explained.shape
    check_array_size(
        "The explanation", "Explain fewer rows at a time.", rows=n_rows, terms=n_terms, bounds=3 * n_classes
    )
    place = {term: index for index, term in enumerate(explained.indexes["term"])}
    # Two classes mirror each other, so one is worked out.
    outcomes = [1] if n_classes == 2 else list(range(n_classes))

    def ratios(scores: Array) -> Array:
        return np.stack([log_ratio(scores, account.log_shares, outcome) for outcome in outcomes], axis=-1)

    def reach(one: Profile | Bag) -> Array:
        """How far each cell's interval reaches below and above its estimate."""
        return np.nan_to_num(_cell_bounds(account, one, outcomes, prob) - ratios(one.log_prob)[..., None])

    estimate = ratios(explained.to_numpy())
    reaches = np.zeros((n_terms, n_rows, len(outcomes), 2))
    for profile in (*account.profiles, *account.pairs):
        if (term := place.get(profile.domain.column)) is not None:
            # The parts of a date add their reaches. GAP and UNSEEN find the two rows of zeros.
            reaches[term] += np.pad(reach(profile), [(0, 2), (0, 0), (0, 0)]).take(profile.domain.locate(table), axis=0)
    for bag in account.bags:
        words = bag.domain.locate(table)[0]
        terms = np.array([place.get(bag.term_name(word), -1) for word in bag.domain.levels])[words.indices]
        row = row_of_entry(words)
        # The calibrated model damps a word by the length of its text.
        damped = (bag.mean_length / np.maximum(words.sum(axis=1), 1)) ** bag.damping
        reaches[terms, row] = reach(bag)[words.indices] * (words.data * damped[row])[:, None, None]
    prior_odds = np.stack([log_odds(np.vstack([account.log_shares, account.share_draws()]), c) for c in outcomes], -1)
    estimate[:, place[PRIOR_TERM]] = prior_odds[0]
    with np.errstate(invalid="ignore"):
        reaches[place[PRIOR_TERM]] = np.nan_to_num(bounds_of(prior_odds[1:], prob)[:, ::2] - prior_odds[0, :, None])
    values = np.empty((3, n_rows, n_terms, n_classes))
    own = values[..., -len(outcomes) :]
    own[0], own[1], own[2] = (
        estimate + reaches[..., 0].swapaxes(0, 1),
        estimate,
        estimate + reaches[..., 1].swapaxes(0, 1),
    )
    if n_classes == 2:
        np.negative(values[::-1, ..., 1], out=values[..., 0])
    bounded = explained.expand_dims(bound=["lower", "estimate", "upper"]).copy(deep=False, data=values)
    return bounded.transpose(..., "bound")
