"""Counts: x | y=c ~ Poisson(λ[c]), with a Gamma prior on λ."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy.special import gammaln

from bayesnb.backend.arrays import Array, namespace, ratio, remainder, special
from bayesnb.backend.deferred import dist, jnp
from bayesnb.backend.device import HOST, Device
from bayesnb.conjugate.factor import Factor, Parameters
from bayesnb.conjugate.gamma import Gamma, Totals
from bayesnb.errors import InputError
from bayesnb.families.base import Block, Family, Scorer, Variable, observe_column
from bayesnb.families.categorical import Lookup
from bayesnb.families.numeric import NumericBlock, usual_range, with_own_class
from bayesnb.families.source import Column, Membership, Reader, Source, Support
from bayesnb.priors.options import check_number, fill_in
from bayesnb.priors.stated import Stated, check_stated

# With a shape of 2 the mode is never zero.
_DEFAULT_SHAPE = 2.0


@dataclass(frozen=True)
class Poisson(Family):
    """Whole-number counts whose variance is about their mean.

    `prior` is a `Gamma(shape, rate)`, or `{"rate": ...}` with any NumPyro distribution. By default it is
    a Gamma of shape 2 about the column's mean.
    """

    name = "poisson"
    prior: Gamma | Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.prior, Gamma):
            check_number("The Gamma shape", self.prior.shape)
            check_number("The Gamma rate", self.prior.rate)
        elif isinstance(self.prior, Mapping) and self.prior:
            check_stated(self.prior, ["rate"], positive=["rate"])
        elif self.prior is not None:
            raise InputError(f"prior must be a Gamma or {{'rate': distribution}}, not {self.prior!r}.")

    def start(self, columns: Sequence[Column], source: Source) -> tuple[Block, Reader]:
        return PoissonBlock(self, columns).started(source)


@dataclass(frozen=True)
class CountDensity(Scorer):
    """Poisson(rate), or with a shape its mixture over Gamma(shape, rate): the negative binomial."""

    varies: Array
    rate: Array
    shape: Array | None = None

    @classmethod
    def poisson(cls, varies: Array, parameters: Parameters) -> Self:
        return cls(varies, parameters["rate"])

    def log_density(self, x: Array) -> Array:
        xp, functions = namespace(x, self.rate), special(x, self.rate)
        counted, x = ~xp.isnan(x) & self.varies, xp.nan_to_num(x)
        if self.shape is None:
            kernel = functions.xlogy(x, self.rate) - self.rate
        else:
            rising = gammaln(self.shape + x) - gammaln(self.shape)
            kernel = rising - self.shape * np.log1p(1 / self.rate) - x * np.log1p(self.rate)
        return xp.where(counted, kernel - functions.gammaln(x + 1), 0.0)

    def terms(self, cells: Array) -> Array:
        return self.log_density(cells[:, None]).swapaxes(1, 2)

    def bulk(self, cells: Array, device: Device) -> Array:
        # Counts repeat, so small ones are scored once and looked up.
        counts = np.nan_to_num(cells, nan=-1.0)
        if counts.max() >= len(cells) / 2:
            return HOST.run(self.total, cells, width=self.rate.size)
        grid = np.append(np.arange(counts.max() + 1), np.nan)
        table = self.terms(np.repeat(grid[:, None], cells.shape[1], axis=1))
        place = counts.astype(np.intp) * cells.shape[1] + np.arange(cells.shape[1])
        return Lookup(table.reshape(-1, len(self.rate))).bulk(place, device)


@dataclass(frozen=True, eq=False)
class PoissonBlock(NumericBlock):
    support = Support(
        lambda x: (x < 0) | (x > np.floor(x)),
        "The poisson family takes only whole numbers from 0 up. Use 'lognormal', 'binned' or 'gaussian'.",
    )

    def tally(self, cells: Array, membership: Membership) -> Totals:
        indicator, x = membership.indicator(), np.nan_to_num(cells)
        return Totals(indicator @ (~np.isnan(cells)).astype(float), indicator @ x, indicator @ gammaln(x + 1))

    @cached_property
    def varies(self) -> Array:
        """A column of nothing but zeros gives the prior no scale, and carries no evidence."""
        return self.scaling.pooled_mean() > 0

    def make_factors(self) -> dict[str, Factor]:
        totals = self.statistics._replace(n=self.statistics.n * self.varies)
        stated, classes = self.family.prior, self.setting.classes
        default = Gamma(_DEFAULT_SHAPE, ratio(_DEFAULT_SHAPE, self.scaling.pooled_mean(), 1.0))
        if isinstance(stated, Mapping):
            start = fill_in(None, default, classes).update(totals).mode()
            return {"": Factor(Stated.of(stated, start, classes), totals)}
        return {"": Factor(fill_in(stated, default, classes), totals)}

    def observe(self, parameters: Parameters, outcome: Array, cells: Array | None) -> None:
        for j, column in enumerate(self.columns):
            values = None if cells is None else jnp.nan_to_num(cells[:, j])
            present = None if cells is None else ~jnp.isnan(cells[:, j]) & bool(self.varies[j])
            observe_column(column, dist.Poisson(parameters["rate"][outcome, j]), values, present)

    @property
    def likelihood(self) -> partial[Any]:
        return partial(CountDensity.poisson, self.varies)

    def predictive(self) -> Scorer:
        posterior = self.factors[""].posterior
        return CountDensity(self.varies, posterior.rate, posterior.shape)

    def tails(self, draws: Parameters) -> Scorer:
        mean, variance = draws["rate"].mean(axis=0), draws["rate"].var(axis=0)
        return CountDensity(self.varies, mean / variance, mean**2 / variance)

    def left_out(self, cells: Array, membership: Membership) -> Array:
        prior, totals = self.factors[""]
        outcome, weight = membership.outcome, ~np.isnan(cells) * membership.copies[:, None]
        removed = weight * np.nan_to_num(cells)

        def density(prior: Gamma, totals: Totals, pooled_mean: Array) -> CountDensity:
            posterior = prior.update(totals)
            if self.setting.rule == "exact":
                return CountDensity(self.varies, posterior.rate, posterior.shape)
            is_mle = self.setting.rule == "mle"
            return CountDensity(
                self.varies,
                ratio(totals.total, totals.n, pooled_mean) if is_mle else posterior.mode()["rate"],
            )

        others = remainder(totals.total.sum(axis=0), removed)
        rest = Totals(remainder(totals.n[outcome], weight), remainder(totals.total[outcome], removed), 0.0)
        own_prior = Gamma(prior.shape[outcome], prior.rate[outcome])
        own = density(own_prior, rest, ratio(others, totals.n.sum(axis=0) - weight)).log_density(cells)
        terms = with_own_class(density(prior, totals, totals.pooled_mean()).terms(cells), outcome, own)
        terms[others == 0] = 0
        return terms

    def draw_cells(self, rng: np.random.Generator, parameters: Parameters, outcome: Array) -> Array:
        return rng.poisson(parameters["rate"][outcome] * self.varies)

    def variables(self, parameters: Parameters) -> Iterator[Variable]:
        for j in np.flatnonzero(self.varies).tolist():
            yield Variable(self.columns[j], "rate", parameters["rate"][..., j])

    def usual_ranges(self) -> dict[Column, tuple[float, float]]:
        rate = self.statistics.mle()["rate"]
        ranges = usual_range(rate, np.sqrt(rate + 1), self.statistics.n)
        return {
            column: bounds for column, bounds, varies in zip(self.columns, ranges, self.varies, strict=True) if varies
        }

    def notes(self) -> dict[Column, str]:
        zero = np.flatnonzero(~self.varies).tolist()
        return {self.columns[j]: "always zero in training, so it carries no evidence" for j in zero}
