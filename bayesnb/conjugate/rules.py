"""The three ways in which closed forms turn a prior and statistics into predictions."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from bayesnb.backend.arrays import Array, Real, namespace
from bayesnb.conjugate.factor import Factor, Parameters

_FACTORS = 8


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
    """`between_counts` of `log_rising` for a device. Nothing large is subtracted, so single precision serves too."""
    xp, whole = namespace(a, x), namespace(a, x).floor(x)
    # Stirling's series needs a large argument, which some factors taken one by one bring about.
    first = sum(xp.where(step < whole, xp.log(a + step), 0) for step in range(_FACTORS))
    low, rest = a + _FACTORS, xp.maximum(whole - _FACTORS, 0)
    high = low + rest
    series = (low - 0.5) * xp.log1p(rest / low) + rest * (xp.log(high) - 1) + _stirling(high) - _stirling(low)
    return first + series + (x - whole) * xp.log(a + whole)


def _stirling(a: Array) -> Array:
    square = 1 / (a * a)
    return (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680))) / a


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
