"""An explanation as log odds, each with the credible interval of the row's cell."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesnb.analysis.account import Account, Bag, Profile, log_odds, log_ratio
from bayesnb.analysis.intervals import bounds_of
from bayesnb.analysis.outcomes import require_odds
from bayesnb.analysis.ratios import cell_bounds
from bayesnb.analysis.rows import explain
from bayesnb.backend.arrays import Array
from bayesnb.backend.sparse import row_of_entry
from bayesnb.data.table import Table
from bayesnb.inference.predictor import PRIOR_TERM, Predictor
from bayesnb.limits import check_array_size

if TYPE_CHECKING:
    import xarray as xr


def with_intervals(
    predictor: Predictor, account_of: Callable[[Any], Account], table: Table, prob: float
) -> "xr.DataArray":
    """What each term adds to each class's log odds, with a credible interval."""
    require_odds(predictor.classes)
    n_rows, n_terms, n_classes = (explained := explain(predictor, table)).shape
    check_array_size(
        "The explanation", "Explain fewer rows at a time.", rows=n_rows, terms=n_terms, bounds=3 * n_classes
    )
    values = predictor.by_group(table, lambda own, part, rows: _bounded(account_of(own), explained[rows], part, prob))
    return explained.expand_dims(bound=["lower", "estimate", "upper"], axis=-1).copy(deep=False, data=values)


def _bounded(account: Account, explained: "xr.DataArray", table: Table, prob: float) -> Array:
    """(row, term, class, bound)"""
    assert account.share_draws is not None
    n_rows, n_terms, n_classes = explained.shape
    place = {term: index for index, term in enumerate(explained.indexes["term"])}
    # Two classes mirror each other, so one is worked out.
    outcomes = [1] if n_classes == 2 else list(range(n_classes))

    def ratios(scores: Array) -> Array:
        return np.stack([log_ratio(scores, account.log_shares, outcome) for outcome in outcomes], axis=-1)

    def reach(one: Profile | Bag) -> Array:
        """How far each cell's interval reaches below and above its estimate."""
        return np.nan_to_num(cell_bounds(account, one, outcomes, prob) - ratios(one.log_prob)[..., None])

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
    return np.moveaxis(values, 0, -1)
