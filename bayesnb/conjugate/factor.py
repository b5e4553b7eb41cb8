"""A prior together with the statistics that it meets. A model's posterior is a product of these."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from bayesnb.backend.arrays import ROUNDING, Array
from bayesnb.backend.randomness import Randomness
from bayesnb.errors import InputError

# Named arrays with the axes (..., class, column or cell).
type Parameters = dict[str, Array]
# Where a distribution lies, in each parameter's unconstrained space: a centre and a scale.
type Coordinates = dict[str, tuple[Array, Array]]
# An array (class, column). A user may state a number, a mapping by class label, or None for the default.
type Hyperparameter = Any


# Long sums drift by up to this share of their size.
_BLUR = 1e-9


class Name(NamedTuple):
    """The names of a prior's NumPyro sites: `Name("Age")("mean")` is "Age_mean"."""

    stem: str
    # Tells apart the sites of two columns whose names are spelt alike.
    tail: str = ""
    # Tells apart two priors of one stem, whose parameters differ.
    serial: int = 0

    def __call__(self, parameter: str) -> str:
        return f"{self.stem}_{parameter}{self.tail}"


class NoModeError(InputError):
    """The posterior density is unbounded, so MAP has no answer."""


class NegativeCountError(InputError):
    """More was taken out of some statistics than had been counted."""


class LostPrecisionError(InputError):
    """What was taken out of some statistics was so large that its rounding drowns what is left."""


def settle(left: Array, size: Array) -> Array:
    """What a subtraction left, with zero where that is only rounding."""
    if (left < -_BLUR * size).any():
        raise NegativeCountError
    return np.where(left > ROUNDING * size, left, 0.0)


class Statistics(Protocol):
    """All that a likelihood needs to know of the rows, for each class."""

    def merge(self, other: Self) -> Self:
        """The statistics of both sets of rows."""

    def scaled(self, factor: Array) -> Self:
        """With each class's rows counted `factor` (class) times."""

    def settled(self, size: Self) -> Self:
        """After a subtraction among statistics of this size: without its rounding. Raises `NegativeCountError`."""

    def for_classes(self, index: Array) -> Self:
        """The statistics of the classes at `index`, where −1 is a class with no rows."""


class Prior(Protocol):
    @property
    def dimension(self) -> int:
        """How many numbers one draw holds."""

    def draw(self, randomness: Randomness, leading: tuple[int, ...]) -> Parameters:
        """Independent draws, on new leading axes."""

    def log_prob(self, parameters: Parameters) -> Array:
        """The log density of each draw, in the coordinates in which the prior is stated."""

    def reduce(self, statistics: Any) -> "Reduced":
        """The same posterior in the form that is quickest and safest to sample."""


@runtime_checkable
class Conjugate(Protocol):
    """A prior whose posterior is of its own type."""

    def update(self, statistics: Any) -> Self:
        """The posterior."""

    def from_standard(self, z: Array) -> tuple[Parameters, Array]:
        """Site values and log Jacobian at coordinates in which this distribution is nearly standard normal."""


class Packable(Conjugate, Protocol):
    """Independent distributions whose fields are all arrays of one shape, so that many can be laid end to end."""

    @property
    def batch_shape(self) -> tuple[int, ...]: ...


def of_column(fields: Any, column: int) -> Any:
    """A prior or statistics with the fields (class, column), for one column."""
    return type(fields)(*(field[:, column] for field in fields))


class Factor(NamedTuple):
    """A `Prior`, and statistics whose `log_likelihood(parameters)` is that of all the rows behind them."""

    prior: Any
    statistics: Any

    @property
    def is_conjugate(self) -> bool:
        return isinstance(self.prior, Conjugate)

    @property
    def posterior(self) -> Any:
        return self.prior.update(self.statistics)

    def mle(self, pooled: object = None) -> Parameters:
        return self.statistics.mle() if pooled is None else self.statistics.mle(pooled)

    @property
    def kept_under_mle(self) -> Array | float:
        """The part of a table's concentration that even MLE adds to the counts."""
        return 0.0

    def log_evidence(self) -> float:
        gain = self.posterior.log_normaliser() - self.prior.log_normaliser()
        return float(gain.sum() + self.statistics.log_base_measure())


class Reduced(NamedTuple):
    """A factor restated for the sampler, and the way back from its parameters to the original's.

    Where parameters were integrated out, `restore` draws them, or given no randomness takes their mode.
    """

    factor: Factor
    restore: Callable[[Parameters, Randomness | None], Parameters] = lambda parameters, _: parameters
