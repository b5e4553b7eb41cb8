"""What every family provides.

A `Family` holds the user's options and declares the statistics: how cells are encoded and counted, the prior, and
the `distribution` of a cell. NumPyro's sites, simulated rows and reference scores all follow from that declaration.
A `Likelihood` is the family at work on some counted columns. It adds quicker routes to the same numbers.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from bayesnb.backend.arrays import Array, PerClass, PerRow, Shares, Terms
from bayesnb.conjugate.factor import Factor, Parameters, Statistics
from bayesnb.conjugate.rules import Rule
from bayesnb.counting import Membership
from bayesnb.encoding.base import Encoder
from bayesnb.encoding.source import Cells, Column, Reader, Source
from bayesnb.errors import UnavailableError
from bayesnb.families.domain import Domain
from bayesnb.families.part import Part, Variable, scales_of
from bayesnb.pooling.variation import Variation
from bayesnb.scoring.base import Kernel, Scorer

if TYPE_CHECKING:
    from numpyro.distributions import Distribution


class Context(NamedTuple):
    """What a family needs to know of the model around it."""

    classes: tuple[Hashable, ...]
    class_sizes: PerClass
    # The least concentration that a table may be given.
    floor: float = 0.0
    # Tells apart the blocks of one family: "", "2", "3" and so on.
    suffix: str = ""


class Removal(NamedTuple):
    """The training rows as they were counted, and what leaving out each one takes away."""

    counted: Membership
    removed: Membership


class KnownLevels(NamedTuple):
    levels: Sequence[Hashable]
    knows: Callable[[Hashable], bool]
    # The chance that a further row like those of training has a new level.
    novelty: float


class Acquainted(Protocol):
    """What knows the values that training had."""

    def usual_ranges(self) -> dict[Column, tuple[float, float]]: ...

    def known_levels(self) -> dict[Column, KnownLevels]: ...


@dataclass(frozen=True)
class Family(ABC):
    """The options of a likelihood and its prior. Columns with equal options are counted and scored together."""

    name: ClassVar[str]
    # Whether cells are numbers, as opposed to levels or text.
    numeric: ClassVar[bool] = True
    # Whether a row is a bag of words, as opposed to one value in each column.
    bag_of_words: ClassVar[bool] = False
    # Whether its scores are meant to be added to the classes' log probabilities.
    uses_class_prior: ClassVar[bool] = True
    registry: ClassVar[dict[str, type["Family"]]] = {}

    # The NumPyro distribution of a cell, from keyword parameters that broadcast.
    distribution: ClassVar[Callable[..., "Distribution"]]

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            Family.registry[cls.name] = cls

    def groups(self, columns: Sequence[Column]) -> list[Sequence[Column]]:
        """How these columns divide into blocks."""
        return [columns]

    def under(self, concentration: object) -> Self:
        """With the estimator's concentration, if the family has one and sets none itself."""
        return self

    @abstractmethod
    def encoder(self, columns: Sequence[Column], source: Source) -> tuple[Encoder, Reader]:
        """An encoder that knows the table's levels, edges or words, and its reader."""

    def rows_at_once(self, columns: Sequence[Column], source: Source, known: Any) -> int:
        """How many rows to encode next. `known` is the encoder of those before, if there are any."""
        return source.n_rows

    @abstractmethod
    def count(self, encoder: Any, cells: Cells, membership: Membership) -> Statistics: ...

    def modelled(self, encoder: Any, statistics: Any, context: Context) -> tuple[Encoder, Statistics]:
        """What the model describes of all that was counted. A further batch can change it."""
        return encoder, statistics

    @abstractmethod
    def resolve_prior(self, encoder: Any, statistics: Any, context: Context) -> object:
        """The conjugate prior: what the options state, and for the rest defaults that scale to the statistics."""

    @property
    @abstractmethod
    def likelihood(self) -> type["Likelihood"]: ...

    @property
    def borrows_rows(self) -> bool:
        """Whether the prior of its tables is made from the training rows, and so is no evidence beside them."""
        return False

    @property
    def pools(self) -> bool:
        """Whether groups have parameters of their own under `pool_by`. If not, all groups share them."""
        return False


@dataclass(frozen=True, eq=False)
class Likelihood[E: Encoder, S: Statistics, P](ABC):
    family: Any
    encoder: E
    statistics: S
    prior: P
    context: Context
    # Whether `left_out` takes cells that lie on a device.
    leaves_out_on_device: ClassVar[bool] = False

    def __getstate__(self) -> dict[str, object]:
        """A pickle leaves out the caches."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    # The declaration, column by column

    @cached_property
    def factors(self) -> dict[str, Factor]:
        """Priors with their statistics, by a suffix to the block's name. Their parameters' names differ."""
        return {"": self.factor(self.prior, self.statistics)}

    def factor(self, prior: P, statistics: S) -> Factor:
        """Of all the columns or of one. A prior that the user stated as distributions takes over here."""
        return Factor(prior, statistics)

    @cached_property
    def parts(self) -> list[Part]:
        return list(self.split())

    @abstractmethod
    def split(self) -> Iterator[Part]:
        """A part for each term that has parameters."""

    @abstractmethod
    def join(self, draws: Mapping[Part, Parameters], n_draws: int) -> Parameters:
        """The draws of the parts' sites, as draws of all the columns."""

    def variables(self, parameters: Parameters) -> Iterator[Variable]:
        for part in self.parts:
            yield from part.variables(parameters)
            yield from scales_of(part.column, parameters, part.index, part.prefix)

    def simulate(self, rng: np.random.Generator, parameters: Parameters, outcome: PerRow) -> dict[Column, Array]:
        """A value in each column for each outcome, as a user would have typed it."""
        drawn = {part.index: part.draw(rng, part.select(parameters), outcome) for part in self.parts}
        return self.encoder.decode(rng, drawn, len(outcome))

    def log_constant(self) -> float:
        """What the training rows' log density holds beyond the factors: Jacobians and bin widths."""
        return 0.0

    # For a family that pools

    def of_groups(self, counted: Any) -> S:
        """What this encoder describes of the statistics that were counted for each group and class."""
        return counted

    def within_groups(self, grouped: S) -> Self:
        """Without the columns that the group alone settles, where a density for them would be degenerate."""
        return self

    def variation(self, grouped: S) -> Variation:
        """The prior of the shared parameters and of the groups, whose statistics are (group, class, ...)."""
        raise NotImplementedError

    # Quick routes, for all the columns at once

    def count(self, cells: Cells, membership: Membership) -> S:
        """The statistics of other rows, under this encoder."""
        return self.family.count(self.encoder, cells, membership)

    def for_rows(self, source: Source) -> Self:
        """A likelihood that scores these rows alike, perhaps with fewer parameters to draw."""
        return self

    @property
    @abstractmethod
    def kernel(self) -> Kernel: ...

    @abstractmethod
    def predictive(self) -> Scorer:
        """The posterior predictive, in closed form."""

    @abstractmethod
    def averaged(self, draws: Parameters) -> Scorer:
        """The posterior predictive, estimated from draws (draw, class, ...)."""

    def matched(self, draws: Parameters) -> Scorer:
        """`averaged`, or something as good within the draws' own error that is quicker to make."""
        return self.averaged(draws)

    @abstractmethod
    def left_out(self, read: Reader, removal: Removal, rule: Rule) -> Callable[[slice], Terms]:
        """For a slice of the training rows, the terms that a fit without each row would give it."""

    # What users are told

    def itemise(self, scorer: Any, cells: Cells) -> tuple[Sequence[Hashable], Terms]:
        """The terms in as much detail as there is, with their names."""
        return self.encoder.terms, scorer.terms(cells)

    @abstractmethod
    def information(self, draws: Parameters, shares: Shares) -> tuple[Sequence[Hashable], Array]:
        """Mutual information with the class in nats, (draw, column or word)."""

    def usual_ranges(self) -> dict[Column, tuple[float, float]]:
        """For columns of numbers, bounds beyond which a value lies far from those of training."""
        return {}

    def known_levels(self) -> dict[Column, KnownLevels]:
        return {}

    @cached_property
    def domains(self) -> list[Domain]:
        """The cells of each column, with the training rows in them."""
        raise UnavailableError(f"The {self.family.name} family does not list its values. Give the column another.")

    def tabulate(self, scorer: Any) -> list[Array]:
        """For each of the `domains`, its cells' log probabilities (cell, class)."""
        raise NotImplementedError
