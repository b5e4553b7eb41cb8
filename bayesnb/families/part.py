"""One column as the NumPyro model sees it. All that is here follows from its family's `distribution`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayesnb.backend.arrays import Array, PerRow, Scores
from bayesnb.backend.deferred import jnp
from bayesnb.conjugate.factor import Factor, Parameters
from bayesnb.encoding.source import Cells, Column
from bayesnb.families.variates import variates

if TYPE_CHECKING:
    from numpyro.distributions import Distribution


class Variable(NamedTuple):
    """A parameter as users read it: in the column's own units, under the column's own names."""

    column: Column
    name: str
    values: Array  # (..., class) or (..., class, level); without the class axis if `shared`
    levels: Sequence[Hashable] | None = None
    shared: bool = False
    # The column of groups and its labels, if the values have an axis of them before that of the classes.
    groups: tuple[Column, Sequence[Hashable]] | None = None


def scales_of(column: Column, parameters: Parameters, index: int = 0, prefix: str = "") -> list[Variable]:
    """How much a part varies between groups, if it is pooled."""
    names = [name for name in ("group_sd", "class_sd") if name in parameters]
    return [Variable(column, prefix + name, parameters[name][..., 0, index], shared=True) for name in names]


class Observed(NamedTuple):
    values: PerRow
    present: PerRow


@dataclass(frozen=True, eq=False)
class Part(ABC):
    """`theta` is always the part's parameters, each with a leading axis of classes."""

    likelihood: Any
    index: int  # among the terms of the likelihood's encoder
    # A column that is modelled in several parts gives each a prefix to its parameters, and a site.
    prefix: str = field(default="", kw_only=True)
    label: str = field(default="{}", kw_only=True)
    own_cells: Callable[[Cells], Cells] = field(default=lambda cells: cells, kw_only=True)

    @property
    def column(self) -> Column:
        return self.likelihood.encoder.term_of(self.index)

    @property
    def site(self) -> str:
        return f"x[{self.label.format(self.column)}]"

    @property
    @abstractmethod
    def names(self) -> Sequence[str]:
        """Of the parameters that the distribution takes."""

    @property
    @abstractmethod
    def factor(self) -> Factor:
        """The prior and the statistics of this column alone."""

    @abstractmethod
    def select(self, parameters: Parameters) -> Parameters:
        """`theta`, from the parameters of all the columns."""

    @abstractmethod
    def observed(self, cells: Cells) -> Any:
        """This column, from the cells of all the columns."""

    def variables(self, parameters: Parameters) -> Iterator[Variable]:
        return (Variable(self.column, self.prefix + name, values) for name, values in self.select(parameters).items())

    def distribution(self, theta: Parameters) -> "Distribution":
        return self.likelihood.family.distribution(**{name: theta[name] for name in self.names})

    def given(self, theta: Parameters, outcome: PerRow, observed: Any) -> tuple["Distribution", object]:
        """The distribution of each row's cell given its class, and the value to observe if there is one."""
        distribution = self.distribution({name: jnp.asarray(theta[name])[outcome] for name in self.names})
        if observed is None:
            return distribution, None
        return distribution.mask(observed.present), _filled(observed, distribution)

    def log_prob(self, theta: Parameters, observed: Any) -> Scores:
        """Under every class. This is the reference to which the quick routes are held."""
        distribution, column = self.distribution(theta), Observed(observed.values[:, None], observed.present[:, None])
        return distribution.mask(column.present).log_prob(_filled(column, distribution))

    def draw(self, rng: np.random.Generator, theta: Parameters, outcome: PerRow) -> Any:
        return variates(rng, self.distribution, theta, outcome)


def _filled(observed: Observed, distribution: "Distribution") -> object:
    """A gap is masked, but must still hold something in the support."""
    return jnp.where(
        observed.present,
        observed.values,
        distribution.support.feasible_like(jnp.zeros(distribution.shape(), int if distribution.is_discrete else float)),
    )
