"""What the families of plain numbers share: parameters with the axes (class, column)."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from bayesnb.backend.arrays import Array, ClassByColumn, PerRow, Shares, Values, ratio
from bayesnb.backend.randomness import Randomness
from bayesnb.backend.threads import in_threads
from bayesnb.conjugate.factor import Factor, Parameters, Statistics, of_column
from bayesnb.encoding.numbers import Numbers
from bayesnb.encoding.source import Column
from bayesnb.families.base import Likelihood
from bayesnb.families.domain import NO_EDGES, Domain, by_quadrature, of_numbers
from bayesnb.families.part import Observed, Part
from bayesnb.scoring.averaged import Averaged
from bayesnb.scoring.base import Scorer, fold_draws

# Random rows in all, or else evenly spread rows of each class.
_INFORMATION_ROWS, _TYPICAL_ROWS = 1000, 32
_LEAST_LOG = -300.0


class NumberPart(Part):
    @property
    def names(self) -> Sequence[str]:
        return self.likelihood.names

    @property
    def factor(self) -> Factor:
        return self.likelihood.factor_of(self.index)

    def select(self, parameters: Parameters) -> Parameters:
        return self.likelihood.natural(parameters, self.index)

    def observed(self, cells: Any) -> Observed:
        x = self.own_cells(cells)[:, self.index]
        return Observed(np.nan_to_num(x), ~np.isnan(x))


@dataclass(frozen=True, eq=False)
class NumericLikelihood[S: Statistics, P](Likelihood[Numbers, S, P]):
    # Those of the parameters that the family's distribution takes.
    names: ClassVar[Sequence[str]]

    def natural(self, parameters: Parameters, column: int) -> Parameters:
        """One column's parameters as the distribution takes them."""
        return {name: parameters[name][..., column] for name in self.names}

    def factor_of(self, column: int) -> Factor:
        return self.factor(of_column(self.prior, column), of_column(self.statistics, column))

    def split(self) -> Iterator[Part]:
        return (NumberPart(self, j) for j in np.flatnonzero(self.encoder.varies).tolist())

    def join(self, draws: Mapping[Part, Parameters], n_draws: int) -> Parameters:
        # The parameters of a constant column are never read, so any will do.
        by_column = {part.index: theta for part, theta in draws.items()}
        unread = next(iter(by_column.values()), None) or self.factors[""].prior.draw(Randomness(0), (n_draws,))
        if not by_column:
            return unread
        columns = [by_column.get(j, unread) for j in range(len(self.encoder.columns))]
        return {name: np.stack([theta[name] for theta in columns], axis=-1) for name in unread}

    def averaged(self, draws: Parameters) -> Scorer:
        n_draws, n_classes = next(iter(draws.values())).shape[:2]
        return Averaged(self.kernel.at(fold_draws(draws)), n_draws, n_classes, self.tails(draws))

    def tails(self, draws: Parameters) -> Scorer | None:
        """The predictive of a conjugate distribution matched to the draws, if the family has one."""
        return None

    def information(self, draws: Parameters, shares: Shares) -> tuple[Sequence[Hashable], Array]:
        return self.encoder.columns, information_by_simulation(self, draws, shares)

    def ranges_around(
        self, mean: ClassByColumn, sd: ClassByColumn, n: ClassByColumn
    ) -> dict[Column, tuple[float, float]]:
        """Four standard deviations around the classes' means, and more where rows are few."""
        reach = sd * (4 + ratio(30.0, n.sum(axis=0)))
        low = (mean - reach).min(axis=0, where=n > 0, initial=np.inf).tolist()
        high = (mean + reach).max(axis=0, where=n > 0, initial=-np.inf).tolist()
        return {self.encoder.columns[j]: (low[j], high[j]) for j in np.flatnonzero(self.encoder.varies).tolist()}

    @abstractmethod
    def domain(self, j: int) -> Domain:
        """That of one column."""

    @cached_property
    def domains(self) -> list[Domain]:
        return [self.domain(j) if varies else self.of_constant(j) for j, varies in enumerate(self.encoder.varies)]

    def of_constant(self, j: int) -> Domain:
        value = self.encoder.decode(np.random.default_rng(0), {}, 1)[self.encoder.columns[j]]
        return of_numbers(self.encoder.columns[j], value.tolist(), NO_EDGES, np.zeros((len(self.context.classes), 1)))

    def tabulate(self, scorer: Scorer) -> list[Array]:
        return by_quadrature(scorer.terms, self.domains)


def information_by_simulation(
    likelihood: Likelihood,
    draws: Parameters,
    shares: Shares,
    typical: Callable[[Parameters, PerRow], Values] | None = None,
) -> Array:
    """The mean divergence of p(y | x) from p(y), over cells that are `typical` of each class."""
    n_classes = shares.shape[1]
    each = _TYPICAL_ROWS if typical else max(_INFORMATION_ROWS // n_classes, 20)
    outcome = np.repeat(np.arange(n_classes), each)

    def simulated(parameters: Parameters, outcome: PerRow) -> Values:
        # The same random numbers for every draw keep simulation noise out of the interval.
        drawn = likelihood.simulate(np.random.default_rng(0), parameters, outcome)
        return np.stack(list(drawn.values()), axis=1, dtype=float)

    def at(draw: int) -> Array:
        parameters, share = {name: value[draw] for name, value in draws.items()}, shares[draw]
        terms = np.ascontiguousarray(
            likelihood.kernel.at(parameters).terms((typical or simulated)(parameters, outcome)).T
        )
        terms -= terms.max(axis=0)
        np.maximum(terms, _LEAST_LOG, out=terms)
        weights = np.exp(terms)
        total = np.tensordot(share, weights, 1)
        weights *= terms
        return (np.tensordot(share, weights, 1) / total - np.log(total)) @ share[outcome] / each

    cells = len(outcome) * n_classes * likelihood.encoder.width
    return np.array(in_threads(at, range(len(shares)), workers=None if typical and cells > 2**15 else 1)).clip(min=0)


def widened(lowest: float, highest: float) -> tuple[float, float]:
    """The usual range of a column whose extremes are known."""
    margin = (highest - lowest) / 4
    return lowest - margin, highest + margin
