"""The NumPyro distribution of a stick's logit. Importing this module imports JAX."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln
from numpyro.distributions import Distribution, constraints

from bayesnb.backend.arrays import Array


class LogitBeta(Distribution):
    """logit(v) for v ~ Beta(concentration1, concentration0).

    It stays in log space throughout, so concentrations far below 1 neither underflow nor get clipped.
    """

    arg_constraints = {"concentration1": constraints.positive, "concentration0": constraints.positive}  # noqa: RUF012
    support = constraints.real

    def __init__(self, concentration1: Array, concentration0: Array) -> None:
        self.concentration1, self.concentration0 = concentration1, concentration0
        shape = jnp.broadcast_shapes(jnp.shape(concentration1), jnp.shape(concentration0))
        super().__init__(batch_shape=shape, validate_args=False)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        first, second = jax.random.split(key)
        shape = sample_shape + self.batch_shape
        taken = jax.random.loggamma(first, self.concentration1, shape)
        return taken - jax.random.loggamma(second, self.concentration0, shape)

    def log_prob(self, value: Array, intermediates: Any = None) -> Array:
        a, b = self.concentration1, self.concentration0
        log_share = jax.nn.log_sigmoid(value)
        return a * log_share + b * (log_share - value) + gammaln(a + b) - gammaln(a) - gammaln(b)
