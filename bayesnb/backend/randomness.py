"""The two kinds of variate from which every conjugate draw is made."""

import math
from collections.abc import Sequence

import numpy as np

from bayesnb.backend.arrays import Array
from bayesnb.backend.deferred import jax
from bayesnb.backend.device import HOST, Device
from bayesnb.backend.executor import Executor

# A gamma variate costs about as much as this many arithmetic operations.
_GAMMA_COST = 20


class Randomness:
    """A seeded stream of variates. Large requests are drawn on the device."""

    def __init__(self, seed: int | Sequence[int], device: Device = HOST) -> None:
        self.generator = np.random.default_rng(seed)
        self._device = device

    def key(self) -> "jax.Array":
        return jax.random.key(self.generator.integers(2**31))

    def normal(self, shape: tuple[int, ...]) -> Array:
        return self.generator.standard_normal(shape)

    def log_gamma(self, concentration: Array, leading: tuple[int, ...]) -> Array:
        """Logarithms of unit-rate Gamma variates, which stay finite where the variates would underflow."""
        shape = leading + concentration.shape
        device = Executor.for_work(self._device, _GAMMA_COST * math.prod(shape)).device
        if device.accelerated:
            with device.scope():
                return np.asarray(jax.random.loggamma(self.key(), concentration, shape), dtype=float)
        if (concentration >= 1).all():
            return np.log(self.generator.standard_gamma(concentration, shape))
        # Gamma(a) is Gamma(a + 1) · U^(1/a).
        boosted = np.log(self.generator.standard_gamma(concentration + 1, shape))
        return boosted - self.generator.standard_exponential(shape) / concentration
