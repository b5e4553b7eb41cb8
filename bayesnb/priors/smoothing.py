"""Smoothing of probability tables that is learned: a prior on their concentration, their base, or both."""

from typing import Any, NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, namespace
from bayesnb.backend.deferred import dist, is_distribution, jax, numpyro
from bayesnb.backend.randomness import Randomness
from bayesnb.conjugate.dirichlet import Counts, Dirichlet
from bayesnb.conjugate.factor import Factor, Name, Parameters, Reduced
from bayesnb.conjugate.tables import Tables
from bayesnb.priors.stated import Stated


def is_learned(concentration: object, base: str | None) -> bool:
    return base == "learned" or is_distribution(concentration)


class Collapsed(NamedTuple):
    """Counts as a likelihood of the concentrations, with the tables integrated out."""

    counts: Counts

    def log_likelihood(self, parameters: Parameters) -> Array:
        prior = Dirichlet(parameters["alpha"], self.counts.tables)
        return (prior.update(self.counts).log_normaliser() - prior.log_normaliser()).sum()


class LearnedSmoothing(NamedTuple):
    """θ[class, table] ~ Dirichlet(concentration · levels · base), with a prior on either or both.

    The classes of a column share its concentration and base, so rare classes borrow from common ones.
    """

    shared: Stated
    # The prior as it would be with a concentration of 1 or a uniform base, in the place of each that is learned.
    fixed: Dirichlet

    @classmethod
    def of(cls, fixed: Dirichlet, counts: Counts, concentration: Any, base: str) -> Self:
        tables, prior = counts.tables, {"concentration": concentration} if is_distribution(concentration) else {}
        if base == "learned":
            prior["base_logit"] = Dirichlet(np.ones((1, len(tables.owner))), tables).sticks().distribution()
        taken, passed = tables.split(counts.n.sum(axis=0, keepdims=True) + 1)
        start = {"concentration": np.ones((1, len(tables.sizes))), "base_logit": np.log(taken / passed)}
        derive = jax.tree_util.Partial(_cell_concentrations, tables, fixed.concentration[0])
        return cls(Stated.of(prior, start, (), derive), fixed)

    @property
    def dimension(self) -> int:
        return self.shared.dimension + self.fixed.dimension

    def _given(self, shared: Parameters) -> Dirichlet:
        alpha = shared["alpha"]
        return self.fixed._replace(concentration=namespace(alpha).repeat(alpha, len(self.fixed.concentration), axis=-2))

    def sample_shared(self, name: Name) -> tuple[Parameters, Dirichlet]:
        """Of one table: the sites that its classes share, and its prior given them."""
        shared, alpha = {}, self.fixed.concentration
        if "concentration" in self.shared.parts:
            shared["concentration"] = numpyro.sample(name("concentration"), self.shared.parts["concentration"][0])
            alpha = alpha * shared["concentration"]
        if "base_logit" in self.shared.parts and (n_levels := alpha.shape[1]) > 1:
            shared["base"] = numpyro.sample(name("base"), dist.Dirichlet(np.ones(n_levels)))
            alpha = alpha * shared["base"] * n_levels
        return shared, self.fixed._replace(concentration=alpha)

    def draw(self, randomness: Randomness, leading: tuple[int, ...]) -> Parameters:
        shared = self.shared.draw(randomness, leading)
        return shared | self._given(shared).draw(randomness, ())

    def log_prob(self, parameters: Parameters) -> Array:
        """That of the top level alone, which is the part that the user chose."""
        if "base" in parameters and "base_logit" not in parameters:
            parameters = parameters | {"base_logit": np.log(np.divide(*self.fixed.tables.split(parameters["base"])))}
        return self.shared.log_prob(parameters)

    def reduce(self, counts: Counts) -> Reduced:
        """Integrating the tables out removes the funnel between them and their concentration."""

        def restore(shared: Parameters, randomness: Randomness | None) -> Parameters:
            posterior = self._given(shared).update(counts)
            return shared | (posterior.mode() if randomness is None else posterior.draw(randomness, ()))

        return Reduced(Factor(self.shared, Collapsed(counts)), restore)


def _cell_concentrations(tables: Tables, alpha: Array, values: Parameters) -> Parameters:
    derived = {}
    if "concentration" in values:
        alpha = alpha * tables.spread(values["concentration"])
    if "base_logit" in values:
        derived["base"] = namespace(values["base_logit"]).exp(tables.break_sticks(values["base_logit"]))
        alpha = alpha * derived["base"] * tables.spread(tables.sizes)
    return derived | {"alpha": alpha}
