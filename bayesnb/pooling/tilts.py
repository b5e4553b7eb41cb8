"""Groups that have their own tables, around shared ones.

    σ, σ′ ~ Exponential        tilt[g] ~ Normal(0, σ), in each of the table's directions
    expected[g, c] ∝ θ[c] · exp(tilt[g])        θ[g, c] ~ Dirichlet(2 · levels / σ′² · expected[g, c])

A tilt moves all classes alike, so it hardly changes what a level says of the class. The last step lets that differ
too: σ′ is roughly the standard deviation that it gives a log odds. The sampler integrates it out. The class
probabilities are one table without that step.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, log, namespace
from bayesnb.backend.deferred import dist, jnp, numpyro
from bayesnb.backend.randomness import Randomness
from bayesnb.conjugate.dirichlet import Beta, Counts, Dirichlet
from bayesnb.conjugate.factor import Factor, Name, Parameters, Reduced
from bayesnb.conjugate.rules import log_rising_smooth
from bayesnb.conjugate.tables import Tables
from bayesnb.pooling.directions import directions
from bayesnb.pooling.rough_tilts import RoughTilts
from bayesnb.pooling.variation import NEW, exponential_log_prob

# The prior means of σ for the class probabilities and for a column, and of σ′.
_OF_CLASSES, _OF_COLUMN, _BY_CLASS = 0.5, 0.3, 0.15
# So many tilts in all stand for the population of groups.
_POPULATION = 512
_LEAST_CONCENTRATION = 1e-15


class Tilts(NamedTuple):
    shared: Any
    basis: Array  # (direction, cell)
    table: Array  # (direction)
    mean_sd: Array  # (1, table)
    mean_class_sd: Array | None
    extent: Array  # (group, 0): it holds nothing but the shape, which JAX must know when it compiles

    @classmethod
    def of(cls, shared: Dirichlet, counts: Counts, n_groups: int, is_ordered: Array) -> Self:
        ones, basis = np.ones((1, len(is_ordered))), directions(shared.update(counts), is_ordered)
        return cls(shared, *basis, _OF_COLUMN * ones, _BY_CLASS * ones, np.zeros((n_groups, 0)))

    @classmethod
    def of_classes(cls, shared: Dirichlet, counts: Counts, n_groups: int) -> Self:
        tilts = cls.of(shared, counts, n_groups, np.array([False]))
        return tilts._replace(mean_sd=np.full((1, 1), _OF_CLASSES), mean_class_sd=None)

    def resolved_without_tilts(self, grouped: Counts, resolve: Callable[[Counts], Dirichlet]) -> Self:
        """For a shared prior that is made from the rows. Taken as they are, they would blur or confound the classes."""
        fit = RoughTilts.of(self, grouped.n, lambda n: resolve(Counts(n, grouped.tables)).concentration)
        return self._replace(shared=self.shared._replace(concentration=fit.concentration))

    @property
    def scales(self) -> dict[str, Array]:
        return {"group_sd": self.mean_sd} | ({} if self.mean_class_sd is None else {"class_sd": self.mean_class_sd})

    # The model

    def sample_scales(self, name: Name) -> Parameters:
        sites = {key: dist.Exponential(1 / mean) for key, mean in self.scales.items()}
        sites["group_z"] = dist.Normal().expand([len(self.extent), len(self.basis)])
        return {key: numpyro.sample(name(key), prior.to_event()) for key, prior in sites.items()}

    def sample_groups(self, name: Name, theta: Parameters, n_groups: int) -> Parameters:
        """For one table."""
        scales = {key: theta[key].reshape(1, 1) for key in self.scales}
        prob = self.expected(scales | {"log_prob": jnp.atleast_2d(theta["log_prob"])}, theta["group_z"])
        if self.mean_class_sd is None or prob.shape[-1] == 1:
            numpyro.deterministic(name("group_prob"), prob[:, 0] if theta["log_prob"].ndim == 1 else prob)
        else:
            prob = numpyro.sample(name("group_prob"), dist.Dirichlet(self.concentration(scales, prob)).to_event())
        prob = prob.reshape(-1, prob.shape[-1])
        return {"prob": prob[:, 1] if isinstance(self.shared, Beta) else prob, "log_prob": jnp.log(prob)}

    def expected(self, theta: Parameters, standard: Array) -> Array:
        """The tilted tables (..., group, class, cell), from tilts over σ as (..., group, direction)."""
        xp, tables = namespace(standard, theta["log_prob"]), self.shared.tables
        tilt = (standard * theta["group_sd"][..., self.table]) @ self.basis
        weight = xp.exp(theta["log_prob"])[..., None, :, :] * xp.exp(tilt)[..., None, :]
        return weight / tables.spread(tables.sum(weight))

    def worth(self, theta: Parameters) -> Array:
        """(..., 1, table): how many of a group's rows in one class its expected table is worth."""
        return 2 * self.shared.tables.sizes.clip(1) / theta["class_sd"] ** 2

    def concentration(self, theta: Parameters, expected: Array) -> Array:
        return self.shared.tables.spread(self.worth(theta))[..., None, :] * expected + _LEAST_CONCENTRATION

    def of_part(self, index: int, shared: Dirichlet, statistics: Counts) -> tuple[Self, Counts]:
        cells, own = self.shared.tables.cells(index), self.table == index
        scales = (None if mean is None else mean[0, index] for mean in (self.mean_sd, self.mean_class_sd))
        prior = type(self)(shared, self.basis[own, cells], self.table[own] * 0, *scales, self.extent)  # type: ignore[arg-type, call-arg]
        return prior, Counts(statistics.n[..., cells].reshape(-1, cells.stop - cells.start), shared.tables)

    @property
    def dimension(self) -> int:
        return self.shared.dimension + len(self.scales) * self.mean_sd.size + len(self.extent) * len(self.basis)

    def draw(self, randomness: Randomness, leading: tuple[int, ...]) -> Parameters:
        """Without the groups, any of which is then a new one."""
        scales = {key: randomness.generator.exponential(x, leading + x.shape) for key, x in self.scales.items()}
        return self.shared.draw(randomness, leading) | scales

    def log_prob(self, parameters: Parameters) -> Array:
        """That of the top level alone."""
        scales = (exponential_log_prob(parameters[key], mean) for key, mean in self.scales.items())
        return sum(scales, self.shared.log_prob(parameters))

    def reduce(self, counts: Counts) -> Reduced:
        prior = self._replace(shared=InLogs(*self.shared))
        return Reduced(Factor(prior, Tilted(prior, counts.n, counts.tables.sum(counts.n))))

    def chart(self, tilted: "Tilted") -> Any:
        from bayesnb.pooling.tilt_chart import TiltChart

        return TiltChart.of(tilted)

    # One group

    def draw_group(self, draws: Parameters, statistics: Counts, group: int, randomness: Randomness) -> Parameters:
        n_draws = len(draws["log_prob"])
        standard = randomness.normal((n_draws, 1, len(self.basis))) if group == NEW else draws["group_z"]
        expected = self.expected(draws, standard)
        if self.mean_class_sd is None:
            return {"log_prob": log(expected[:, 0])}
        own = self.concentration(draws, expected)[:, 0] + statistics.n[group] * (group != NEW)
        return Dirichlet(own, statistics.tables).draw(randomness, ())

    def average_group(self, draws: Parameters, statistics: Counts, group: int) -> Parameters:
        if group == NEW:
            # A fixed seed and opposite pairs make this a rule of quadrature.
            shape = (n_draws := len(draws["log_prob"])), -(-_POPULATION // (2 * n_draws)), len(self.basis)
            standard = np.random.default_rng(0).standard_normal(shape)
            return {"log_prob": log(self.expected(draws, np.hstack([standard, -standard])).mean(axis=1))}
        prob = self.expected(draws, draws["group_z"])
        if self.mean_class_sd is not None:
            prob = statistics.tables.normalise(self.concentration(draws, prob) + statistics.n[group])
        return {"log_prob": log(prob[:, 0])}


class InLogs(NamedTuple):
    """Many tables as one site of log probabilities, with the Dirichlet's density over their differences."""

    concentration: Array
    tables: Tables

    @property
    def dimension(self) -> int:
        return Dirichlet(*self).dimension

    def sample(self, name: Name) -> Parameters:
        log_prob = numpyro.sample(
            name("log_prob"), dist.ImproperUniform(dist.constraints.real, (), self.concentration.shape)
        )
        numpyro.factor(name("dirichlet"), (self.concentration * log_prob).sum())
        return {"log_prob": log_prob}


class Tilted(NamedTuple):
    """Counts as a likelihood of the shared tables, the scales and the tilts."""

    prior: Tilts
    n: Array  # (group, class, cell)
    totals: Array  # (group, class, table)

    def log_likelihood(self, parameters: Parameters) -> Array:
        expected = self.prior.expected(parameters, parameters["group_z"])
        if self.prior.mean_class_sd is None:
            return (self.n * jnp.log(expected)).sum()
        cells = log_rising_smooth(self.prior.concentration(parameters, expected), self.n)
        return cells.sum() - log_rising_smooth(self.prior.worth(parameters), self.totals).sum()
