"""What every estimator can say of each row, beyond its prediction."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesnb.analysis import rows
from bayesnb.analysis.account import Account
from bayesnb.analysis.explained_odds import with_intervals
from bayesnb.analysis.intervals import DEFAULT_PROB, draw_count, quantile_levels
from bayesnb.data.table import Table

if TYPE_CHECKING:
    import xarray as xr


class PerRowMixin:
    """Results keep the index of X. `draws` is how many posterior draws to use, by default 1,000."""

    _read: Callable[..., tuple[Any, Table]]
    _state: Any
    _account: Callable[..., Account]

    def sample_proba(self, X: Any, draws: int | None = None) -> "xr.DataArray":
        """The class probabilities under each posterior draw, as (draw, row, outcome)."""
        return rows.sample_proba(*self._read_for_intervals(X), draws)

    def predict_interval(self, X: Any, prob: float = DEFAULT_PROB, draws: int | None = None) -> pd.DataFrame:
        """For each class, the `lower` bound, `median` and `upper` bound of its probability.

        These are quantiles of `sample_proba`. They show what the data leave open if the model is right,
        not whether it is, and need not contain `predict_proba`.
        """
        return rows.predict_interval(*self._read_for_intervals(X), prob, draws)

    def uncertainty(self, X: Any, draws: int | None = None) -> pd.DataFrame:
        """Each row's entropy in nats: the `total`, its `noise`, and the `lack_of_data` that more rows would cure."""
        return rows.uncertainty(*self._read_for_intervals(X), draws)

    def explain(self, X: Any, prob: float | None = None, draws: int | None = None) -> "xr.DataArray":
        """Log scores (row, term, outcome). The softmax of their sum over `term` is `predict_proba`.

        `explain(X).sel(row=label).to_pandas()` is one row's table. A missing cell adds zero.
        With `prob`, it is instead what each term adds to the log odds of each outcome against the rest, with a
        further axis `bound`: the `estimate`, and the `lower` and `upper` end of its credible interval.
        """
        predictor, table = self._read(X)
        if prob is None:
            return rows.explain(predictor, table)
        quantile_levels(prob)
        draw_count(predictor.n_draws, draws)
        return with_intervals(predictor, partial(self._account, "explain", draws), table, prob)

    def _read_for_intervals(self, X: Any) -> tuple[Any, Table]:
        read = self._read(X, on_device=True)
        if not isinstance(X, Table):
            self._state.audit.tell_once()
        return read
