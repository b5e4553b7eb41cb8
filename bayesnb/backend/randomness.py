"""The two kinds of variate from which every conjugate draw is made."""

import math
from collections.abc import Sequence

import numpy as np

from bayesnb.backend.arrays import Array
from bayesnb.backend.deferred import jax
from bayesnb.backend.device import HOST, Device

_MANY = 5 * 10**6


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
        # A few draws are made on the host whatever the device, since each shape of them would need a compilation.
        if math.prod(shape) >= _MANY and (device := self._device.for_work(is_large=True)).accelerated:
            with device.scope():
                return np.asarray(jax.random.loggamma(self.key(), concentration, shape), dtype=float)
        if (concentration >= 1).all():
            return np.log(self.generator.standard_gamma(concentration, shape))
        # Gamma(a) is Gamma(a + 1) · U^(1/a).
        boosted = np.log(self.generator.standard_gamma(concentration + 1, shape))
        return boosted - self.generator.standard_exponential(shape) / concentration
