"""The calibrated estimator."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesnb.analysis.intervals import DEFAULT_PROB
from bayesnb.analysis.weights import summarise_weights
from bayesnb.backend.device import Device
from bayesnb.calibration.predictor import Calibrated
from bayesnb.calibration.training import METHODS, calibrate
from bayesnb.data.schema import Features
from bayesnb.data.weights import Weighting
from bayesnb.errors import announce
from bayesnb.estimators.base import Classifier
from bayesnb.inference.diagnostics import Diagnostics
from bayesnb.model.assumptions import Assumptions
from bayesnb.priors.options import check_choice
from bayesnb.training import Recipe

if TYPE_CHECKING:
    import xarray as xr


class CalibratedNaiveBayes(Classifier[Calibrated]):
    """Naive Bayes that learns how much each column counts, and which columns act together.

    Parameters
    ----------
    method
        "map" (the mode of the weights) or "nuts" (their posterior, by sampling).
    features
        As for `NaiveBayes`. A number whose family is not named is read in several ways at once, and the
        weights choose among them.
    class_prior
        A mapping from label to probability, or "uniform": the classes' shares where the model will be used.
    weights
        What `sample_weight` holds: "counts" of independent rows, or "sampling" weights of single observations.
        By default that is told from the weights, with a notice.
    draws, chains, warmup, target_accept
        Draws for each chain, and NUTS's settings. None suits a setting to the model.
    device
        "cpu", "gpu", "tpu" or a `Device`, for NUTS and the posterior draws. By default it is JAX's own choice.
    random_state
        The seed of the posterior draws. The mode does not depend on it.
    """

    def __init__(
        self,
        method: str = "map",
        *,
        features: Features = None,
        class_prior: Mapping[Hashable, float] | str | None = None,
        weights: Weighting | None = None,
        draws: int = 1000,
        chains: int = 4,
        warmup: int | None = None,
        target_accept: float | None = None,
        device: Device | str | None = None,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.features = features
        self.class_prior = class_prior
        self.weights = weights
        self.draws = draws
        self.chains = chains
        self.warmup = warmup
        self.target_accept = target_accept
        self.device = device
        self.random_state = random_state

    _train = staticmethod(calibrate)

    def _recipe(self) -> Recipe:
        check_choice("method", self.method, METHODS)
        assumptions = Assumptions.of(class_prior=self.class_prior)
        return Recipe(self.method, self.features, self._conventions(), assumptions, self._sampler(), announce)

    @property
    def n_weighed_rows_(self) -> int:
        """How many distinct rows chose the terms and their weights. The tables count every row."""
        return self._state.predictor.n_rows

    @property
    def diagnostics_(self) -> Diagnostics:
        """The worst R-hat, the least bulk ESS and the divergences of a NUTS fit."""
        return self._state.predictor.require_run("diagnostics_").diagnostics

    def summary(self, prob: float = DEFAULT_PROB) -> pd.DataFrame:
        """A row for each view of a column, and each pair, with its weight. Plain naive Bayes gives a column 1.

        `lower` and `upper` hold `prob` between them. A column without weight has a note that says why.
        """
        schema, fit = self._state.schema, self._state.predictor
        return summarise_weights(fit, schema, prob)

    def to_arviz(self) -> "xr.DataTree":
        """The posterior of the weights and biases, their log prior and the sampler's statistics. It needs NUTS."""
        from bayesnb.analysis.weights_export import weights_datatree

        return weights_datatree(self._state.predictor)
