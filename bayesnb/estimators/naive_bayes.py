"""The naive Bayes estimator."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from bayesnb import training
from bayesnb.analysis.arguments import arguments_for
from bayesnb.data.labels import Conventions, Labelled
from bayesnb.data.schema import Features
from bayesnb.data.weights import Weighting
from bayesnb.encoding.order import spelling
from bayesnb.errors import InputError, UnavailableError, announce
from bayesnb.estimators.inspection import InspectableClassifier
from bayesnb.fitted import Fitted
from bayesnb.inference.approximation import Approximation
from bayesnb.inference.bridge import from_samples
from bayesnb.inference.diagnostics import Diagnostics
from bayesnb.inference.fit import Fit
from bayesnb.inference.left_out import left_out_joint
from bayesnb.inference.methods import METHODS, require_pooling
from bayesnb.inference.predictor import probabilities
from bayesnb.model.assumptions import Assumptions
from bayesnb.model.generative import Model
from bayesnb.priors.options import check_choice
from bayesnb.training import Recipe


class NaiveBayes(InspectableClassifier):
    """Naive Bayes on a table as it comes, by maximum likelihood, MAP or the full posterior.

    Parameters
    ----------
    method
        "exact" (the posterior in closed form), "nuts" (the posterior by sampling), "svi" (an approximation to it,
        for many rows or groups), "map" or "mle".
    features
        None infers each column's family. A family applies to every column. A mapping sets some columns
        and infers the rest. A family is a name, "drop", or an object such as `Gaussian(prior=...)`.
    concentration
        The Dirichlet concentration of the classes and of each family that sets none itself. By default each
        table shrinks towards its pooled frequencies, as far as the evidence favours. A number is the textbook's
        uniform prior, "auto" chooses that number by the evidence, and a NumPyro distribution has it learned.
    class_prior
        A mapping from label to probability, or "uniform", which fixes the class probabilities. Under `pool_by` it
        moves the odds of every group alike.
    class_concentration
        The Dirichlet prior on the class probabilities: a number, or a mapping from label to number.
    pool_by
        A column that names groups, such as hospitals. Each gets class probabilities, tables and means of its own,
        drawn around shared ones. It needs the method "nuts", "svi" or "map".
    semi_supervised, unlabelled_weight
        Whether to learn from rows whose label is missing too, and how much each of them counts.
    weights
        What `sample_weight` holds: "counts" of independent rows, or "sampling" weights of single observations.
        By default that is told from the weights, with a notice.
    draws, chains, warmup, target_accept
        Draws for each chain, and NUTS's settings. None suits a setting to the model.
    device
        "cpu", "gpu", "tpu", one of `jax.devices()` or a `Device`. By default the size of the work decides.
    random_state
        The seed of the posterior draws.
    """

    def __init__(
        self,
        method: str = "exact",
        *,
        features: Features = None,
        concentration: Any = None,
        class_prior: Mapping[Hashable, float] | str | None = None,
        class_concentration: float | Mapping[Hashable, float] | None = None,
        pool_by: Hashable = None,
        semi_supervised: bool = False,
        unlabelled_weight: float = 1.0,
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
        self.concentration = concentration
        self.class_prior = class_prior
        self.class_concentration = class_concentration
        self.pool_by = pool_by
        self.semi_supervised = semi_supervised
        self.unlabelled_weight = unlabelled_weight
        self.weights = weights
        self.draws = draws
        self.chains = chains
        self.warmup = warmup
        self.target_accept = target_accept
        self.device = device
        self.random_state = random_state

    # Training

    _train = staticmethod(training.fit)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from these rows as well. Later batches correct the families that were inferred, but no bin edges.

        New classes, levels and words may come at any time, so `classes` is optional.
        """
        fitted = self._state if self.__sklearn_is_fitted__() else None
        self._fitted = training.update(self._recipe(fitted=fitted is not None), fitted, X, y, sample_weight, classes)
        return self

    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Unlearn rows that were learned. Rows that never were are refused, wherever the counts show it."""
        self._fitted = training.forget(self._recipe(fitted=True), self._state, X, y, sample_weight)
        return self

    def merge(self, other: "NaiveBayes") -> Self:
        """A new model with this one's settings, equal to one fitted on the rows of both."""
        if not isinstance(other, NaiveBayes):
            raise InputError(f"A NaiveBayes merges only with another, not with a {type(other).__name__}.")
        return self._twin(training.merge(self._recipe(), self._state, other._state))

    def with_draws(self, samples: Mapping[str, Any]) -> Self:
        """A new model whose posterior is these samples of `model_`, from any sampler or guide.

        They map the names of its sites to arrays, with the axis (draw) or the axes (chain, draw) in front.
        """
        return self._twin(replace(self._state, predictor=from_samples(self._fit, self.model_, samples)))

    def _twin(self, fitted: Fitted[Fit]) -> Self:
        twin = clone(self)
        twin._fitted = fitted
        return twin

    def _recipe(self, *, fitted: bool = False) -> Recipe:
        check_choice("method", self.method, list(METHODS))
        assumptions = Assumptions.of(
            concentration=self.concentration, class_prior=self.class_prior, class_concentration=self.class_concentration
        )
        if self.pool_by is not None:
            require_pooling(self.method)
            if self.semi_supervised:
                raise InputError("pool_by needs each row's label. Set semi_supervised=False, or leave out pool_by.")
        conventions = self._conventions(fitted=fitted)
        return Recipe(
            self.method,
            self.features,
            conventions,
            assumptions,
            self._sampler(),
            announce,
            self.unlabelled_weight,
            self.pool_by,
        )

    def _conventions(self, *, fitted: bool = False) -> Conventions:
        """Further rows of a `fitted` model are read as its own were."""
        if not fitted:
            return Conventions(self.weights, self.semi_supervised)
        is_marked = self.semi_supervised and "-1" not in map(spelling, self._fit.classes)
        return Conventions(self.weights or self.weights_, is_marked)

    # What was learned

    @property
    def _fit(self) -> Fit:
        return self._state.predictor

    @property
    def model_(self) -> Model:
        """The generative NumPyro model, with the priors of this fit."""
        return self._state.model

    @property
    def weights_(self) -> Weighting | None:
        """How the training rows' weights were read, or None if every row counted once."""
        tally = self._fit.joint.tally
        if tally.is_sampled:
            return "sampling"
        return None if (tally.squares == tally.class_counts).all() else "counts"

    @property
    def diagnostics_(self) -> Diagnostics | Approximation:
        """For NUTS the worst R-hat, the least bulk ESS and the divergences. For SVI its steps, misfit and Pareto k̂."""
        if self._fit.verdict is None:
            raise UnavailableError("No sampler of ours ran for this model. Diagnostics need method='nuts' or 'svi'.")
        return self._fit.verdict

    @property
    def log_evidence_(self) -> float:
        """log p(X, y). It compares priors, on the same columns, levels and units."""
        self._fit.require_closed_form("log_evidence_", "Compare such models with az.compare on to_arviz(X, y).")
        return self._fit.joint.log_evidence()

    def encode(self, X: Any, y: Any = None, sample_weight: Any = None) -> dict[str, Any]:
        """The keyword arguments with which `model_` observes these rows, with or without their labels."""
        table = self._read(X)[1]
        rows = self._labelled(table, [None] * table.n_rows if y is None else y, sample_weight)
        return arguments_for(self._fit.joint, self.model_, rows)

    def loo_proba(self, X: Any, y: Any, sample_weight: Any = None) -> np.ndarray:
        """For each training row, the class probabilities (row, class) from a fit without that row.

        They come in closed form, for NUTS too. Priors and bin edges keep their full-data values.
        A count loses one of its copies, and a row with a sampling weight is left out whole.
        """
        fit = self._fit
        fit.require_closed_form("loo_proba", "Use sklearn.model_selection.cross_val_predict.")
        table, counts = self._state.schema.read(X, "NaiveBayes", fit.device), fit.joint.tally.class_counts
        conventions = self._conventions(fitted=True)._replace(weights=self.weights_ or "counts")
        membership = Labelled.of(table, y, sample_weight, conventions, keep_weightless=True).membership_in(
            fit.joint.tally
        )
        if not np.allclose(membership.counts(), counts, rtol=1e-9, atol=0):
            raise InputError(
                f"These are not the training rows: their classes weigh {membership.counts().tolist()}, and the "
                f"model's {counts.tolist()}. Pass the X, y and sample_weight of the fit, or use predict_proba."
            )
        table = table.placed(fit.device, 4 * fit.width * len(fit.classes))
        return table.as_given(probabilities(fit, table, left_out_joint(fit, table, membership)))
