"""Counts that vary more than Poisson's: x | y=c ~ NegativeBinomial(size, θ[c]), with a Beta prior on θ.

The density is C(x + size − 1, x) θ^x (1 − θ)^size. So a row is `size` stops and x goes in a table of two cells, and
the closed forms are the Dirichlet's. Each column's size is set by the spread within its classes.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesnb.backend.arrays import Array, Shares, Terms, Values, ratio, remainder
from bayesnb.backend.deferred import dist
from bayesnb.conjugate.dirichlet import Counts, Dirichlet
from bayesnb.conjugate.factor import Factor, Parameters
from bayesnb.conjugate.histograms import Histogram, Histograms
from bayesnb.conjugate.rules import Rule
from bayesnb.conjugate.tables import Tables
from bayesnb.counting import Membership, totals_of
from bayesnb.encoding.numbers import Dispersed, WholeNumbers
from bayesnb.encoding.source import Column, Reader, Source
from bayesnb.families.base import Context, Family, Removal
from bayesnb.families.domain import Domain, Summary, by_quadrature, of_whole_numbers
from bayesnb.families.histograms import histograms_of
from bayesnb.families.numeric import information_by_simulation
from bayesnb.families.part import Observed, Part
from bayesnb.families.tabular import BinaryPart, DirichletLikelihood
from bayesnb.priors.options import check_number
from bayesnb.scoring.base import Scorer
from bayesnb.scoring.counts import BetaNegativeBinomial, NegativeBinomialKernel, log_coefficient

# Counts that vary no more than Poisson's get a size of this many times their mean, which adds 0.1% to their variance.
_NEARLY_POISSON = 1000


@dataclass(frozen=True)
class NegativeBinomial(Family):
    """Whole-number counts that vary more than `Poisson` allows, with a variance of mean + mean² / size.

    The classes share one `size`, which by default is estimated from the rows.
    """

    name = "negative_binomial"

    size: float | None = None

    def __post_init__(self) -> None:
        if self.size is not None:
            check_number("size", self.size)

    @staticmethod
    def distribution(prob: Array, size: float) -> "dist.Distribution":
        return dist.NegativeBinomialProbs(size, prob)

    def encoder(self, columns: Sequence[Column], source: Source) -> tuple[WholeNumbers, Reader]:
        return (encoder := WholeNumbers(columns)), encoder.read(source)

    def count(self, encoder: WholeNumbers, cells: Values, membership: Membership) -> Histograms:
        return histograms_of(cells, membership, np.inf)

    def modelled(self, encoder: WholeNumbers, histograms: Histograms, context: Context) -> tuple[Dispersed, Counts]:
        rows, total = (np.array([one.n @ one.values**power for one in histograms.columns]).T for power in (0, 1))
        size, varies = np.array([self.size or _size_by_moments(one) for one in histograms.columns]), total.any(axis=0)
        constant = sum(
            one.n.sum(axis=0) @ log_coefficient(one.values, r) for one, r in zip(histograms.columns, size, strict=True)
        )
        dispersed = Dispersed(encoder.columns, size, float(constant), constant=np.where(varies, np.nan, 0.0))
        return dispersed, _stops_and_goes(dispersed, rows, total)

    def resolve_prior(self, encoder: Dispersed, counts: Counts, context: Context) -> Dirichlet:
        """A uniform prior, and one row at the column's mean."""
        stops, goes = counts.n.sum(axis=0).reshape(-1, 2).T
        one_row = np.stack([encoder.size, encoder.size * ratio(goes, stops)], axis=-1).ravel()
        return Dirichlet(np.broadcast_to(1 + one_row, counts.n.shape), counts.tables)

    @property
    def likelihood(self) -> type["NegativeBinomialLikelihood"]:
        return NegativeBinomialLikelihood


def _size_by_moments(histogram: Histogram) -> float:
    x, n, _ = histogram
    rows = n.sum(axis=1)
    mean = ratio(n @ x, rows)
    excess = (n * (x - mean[:, None]) ** 2).sum() - remainder(rows, 1.0) @ mean
    return float(ratio(rows @ mean**2, max(excess, rows @ mean / _NEARLY_POISSON), 1.0))


def _stops_and_goes(encoder: Dispersed, rows: Array, total: Array) -> Counts:
    n = np.stack([rows * encoder.size * encoder.varies, total], axis=-1)
    return Counts(n.reshape(len(n), -1), Tables.of(np.full(len(encoder.columns), 2)))


class CountPart(BinaryPart):
    def distribution(self, theta: Parameters) -> "dist.Distribution":
        return self.likelihood.family.distribution(prob=theta["prob"], size=self.likelihood.encoder.size[self.index])

    def observed(self, cells: Values) -> Observed:
        return Observed(np.nan_to_num(cells[:, self.index]), ~np.isnan(cells[:, self.index]))


class NegativeBinomialLikelihood(DirichletLikelihood[Dispersed]):
    def split(self) -> Iterator[Part]:
        return (CountPart(self, j) for j in np.flatnonzero(self.encoder.varies).tolist())

    def factor(self, prior: Dirichlet, counts: Counts) -> Factor:
        return Factor(prior, counts)

    def log_constant(self) -> float:
        return self.encoder.log_coefficients

    def count(self, cells: Values, membership: Membership) -> Counts:
        return _stops_and_goes(self.encoder, *totals_of(cells, membership)[:2])

    @property
    def kernel(self) -> NegativeBinomialKernel:
        return NegativeBinomialKernel(self.encoder.varies, self.encoder.size)

    def predictive(self) -> Scorer:
        return BetaNegativeBinomial(*self.kernel, self.factors[""].posterior.concentration)

    def averaged(self, draws: Parameters) -> Scorer:
        return BetaNegativeBinomial(
            *self.kernel, Dirichlet.matching(draws["log_prob"], self.statistics.tables).concentration
        )

    def left_out(self, read: Reader, removal: Removal, rule: Rule) -> Callable[[slice], Terms]:
        weights = (self.statistics.n + rule.pseudo_counts(self.factors[""])).T.reshape(-1, 2, len(self.context.classes))

        def terms(rows: slice) -> Terms:
            cells, removed = read(rows), removal.removed.rows(rows)
            row, column = np.nonzero(~np.isnan(cells) & self.encoder.varies)
            size, x = self.encoder.size[column], cells[row, column]
            taken = (removed.outcome[row, None] == np.arange(removed.n_classes)) * removed.copies[row, None]
            stops, goes = (
                remainder(weights[column, cell], taken * amount[:, None]) for cell, amount in enumerate([size, x])
            )
            # A class left with no rows at all is uniform.
            stops, goes = (own + (stops + goes == 0) for own in (stops, goes))
            result = np.zeros((*cells.shape, removed.n_classes))
            runs = rule.log_run(stops, size) + rule.log_run(goes, x) - rule.log_run(stops + goes, size + x)
            result[row, column] = runs + log_coefficient(x, size)[:, None]
            return result

        return terms

    def information(self, draws: Parameters, shares: Shares) -> tuple[Sequence[Hashable], Array]:
        return self.encoder.columns, information_by_simulation(self, draws, shares)

    def usual_ranges(self) -> dict[Column, tuple[float, float]]:
        n, size = self.statistics.n, self.encoder.size
        mean = (size * ratio(n[:, 1::2], n[:, 0::2])).max(axis=0)
        highest = mean + 10 * np.sqrt(1 + mean + mean**2 / size)
        return {column: (0.0, high) for column, high in zip(self.encoder.columns, highest.tolist(), strict=True)}

    @cached_property
    def domains(self) -> list[Domain]:
        rows = self.statistics.n[:, 0::2] / self.encoder.size
        means = ratio(self.statistics.n[:, 1::2], rows)
        return [
            of_whole_numbers(column, Summary(n, mean, mean + mean**2 / size))
            for column, n, mean, size in zip(self.encoder.columns, rows.T, means.T, self.encoder.size, strict=True)
        ]

    def tabulate(self, scorer: Scorer) -> list[Array]:
        return by_quadrature(scorer.terms, self.domains, np.floor)
