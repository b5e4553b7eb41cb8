"""The three ways in which closed forms turn a prior and statistics into predictions."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from bayesnb.backend.arrays import Array, Real, namespace
from bayesnb.conjugate.factor import Factor, Parameters


def log_rising(a: Array, x: Array) -> Array:
    """log a (a + 1) … (a + x − 1), for a (entry, class) and x (entry), which is 1 more often than not."""
    result, other = np.log(a), np.flatnonzero(x != 1)
    result[other] = gammaln(a[other] + x[other, None]) - gammaln(a[other])
    return result


def between_counts(log_run: Callable[[Array, Array], Array], a: Array, x: Array) -> Array:
    """A fraction of a word is no event, so it scores on the straight line between the whole counts around it."""
    result, fraction = log_run(a, np.floor(x)), x - np.floor(x)
    if len(some := np.flatnonzero(fraction)):
        share = fraction[some, None]
        result[some] = (1 - share) * result[some] + share * log_run(a[some], np.ceil(x[some]))
    return result


def log_rising_between(a: Array, x: Array) -> Array:
    """`between_counts` of `log_rising` for a device."""
    xp = namespace(a, x)
    return log_rising_smooth(a, xp.floor(x)) + (x - xp.floor(x)) * xp.log(a + xp.floor(x))


def log_rising_smooth(a: Array, x: Array) -> Array:
    """log Γ(a + x) − log Γ(a). Nothing large is subtracted, so single precision serves too."""
    xp = namespace(a, x)
    # Stirling's series needs a large argument, which four factors taken one by one bring about.
    first = xp.log1p(x / a) + xp.log((1 + x / (a + 1)) * (1 + x / (a + 2)) * (1 + x / (a + 3)))
    low, high = a + 4, a + x + 4
    return (low - 0.5) * xp.log1p(x / low) + x * (xp.log(high) - 1) + _stirling(high) - _stirling(low) - first


def _stirling(a: Array) -> Array:
    square, total = 1 / (a * a), 1 / 156
    for coefficient in -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12:
        total = coefficient + square * total  # type: ignore[assignment]
    return total / a


class Rule(ABC):
    name: str
    # The least concentration under which every table has an answer.
    least_concentration = 0.0

    @abstractmethod
    def pseudo_counts(self, factor: Factor) -> Real:
        """What is added to a table's counts before they are normalised."""

    @abstractmethod
    def log_run(self, weight: Array, x: Array) -> Array:
        """The log weight (entry, class) of drawing a cell x times in a row."""

    @abstractmethod
    def density[T](
        self, factor: Factor, at: Callable[[Parameters], T], predictive: Callable[[Any], T], pooled: object = None
    ) -> T:
        """The likelihood `at` a point, or the `predictive` of a posterior.

        `pooled` is the statistics of whole columns, on which a class without rows falls back if it has no prior.
        """

    def __reduce__(self) -> str:
        return self.name.upper()


class PointRule(Rule):
    @abstractmethod
    def point(self, factor: Factor, pooled: object = None) -> Parameters: ...

    def log_run(self, weight: Array, x: Array) -> Array:
        return xlogy(x[:, None], weight)

    def density[T](
        self, factor: Factor, at: Callable[[Parameters], T], predictive: Callable[[Any], T], pooled: object = None
    ) -> T:
        return at(self.point(factor, pooled))


class _MaximumLikelihood(PointRule):
    name = "mle"

    def pseudo_counts(self, factor: Factor) -> Real:
        return factor.kept_under_mle

    def point(self, factor: Factor, pooled: object = None) -> Parameters:
        return factor.mle(pooled)


class _Mode(PointRule):
    name = "map"
    least_concentration = 1.0

    def pseudo_counts(self, factor: Factor) -> Real:
        return factor.prior.concentration - 1

    def point(self, factor: Factor, pooled: object = None) -> Parameters:
        return factor.posterior.mode()


class _Predictive(Rule):
    name = "exact"

    def pseudo_counts(self, factor: Factor) -> Real:
        return factor.prior.concentration

    def log_run(self, weight: Array, x: Array) -> Array:
        return log_rising(weight, x)

    def density[T](
        self, factor: Factor, at: Callable[[Parameters], T], predictive: Callable[[Any], T], pooled: object = None
    ) -> T:
        return predictive(factor.posterior)


MLE, MAP, EXACT = _MaximumLikelihood(), _Mode(), _Predictive()
