"""Point estimates: maximum likelihood, and the posterior's mode."""

from dataclasses import dataclass
from functools import partial
from typing import Protocol, runtime_checkable

import numpy as np

from bayesnb.backend.arrays import PerClass
from bayesnb.conjugate.factor import Factor, NoModeError, Parameters
from bayesnb.conjugate.rules import MLE, PointRule
from bayesnb.errors import UnavailableError
from bayesnb.families.base import Likelihood
from bayesnb.inference.adaptive import pooled_mode
from bayesnb.inference.fit import Fit
from bayesnb.inference.optimise import find_mode
from bayesnb.model.joint import Joint, by_block
from bayesnb.pooling.variation import Variation
from bayesnb.scoring.base import Scorer


@dataclass(frozen=True, eq=False)
class Point(Fit):
    has_posterior = False

    parameters: dict[str, Parameters]

    @property
    def n_values(self) -> int:
        return 1

    @property
    def n_draws(self) -> int:
        other = "svi" if self.joint.groups else "exact"
        raise UnavailableError(
            f"method={self.method!r} gives one value for each parameter, and so no posterior. "
            f"Fit with method={other!r} or method='nuts'."
        )

    def draws(self, name: str, count: int | None = None) -> Parameters:
        return {key: value[None] for key, value in self.parameters[name].items()}

    def _learned_log_shares(self) -> PerClass:
        return self.joint.log_shares(self.parameters)

    def _scorer(self, name: str, likelihood: Likelihood) -> Scorer:
        return likelihood.kernel.at(self.parameters[name])


@runtime_checkable
class Sufficient(Protocol):
    def mle(self) -> Parameters:
        """The maximum of the likelihood, in closed form."""


def estimate(joint: Joint, rule: PointRule) -> dict[str, Parameters]:
    estimates = {}
    for name, factor in joint.factors.items():
        try:
            estimates[name] = estimate_factor(factor, rule)
        except NoModeError as error:
            raise NoModeError(
                f"{rule.name.upper()} has no answer for {joint.describe(name)}: {error}, so the density "
                "has no mode. Use a stronger prior, or the full posterior (method='exact' or 'nuts')."
            ) from None
    return by_block(estimates)


def estimate_factor(factor: Factor, rule: PointRule) -> Parameters:
    return _mle(factor) if rule is MLE else _mode(factor)


def _mle(factor: Factor) -> Parameters:
    return factor.mle() if isinstance(factor.statistics, Sufficient) else _search(factor, prior=False)


def _mode(factor: Factor) -> Parameters:
    if factor.is_conjugate:
        return factor.posterior.mode()
    reduced = factor.prior.reduce(factor.statistics)
    search = pooled_mode if isinstance(factor.prior, Variation) else partial(_search, prior=True)
    return reduced.restore(search(reduced.factor), None)


def _search(factor: Factor, *, prior: bool) -> Parameters:
    # With no Jacobian the mode is that of the coordinates in which the prior was stated.
    laplace, reached = find_mode(factor, prior=prior, jacobian=False)
    if not reached:
        raise NoModeError("the search kept climbing")
    return {name: value[0] for name, value in laplace.parameters(np.zeros((1, laplace.dimension))).items()}
