"""Draws from a family's distribution. NumPy serves the commonest ones, where JAX would first have to compile."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from bayesnb.backend.arrays import Array, PerRow
from bayesnb.backend.deferred import dist, jax
from bayesnb.backend.device import HOST
from bayesnb.conjugate.factor import Parameters

if TYPE_CHECKING:
    from numpyro.distributions import Distribution


def variates(
    rng: np.random.Generator, distribution: Callable[[Parameters], "Distribution"], theta: Parameters, outcome: PerRow
) -> PerRow:
    """One value for each outcome, under that class's parameters."""
    with HOST.scope():
        declared = distribution(theta)

        def own(parameter: Array) -> PerRow:
            return np.broadcast_to(parameter, declared.batch_shape)[outcome]

        match type(declared):
            case dist.Normal:
                return rng.normal(own(declared.loc), own(declared.scale))
            case dist.Poisson:
                return rng.poisson(own(declared.rate))
            case dist.NegativeBinomialProbs:
                return rng.negative_binomial(own(declared.total_count), 1 - own(declared.probs))
            case dist.BernoulliProbs:
                return (rng.random(len(outcome)) < own(declared.probs)).astype(int)
            case dist.CategoricalProbs:
                return draw_levels(rng, np.asarray(declared.probs), outcome)
        by_row = distribution({name: values[outcome] for name, values in theta.items()})
        return np.asarray(by_row.sample(jax.random.key(rng.integers(2**31))))


def draw_levels(rng: np.random.Generator, prob: Array, outcome: PerRow) -> PerRow:
    """One level for each outcome, from that class's row of a table (class, level)."""
    n_classes, n_levels = prob.shape
    # Laying the classes' distribution functions end to end lets one search serve them all.
    cumulative = np.minimum(prob.cumsum(axis=1), 1) + np.arange(n_classes)[:, None]
    found = np.searchsorted(cumulative.ravel(), outcome + rng.random(len(outcome)), side="right")
    return np.clip(found - outcome * n_levels, 0, n_levels - 1)
