"""Counts: x | y=c ~ Poisson(λ[c]), with a Gamma prior on λ."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesnb.backend.arrays import Array, Terms, Values, ratio
from bayesnb.backend.deferred import dist
from bayesnb.conjugate.factor import Factor, Parameters
from bayesnb.conjugate.gamma import Gamma, Totals
from bayesnb.conjugate.rules import Rule
from bayesnb.counting import Membership, totals_of
from bayesnb.encoding.numbers import Numbers, WholeNumbers
from bayesnb.encoding.source import Column, Reader, Source
from bayesnb.errors import InputError
from bayesnb.families.base import Context, Family, Removal
from bayesnb.families.domain import Domain, Summary, by_quadrature, of_whole_numbers
from bayesnb.families.numeric import NumericLikelihood
from bayesnb.priors.options import check_number, fill_in
from bayesnb.priors.stated import Stated, check_stated
from bayesnb.scoring.base import Scorer, with_own_class
from bayesnb.scoring.counts import CountDensity, PoissonKernel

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

    @staticmethod
    def distribution(rate: Array) -> "dist.Distribution":
        return dist.Poisson(rate)

    def encoder(self, columns: Sequence[Column], source: Source) -> tuple[Numbers, Reader]:
        return (encoder := WholeNumbers(columns)), encoder.read(source)

    def count(self, encoder: Numbers, cells: Values, membership: Membership) -> Totals:
        return totals_of(cells, membership)

    def modelled(self, encoder: Numbers, totals: Totals, context: Context) -> tuple[Numbers, Totals]:
        """A column of nothing but zeros gives the prior no scale, and carries no evidence."""
        if (varies := totals.total.any(axis=0)).all():
            return encoder, totals
        return replace(encoder, constant=np.where(varies, np.nan, 0.0)), totals._replace(n=totals.n * varies)

    def resolve_prior(self, encoder: Any, totals: Totals, context: Context) -> Gamma:
        default = Gamma(_DEFAULT_SHAPE, ratio(_DEFAULT_SHAPE, totals.pooled().mean, 1.0))
        return fill_in(self.prior if isinstance(self.prior, Gamma) else None, default, context.classes)

    @property
    def likelihood(self) -> type["PoissonLikelihood"]:
        return PoissonLikelihood


class PoissonLikelihood(NumericLikelihood[Totals, Gamma]):
    names = ("rate",)

    def factor(self, prior: Gamma, totals: Totals) -> Factor:
        if not isinstance(self.family.prior, Mapping):
            return Factor(prior, totals)
        return Factor(Stated.of(self.family.prior, prior.update(totals).mode(), self.context.classes), totals)

    def count(self, cells: Values, membership: Membership) -> Totals:
        totals = totals_of(cells, membership)
        return totals._replace(n=totals.n * self.encoder.varies)

    @property
    def kernel(self) -> PoissonKernel:
        return PoissonKernel(self.encoder.varies)

    def _negative_binomial(self, belief: Gamma) -> CountDensity:
        return CountDensity(self.encoder.varies, belief.rate, belief.shape)

    def predictive(self) -> Scorer:
        return self._negative_binomial(self.factors[""].posterior)

    def tails(self, draws: Parameters) -> Scorer:
        mean, variance = draws["rate"].mean(axis=0), np.maximum(draws["rate"].var(axis=0), 1e-18)
        return self._negative_binomial(Gamma(mean**2 / variance, mean / variance))

    def left_out(self, read: Reader, removal: Removal, rule: Rule) -> Callable[[slice], Terms]:
        of_others = rule.density(self.factors[""], self.kernel.at, self._negative_binomial)

        def terms(rows: slice) -> Terms:
            cells, removed = read(rows), removal.removed.rows(rows)
            outcome, x, weight = removed.outcome, np.nan_to_num(cells), ~np.isnan(cells) * removed.copies[:, None]
            rest, pooled = (
                totals.without(x, weight) for totals in (self.statistics.for_classes(outcome), self.statistics.pooled())
            )
            factor = Factor(Gamma(self.prior.shape[outcome], self.prior.rate[outcome]), rest)
            own = rule.density(factor, self.kernel.at, self._negative_binomial, pooled)
            result = with_own_class(of_others.terms(cells), outcome, own.log_density(cells))
            result[pooled.total == 0] = 0
            return result

        return terms

    def usual_ranges(self) -> dict[Column, tuple[float, float]]:
        rate = self.statistics.mean
        return self.ranges_around(rate, np.sqrt(rate + 1), self.statistics.n)

    def domain(self, j: int) -> Domain:
        rate = self.statistics.mean[:, j]
        return of_whole_numbers(self.encoder.columns[j], Summary(self.statistics.n[:, j], rate, rate, is_assumed=True))

    def tabulate(self, scorer: Scorer) -> list[Array]:
        return by_quadrature(scorer.terms, self.domains, np.floor)
