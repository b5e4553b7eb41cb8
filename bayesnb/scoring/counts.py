"""The Poisson and negative binomial densities of many cells at once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesnb.backend.arrays import (
    Array,
    ClassByCell,
    ClassByColumn,
    PerColumn,
    Real,
    Scores,
    Terms,
    Values,
    namespace,
    special,
)
from bayesnb.backend.threads import in_cache
from bayesnb.conjugate.factor import Parameters
from bayesnb.scoring.base import OfGammas, Scorer
from bayesnb.scoring.tables import Lookup


@dataclass(frozen=True)
class CountDensity(OfGammas):
    """Poisson(rate), or with a shape its mixture over Gamma(shape, rate): the negative binomial."""

    varies: PerColumn
    rate: ClassByColumn
    shape: ClassByColumn | None = None

    def log_density(self, x: Array) -> Array:
        xp, functions = namespace(x, self.rate), special(x, self.rate)
        counted, x = ~xp.isnan(x) & self.varies, xp.nan_to_num(x)
        if self.shape is None:
            kernel = functions.xlogy(x, self.rate) - self.rate
        else:
            rising = functions.gammaln(self.shape + x) - functions.gammaln(self.shape)
            kernel = rising - self.shape * xp.log1p(1 / self.rate) - x * xp.log1p(self.rate)
        return xp.where(counted, kernel - functions.gammaln(x + 1), 0.0)

    def terms(self, cells: Values) -> Terms:
        return self.log_density(cells[:, None]).swapaxes(1, 2)

    def on_host(self, cells: Values) -> Scores:
        # Counts repeat, so small ones are scored once and looked up.
        counts = np.nan_to_num(cells, nan=-1.0)
        if counts.max() >= len(cells) / 2:
            return in_cache(self.total, cells, self.rate.size)
        grid = np.append(np.arange(counts.max() + 1), np.nan)
        table = self.terms(np.repeat(grid[:, None], cells.shape[1], axis=1))
        place = counts.astype(np.intp) * cells.shape[1] + np.arange(cells.shape[1])
        return Lookup(table.reshape(-1, len(self.rate))).on_host(place)


class PoissonKernel(NamedTuple):
    varies: PerColumn

    def at(self, parameters: Parameters) -> CountDensity:
        return CountDensity(self.varies, parameters["rate"])


def log_coefficient(x: Array, size: Real) -> Array:
    """log C(x + size − 1, x)"""
    log_gamma = special(x, size).gammaln
    return log_gamma(x + size) - log_gamma(size) - log_gamma(x + 1)


@dataclass(frozen=True)
class NegativeBinomialDensity(OfGammas):
    varies: PerColumn
    size: PerColumn
    # For each column two cells, of stopping and of going on: here their log probabilities.
    table: ClassByCell

    def log_runs(self, x: Array, size: Array, stop: Array, go: Array) -> Terms:
        xp = namespace(x, go)
        return size * stop + x * xp.where(x > 0, go, 0.0)

    def terms(self, cells: Values) -> Terms:
        xp = namespace(cells, self.table)
        x, size = xp.nan_to_num(cells)[..., None], self.size[:, None]
        density = log_coefficient(x, size) + self.log_runs(x, size, self.table[:, 0::2].T, self.table[:, 1::2].T)
        return xp.where((~xp.isnan(cells) & self.varies)[..., None], density, 0.0)


@dataclass(frozen=True)
class BetaNegativeBinomial(NegativeBinomialDensity):
    """Its table holds a Beta's concentrations."""

    def log_runs(self, x: Array, size: Array, stop: Array, go: Array) -> Terms:
        betaln = special(x, stop).betaln
        return betaln(stop + size, go + x) - betaln(stop, go)


class NegativeBinomialKernel(NamedTuple):
    varies: PerColumn
    size: PerColumn

    def at(self, parameters: Parameters) -> Scorer:
        return NegativeBinomialDensity(self.varies, self.size, parameters["log_prob"])
