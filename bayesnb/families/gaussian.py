"""Numbers: x | y=c ~ Normal(μ[c], 1 / τ[c]), with a Normal-Gamma prior on (μ, τ)."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial, reduce
from typing import Any

import numpy as np

from bayesnb.backend.arrays import Array, ratio
from bayesnb.backend.deferred import dist, jnp
from bayesnb.backend.threads import row_blocks
from bayesnb.conjugate.factor import Factor, Parameters
from bayesnb.conjugate.normal_gamma import LEAST_VARIANCE, Moments, NormalGamma
from bayesnb.errors import InputError
from bayesnb.families.base import Block, Family, Scorer, Variable, observe_column
from bayesnb.families.bell import AveragedNormal, Bell
from bayesnb.families.numeric import NumericBlock, usual_range, with_own_class
from bayesnb.families.source import Column, Membership, Reader, Source
from bayesnb.priors.options import check_number, fill_in
from bayesnb.priors.stated import Stated, check_stated

# Each way to state a spread, as the power of it that is the precision.
_SPREADS = {"precision": 1.0, "variance": -1.0, "sd": -2.0}
# A cell swamps the others if their squares are below this share of the whole, so that subtraction blurs them.
_SWAMPED = 1e-5


@dataclass(frozen=True)
class Gaussian(Family):
    """A bell curve for each class.

    `prior` is a `NormalGamma`, or a mapping from "mean" and one of "sd", "variance" or "precision" to
    NumPyro distributions. Whatever it leaves unsaid scales to the column.
    """

    name = "gaussian"
    prior: NormalGamma | Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.prior, NormalGamma):
            for field, value in self.prior._asdict().items():
                if value is not None:
                    check_number(f"The Normal-Gamma {field}", value, positive=field != "mean")
        elif isinstance(self.prior, Mapping):
            check_stated(self.prior, ["mean", *_SPREADS], positive=_SPREADS)
            if len(self.prior.keys() & _SPREADS) > 1:
                raise InputError("Give a prior for only one of 'sd', 'variance' and 'precision'.")
        elif self.prior is not None:
            raise InputError(
                "prior must be a NormalGamma, or a mapping such as {'mean': ..., 'sd': ...} of NumPyro "
                f"distributions, not a {type(self.prior).__name__}."
            )

    def start(self, columns: Sequence[Column], source: Source) -> tuple[Block, Reader]:
        return GaussianBlock(self, columns).started(source)


def moments_of(cells: Array, membership: Membership) -> Moments:
    """One pass over the cells, measured from a value of their own class so that nothing cancels."""
    indicator, outcome = membership.indicator(), membership.outcome
    some_row = np.zeros(membership.n_classes, np.intp)
    some_row[outcome] = np.arange(len(outcome))
    origin, has_gaps = cells[some_row], np.isnan(cells.max(initial=0.0))
    if has_gaps:
        for label in np.flatnonzero(np.isnan(origin).any(axis=1)):
            lacking, rows = np.flatnonzero(np.isnan(origin[label])), np.flatnonzero(outcome == label)
            origin[label, lacking] = np.fmax.reduce(cells[np.ix_(rows, lacking)], initial=np.nan)
    # The deviations take the cells' own memory layout.
    by_column = cells.strides[0] < cells.strides[1]
    deviation = origin.T.take(outcome, axis=1).T if by_column else origin.take(outcome, axis=0)
    np.subtract(cells, deviation, out=deviation)
    if has_gaps:
        gaps = np.isnan(cells)
        np.copyto(deviation, 0.0, where=gaps)
        n = indicator @ (~gaps).astype(float)
    else:
        n = np.repeat(membership.counts()[:, None], cells.shape[1], axis=1)
    shift = ratio(indicator @ deviation, n)
    squares = indicator @ np.square(deviation, out=deviation) - n * shift**2
    return Moments(n, np.where(n > 0, origin + shift, 0.0), np.maximum(squares, 0.0))


def default_prior(moments: Moments) -> NormalGamma:
    """Two rows' worth of belief in a typical within-class variance, and means spread as the column is."""
    pooled = moments.pooled()
    overall = np.where(pooled.variance > LEAST_VARIANCE, pooled.variance, 1.0)
    # The median ignores an outlier in one class, and how far apart the classes lie.
    has_spread = moments.variance > LEAST_VARIANCE
    ordered, count = np.sort(np.where(has_spread, moments.variance, np.inf), axis=0), has_spread.sum(axis=0)
    median = np.take_along_axis(ordered, np.stack([(count - 1) // 2, count // 2]), axis=0).mean(axis=0)
    within = np.where(count > 0, median, overall)
    # A prior on the means that reaches every class never inflates a distant one's variance.
    reach = np.where(moments.n > 0, (moments.mean - pooled.mean) ** 2, 0.0).max(axis=0)
    strength = np.clip(within / np.maximum(overall, reach), LEAST_VARIANCE, 1.0)
    return NormalGamma(pooled.mean, strength, 1.0, within)


@dataclass(frozen=True, eq=False)
class GaussianBlock(NumericBlock):
    def tally(self, cells: Array, membership: Membership) -> Moments:
        return moments_of(cells, membership)

    @cached_property
    def varies(self) -> Array:
        """1 for each column that varied in training, and 0 for a constant one, which carries no evidence."""
        return (self.scaling.pooled().variance > LEAST_VARIANCE).astype(float)

    def make_factors(self) -> dict[str, Factor]:
        moments = self.statistics._replace(n=self.statistics.n * self.varies)
        stated, default, classes = self.family.prior, default_prior(self.scaling), self.setting.classes
        if not isinstance(stated, Mapping):
            return {"": Factor(fill_in(stated, default, classes), moments)}
        prior = {"mean": dist.Normal(default.mean, np.sqrt(default.rate / default.strength)), **stated}
        if not prior.keys() & _SPREADS:
            prior["precision"] = dist.Gamma(default.shape, default.rate)
        start = fill_in(None, default, classes).update(moments).mode()
        start |= {name: start["precision"] ** (1 / power) for name, power in _SPREADS.items()}
        return {"": Factor(Stated.of(prior, start, classes, _precision), moments)}

    def observe(self, parameters: Parameters, outcome: Array, cells: Array | None) -> None:
        mean, sd = parameters["mean"][outcome], parameters["precision"][outcome] ** -0.5
        for j, column in enumerate(self.columns):
            values = None if cells is None else jnp.nan_to_num(cells[:, j])
            present = None if cells is None else ~jnp.isnan(cells[:, j]) & bool(self.varies[j])
            observe_column(column, dist.Normal(mean[:, j], sd[:, j]), values, present)

    @property
    def likelihood(self) -> partial[Any]:
        return partial(Bell.normal, self.varies)

    def predictive(self) -> Scorer:
        return Bell.student(self.varies, self.factors[""].posterior)

    def averaged(self, draws: Parameters) -> Scorer:
        return AveragedNormal.of(self.varies, draws)

    def _without(self, cells: Array, membership: Membership) -> tuple[Moments, Moments, Array]:
        """The moments of each cell's class and of its column without it, and whether it swamps either."""
        moments = self.factors[""].statistics
        x, weight = np.nan_to_num(cells), ~np.isnan(cells) * membership.copies[:, None] * self.varies
        own, pooled = moments.of_rows(membership.outcome), moments.pooled()
        own_rest, pooled_rest = own.without(x, weight), pooled.without(x, weight)
        swamps = (own_rest.squares < _SWAMPED * own.squares) | (pooled_rest.squares < _SWAMPED * pooled.squares)
        return own_rest, pooled_rest, swamps

    def left_out_of_all(self, read: Reader, membership: Membership, counted: Membership) -> Callable[[slice], Array]:
        def tally_of_swamped(rows: slice) -> Moments:
            cells, own = read(rows), membership.rows(rows)
            is_out = self._without(cells, own)[2] | (own.copies == 0)[:, None]
            return moments_of(np.where(is_out, np.nan, cells), counted.rows(rows))

        chunks = row_blocks(len(membership.outcome), self.width)
        swamped = cache(lambda: reduce(Moments.merge, map(tally_of_swamped, chunks)))
        return lambda rows: self.left_out(read(rows), membership.rows(rows), swamped)

    def left_out(self, cells: Array, membership: Membership, swamped: Callable[[], Moments] | None = None) -> Array:
        """`swamped` counts the other cells afresh, for an outlier such as 999999999 that subtraction cannot undo."""
        prior, moments = self.factors[""]
        outcome, (rest, pooled_rest, swamps) = membership.outcome, self._without(cells, membership)
        is_constant = pooled_rest.squares == 0
        if swamped and swamps.any():
            recounted = swamped().of_rows(outcome)
            is_alone = swamps & np.isclose(recounted.n, rest.n, rtol=1e-9, atol=0)
            rest = Moments(*np.where(is_alone, recounted, rest))
            is_constant &= swamped().pooled().squares == 0

        def density(prior: NormalGamma, moments_used: Moments) -> Bell:
            posterior = prior.update(moments_used)
            if self.setting.rule == "exact":
                return Bell.student(self.varies, posterior)
            point = moments_used.mle(moments.pooled()) if self.setting.rule == "mle" else posterior.mode()
            return Bell.normal(self.varies, point)

        own = density(NormalGamma(*(field.take(outcome, axis=0) for field in prior)), rest)
        terms = with_own_class(density(prior, moments).terms(cells), outcome, own.log_density(cells))
        terms[is_constant] = 0
        return terms

    def draw_cells(self, rng: np.random.Generator, parameters: Parameters, outcome: Array) -> Array:
        values = rng.normal(parameters["mean"][outcome], parameters["precision"][outcome] ** -0.5)
        return np.where(self.varies, values, self.scaling.pooled().mean)

    def variables(self, parameters: Parameters) -> Iterator[Variable]:
        for j in np.flatnonzero(self.varies).tolist():
            yield Variable(self.columns[j], "mean", parameters["mean"][..., j])
            yield Variable(self.columns[j], "sd", parameters["precision"][..., j] ** -0.5)

    def usual_ranges(self) -> dict[Column, tuple[float, float]]:
        moments = self.statistics
        typical = default_prior(moments).rate
        ranges = usual_range(moments.mean, np.sqrt(np.maximum(moments.variance, typical)), moments.n)
        return {
            column: bounds for column, bounds, varies in zip(self.columns, ranges, self.varies, strict=True) if varies
        }

    def notes(self) -> dict[Column, str]:
        constant = np.flatnonzero(self.varies == 0).tolist()
        return {self.columns[j]: "constant in training, so it carries no evidence" for j in constant}


def _precision(values: Parameters) -> Parameters:
    (name,) = values.keys() & _SPREADS
    return {"precision": values[name] ** _SPREADS[name]}
