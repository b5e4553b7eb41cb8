"""Gamma priors on Poisson rates, and the totals that update them."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaln, xlogy

from bayesnb.backend.arrays import Array, ClassByColumn, append_zero, namespace, ratio, remainder, special
from bayesnb.backend.randomness import Randomness
from bayesnb.conjugate.factor import Coordinates, Factor, Hyperparameter, NoModeError, Parameters, Reduced, settle


def log_gamma_moments(shape: Array) -> tuple[Array, Array]:
    """Roughly the mean and variance of log Gamma(shape, 1).

    They only place the sampler's coordinates, so one step of the recurrence of ψ and a short series do.
    The exact ψ and ψ′ would cost a compiler far more.
    """
    shifted = shape + 0.5
    return namespace(shape).log(shifted) - 1 / shape, 1 / shifted + 1 / shape**2


class Totals(NamedTuple):
    """For each (class, column): the rows, the sum of their counts x, and the sum of log x!."""

    n: ClassByColumn
    total: ClassByColumn
    log_factorials: ClassByColumn

    def merge(self, other: Self) -> Self:
        return type(self)(*map(np.add, self, other))

    def scaled(self, factor: Array) -> Self:
        return type(self)(*(field * factor[:, None] for field in self))

    def settled(self, size: Self) -> Self:
        return type(self)(*map(settle, self, size))

    def for_classes(self, index: Array) -> Self:
        return type(self)(*(append_zero(field, axis=0)[index] for field in self))

    def pooled(self) -> Self:
        return type(self)(*(field.sum(axis=0) for field in self))

    def without(self, x: Array, weight: Array) -> Self:
        """The totals before `weight` copies of x were merged in, less the factorials, which no estimate reads."""
        return self._replace(n=remainder(self.n, weight), total=remainder(self.total, weight * x))

    @property
    def mean(self) -> Array:
        return ratio(self.total, self.n)

    def mle(self, pooled: Self | None = None) -> Parameters:
        """A class with no rows takes its column's pooled mean."""
        return {"rate": ratio(self.total, self.n, (pooled or self.pooled()).mean)}

    def log_likelihood(self, parameters: Parameters) -> Array:
        rate = parameters["rate"]
        return (special(self.total, rate).xlogy(self.total, rate) - self.n * rate - self.log_factorials).sum()

    def log_base_measure(self) -> float:
        return -self.log_factorials.sum()


class Gamma(NamedTuple):
    """λ ~ Gamma(shape, rate), whose mean is shape / rate."""

    shape: Hyperparameter
    rate: Hyperparameter

    def update(self, totals: Totals) -> Self:
        return type(self)(self.shape + totals.total, self.rate + totals.n)

    def mode(self) -> Parameters:
        if (self.shape < 1).any():
            raise NoModeError("a Gamma shape plus its total count is below 1")
        return {"rate": (self.shape - 1) / self.rate}

    def draw(self, randomness: Randomness, leading: tuple[int, ...]) -> Parameters:
        # The floor keeps draws from a very vague prior inside the support.
        log_rate = np.maximum(randomness.log_gamma(self.shape, leading) - np.log(self.rate), -600.0)
        return {"rate": np.exp(log_rate)}

    def log_normaliser(self) -> Array:
        return gammaln(self.shape) - self.shape * np.log(self.rate)

    def log_prob(self, parameters: Parameters) -> Array:
        value = parameters["rate"]
        return (xlogy(self.shape - 1, value) - self.rate * value - self.log_normaliser()).sum(axis=(-2, -1))

    @property
    def dimension(self) -> int:
        return self.shape.size

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.shape.shape

    def coordinates(self) -> Coordinates:
        mean, variance = log_gamma_moments(self.shape)
        return {"rate": (mean - np.log(self.rate), np.sqrt(variance))}

    def from_standard(self, z: Array) -> tuple[Parameters, Array]:
        xp = namespace(z)
        mean, variance = log_gamma_moments(self.shape)
        log_value = mean - xp.log(self.rate) + xp.sqrt(variance) * z.reshape(*z.shape[:-1], *mean.shape)
        return {"rate": xp.exp(log_value)}, (log_value + 0.5 * xp.log(variance)).sum()

    def reduce(self, totals: Totals) -> Reduced:
        return Reduced(Factor(self, totals))
