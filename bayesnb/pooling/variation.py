"""What every way of varying between groups provides, and the coordinates that keep its sampler out of the funnel."""

from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

from bayesnb.backend.arrays import Array, namespace, special
from bayesnb.backend.randomness import Randomness
from bayesnb.conjugate.factor import Name, Parameters

# The index of a group that training never saw.
NEW = -1
# Rounds of EM for the rough fit on which a chart is centred.
ROUGH_ROUNDS = 30
# As a share of its prior mean. It keeps the concentration of a group's table finite.
_LEAST_SCALE = 1e-6


@runtime_checkable
class Variation(Protocol):
    """A prior on shared parameters and on groups around them. Its statistics have the axes (group, class, ...)."""

    @property
    def shared(self) -> Any:
        """The conjugate prior of the shared parameters."""

    @property
    def scales(self) -> dict[str, Array]:
        """The means (1, part) of their exponential priors."""

    def sample_scales(self, name: Name) -> Parameters:
        """The sites that come next, short of those that can be integrated out."""

    def sample_groups(self, name: Name, theta: Parameters, n_groups: int) -> Parameters:
        """The last sites, and from them the parameters of every (group and class)."""

    def of_part(self, index: int, shared: Any, statistics: Any) -> tuple[Any, Any]:
        """The prior of one column, given its shared prior, and its statistics (group and class, ...)."""

    def draw_group(self, draws: Parameters, statistics: Any, group: int, randomness: Randomness) -> Parameters:
        """A group's parameters under each draw. Of any that the draws have for groups, they hold this one's alone."""

    def average_group(self, draws: Parameters, statistics: Any, group: int) -> Parameters:
        """Under each draw, parameters that predict as the average over `draw_group` would."""


class Position(NamedTuple):
    """Where a chart's coordinates lead."""

    sites: Parameters
    # That of the scales and the groups. It integrates the groups out by Laplace's method, as a mode needs.
    log_jacobian: Array
    # That of the shared parameters, which a mode leaves out.
    log_jacobian_of_shared: Array


class Effects(NamedTuple):
    """Each group's own estimate of each effect, and its precision, as (group, effect).

    Given the scale σ between groups, these make the posterior a normal one. Coordinates that are standard under
    that normal are centred where groups are large and non-centred where they are small, at every σ.
    """

    estimate: Array
    precision: Array

    def common(self, sd: Array, prior_precision: Array, prior_pull: Array) -> tuple[Array, Array]:
        """The mean and precision of an offset that all groups share, with their own effects integrated out."""
        weight = self.precision / (1 + self.precision * sd**2)
        precision = prior_precision + weight.sum(axis=0)
        return (prior_pull + (weight * self.estimate).sum(axis=0)) / precision, precision

    def widened(self, offset: Array, sd: Array, prior_precision: Array, prior_pull: Array) -> tuple[Array, Array]:
        """From a common offset as it would vary if the groups were alike, and the log Jacobian."""
        mean, precision = self.common(sd, prior_precision, prior_pull)
        xp = namespace(precision)
        stretch = xp.sqrt((prior_precision + self.precision.sum(axis=0)) / precision)
        return mean + stretch * offset, xp.log(stretch).sum()

    def less(self, offset: Array) -> Self:
        return self._replace(estimate=self.estimate - offset)

    def standardised(self, sd: Array) -> tuple[Array, Array]:
        """The posterior mean and variance of each effect over σ."""
        variance = 1 / (1 + self.precision * sd**2)
        return self.estimate * self.precision * sd * variance, variance


def scale_at(z: Array, mean: Array) -> tuple[Array, Array]:
    """An exponential variable and its log Jacobian, by the map under which its prior is standard normal.

    Under a logarithm it would have a long tail towards zero and a wall on the other side.
    """
    z = z.reshape(mean.shape)
    standard = -special(z).log_ndtr(-z)
    return mean * (standard + _LEAST_SCALE), (standard - z**2 / 2).sum()


def exponential_log_prob(sd: Array, mean: Array) -> Array:
    return -(sd / mean + namespace(mean).log(mean)).sum(axis=(-2, -1))
