"""Point estimates: maximum likelihood, and the posterior's mode."""

from typing import Protocol, runtime_checkable

import numpy as np

from bayesnb.conjugate.factor import Factor, NoModeError, Parameters, Rule
from bayesnb.inference.optimise import find_mode
from bayesnb.model.model import Model, by_block


@runtime_checkable
class Sufficient(Protocol):
    def mle(self) -> Parameters:
        """The maximum of the likelihood, in closed form."""


def estimate(model: Model) -> dict[str, Parameters]:
    """The parameters that the model's rule, "mle" or "map", picks."""
    estimates = {}
    for name, factor in model.factors.items():
        try:
            estimates[name] = estimate_factor(factor, model.rule)
        except NoModeError as error:
            raise NoModeError(
                f"{model.rule.upper()} has no answer for {model.describe(name)}: {error}, so the density "
                "has no mode. Use a stronger prior, or the full posterior (method='exact' or 'nuts')."
            ) from None
    return by_block(estimates)


def estimate_factor(factor: Factor, rule: Rule) -> Parameters:
    return _mle(factor) if rule == "mle" else _mode(factor)


def _mle(factor: Factor) -> Parameters:
    return factor.statistics.mle() if isinstance(factor.statistics, Sufficient) else _search(factor, prior=False)


def _mode(factor: Factor) -> Parameters:
    if factor.is_conjugate:
        return factor.posterior.mode()
    reduced = factor.prior.reduce(factor.statistics)
    return reduced.restore(_search(reduced.factor, prior=True), None)


def _search(factor: Factor, *, prior: bool) -> Parameters:
    # With no Jacobian the mode is that of the coordinates in which the prior was stated.
    laplace, reached = find_mode(factor, prior=prior, jacobian=False)
    if not reached:
        raise NoModeError("the search kept climbing")
    return {name: value[0] for name, value in laplace.parameters(np.zeros((1, laplace.dimension))).items()}
