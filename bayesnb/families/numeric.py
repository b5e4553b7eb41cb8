"""What the families of plain numbers share."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import rel_entr, softmax

from bayesnb.backend.arrays import Array, log, ratio
from bayesnb.backend.threads import row_blocks
from bayesnb.conjugate.factor import Parameters
from bayesnb.errors import warn
from bayesnb.families.base import Block, Scorer, fold_draws
from bayesnb.families.source import Column, Reader, Source, Support

# An average over draws is trusted when it rests on this many of them in effect, or on a tenth of them.
_ENOUGH_DRAWS = 100
_INFORMATION_ROWS = 1000


def average_over_draws(logs: Array, axis: int) -> tuple[Array, Array]:
    """log mean exp along the axis of draws, and whether enough of them contribute to trust it."""
    peak = np.maximum(logs.max(axis=axis, keepdims=True), np.finfo(float).min)
    weights = np.exp(logs - peak)
    total, n_draws = weights.sum(axis=axis), logs.shape[axis]
    sound = total**2 >= min(_ENOUGH_DRAWS, n_draws / 10) * np.square(weights, out=weights).sum(axis=axis)
    return peak.squeeze(axis) + log(total / n_draws), sound


def warn_of_few_draws() -> None:
    warn(
        "Some rows are so unusual, or so long, that their probabilities rest on a few posterior draws. "
        "Treat those as rough, or raise draws=, or use method='map'."
    )


@dataclass(frozen=True)
class Averaged(Scorer):
    """Each cell's likelihood averaged over draws. Far out, where few draws count, `tails` takes over."""

    likelihood: Scorer
    n_draws: int
    n_classes: int
    tails: Scorer | None = None

    def terms(self, cells: Array) -> Array:
        # Each column's distinct values are scored once, side by side.
        distinct, places = zip(*(np.unique(column, return_inverse=True) for column in cells.T), strict=True)
        longest = max(map(len, distinct))
        grid = np.stack([np.resize(values, longest) for values in distinct], axis=1)
        blocks = row_blocks(longest, cells.shape[1] * self.n_draws * self.n_classes)
        terms = np.concatenate([self._average(grid[rows]) for rows in blocks])
        return terms[np.transpose(places), np.arange(cells.shape[1])]

    def _average(self, cells: Array) -> Array:
        logs = self.likelihood.terms(cells).reshape(*cells.shape, self.n_draws, self.n_classes)
        mean, sound = average_over_draws(logs, axis=2)
        if self.tails is not None:
            return np.where(sound, mean, self.tails.terms(cells))
        if not np.take_along_axis(sound, mean.argmax(axis=-1, keepdims=True), axis=-1).all():
            warn_of_few_draws()
        return mean


@dataclass(frozen=True, eq=False)
class NumericBlock(Block):
    """A block whose cells are floats (row, column), with NaN for a gap."""

    support: ClassVar[Support | None] = None

    def read(self, source: Source) -> Reader:
        return source.numbers(self.columns, self.support)

    def started(self, source: Source) -> tuple[Block, Reader]:
        return self, self.read(source)

    def averaged(self, draws: Parameters) -> Scorer:
        n_draws, n_classes = next(iter(draws.values())).shape[:2]
        return Averaged(self.likelihood(fold_draws(draws)), n_draws, n_classes, self.tails(draws))

    def tails(self, draws: Parameters) -> Scorer | None:
        """The predictive of a conjugate distribution matched to the draws, if the family has one."""
        return None

    @abstractmethod
    def draw_cells(self, rng: np.random.Generator, parameters: Parameters, outcome: Array) -> Array: ...

    def simulate(self, rng: np.random.Generator, parameters: Parameters, outcome: Array) -> dict[Column, Array]:
        return dict(zip(self.columns, self.draw_cells(rng, parameters, outcome).T, strict=True))

    def information(self, draws: Parameters, shares: Array) -> tuple[Sequence[Hashable], Array]:
        """The mean divergence of p(y | x) from p(y), by Monte Carlo."""
        n_classes = shares.shape[1]
        each = max(_INFORMATION_ROWS // n_classes, 20)
        outcome = np.repeat(np.arange(n_classes), each)

        def at(draw: int) -> Array:
            parameters, share = {name: value[draw] for name, value in draws.items()}, shares[draw]
            # The same random numbers for every draw keep simulation noise out of the interval.
            cells = self.draw_cells(np.random.default_rng(0), parameters, outcome).astype(float)
            given_x = softmax(self.likelihood(parameters).terms(cells) + log(share), axis=-1)
            return share[outcome] @ rel_entr(given_x, share).sum(axis=-1) / each

        return self.columns, np.array([at(draw) for draw in range(len(shares))])


def usual_range(mean: Array, sd: Array, n: Array) -> list[tuple[float, float]]:
    """For each column, four standard deviations around its classes' means, and more where rows are few."""
    reach = sd * (4 + ratio(30.0, n.sum(axis=0)))
    low, high = (
        (mean - reach).min(axis=0, where=n > 0, initial=np.inf),
        (mean + reach).max(axis=0, where=n > 0, initial=-np.inf),
    )
    return list(zip(low.tolist(), high.tolist(), strict=True))


def widened(lowest: float, highest: float) -> tuple[float, float]:
    """The usual range of a column whose extremes are known."""
    margin = (highest - lowest) / 4
    return lowest - margin, highest + margin


def with_own_class(terms: Array, outcome: Array, own: Array) -> Array:
    """The terms (row, term, class), with each row's entries for its own class replaced."""
    terms[np.arange(len(outcome)), :, outcome] = own
    return terms
