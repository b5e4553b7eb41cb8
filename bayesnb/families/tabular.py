"""What the families of probability tables share: a Dirichlet prior on counts."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import rel_entr

from bayesnb.backend.arrays import Array, log
from bayesnb.conjugate.dirichlet import Counts
from bayesnb.conjugate.factor import Factor, Parameters
from bayesnb.errors import listed
from bayesnb.families.base import Block, Family, Scorer, Variable
from bayesnb.limits import require_room
from bayesnb.priors.options import check_choice, check_concentration
from bayesnb.priors.smoothing import table_prior


@dataclass(frozen=True, kw_only=True)
class TableFamily(Family):
    # With this default MAP is Laplace smoothing.
    default_concentration: ClassVar[float] = 2.0
    concentration: Any = None
    base: str = "uniform"

    def __post_init__(self) -> None:
        check_concentration(self.concentration)
        check_choice("base", self.base, ("uniform", "pooled", "learned"))


@dataclass(frozen=True, eq=False)
class TableBlock(Block):
    """A block whose statistics are `Counts`, and whose parameter is `log_prob` (class, cell)."""

    def modelled(self, counts: Counts) -> Counts:
        """The part of the counts that the model describes."""
        return counts

    def make_factors(self) -> dict[str, Factor]:
        choices = self.family.concentration, self.setting.concentration, self.family.default_concentration
        concentration = next(choice for choice in choices if choice is not None)
        # A mode exists only from 1 upwards.
        floor = 1.0 if self.setting.rule == "map" else 0.0
        prior = table_prior(self.modelled(self.scaling), concentration, self.family.base, floor)
        return {"": Factor(prior, self.modelled(self.statistics))}

    # The likelihood of one cell is linear in θ, so its predictive is the likelihood at the mean.

    def predictive(self) -> Scorer:
        return self.likelihood(self.factors[""].posterior.mean())

    def averaged(self, draws: Parameters) -> Scorer:
        return self.likelihood({"log_prob": log(np.exp(draws["log_prob"]).mean(axis=0))})

    def smoothed_counts(self) -> Array:
        """The weights (class, cell) that the setting's rule normalises."""
        prior, counts = self.factors[""]
        return counts.n + prior.pseudo_counts(self.setting.rule)

    def table_variables(self, parameters: Parameters, levels: Sequence[Sequence[Hashable]]) -> Iterator[Variable]:
        starts = self.factors[""].statistics.tables.starts
        for j, (term, names) in enumerate(zip(self.terms, levels, strict=True)):
            if not len(names):
                continue
            cells = slice(starts[j], starts[j] + len(names))
            yield Variable(term, "prob", np.exp(parameters["log_prob"][..., cells]), names)
            if "concentration" in parameters:
                yield Variable(term, "concentration", parameters["concentration"][..., 0, j], shared=True)
            if "base" in parameters:
                yield Variable(term, "base", parameters["base"][..., 0, cells], names, shared=True)

    def information(self, draws: Parameters, shares: Array) -> tuple[Sequence[Hashable], Array]:
        return self.columns, self.statistics.tables.sum(cell_information(draws, shares))


def cell_information(draws: Parameters, shares: Array) -> Array:
    """Each cell's part (draw, cell) of its table's mutual information with the class."""
    prob, weight = np.exp(draws["log_prob"]), shares[..., None]
    return (weight * rel_entr(prob, (weight * prob).sum(axis=1, keepdims=True))).sum(axis=1)


def draw_levels(rng: np.random.Generator, log_prob: Array, outcome: Array) -> Array:
    """One level for each outcome, from that class's row of a table (class, level)."""
    n_classes, n_levels = log_prob.shape
    # Laying the classes' distribution functions end to end lets one search serve them all.
    cumulative = np.minimum(np.exp(log_prob).cumsum(axis=1), 1) + np.arange(n_classes)[:, None]
    found = np.searchsorted(cumulative.ravel(), outcome + rng.random(len(outcome)), side="right")
    return np.clip(found - outcome * n_levels, 0, n_levels - 1)


def require_table_room(block: Block, n_classes: int, n_cells: int) -> None:
    remedy = "Drop the columns with the most levels, or merge rare levels or classes."
    require_room(f"The tables of {listed(block.terms, 3)}", remedy, classes=n_classes, levels=n_cells)
