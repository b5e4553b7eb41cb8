"""How much to smooth probability tables: a fixed amount, the best by the evidence, or a learned one."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import gammaln

from bayesnb.backend.arrays import Array, namespace
from bayesnb.backend.deferred import is_distribution, jax
from bayesnb.backend.randomness import Randomness
from bayesnb.conjugate.dirichlet import Counts, Dirichlet
from bayesnb.conjugate.factor import Factor, Parameters, Reduced
from bayesnb.conjugate.tables import Tables
from bayesnb.priors.stated import Stated

# The search for a concentration covers 2^-7 to 2^11 above its floor.
_SEARCH_CENTRE, _SEARCH_REACH = 2.0, 9.0


def table_prior(counts: Counts, concentration: Any, base: str = "uniform", floor: float = 0.0) -> Any:
    """The prior on a block's tables. `concentration` is the mean over a table's levels.

    `base` shares it among the levels: "uniform", "pooled" (as the levels occur in all classes together)
    or "learned". `floor` bounds the search of `concentration="auto"` from below.
    """
    tables = counts.tables
    measure = np.ones(len(tables.owner))
    if base == "pooled":
        measure = tables.normalise(counts.n.sum(axis=0) + 1) * tables.spread(tables.sizes)
    if isinstance(concentration, str):
        concentration = tables.spread(best_concentration(counts, measure, floor))
    if base == "learned" or is_distribution(concentration):
        return LearnedSmoothing.of(counts, concentration, measure, learn_base=base == "learned")
    return Dirichlet(np.broadcast_to(concentration * measure, counts.n.shape), tables)


def best_concentration(counts: Counts, measure: Array, floor: float) -> Array:
    """For each table, the concentration of the highest evidence, by ever finer grids."""
    tables = counts.tables
    # Empty cells add nothing to the evidence, and cells that are alike are counted once.
    label, cell = np.nonzero(counts.n)
    n, weight, owner = counts.n[label, cell], measure[cell], tables.owner[cell]
    order = np.lexsort((n, weight, owner))
    n, weight, owner = n[order], weight[order], owner[order]
    first = np.flatnonzero(np.diff([n, weight, owner], prepend=-1).any(axis=0))
    n, weight, owner, copies = n[first], weight[first], owner[first], np.diff(first, append=len(order))
    totals, sizes = tables.sum(counts.n), np.maximum(tables.sizes, 1)

    def log_evidence(exponent: Array) -> Array:
        concentration = floor + 2**exponent
        alpha, total = concentration[owner] * weight, concentration * sizes
        cells = np.bincount(owner, copies * (gammaln(alpha + n) - gammaln(alpha)), len(sizes))
        # Where the evidence is flat, as with one row a class, the last term settles the tie.
        return cells - (gammaln(total + totals) - gammaln(total)).sum(axis=0) - 1e-6 * exponent**2

    best = np.full(len(sizes), _SEARCH_CENTRE)
    for reach in _SEARCH_REACH / 4.0 ** np.arange(5):
        grid = best + np.linspace(-reach, reach, 9)[:, None]
        grid = grid.clip(_SEARCH_CENTRE - _SEARCH_REACH, _SEARCH_CENTRE + _SEARCH_REACH)
        best = grid[np.argmax([log_evidence(exponent) for exponent in grid], axis=0), np.arange(len(sizes))]
    return floor + 2**best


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
    tables: Tables
    n_classes: int

    @classmethod
    def of(cls, counts: Counts, concentration: Any, measure: Array, *, learn_base: bool) -> Self:
        tables, prior, fixed = counts.tables, {}, measure
        if is_distribution(concentration):
            prior["concentration"] = concentration
        else:
            fixed = concentration * measure
        if learn_base:
            prior["base_logit"] = Dirichlet(np.ones((1, len(measure))), tables).sticks().distribution()
        taken, passed = tables.split(counts.n.sum(axis=0, keepdims=True) + 1)
        start = {"concentration": np.ones((1, len(tables.sizes))), "base_logit": np.log(taken / passed)}
        derive = jax.tree_util.Partial(_cell_concentrations, tables, fixed)
        return cls(Stated.of(prior, start, (), derive), tables, len(counts.n))

    @property
    def dimension(self) -> int:
        return self.shared.dimension + self.n_classes * len(self.tables.sticks)

    def _given(self, shared: Parameters) -> Dirichlet:
        alpha = shared["alpha"]
        return Dirichlet(namespace(alpha).repeat(alpha, self.n_classes, axis=-2), self.tables)

    def sample(self, name: str) -> Parameters:
        shared = self.shared.sample(name)
        return shared | self._given(shared).sample(name)

    def draw(self, randomness: Randomness, leading: tuple[int, ...]) -> Parameters:
        shared = self.shared.draw(randomness, leading)
        return shared | self._given(shared).draw(randomness, ())

    def log_prob(self, parameters: Parameters) -> Array:
        """That of the top level alone, which is the part that the user chose."""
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
