"""Amounts: zero with some probability, and otherwise log x | y=c ~ Normal.

The family is a `Bernoulli` for being zero and a `Gaussian` for the logarithm, joined by a Jacobian.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, PerRow, Scores, Terms, Values
from bayesnb.backend.executor import Executor
from bayesnb.conjugate.dirichlet import Counts, Dirichlet
from bayesnb.conjugate.factor import Factor, Parameters
from bayesnb.conjugate.normal_gamma import Moments, NormalGamma
from bayesnb.conjugate.rules import Rule
from bayesnb.counting import Membership, counts_of, moments_of
from bayesnb.encoding.amounts import Amounts, Split, logs_of
from bayesnb.encoding.source import Column, Reader, Source
from bayesnb.families.base import Context, Family, Likelihood, Removal
from bayesnb.families.bernoulli import Bernoulli
from bayesnb.families.domain import NO_EDGES, UNSEEN, Domain, numbers_of, of_density, of_numbers, snapped
from bayesnb.families.gaussian import Gaussian, GaussianLikelihood
from bayesnb.families.numeric import NumberPart, NumericLikelihood
from bayesnb.families.part import Part
from bayesnb.families.tabular import BinaryPart, TableLikelihood
from bayesnb.priors.options import check_concentration
from bayesnb.scoring.base import Scorer
from bayesnb.scoring.normal import NormalKernel
from bayesnb.scoring.tables import TableKernel


class AmountStatistics(NamedTuple):
    signs: Counts  # of the positive amounts and of the zeros
    logs: Moments  # of the positive amounts

    def merge(self, other: Self) -> Self:
        return type(self)(self.signs.merge(other.signs), self.logs.merge(other.logs))

    def scaled(self, factor: Array) -> Self:
        return type(self)(self.signs.scaled(factor), self.logs.scaled(factor))

    def settled(self, size: Self) -> Self:
        return type(self)(self.signs.settled(size.signs), self.logs.settled(size.logs))

    def for_classes(self, index: Array) -> Self:
        return type(self)(self.signs.for_classes(index), self.logs.for_classes(index))


class AmountPrior(NamedTuple):
    signs: Dirichlet
    logs: NormalGamma


@dataclass(frozen=True)
class LogNormal(Family):
    """Skewed amounts that are never negative, such as prices.

    `prior` is as for `Gaussian`, on the logarithm. `concentration` smooths the probability of a zero.
    """

    name = "lognormal"
    prior: NormalGamma | Mapping[str, Any] | None = None
    concentration: Any = None

    def __post_init__(self) -> None:
        Gaussian(self.prior)
        check_concentration(self.concentration)

    @property
    def of_signs(self) -> Bernoulli:
        return Bernoulli(concentration=self.concentration)

    @property
    def of_logs(self) -> Gaussian:
        return Gaussian(self.prior)

    def under(self, concentration: object) -> Self:
        return replace(self, concentration=self.of_signs.under(concentration).concentration)

    def encoder(self, columns: Sequence[Column], source: Source) -> tuple[Amounts, Reader]:
        return (encoder := Amounts(columns, np.ones(len(columns), dtype=bool))), encoder.read(source)

    def count(self, encoder: Amounts, cells: Values, membership: Membership) -> AmountStatistics:
        logs = moments_of(logs_of(cells), membership)
        signs = counts_of(encoder.split.signs(cells), membership, encoder.tables)
        return AmountStatistics(signs, logs._replace(n=logs.n * encoder.varies))

    def modelled(
        self, encoder: Any, statistics: AmountStatistics, context: Context
    ) -> tuple[Amounts, AmountStatistics]:
        """Where training had no zero, one drops out like any unseen level."""
        encoder, logs = self.of_logs.modelled(encoder, statistics.logs, context)
        n = statistics.signs.n
        encoder = replace(encoder, has_zeros=n[:, 1::2].any(axis=0))
        kept = np.stack([np.ones_like(encoder.has_zeros), encoder.has_zeros], axis=-1).ravel()
        return encoder, AmountStatistics(Counts(n[:, kept], encoder.tables), logs)

    def resolve_prior(self, encoder: Any, statistics: AmountStatistics, context: Context) -> AmountPrior:
        return AmountPrior(
            self.of_signs.resolve_prior(encoder.signs, statistics.signs, context),
            self.of_logs.resolve_prior(encoder, statistics.logs, context),
        )

    @property
    def likelihood(self) -> type["LogNormalLikelihood"]:
        return LogNormalLikelihood


@dataclass(frozen=True)
class Hurdle(Scorer):
    split: Split
    signs: Scorer
    logs: Scorer

    def terms(self, cells: Values) -> Terms:
        parts = self.signs.terms(self.split.signs(cells)) + self.logs.terms(logs_of(cells))
        return parts + self.split.log_jacobian(cells)[..., None]

    def bulk(self, cells: Values, executor: Executor) -> Scores:
        parts = self.signs.bulk(self.split.signs(cells), executor) + self.logs.bulk(logs_of(cells), executor)
        return parts + self.split.log_jacobian(cells).sum(axis=1, keepdims=True)


class HurdleKernel(NamedTuple):
    split: Split

    def at(self, parameters: Parameters) -> Hurdle:
        return Hurdle(self.split, TableKernel().at(parameters), NormalKernel(self.split.varies).at(parameters))


class LogNormalLikelihood(NumericLikelihood[AmountStatistics, AmountPrior]):
    encoder: Amounts
    leaves_out_on_device = True

    @cached_property
    def _signs(self) -> TableLikelihood:
        return TableLikelihood(
            self.family.of_signs, self.encoder.signs, self.statistics.signs, self.prior.signs, self.context
        )

    @cached_property
    def _logs(self) -> GaussianLikelihood:
        return GaussianLikelihood(
            self.family.of_logs, self.encoder, self.statistics.logs, self.prior.logs, self.context
        )

    @cached_property
    def factors(self) -> dict[str, Factor]:
        return {"": self._logs.factors[""], ".zero": self._signs.factors[""]}

    def split(self) -> Iterator[Part]:
        encoder = self.encoder
        for j in range(len(encoder.columns)):
            if encoder.varies[j]:
                yield NumberPart(self._logs, j, prefix="log_", label="log {}", own_cells=logs_of)
            if encoder.has_zeros[j]:
                yield BinaryPart(self._signs, j, prefix="zero_", label="{} is zero", own_cells=encoder.split.signs)

    def _of(self, likelihood: Likelihood) -> list[Part]:
        return [part for part in self.parts if part.likelihood is likelihood]

    def join(self, draws: Mapping[Part, Parameters], n_draws: int) -> Parameters:
        signs, logs = (
            one.join({part: draws[part] for part in self._of(one)}, n_draws) for one in (self._signs, self._logs)
        )
        return signs | logs

    def simulate(self, rng: np.random.Generator, parameters: Parameters, outcome: PerRow) -> dict[Column, Array]:
        amounts = self._logs.simulate(rng, parameters, outcome)
        for part in self._of(self._signs):
            amounts[part.column] *= 1 - part.draw(rng, part.select(parameters), outcome)
        return amounts

    def log_constant(self) -> float:
        return -float((self.statistics.logs.n * self.statistics.logs.mean).sum())

    @property
    def kernel(self) -> HurdleKernel:
        return HurdleKernel(self.encoder.split)

    def predictive(self) -> Scorer:
        return Hurdle(self.encoder.split, self._signs.predictive(), self._logs.predictive())

    def averaged(self, draws: Parameters) -> Scorer:
        return Hurdle(self.encoder.split, self._signs.averaged(draws), self._logs.averaged(draws))

    def left_out(self, read: Reader, removal: Removal, rule: Rule) -> Callable[[slice], Terms]:
        split = self.encoder.split
        signs = self._signs.left_out(lambda rows: split.signs(read(rows)), removal, rule)
        logs = self._logs.left_out(lambda rows: logs_of(read(rows)), removal, rule)
        return lambda rows: signs(rows) + logs(rows) + split.log_jacobian(read(rows))[..., None]

    def usual_ranges(self) -> dict[Column, tuple[float, float]]:
        has_zeros = dict(zip(self.encoder.columns, self.encoder.has_zeros, strict=True))
        return {
            column: (0.0 if has_zeros[column] else float(np.exp(low)), float(np.exp(min(high, 700))))
            for column, (low, high) in self._logs.usual_ranges().items()
        }

    def domain(self, j: int) -> Domain:
        edges = snapped(np.unique(np.exp(self._logs.points(j).clip(-230, 230))))
        zeros = self._signs.counts_in(j)[:, 1] if self.encoder.has_zeros[j] else None
        domain = of_density(self.encoder.columns[j], edges, self._logs.summary(j)._replace(transform=logs_of), zeros)

        def locate(source: Source) -> Array:
            x = numbers_of(source, domain.column)
            return np.where(x <= 0 if zeros is None else x < 0, UNSEEN, domain.locate(source))

        return domain._replace(locate=locate)

    def of_constant(self, j: int) -> Domain:
        """The one positive amount, and zero."""
        constant, counts = super().of_constant(j), self._signs.counts_in(j)
        return of_numbers(constant.column, [*constant.levels, 0][: counts.shape[1]], NO_EDGES, counts)
