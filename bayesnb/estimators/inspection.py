"""What a fitted `NaiveBayes` can say of itself."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesnb.analysis.account import Account, generative_account, with_groups
from bayesnb.analysis.dependence import dependence
from bayesnb.analysis.next_finding import value_of_information
from bayesnb.analysis.overview import overview_html
from bayesnb.analysis.prevalence import moved_fit
from bayesnb.analysis.ranking import rank
from bayesnb.analysis.simulation import simulate
from bayesnb.analysis.strangeness import score_samples
from bayesnb.analysis.summary import summarise
from bayesnb.data.costs import read_costs
from bayesnb.data.labels import Labelled
from bayesnb.errors import InputError, announce, warn
from bayesnb.estimators.base import Classifier, as_seed
from bayesnb.inference.fit import Fit
from bayesnb.model.assumptions import Assumptions
from bayesnb.priors.options import check_choice

if TYPE_CHECKING:
    import xarray as xr


class InspectableClassifier(Classifier[Fit]):
    """A classifier whose predictor is a `Fit` of the generative model."""

    weights_: Any

    def summary(self, columns: Any = None, prob: float | None = None) -> pd.DataFrame:
        """A row for each parameter, in its column's own units, and one for each column that was left out.

        Under a posterior, `estimate` is the median, and `lower` and `upper` hold `prob` (0.9) between them.
        `prior` is the prior as it was resolved. Tables of over 50 levels are listed only when `columns` names them.
        """
        schema, fit = self._state.schema, self._state.predictor
        return summarise(fit, schema, columns, prob)

    def ranking(self, prob: float | None = None, draws: int | None = None) -> pd.DataFrame:
        """Columns and words by their mutual information with the class, in nats, with credible intervals.

        Each is measured alone, so two copies of a column rank alike. A word has its part of the information
        in one word of a document, and the class that it `favours`.
        """
        return rank(self._state.predictor, prob, draws)

    def dependence(self, X: Any, y: Any, columns: Any = None, sample_weight: Any = None) -> pd.DataFrame:
        """Each pair of columns, and how far these rows break their independence within the classes.

        `strength` runs from 0 to 1. The model counts the evidence of a `dependent` pair partly twice.
        """
        schema, fit = self._state.schema, self._state.predictor
        return dependence(fit, schema, self._labelled(X, y, sample_weight), columns)

    def to_arviz(
        self,
        X: Any = None,
        y: Any = None,
        columns: Any = None,
        sample_weight: Any = None,
        *,
        likelihood: str = "conditional",
    ) -> "xr.DataTree":
        """The posterior, the prior, the log prior and the sampler's statistics, for ArviZ.

        Given the training rows, it also holds the predictive groups and the log likelihood: log p(y | x, θ), or with
        `likelihood="joint"` log p(x, y | θ). A count of k becomes k rows.
        Tables of over 50 levels are exported only when `columns` names them.
        """
        from bayesnb.analysis.export import to_datatree

        if (X is None) != (y is None):
            raise InputError("to_arviz needs both X and y, or neither. To choose columns, pass columns=[...].")
        schema, fit = self._state.schema, self._state.predictor
        check_choice("likelihood", likelihood, ("conditional", "joint"))
        rows = None if X is None else self._labelled(X, y, sample_weight)
        return to_datatree(fit, schema, rows, columns, is_joint=likelihood == "joint")

    def sample(self, n: int, *, prior: bool = False, random_state: Any = None) -> tuple[pd.DataFrame, pd.Series]:
        """Synthetic rows and their labels, from the posterior predictive or else the `prior` predictive."""
        schema, fit = self._state.schema, self._state.predictor
        X, outcome = simulate(fit, schema, n, as_seed(random_state), prior=prior)
        return X, pd.Series(self.classes_[outcome], name="outcome").infer_objects()

    def value_of_information(self, X: Any, costs: Any = None) -> pd.DataFrame:
        """What learning each missing cell would gain, as (row, column). A cell that is known has NaN.

        The gain is the expected fall in the class's entropy in nats, or with `costs` (as for `predict`) in the cost of
        the best action. Texts have no column here.
        """
        fit, table = self._read(X)
        given = None if costs is None else read_costs(costs, fit.classes, table.index)
        return value_of_information(fit, self._state.schema.columns, table, self.predict_proba(table), given)

    def score_samples(self, X: Any) -> pd.Series:
        """log p(x) of each row, which is low for a strange one. A level or word that is new counts as very rare.

        A gap drops out, so compare rows that have the same gaps.
        """
        fitted = self._state
        return score_samples(fitted.predictor, fitted.familiar, fitted.schema.read(X, type(self).__name__))

    @property
    def _class_sizes(self) -> np.ndarray:
        return self._state.predictor.joint.tally.class_counts

    def _account(self, what: str, draws: int | None = None, of_group: Fit | None = None) -> Account:
        if (column := self._state.schema.pool_by) is not None and what in ("likelihood_ratios", "scorecard"):
            warn(
                f"{what} describes a typical group of {column!r}. Predictions for a particular group can differ widely."
            )
        account = generative_account(fit := of_group or self._state.predictor, draws)
        return with_groups(account, fit.joint.groups) if what == "check" and fit.joint.groups else account

    def _moved(self, stated: Assumptions) -> Fit:
        return moved_fit(self._state.predictor, stated)

    def _labelled(self, X: Any, y: Any, sample_weight: Any) -> Labelled:
        conventions, tally = self._conventions(fitted=True), self._state.predictor.joint.tally
        rows = Labelled.of(self._read(X)[1], y, sample_weight, conventions)
        lines = list(rows.assumed)
        if sample_weight is None and self.weights_ and rows.with_labels().table.n_rows != tally.class_counts.sum():
            lines.append("The model was fitted with weights, but these rows count once each. Pass sample_weight= too.")
        announce(lines)
        return rows

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_(**options)
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """Once fitted, a notebook shows what was learned in place of scikit-learn's diagram."""
        if not self.__sklearn_is_fitted__():
            return super()._repr_html_
        return partial(overview_html, self._state.predictor, self._state.schema)
