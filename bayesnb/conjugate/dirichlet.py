"""Dirichlet priors on probability tables, and the counts that update them."""

from typing import NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, ClassByCell, append_zero, log, namespace, special
from bayesnb.backend.randomness import Randomness
from bayesnb.conjugate.factor import Coordinates, Factor, Name, NoModeError, Parameters, Reduced, settle
from bayesnb.conjugate.sticks import Sticks, Trials
from bayesnb.conjugate.tables import Tables


class Counts(NamedTuple):
    n: ClassByCell
    tables: Tables

    def merge(self, other: Self) -> Self:
        return self._replace(n=self.n + other.n)

    def scaled(self, factor: Array) -> Self:
        return self._replace(n=self.n * factor[:, None])

    def settled(self, size: Self) -> Self:
        return self._replace(n=settle(self.n, size.n))

    def among(self, tables: Array) -> Self:
        return type(self)(self.n[:, np.isin(self.tables.owner, tables)], Tables.of(self.tables.sizes[tables]))

    def for_classes(self, index: Array) -> Self:
        return self._replace(n=append_zero(self.n, axis=0)[index])

    def moved(self, cells: Array, tables: Tables) -> Self:
        """The same counts at the given cells of larger tables."""
        n = np.zeros((len(self.n), len(tables.owner)))
        n[:, cells] = self.n
        return type(self)(n, tables)

    def of_table(self, table: int) -> Self:
        return type(self)(self.n[:, self.tables.cells(table)], Tables.of(self.tables.sizes[[table]]))

    def mle(self) -> Parameters:
        return {"log_prob": log(self.tables.normalise(self.n))}

    def log_likelihood(self, parameters: Parameters) -> Array:
        log_prob = parameters["log_prob"]
        return (self.n * namespace(self.n, log_prob).where(self.n > 0, log_prob, 0.0)).sum()

    def log_base_measure(self) -> float:
        return 0.0


class Dirichlet(NamedTuple):
    """θ[class, table] ~ Dirichlet(concentration), independently for each class and table."""

    concentration: ClassByCell
    tables: Tables

    @classmethod
    def matching(cls, log_prob: Array, tables: Tables) -> Self:
        """The Dirichlet with the mean and overall spread of these draws, (draw, class, cell)."""
        prob = np.exp(log_prob)
        mean = prob.mean(axis=0)
        # Var θ = mean (1 − mean) / (total + 1) in every cell, so each cell gets an equal say.
        spread = tables.sum(prob.var(axis=0) / np.maximum(mean * (1 - mean), np.finfo(float).tiny))
        total = np.maximum(tables.sizes / np.maximum(spread, 1e-18) - 1, 1e-3)
        return cls(mean * tables.spread(total), tables)

    def update(self, counts: Counts) -> Self:
        return self._replace(concentration=self.concentration + counts.n)

    def of_table(self, table: int) -> Self:
        return type(self)(self.concentration[:, self.tables.cells(table)], Tables.of(self.tables.sizes[[table]]))

    def mean(self) -> Parameters:
        return {"log_prob": log(self.tables.normalise(self.concentration))}

    def mode(self) -> Parameters:
        if (self.concentration < 1)[..., self.tables.sizes[self.tables.owner] > 1].any():
            raise NoModeError("a concentration plus its count is below 1")
        return {"log_prob": log(self.tables.normalise(np.maximum(self.concentration - 1, 0)))}

    def draw(self, randomness: Randomness, leading: tuple[int, ...]) -> Parameters:
        return {"log_prob": self.tables.log_normalise(randomness.log_gamma(self.concentration, leading))}

    def log_normaliser(self) -> Array:
        """log B(concentration), for each class and table."""
        xp, gammaln = namespace(self.concentration), special(self.concentration).gammaln
        totals = xp.where(self.tables.sizes > 0, self.tables.sum(self.concentration), 1.0)
        return self.tables.sum(gammaln(self.concentration)) - gammaln(totals)

    def log_prob(self, parameters: Parameters) -> Array:
        exponent = self.concentration - 1
        kernel = (exponent * np.where(exponent != 0, parameters["log_prob"], 0.0)).sum(axis=(-2, -1))
        return kernel - self.log_normaliser().sum()

    # To our sampler a Dirichlet is its sticks: independent Betas, which pack into one site without padding.

    @property
    def dimension(self) -> int:
        return len(self.concentration) * len(self.tables.sticks)

    def sticks(self) -> Sticks:
        return Sticks(*self.tables.split(self.concentration))

    def coordinates(self) -> Coordinates:
        centre, scale = self.sticks().moments()
        # NumPyro measures each stick from its share in a uniform table.
        return {"prob": (centre + np.log(np.arange(centre.shape[-1], 0, -1)), scale)}

    def from_standard(self, z: Array) -> tuple[Parameters, Array]:
        return self.sticks().from_standard(z)

    def reduce(self, counts: Counts) -> Reduced:
        factor = Factor(self.sticks(), Trials(*self.tables.split(counts.n)))
        return Reduced(factor, lambda sticks, _: {"log_prob": self.tables.break_sticks(sticks["logit"])})


class Beta(Dirichlet):
    """The Dirichlet of one table of two cells, which is known by the probability of the second."""

    def coordinates(self) -> Coordinates:
        centre, scale = self.sticks().moments()
        return {"prob": (-centre[:, 0], scale[:, 0])}


class StickBreaking(NamedTuple):
    """Many tables as one site of sticks."""

    dirichlet: Dirichlet

    def sample(self, name: Name) -> Parameters:
        return {"log_prob": self.dirichlet.tables.break_sticks(self.dirichlet.sticks().sample(name)["logit"])}
