"""Groups that shift a measurement, for all classes alike.

    σ ~ Exponential        shift[g] ~ Normal(0, σ)        x | g, c ~ Normal(μ[c] + shift[g], 1 / τ[c])

The shifts are normal given the rest, so the sampler integrates them out, and they are drawn when they are needed.
"""

from typing import NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, ClassByColumn, namespace, ratio
from bayesnb.backend.deferred import dist, jnp, numpyro
from bayesnb.backend.randomness import Randomness
from bayesnb.conjugate.factor import Factor, Name, Parameters, Reduced
from bayesnb.conjugate.normal_gamma import Moments, NormalGamma
from bayesnb.pooling.variation import NEW, ROUGH_ROUNDS, Effects, Position, exponential_log_prob, scale_at

# The prior mean of σ, as a share of the standard deviation that the shared prior expects of a cell.
_SHARE = 0.25


class Shifts(NamedTuple):
    shared: NormalGamma
    mean_sd: Array  # (1, column)

    @classmethod
    def of(cls, prior: NormalGamma, within: Array | float = 1.0) -> Self:
        """`within` is the share of the variance that the prior expects which does not lie between groups."""
        variance = (prior.rate / prior.shape * (1 + 1 / prior.strength)).mean(axis=0, keepdims=True)
        return cls(
            prior._replace(strength=prior.strength * within, rate=prior.rate * within), _SHARE * np.sqrt(variance)
        )

    @property
    def scales(self) -> dict[str, Array]:
        return {"group_sd": self.mean_sd}

    # The model

    def sample_scales(self, name: Name) -> Parameters:
        return {"group_sd": numpyro.sample(name("group_sd"), dist.Exponential(1 / self.mean_sd).to_event())}

    def sample_groups(self, name: Name, theta: Parameters, n_groups: int) -> Parameters:
        standard = numpyro.sample(name("group_z"), dist.Normal().expand([n_groups]).to_event())
        shift = numpyro.deterministic(name("shift"), theta["group_sd"] * standard)
        alike = {key: jnp.tile(theta[key], n_groups) for key in ("precision", "sd")}
        return alike | {"mean": (theta["mean"] + shift[:, None]).ravel()}

    def of_part(self, index: int, shared: NormalGamma, statistics: Moments) -> tuple[Self, Moments]:
        return type(self)(shared, self.mean_sd[0, index]), Moments(*(one[..., index].ravel() for one in statistics))

    @property
    def dimension(self) -> int:
        return self.shared.dimension + self.mean_sd.size

    def draw(self, randomness: Randomness, leading: tuple[int, ...]) -> Parameters:
        sd = randomness.generator.exponential(self.mean_sd, leading + self.mean_sd.shape)
        return self.shared.draw(randomness, leading) | {"group_sd": sd}

    def log_prob(self, parameters: Parameters) -> Array:
        return self.shared.log_prob(parameters) + exponential_log_prob(parameters["group_sd"], self.mean_sd)

    def reduce(self, moments: Moments) -> Reduced:
        """In standard units, which float32 can resolve."""
        centre, unit = moments.pooled().pooled().mean, self.mean_sd / _SHARE
        shared = self.shared._replace(mean=(self.shared.mean - centre) / unit, rate=self.shared.rate / unit**2)
        offset = np.where(moments.n > 0, moments.mean - centre, 0.0)
        standard = Shifted(Moments(moments.n, offset / unit, moments.squares / unit**2))

        def restore(own: Parameters, _: Randomness | None) -> Parameters:
            mean, precision = centre + unit * own["mean"], own["precision"] / unit**2
            return {"mean": mean, "precision": precision, "group_sd": unit * own["group_sd"]}

        return Reduced(Factor(type(self)(shared, self.mean_sd / unit), standard), restore)

    # One group

    def draw_group(self, draws: Parameters, statistics: Moments, group: int, randomness: Randomness) -> Parameters:
        mean, variance = _shift_of(draws, statistics, group)
        shift = mean + np.sqrt(variance) * randomness.normal(variance.shape)
        return {"mean": draws["mean"] + shift, "precision": draws["precision"]}

    def average_group(self, draws: Parameters, statistics: Moments, group: int) -> Parameters:
        mean, variance = _shift_of(draws, statistics, group)
        return {"mean": draws["mean"] + mean, "precision": 1 / (1 / draws["precision"] + variance)}

    def chart(self, shifted: "Shifted") -> "ShiftChart":
        """Centred on the closed form of the rows without their shifts, which EM finds."""
        moments, rough, sd = shifted.moments, self.shared.update(shifted.moments.pooled()), self.mean_sd[0]
        for _ in range(ROUGH_ROUNDS):
            precision = rough.shape / rough.rate
            effects = _effects(moments, rough.mean, precision)
            offset, _ = effects.common(sd, *_pull(self.shared, rough.mean, precision))
            mean, variance = effects.less(offset).standardised(sd)
            shift, doubt = (sd * mean)[:, None], (sd**2 * variance)[:, None]
            level = Moments(moments.n, moments.mean - shift, moments.squares + moments.n * doubt)
            rough = self.shared.update(level.pooled())
            sd = np.sqrt((sd**2 * (mean**2 + variance).sum(axis=0) + self.mean_sd[0] ** 2) / (len(mean) + 1))
        weight = rough.strength * rough.shape / rough.rate
        return ShiftChart(self, moments, rough, weight / weight.sum(axis=0))


class Shifted(NamedTuple):
    """Moments (group, class, column) as a likelihood of μ, τ and σ."""

    moments: Moments

    def log_likelihood(self, parameters: Parameters) -> Array:
        estimate, precision = _effects(self.moments, parameters["mean"], parameters["precision"])
        spread = precision * parameters["group_sd"] ** 2
        # The likelihood at each group's own estimate of its shift, and that estimate's distance from zero.
        at_best = self.moments.log_likelihood(parameters | {"mean": parameters["mean"] + estimate[:, None]})
        return at_best - 0.5 * (precision * estimate**2 / (1 + spread) + namespace(spread).log1p(spread)).sum()


class ShiftChart(NamedTuple):
    prior: Shifts
    moments: Moments
    rough: NormalGamma
    share: ClassByColumn  # of each class in the offset that all have in common

    @property
    def dimension(self) -> int:
        return self.prior.dimension

    def at(self, z: Array) -> Position:
        sd, of_scale = scale_at(z[self.rough.dimension :], self.prior.mean_sd)
        sites, of_shared = self.rough.from_standard(z[: self.rough.dimension])
        centre, precision = self.rough.mean, sites["precision"]
        narrow = (self.share * (sites["mean"] - centre)).sum(axis=0)
        effects = _effects(self.moments, centre, precision)
        offset, of_offset = effects.widened(narrow, sd[0], *_pull(self.prior.shared, centre, precision))
        sites |= {"mean": sites["mean"] + offset - narrow, "group_sd": sd}
        return Position(sites, of_scale + of_offset, of_shared)


def _effects(moments: Moments, mean: ClassByColumn, precision: ClassByColumn) -> Effects:
    weight = moments.n * precision
    total = weight.sum(axis=-2)
    return Effects(ratio((weight * (moments.mean - mean)).sum(axis=-2), total), total)


def _pull(prior: NormalGamma, mean: ClassByColumn, precision: ClassByColumn) -> tuple[Array, Array]:
    """The prior's precision for an offset of all the classes, and the slope of its logarithm."""
    weight = prior.strength * precision
    return weight.sum(axis=0), (weight * (prior.mean - mean)).sum(axis=0)


def _shift_of(draws: Parameters, moments: Moments, group: int) -> tuple[Array, Array]:
    """Its mean and variance, as (draw, 1, column)."""
    sd, own = draws["group_sd"][:, 0], Moments(moments.n[group] * (group != NEW), *(one[group] for one in moments[1:]))
    mean, variance = _effects(own, draws["mean"], draws["precision"]).standardised(sd)
    return (sd * mean)[:, None], (sd**2 * variance)[:, None]
