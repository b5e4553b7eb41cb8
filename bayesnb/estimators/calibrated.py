"""The calibrated estimator."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from bayesnb.analysis.intervals import DEFAULT_PROB
from bayesnb.analysis.weights import summarise_weights
from bayesnb.backend.device import Device
from bayesnb.calibration.training import METHODS, calibrate
from bayesnb.data.inputs import as_table, is_partitioned
from bayesnb.data.labels import Labelled
from bayesnb.data.schema import Features, Schema
from bayesnb.data.weights import Weighting
from bayesnb.estimators.base import Classifier, Fitted, announce, require_labels
from bayesnb.inference.diagnostics import Diagnostics
from bayesnb.model.model import Assumptions
from bayesnb.priors.options import check_choice

if TYPE_CHECKING:
    import xarray as xr


class CalibratedNaiveBayes(Classifier):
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone. A row of weight zero is left out."""
        check_choice("method", self.method, METHODS)
        assumptions, sampler = Assumptions.of(class_prior=self.class_prior), self._sampler()
        if is_partitioned(X):
            from bayesnb.distributed import Partitions

            data: Any = Partitions(X, y, sample_weight, self._conventions())
            given, count_all = data.sample, data.tally
        else:
            data = given = Labelled.of(as_table(X), y, sample_weight, self._conventions(), is_whole=True)
            count_all = None
        require_labels(given)
        rows = given.with_labels()
        schema = Schema.settle(rows.table, self.features)
        fit = calibrate(rows, schema, self.features, self.method, assumptions, sampler, count_all)
        assumptions.require_classes(fit.classes)
        announce([*given.assumed, *schema.notice()], data.n_unlabelled)
        self._fitted = Fitted(schema, fit, rows.labels.dtype)
        return self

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
