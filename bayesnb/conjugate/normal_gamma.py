"""Normal-Gamma priors on a mean and a precision, and the moments that update them."""

import math
from typing import NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, ClassByColumn, append_zero, namespace, ratio, remainder
from bayesnb.backend.randomness import Randomness
from bayesnb.conjugate.factor import (
    Coordinates,
    Factor,
    Hyperparameter,
    LostPrecisionError,
    NoModeError,
    Parameters,
    Reduced,
    settle,
)
from bayesnb.conjugate.gamma import Gamma

_LOG_2PI = math.log(2 * math.pi)
# Under MLE, a class with no spread gets this share of its column's variance.
VARIANCE_FLOOR = 1e-9
# A smaller variance counts as none, since its precision would overflow.
LEAST_VARIANCE = 1e-250


class Moments(NamedTuple):
    """For each (class, column): the rows, their mean and their centred squares.

    Raw sums of squares would cancel when the mean dwarfs the spread.
    """

    n: ClassByColumn
    mean: ClassByColumn
    squares: ClassByColumn

    def merge(self, other: Self) -> Self:
        n = self.n + other.n
        gap, share = other.mean - self.mean, ratio(other.n, n)
        return type(self)(n, self.mean + share * gap, self.squares + other.squares + self.n * share * gap**2)

    def without(self, x: Array, weight: Array) -> Self:
        """The moments before `weight` copies of x were merged in."""
        n = remainder(self.n, weight)
        gap, leverage = x - self.mean, ratio(weight, n)
        squares = remainder(self.squares, self.n * leverage * gap**2)
        return type(self)(n, self.mean - leverage * gap, squares * (n > 0))

    def of_rows(self, outcome: Array) -> Self:
        """The moments (row, column) of each row's own class."""
        return type(self)(*(field.take(outcome, axis=0) for field in self))

    def scaled(self, factor: Array) -> Self:
        return type(self)(self.n * factor[:, None], self.mean, self.squares * factor[:, None])

    def settled(self, size: Self) -> Self:
        n = settle(self.n, size.n)
        # The mean's own rounding reaches the squares too.
        blur = size.squares + 1e-3 * np.sqrt(size.n * size.squares) * np.abs(size.mean)
        left = type(self)(n, self.mean * (n > 0), settle(self.squares * (n > 0), blur))
        spread, rounding = left.pooled().squares, np.finfo(float).eps * size.squares.sum(axis=0)
        is_constant = spread <= 1e-28 * (size.squares + size.n * size.mean**2).sum(axis=0)
        if (~is_constant & (rounding > 1e-9 * spread)).any():
            raise LostPrecisionError
        return left

    def among(self, columns: Array) -> Self:
        return type(self)(*(field[:, columns] for field in self))

    def for_classes(self, index: Array) -> Self:
        return type(self)(*(append_zero(field, axis=0)[index] for field in self))

    def pooled(self) -> Self:
        """The moments of each column over all classes. A constant column's squares are exactly zero."""
        n = self.n.sum(axis=0)
        origin = np.take_along_axis(self.mean, self.n.argmax(axis=0)[None], axis=0)[0]
        mean = origin + ratio((self.n * (self.mean - origin)).sum(axis=0), n)
        return type(self)(n, mean, (self.squares + self.n * (self.mean - mean) ** 2).sum(axis=0))

    @property
    def variance(self) -> Array:
        return ratio(self.squares, self.n)

    def mle(self, pooled: Self | None = None) -> Parameters:
        """A class with no rows takes its column's pooled values."""
        pooled = self.pooled() if pooled is None else pooled
        overall = np.where(pooled.variance > LEAST_VARIANCE, pooled.variance, 1.0)
        xp = namespace(self.n)
        variance = xp.where(self.variance > LEAST_VARIANCE, self.variance, VARIANCE_FLOOR * overall)
        return {
            "mean": xp.where(self.n > 0, self.mean, pooled.mean),
            "precision": 1 / xp.where(self.n > 0, variance, overall),
        }

    def log_likelihood(self, parameters: Parameters) -> Array:
        mean, precision = parameters["mean"], parameters["precision"]
        squares = self.squares + self.n * (self.mean - mean) ** 2
        return 0.5 * (self.n * (namespace(precision).log(precision) - _LOG_2PI) - precision * squares).sum()

    def log_base_measure(self) -> float:
        return -0.5 * _LOG_2PI * self.n.sum()


class NormalGamma(NamedTuple):
    """τ ~ Gamma(shape, rate) and μ ~ Normal(mean, variance 1 / (strength · τ)), in the column's units.

    As a user's prior, each field is a number, a mapping from class label to number, or None for the
    default, which scales to the column. `strength` is the number of rows that the prior mean is worth.
    """

    mean: Hyperparameter = None
    strength: Hyperparameter = None
    shape: Hyperparameter = None
    rate: Hyperparameter = None

    @classmethod
    def matching(cls, draws: Parameters) -> Self:
        """The Normal-Gamma with the moments of these draws, (draw, class, column)."""
        mean, scale = draws["mean"].mean(axis=0), draws["precision"].mean(axis=0)
        shape = 1 / np.maximum((draws["precision"] / scale).var(axis=0), 1e-18)
        strength = 1 / np.maximum((draws["precision"] * (draws["mean"] - mean) ** 2).mean(axis=0), 1e-18)
        return cls(mean, strength, shape, shape / scale)

    @property
    def precision(self) -> Gamma:
        return Gamma(self.shape, self.rate)

    def update(self, moments: Moments) -> Self:
        strength = self.strength + moments.n
        gap, share = moments.mean - self.mean, moments.n / strength
        rate = self.rate + 0.5 * (moments.squares + self.strength * share * gap**2)
        return type(self)(self.mean + share * gap, strength, self.shape + 0.5 * moments.n, rate)

    def mode(self) -> Parameters:
        """The joint mode in (μ, τ)."""
        if (self.shape <= 0.5).any():
            raise NoModeError("a Normal-Gamma shape plus half its rows is at most ½")
        return {"mean": self.mean, "precision": (self.shape - 0.5) / self.rate}

    def draw(self, randomness: Randomness, leading: tuple[int, ...]) -> Parameters:
        precision = self.precision.draw(randomness, leading)["rate"]
        mean = self.mean + randomness.normal(precision.shape) / np.sqrt(self.strength * precision)
        return {"mean": mean, "precision": precision}

    def log_normaliser(self) -> Array:
        return self.precision.log_normaliser() + 0.5 * (_LOG_2PI - np.log(self.strength))

    def log_prob(self, parameters: Parameters) -> Array:
        sharpness = self.strength * parameters["precision"]
        normal = 0.5 * (np.log(sharpness) - _LOG_2PI - sharpness * (parameters["mean"] - self.mean) ** 2)
        return self.precision.log_prob({"rate": parameters["precision"]}) + normal.sum(axis=(-2, -1))

    @property
    def dimension(self) -> int:
        return 2 * self.mean.size

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.mean.shape

    def coordinates(self) -> Coordinates:
        sd = np.sqrt(self.rate / (self.shape * self.strength))
        return {"mean": (self.mean, sd), "precision": self.precision.coordinates()["rate"]}

    def from_standard(self, z: Array) -> tuple[Parameters, Array]:
        xp, half = namespace(z), self.mean.size
        values, log_jacobian = self.precision.from_standard(z[..., :half])
        # Non-centring μ on τ removes the funnel that a class of few rows would have.
        sd = (self.strength * values["rate"]) ** -0.5
        mean = self.mean + sd * z[..., half:].reshape(sd.shape)
        return {"mean": mean, "precision": values["rate"]}, log_jacobian + xp.log(sd).sum()

    def reduce(self, moments: Moments) -> Reduced:
        """A change of units, to mean 0 and variance 1 in each class, which float32 can resolve."""
        posterior = self.update(moments)
        centre, variance = posterior.mean, posterior.rate / posterior.shape
        sd = np.sqrt(variance)
        prior = self._replace(mean=(self.mean - centre) / sd, rate=self.rate / variance)
        offset = np.where(moments.n > 0, moments.mean - centre, 0.0)
        return Reduced(
            Factor(prior, Moments(moments.n, offset / sd, moments.squares / variance)),
            lambda unit, _: {"mean": centre + sd * unit["mean"], "precision": unit["precision"] / variance},
        )
