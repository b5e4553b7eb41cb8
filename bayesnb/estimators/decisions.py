"""What both estimators offer on the way from a posterior to a decision."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from bayesnb.analysis import batch_check, ratios
from bayesnb.analysis.account import Account
from bayesnb.analysis.intervals import DEFAULT_PROB, quantile_levels
from bayesnb.analysis.scorecard import Scorecard, scorecard
from bayesnb.data.labels import Conventions, Labelled
from bayesnb.errors import InputError, announce
from bayesnb.model.assumptions import Assumptions

# A card needs only the spread of its columns' effects.
_CARD_DRAWS = 200


class DecisionMixin:
    """`outcome` is by default the rarer of two classes. Its odds are those against all the other classes."""

    _state: Any
    _conventions: Callable[..., Conventions]

    @property
    @abstractmethod
    def _class_sizes(self) -> np.ndarray:
        """In training, which a later class prior does not change."""

    @abstractmethod
    def _account(self, what: str, draws: int | None = None, of_group: Any = None) -> Account: ...

    @abstractmethod
    def _moved(self, stated: Assumptions) -> Any:
        """The predictor under this class prior."""

    def likelihood_ratios(
        self, outcome: Hashable = None, prob: float = DEFAULT_PROB, *, ranges: int = 6, draws: int | None = None
    ) -> pd.DataFrame:
        """By how much each level, range or word multiplies the odds of `outcome`, and the training `rows` that have it.

        A number is cut into about so many `ranges`. `lower` and `upper` hold `prob` between them, and are NaN
        under MLE and MAP.
        """
        quantile_levels(prob)
        account = self._account("likelihood_ratios", draws)
        return ratios.likelihood_ratios(account, self._state.schema.columns, outcome, prob, ranges)

    def scorecard(self, outcome: Hashable = None, *, tolerance: float = 0.02, prob: float = DEFAULT_PROB) -> Scorecard:
        """Whole `points` for each finding, the `risks` of their totals, and the card's `departure` from the model.

        It is the coarsest card whose rounding and ranges keep 95% of rows within `tolerance` of the model.
        """
        account = self._account("scorecard", min(_CARD_DRAWS, self._state.predictor.sampler.draws))
        return scorecard(account, self._state.schema.columns, outcome, tolerance, prob)

    def with_class_prior(self, class_prior: Mapping[Hashable, float] | str) -> Self:
        """A new model for a population in which the classes have these shares, and are otherwise as in training."""
        if class_prior is None:
            raise InputError("with_class_prior needs a mapping from each label to its probability, or 'uniform'.")
        stated, fitted = Assumptions.of(class_prior=class_prior), self._state
        twin = clone(self)
        settings = {"class_prior": stated.class_prior, "class_concentration": None}
        twin.set_params(**{name: value for name, value in settings.items() if name in twin.get_params()})
        twin._fitted = replace(fitted, predictor=self._moved(stated), audit=copy.copy(fitted.audit))
        return twin

    def check(self, X: Any, sample_weight: Any = None) -> pd.DataFrame:
        """For each column, how this batch differs from the training rows, and whether that is `suspect`.

        `gaps`, `unseen` and `out_of_range` are shares of its cells. `drift` is the largest change in the share of
        a level or a range. Of batches that are like the training rows, under 5% have any suspect column.
        """
        fitted, account = self._state, self._account("check")
        table = fitted.schema.read(X, type(self).__name__)
        if sample_weight is not None:
            weights = self._conventions(fitted=True).weights or ("sampling" if account.tally.is_sampled else None)
            rows = Labelled.of(table, [0] * table.n_rows, sample_weight, Conventions(weights))
            announce(rows.assumed)
            table = rows.table
        return batch_check.check(account, fitted.familiar, fitted.schema.columns, table)
