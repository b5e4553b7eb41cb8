"""The value of information: what learning each missing cell would gain."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr

from bayesnb.analysis.account import Account, Profile, generative_account
from bayesnb.analysis.names import flat_index
from bayesnb.backend.arrays import Array, Scores, ratio
from bayesnb.backend.threads import row_blocks
from bayesnb.data.costs import Costs
from bayesnb.data.table import Table
from bayesnb.encoding.source import Column
from bayesnb.errors import UnavailableError
from bayesnb.families.domain import GAP
from bayesnb.inference.fit import Fit
from bayesnb.limits import check_array_size


def value_of_information(
    fit: Fit, columns: Sequence[Column], table: Table, proba: Scores, costs: Costs | None
) -> pd.DataFrame:
    varying = {profile.domain.column for profile in generative_account(fit).profiles}
    if not (asked := [column for column in columns if column in varying]):
        raise UnavailableError(
            "value_of_information sums over a column's possible values, which those of a text are too many for, and "
            "this model has no other column that varies. Use ranking() for what each word tells."
        )
    check_array_size("The gains", "Pass fewer rows at a time.", rows=table.n_rows, columns=len(asked))

    def of_group(own: Fit, part: Table, rows: Any) -> Array:
        return _gains(generative_account(own), asked, part, proba[rows], costs and costs.of_rows(rows))

    return pd.DataFrame(fit.by_group(table, of_group), table.index, flat_index(asked))


def _gains(account: Account, asked: Sequence[Column], table: Table, proba: Scores, costs: Costs | None) -> Array:
    by_column: dict[Column, list[Profile]] = {}
    for profile in account.profiles:
        by_column.setdefault(profile.domain.column, []).append(profile)
    gains = np.full((table.n_rows, len(asked)), np.nan)
    for gain, column in zip(gains.T, asked, strict=True):
        missing = np.flatnonzero(by_column[column][0].domain.locate(table) == GAP)
        prob = reduce(_crossed, (np.exp(profile.log_prob) for profile in by_column[column]))
        prob = ratio(prob, prob.sum(axis=0), 1 / len(prob))
        width = len(prob) * (1 if costs is None else len(costs.actions))
        for block in row_blocks(len(missing), width + proba.shape[1]) if len(missing) else ():
            rows = missing[block]
            if costs is None:
                gain[rows] = _information(proba[rows], prob)
            else:
                gain[rows] = _saving(proba[rows], prob, costs.of_rows(rows).values)
    return np.maximum(gains, 0)


def _crossed(first: Array, second: Array) -> Array:
    """A date is learned with all its cycles at once."""
    return (first[:, None] * second).reshape(-1, first.shape[1])


def _information(proba: Scores, prob: Array) -> Array:
    """The mutual information of the cell and the class: H(cell) − H(cell | class)."""
    return entr(proba @ prob.T).sum(axis=1) - proba @ entr(prob).sum(axis=0)


def _saving(proba: Scores, prob: Array, costs: Array) -> Array:
    """The least expected cost now, less what it would be on average once the cell is known."""
    at_stake = proba[:, :, None] * costs
    return at_stake.sum(axis=1).min(axis=1) - (at_stake.mT @ prob.T).min(axis=1).sum(axis=1)
