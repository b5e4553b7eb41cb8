"""log p(x), in which what the model never saw counts against a row. In a prediction it would drop out."""

import numpy as np
import pandas as pd

from bayesnb.analysis.account import Bag, Profile, generative_account
from bayesnb.backend.arrays import Array, PerClass
from bayesnb.data.familiar import Familiar
from bayesnb.data.table import Table
from bayesnb.errors import UnavailableError
from bayesnb.families.domain import UNSEEN
from bayesnb.inference.fit import Fit
from bayesnb.inference.predictor import in_blocks


def score_samples(fit: Fit, familiar: Familiar, table: Table) -> pd.Series:
    for likelihood in fit.likelihoods:
        if not likelihood.family.uses_class_prior:
            raise UnavailableError(
                f"The {likelihood.family.name} family does not say how rows arise, so they have no probability. "
                "Use 'text' or 'multinomial' for that."
            )
    account = generative_account(fit)
    score = np.logaddexp.reduce(in_blocks(fit, table, fit.log_joint(table)), axis=1)
    for bag in account.bags:
        score += bag.domain.locate(table)[1] * _log_unseen(bag, fit.log_shares)
    usual = usual_ranges(familiar)
    for profile in account.profiles:
        column, unseen = profile.domain.column, _log_unseen(profile, fit.log_shares)
        is_new = profile.domain.locate(table) == UNSEEN
        # A density has tails of its own, but a table gives a far number the probability of its outermost cell.
        if column in usual and profile.domain.summary is None:
            distance = beyond(table, column, usual[column])
            is_new |= distance > 0
            score -= 2 * np.log1p(distance)
        score += is_new * unseen
    return pd.Series(score, table.index, name="log_density")


def usual_ranges(familiar: Familiar) -> dict[object, Array]:
    return dict(zip(familiar.numbers, familiar.ranges.T, strict=True))


def beyond(table: Table, column: object, usual: Array) -> Array:
    """How far outside its usual range each number lies, in widths of that range. Anything else has 0."""
    x = table.series(table.position_of[column])
    x = (x if x.dtype.kind in "biuf" else pd.to_numeric(x.astype(object), errors="coerce")).to_numpy(
        float, na_value=np.nan
    )
    return np.fmax(np.maximum(usual[0] - x, x - usual[1]), 0) / (usual[1] - usual[0] or 1.0)


def _log_unseen(one: Profile | Bag, log_shares: PerClass) -> float:
    """Half the probability of the rarest value, or of one that a single row had."""
    prob = np.exp(one.log_prob) @ np.exp(log_shares)
    return float(np.log(prob.min(where=prob > 0, initial=1 / (one.domain.counts.sum() + 1)) / 2))
