"""The calibrated estimator."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bayesnb.analysis import effects
from bayesnb.analysis.account import Account
from bayesnb.analysis.calibrated_account import calibrated_account
from bayesnb.analysis.intervals import DEFAULT_PROB
from bayesnb.analysis.prevalence import moved_calibrated
from bayesnb.calibration.choices import MAX_PAIRS, Pairs
from bayesnb.calibration.model import model, prior_arguments
from bayesnb.calibration.predictor import Calibrated
from bayesnb.calibration.training import METHODS, calibrate, model_arguments
from bayesnb.data.labels import Labelled
from bayesnb.data.schema import Features
from bayesnb.data.weights import Weighting
from bayesnb.errors import InputError, announce
from bayesnb.estimators.base import Classifier
from bayesnb.fitted import Fitted
from bayesnb.inference.diagnostics import Diagnostics
from bayesnb.model.assumptions import Assumptions
from bayesnb.priors.options import check_choice
from bayesnb.training import Recipe

if TYPE_CHECKING:
    import xarray as xr


class CalibratedNaiveBayes(Classifier[Calibrated]):
    """Naive Bayes as the prior, with the data saying how far to depart from it.

    Parameters
    ----------
    method
        "map" (the mode, with the Laplace approximation around it) or "nuts" (draws from the same model).
    features
        As for `NaiveBayes`. A family that is named is what the column's effect starts from.
    pairs
        The most pairs of columns to look for, or a list of them such as `[("age", "dose")]`. With 0 the model is
        additive.
    monotone
        A mapping from column to 1 or -1: the probability of the second of two classes only rises with it, or only
        falls.
    pool_by
        A column that names groups, such as hospitals. Each gets an intercept of its own, drawn around zero.
    class_prior
        A mapping from label to probability, or "uniform": the classes' shares where the model will be used.
    weights
        What `sample_weight` holds: "counts" of independent rows, or "sampling" weights of single observations.
        By default that is told from the weights, with a notice.
    draws, chains, warmup, target_accept
        Draws for each chain, and NUTS's settings. None suits a setting to the model.
    device
        As for `NaiveBayes`.
    random_state
        The seed of the posterior draws. The mode does not depend on it.
    """

    def __init__(
        self,
        method: str = "map",
        *,
        features: Features = None,
        pairs: Pairs = MAX_PAIRS,
        monotone: Mapping[Hashable, int] | None = None,
        pool_by: Hashable = None,
        class_prior: Mapping[Hashable, float] | str | None = None,
        weights: Weighting | None = None,
        draws: int = 1000,
        chains: int = 4,
        warmup: int | None = None,
        target_accept: float | None = None,
        device: Any = None,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.features = features
        self.pairs = pairs
        self.monotone = monotone
        self.pool_by = pool_by
        self.class_prior = class_prior
        self.weights = weights
        self.draws = draws
        self.chains = chains
        self.warmup = warmup
        self.target_accept = target_accept
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from these rows alone. A row of weight zero is left out.

        Rows that share a value of `groups`, such as a patient's visits, count as less than independent ones.
        """
        self._fitted = self._train(self._recipe(), X, y, sample_weight, groups)
        return self

    def _train(self, recipe: Recipe, X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Fitted[Calibrated]:
        return calibrate(recipe, X, y, sample_weight, groups, self.pairs, self.monotone)

    def _recipe(self) -> Recipe:
        check_choice("method", self.method, METHODS)
        assumptions = Assumptions.of(class_prior=self.class_prior)
        return Recipe(
            self.method,
            self.features,
            self._conventions(),
            assumptions,
            self._sampler(),
            announce,
            pool_by=self.pool_by,
        )

    @property
    def n_weighed_rows_(self) -> int:
        """How many rows the model learned from: all that have a label and a weight above zero."""
        return self._state.predictor.n_rows

    @property
    def terms_(self) -> list[tuple[Hashable, ...]]:
        """The columns, and the pairs and larger crosses of them, that have an `effect`."""
        return list(self._state.predictor.readable)

    @property
    def diagnostics_(self) -> Diagnostics:
        """The worst R-hat, the least bulk ESS and the divergences of a NUTS fit."""
        return self._state.predictor.require_run("diagnostics_").diagnostics

    @property
    def model_(self) -> Callable[..., None]:
        """The NumPyro model, with the priors of this fit. It takes `encode(X, y)`."""
        posterior = self._state.predictor.posterior
        return partial(model, **prior_arguments(posterior.design, posterior.state.prior))

    def encode(self, X: Any, y: Any, sample_weight: Any = None) -> dict[str, Any]:
        """The training rows as the keyword arguments of `model_`."""
        return model_arguments(self._state.predictor, self._labelled(X, y, sample_weight))

    def summary(self, prob: float = DEFAULT_PROB) -> pd.DataFrame:
        """A row for each view of a column or pair, with its weight. Plain naive Bayes gives a column 1.

        `lower` and `upper` hold `prob` of the weight between them. `strength` is the standard deviation of what the
        whole effect adds to the scores. A column that has no effect has a note that says why.
        """
        return effects.summarise(self._state.predictor, self._state.schema, prob)

    def effect(self, *columns: Hashable, prob: float = DEFAULT_PROB, draws: int | None = None) -> pd.DataFrame:
        """What a column or a pair adds to the scores at each of its values, beside the average row, with a band.

        With two classes that is the log odds of the second. `rows` is how many observations have the value.
        """
        return effects.effect(self._state.predictor, columns, prob, draws)

    def ranking(self, prob: float = DEFAULT_PROB, draws: int | None = None) -> pd.DataFrame:
        """Columns and pairs by what their effects tell of the class, in nats, with credible intervals.

        Copies of a column share one effect between them. Words are ranked as `NaiveBayes` ranks them.
        """
        return effects.ranking(self._state.predictor, prob, draws)

    def to_arviz(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> "xr.DataTree":
        """The posterior, the prior, the log prior and any sampler's statistics, for ArviZ.

        Given the training rows, it also holds their log likelihood and the predictive groups.
        """
        from bayesnb.analysis.effects_export import to_datatree

        if (X is None) != (y is None):
            raise InputError("to_arviz needs both X and y, or neither.")
        return to_datatree(self._state.predictor, None if X is None else self._labelled(X, y, sample_weight))

    @property
    def _class_sizes(self) -> np.ndarray:
        return self._state.predictor.inputs.tables.joint.tally.class_counts

    def _account(self, what: str, draws: int | None = None, of_group: Any = None) -> Account:
        return calibrated_account(self._state.predictor, what, draws)

    def _moved(self, stated: Assumptions) -> Calibrated:
        return moved_calibrated(self._state.predictor, stated)

    def _labelled(self, X: Any, y: Any, sample_weight: Any) -> Labelled:
        fit, table = self._read(X)
        weights: Weighting = "sampling" if fit.inputs.tables.joint.tally.is_sampled else "counts"
        return Labelled.of(table, y, sample_weight, self._conventions()._replace(weights=weights))
