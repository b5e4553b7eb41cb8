"""What every family provides.

A `Family` holds the user's options. A `Block` is that family at work on some columns: their statistics,
and the derivation from those to priors, likelihoods and predictions. A `Scorer` is a fitted density.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array
from bayesnb.backend.deferred import numpyro
from bayesnb.backend.device import Device
from bayesnb.conjugate.factor import Factor, Parameters, Rule, Statistics
from bayesnb.families.source import Cells, Column, Membership, Reader, Source


class Setting(NamedTuple):
    """What a block needs to know of the model around it."""

    classes: tuple[Hashable, ...] = ()
    class_counts: Array = None
    concentration: Any = None
    rule: Rule = "exact"
    # Tells apart the blocks of one family: "", "2", "3" and so on.
    suffix: str = ""


class Variable(NamedTuple):
    """A parameter as users read it: in the column's own units, under the column's own names."""

    column: Column
    name: str
    values: Array  # (..., class) or (..., class, level); without the class axis if `shared`
    levels: Sequence[Hashable] | None = None
    shared: bool = False


class KnownLevels(NamedTuple):
    levels: Sequence[Hashable]
    knows: Callable[[Hashable], bool]
    # The chance that a further row like those of training has a new level.
    novelty: float


class Scorer(ABC):
    """Log densities of cells under each class. Whatever drops out scores zero."""

    @abstractmethod
    def terms(self, cells: Cells) -> Array:
        """(row, term, class)"""

    def total(self, cells: Cells) -> Array:
        """(row, class). At given parameters JAX can trace this."""
        return self.terms(cells).sum(axis=1)

    def bulk(self, cells: Cells, device: Device) -> Array:
        """`total` by the quickest route, for many rows on the host."""
        return self.total(cells)


@dataclass(frozen=True)
class Family(ABC):
    """The options of a likelihood and its prior. Columns with equal options share one block."""

    name: ClassVar[str]
    # Whether cells are numbers, as opposed to levels or text.
    numeric: ClassVar[bool] = True
    # Whether a row is a bag of words, as opposed to one value in each column.
    bag_of_words: ClassVar[bool] = False
    registry: ClassVar[dict[str, type["Family"]]] = {}

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            Family.registry[cls.name] = cls

    def groups(self, columns: Sequence[Column]) -> list[Sequence[Column]]:
        """How these columns divide into blocks."""
        return [columns]

    @abstractmethod
    def start(self, columns: Sequence[Column], source: Source) -> tuple["Block", Reader]:
        """A block that knows the table's levels, edges or words but has counted nothing, and its reader."""


@dataclass(frozen=True, eq=False)
class Block(ABC):
    family: Any
    columns: Sequence[Column]
    statistics: Any = field(default=None, kw_only=True)
    # Statistics that settle the default priors in place of the block's own, which EM keeps changing.
    reference: Any = field(default=None, kw_only=True)
    setting: Setting = field(default=Setting(), kw_only=True)

    # From rows to statistics

    @abstractmethod
    def read(self, source: Source) -> Reader: ...

    @abstractmethod
    def tally(self, cells: Cells, membership: Membership) -> Statistics:
        """The statistics of these rows."""

    def restart(self, source: Source) -> tuple["Block", Reader]:
        """`Family.start` for a further batch, keeping whatever the first batch settled."""
        return self.family.start(self.columns, source)

    def merge(self, other: Self) -> Self:
        """A block of the rows of both, whose classes are already aligned."""
        return replace(self, statistics=self.statistics.merge(other.statistics))

    @property
    def width(self) -> int:
        """Roughly the cells in an encoded row, which sets how many rows are handled at once."""
        return len(self.columns)

    @property
    def overhead(self) -> int:
        """How many cells a chunk should hold for each class, to outweigh the cost of its own statistics."""
        return 4 * self.width

    @property
    def scaling(self) -> Any:
        """The statistics that default priors scale to."""
        return self.statistics if self.reference is None else self.reference

    # The model

    @abstractmethod
    def make_factors(self) -> dict[str, Factor]:
        """Priors with their statistics, by the suffix of their site names. Their parameters' names differ."""

    @cached_property
    def factors(self) -> dict[str, Factor]:
        return self.make_factors()

    def log_constant(self) -> float:
        """What the training rows' log density holds beyond the factors: Jacobians and bin widths."""
        return 0.0

    @abstractmethod
    def observe(self, parameters: Parameters, outcome: Array, cells: Cells | None) -> None:
        """Declare the NumPyro sites of rows, inside a plate over them. Without cells, generate them."""

    # Prediction. The class axis of `parameters` may have any length, so draws can be folded into it.

    @property
    @abstractmethod
    def likelihood(self) -> partial[Any]:
        """From parameters to their scorer: a plain function and its arrays, which JAX can take apart."""

    @abstractmethod
    def predictive(self) -> Scorer:
        """The posterior predictive, in closed form."""

    @abstractmethod
    def averaged(self, draws: Parameters) -> Scorer:
        """The posterior predictive, estimated from draws (draw, class, ...)."""

    @abstractmethod
    def left_out(self, cells: Cells, membership: Membership) -> Array:
        """Terms of training rows under the setting's rule, each with its own copies taken out of the fit."""

    def left_out_of_all(self, read: Reader, membership: Membership, counted: Membership) -> Callable[[slice], Array]:
        """`left_out` for slices of all the training rows, at which a block may take a second look."""
        return lambda rows: self.left_out(read(rows), membership.rows(rows))

    @abstractmethod
    def simulate(self, rng: np.random.Generator, parameters: Parameters, outcome: Array) -> dict[Column, Array]:
        """A value in each column for each outcome, as a user would have typed it."""

    # Reporting

    @property
    def terms(self) -> Sequence[Column]:
        """Names along the term axis of this block's scorers."""
        return self.columns

    def itemise(self, scorer: Scorer, cells: Cells) -> tuple[Sequence[Hashable], Array]:
        """The terms in as much detail as there is, with their names."""
        return self.terms, scorer.terms(cells)

    @abstractmethod
    def variables(self, parameters: Parameters) -> Iterator[Variable]: ...

    @abstractmethod
    def information(self, draws: Parameters, shares: Array) -> tuple[Sequence[Hashable], Array]:
        """Mutual information with the class in nats, (draw, column or word), given shares (draw, class)."""

    def comparable(self, values: Array) -> Array:
        """A column's numbers on the scale of those that `simulate` makes."""
        return values

    def usual_ranges(self) -> dict[Column, tuple[float, float]]:
        """For columns of numbers, bounds beyond which a value lies far from those of training."""
        return {}

    def known_levels(self) -> dict[Column, "KnownLevels"]:
        return {}

    def notes(self) -> dict[Column, str]:
        """What a user should know about some of the columns."""
        return {}


def observe_column(column: Column, distribution: Any, values: Array | None, present: Array | None) -> None:
    """The site of one column. Gaps are masked, so `values` must hold something in the support there."""
    masked = distribution if values is None else distribution.mask(present)
    numpyro.sample(f"x[{column}]", masked, obs=values)


def fold_draws(draws: Parameters) -> Parameters:
    """Parameters in which each (draw, class) is a class of its own."""
    return {name: value.reshape(len(value) * value.shape[1], *value.shape[2:]) for name, value in draws.items()}
