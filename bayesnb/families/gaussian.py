"""Numbers: x | y=c ~ Normal(μ[c], 1 / τ[c]), with a Normal-Gamma prior on (μ, τ)."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from bayesnb.backend.arrays import Array, PerRow, Shares, Terms, Values, namespace, ratio
from bayesnb.backend.deferred import dist
from bayesnb.backend.executor import ON_HOST
from bayesnb.backend.sparse import on_host
from bayesnb.conjugate.factor import Factor, Parameters, of_column
from bayesnb.conjugate.normal_gamma import LEAST_VARIANCE, Moments, NormalGamma
from bayesnb.conjugate.rules import Rule
from bayesnb.counting import Membership, moments_of
from bayesnb.encoding.numbers import Numbers
from bayesnb.encoding.source import Column, Reader, Source
from bayesnb.errors import InputError
from bayesnb.families.base import Context, Family, Removal
from bayesnb.families.domain import Domain, Summary, of_density, snapped, spanning
from bayesnb.families.numeric import NumericLikelihood, information_by_simulation
from bayesnb.pooling.shifts import Shifts
from bayesnb.priors.options import check_number, fill_in
from bayesnb.priors.stated import Stated, check_stated
from bayesnb.scoring.base import Scorer, with_own_class
from bayesnb.scoring.normal import AveragedNormal, LocationScale, NormalKernel

# Each way to state a spread, as the power of it that is the precision.
_SPREADS = {"precision": 1.0, "variance": -1.0, "sd": -2.0}
# With less, the prior's tails are so heavy that its rows lie hundreds of standard deviations out.
_DEFAULT_SHAPE = 4.0
# A cell is an outlier if the others' squares are below this share of the whole, so that subtraction blurs them.
_OUTLYING = 1e-5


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

    @staticmethod
    def distribution(mean: Array, sd: Array) -> "dist.Distribution":
        return dist.Normal(mean, sd)

    def encoder(self, columns: Sequence[Column], source: Source) -> tuple[Numbers, Reader]:
        return (encoder := Numbers(columns)), encoder.read(source)

    def count(self, encoder: Numbers, cells: Values, membership: Membership) -> Moments:
        return moments_of(cells, membership)

    def modelled(self, encoder: Numbers, moments: Moments, context: Context) -> tuple[Numbers, Moments]:
        """A constant column carries no evidence."""
        pooled = moments.pooled()
        if (varies := pooled.variance > LEAST_VARIANCE).all():
            return encoder, moments
        return replace(encoder, constant=np.where(varies, np.nan, pooled.mean)), moments._replace(n=moments.n * varies)

    def resolve_prior(self, encoder: Any, moments: Moments, context: Context) -> NormalGamma:
        stated = self.prior if isinstance(self.prior, NormalGamma) else None
        prior = fill_in(stated, default_prior(moments), context.classes)
        if stated is None or stated.rate is None:
            # The belief stays centred on the typical variance, however firm it is.
            prior = prior._replace(rate=prior.rate * prior.shape / _DEFAULT_SHAPE)
        return prior

    @property
    def likelihood(self) -> type["GaussianLikelihood"]:
        return GaussianLikelihood

    @property
    def pools(self) -> bool:
        return not isinstance(self.prior, Mapping)


def default_prior(moments: Moments) -> NormalGamma:
    """Eight rows' worth of belief in a typical within-class variance, and means spread as the column is."""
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
    return NormalGamma(pooled.mean, strength, _DEFAULT_SHAPE, _DEFAULT_SHAPE * within)


class GaussianLikelihood(NumericLikelihood[Moments, NormalGamma]):
    names = ("mean", "sd")
    leaves_out_on_device = True

    def natural(self, parameters: Parameters, column: int) -> Parameters:
        return {"mean": parameters["mean"][..., column], "sd": parameters["precision"][..., column] ** -0.5}

    def factor(self, prior: NormalGamma, moments: Moments) -> Factor:
        if not isinstance(self.family.prior, Mapping):
            return Factor(prior, moments)
        stated = {
            "mean": dist.Normal(prior.mean, np.sqrt(prior.rate / prior.shape / prior.strength)),
            **self.family.prior,
        }
        if not stated.keys() & _SPREADS:
            stated["precision"] = dist.Gamma(prior.shape, prior.rate)
        start = prior.update(moments).mode()
        start |= {name: start["precision"] ** (1 / power) for name, power in _SPREADS.items()}
        return Factor(Stated.of(stated, start, self.context.classes, _spreads), moments)

    def of_groups(self, counted: Moments) -> Moments:
        return counted._replace(n=counted.n * self.encoder.varies)

    def within_groups(self, grouped: Moments) -> Self:
        by_group = Moments(*(field.swapaxes(0, 1) for field in grouped)).pooled()
        if (varies := (by_group.variance > LEAST_VARIANCE).any(axis=0)).all():
            return self
        before = np.nan if self.encoder.constant is None else self.encoder.constant
        typical = np.where(self.encoder.varies, self.statistics.pooled().mean, before)
        encoder = replace(self.encoder, constant=np.where(varies, np.nan, typical))
        statistics = self.statistics._replace(n=self.statistics.n * varies)
        return type(self)(self.family, encoder, statistics, self.prior, self.context)

    def variation(self, grouped: Moments) -> Shifts:
        """The default prior expects the variance within classes, less the part that lies between groups."""
        if self.family.prior is not None:
            return Shifts.of(self.prior)
        squares, freedom = grouped.squares.sum(axis=(0, 1)), np.maximum(grouped.n - 1, 0).sum(axis=(0, 1))
        whole = ratio(self.statistics.squares.sum(axis=0), np.maximum(self.statistics.n - 1, 0).sum(axis=0))
        return Shifts.of(self.prior, np.minimum((ratio(squares, whole, freedom) + 1) / (freedom + 1), 1))

    def count(self, cells: Values, membership: Membership) -> Moments:
        return self.of_groups(moments_of(cells, membership))

    @property
    def kernel(self) -> NormalKernel:
        return NormalKernel(self.encoder.varies)

    def predictive(self) -> Scorer:
        return LocationScale.student(self.encoder.varies, self.factors[""].posterior)

    def averaged(self, draws: Parameters) -> Scorer:
        return AveragedNormal.of(self.encoder.varies, draws)

    def matched(self, draws: Parameters) -> Scorer:
        return LocationScale.student(self.encoder.varies, NormalGamma.matching(draws))

    def left_out(self, read: Reader, removal: Removal, rule: Rule) -> Callable[[slice], Terms]:
        student = partial(LocationScale.student, self.encoder.varies)
        of_others = rule.density(self.factors[""], self.kernel.at, student)
        pooled = self.statistics.pooled()

        def without(cells: Values, removed: Membership) -> tuple[Moments, Moments, Values]:
            """The moments of each cell's class and of its column without it, and whether it is an outlier in either."""
            x, weight = (
                namespace(cells).nan_to_num(cells),
                (cells == cells) * removed.copies[:, None] * self.encoder.varies,
            )
            own = self.statistics.of_rows(removed.outcome)
            rest, pooled_rest = own.without(x, weight), pooled.without(x, weight)
            return (
                rest,
                pooled_rest,
                (rest.squares < _OUTLYING * own.squares) | (pooled_rest.squares < _OUTLYING * pooled.squares),
            )

        def without_outliers(rows: slice, _: int) -> Moments:
            cells, counted = on_host(read(rows)), removal.counted.rows(rows)
            is_out = without(cells, removal.removed.rows(rows))[2] | (counted.copies == 0)[:, None]
            return moments_of(np.where(is_out, np.nan, cells), counted)

        # Subtraction cannot undo a value such as 999999999, so the other cells are then counted afresh.
        recounted = cache(
            lambda: ON_HOST.reduce(without_outliers, Moments.merge, removal.counted.n_rows, self.encoder.width, 0)
        )

        def terms(rows: slice) -> Terms:
            cells, removed = read(rows), removal.removed.rows(rows)
            outcome, (rest, pooled_rest, is_outlier) = removed.outcome, without(cells, removed)
            xp, is_constant = namespace(cells), pooled_rest.squares == 0
            if is_outlier.any():
                others = recounted().of_rows(outcome)
                is_alone = is_outlier & xp.isclose(others.n, rest.n, rtol=1e-9, atol=0)
                rest = Moments(*(xp.where(is_alone, *pair) for pair in zip(others, rest, strict=True)))
                is_constant &= recounted().pooled().squares == 0
            prior = NormalGamma(*(field.take(outcome, axis=0) for field in self.prior))
            own = rule.density(Factor(prior, rest), self.kernel.at, student, pooled)
            result = with_own_class(of_others.terms(cells), outcome, own.log_density(cells))
            return xp.where(is_constant[..., None], 0.0, result) if is_constant.any() else result

        return terms

    def information(self, draws: Parameters, shares: Shares) -> tuple[Sequence[Hashable], Array]:
        return self.encoder.columns, information_by_simulation(self, draws, shares, self._quantiles)

    def _quantiles(self, parameters: Parameters, outcome: PerRow) -> Values:
        """Evenly spaced quantiles, stretched to the variance that their missing tails would bring."""
        each = len(outcome) // len(self.context.classes)
        z = ndtri((np.arange(len(outcome)) % each + 0.5) / each)[:, None]
        return parameters["mean"][outcome] + z / (z.std() * np.sqrt(parameters["precision"]))[outcome]

    def usual_ranges(self) -> dict[Column, tuple[float, float]]:
        moments = self.statistics
        sd = np.sqrt(np.maximum(moments.variance, default_prior(moments).rate / _DEFAULT_SHAPE))
        return self.ranges_around(moments.mean, sd, moments.n)

    def domain(self, j: int) -> Domain:
        return of_density(self.encoder.columns[j], snapped(self.points(j)), self.summary(j))

    def points(self, j: int) -> Array:
        mean, _, shape, rate = of_column(self.prior, j).update(of_column(self.statistics, j))
        return spanning(np.ravel(mean), np.sqrt(np.ravel(rate / shape)))

    def summary(self, j: int) -> Summary:
        moments = of_column(self.statistics, j)
        return Summary(moments.n.ravel(), moments.mean.ravel(), moments.variance.ravel())


def _spreads(values: Parameters) -> Parameters:
    """The precision that the likelihood reads and the sd that users read, from whichever spread was stated."""
    (name,) = values.keys() & _SPREADS
    precision = values[name] ** _SPREADS[name]
    return {"precision": precision, "sd": precision**-0.5} | {name: values[name]}
