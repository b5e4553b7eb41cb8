"""The base of a user's own family: any NumPyro likelihood of one number, with any priors."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, namespace, next_power_of_two, pad_rows
from bayesnb.backend.deferred import is_distribution, jax, jnp
from bayesnb.backend.device import HOST
from bayesnb.conjugate.factor import Factor, Parameters
from bayesnb.errors import UnavailableError
from bayesnb.families.base import Block, Family, Scorer, Variable, observe_column
from bayesnb.families.numeric import NumericBlock, widened
from bayesnb.families.source import Column, Membership, Reader, Source, Support
from bayesnb.priors.stated import Stated, check_stated


@dataclass(frozen=True)
class CustomFamily(Family):
    """Subclass this with a `name`, `priors` and `distribution`. See `docs/priors.md` for an example.

    Such a likelihood has no sufficient statistics, so the fitted model holds its columns' training values.
    """

    @abstractmethod
    def priors(self, values: Array) -> Mapping[str, Any]:
        """A NumPyro distribution for each parameter, given the column's training values for scale."""

    @staticmethod
    @abstractmethod
    def distribution(**parameters: Array) -> Any:
        """The NumPyro distribution of a cell. The parameters are arrays that broadcast."""

    def groups(self, columns: Sequence[Column]) -> list[Sequence[Column]]:
        return [(column,) for column in columns]

    def start(self, columns: Sequence[Column], source: Source) -> tuple[Block, Reader]:
        return CustomBlock(self, columns).started(source)


class Rows(NamedTuple):
    """The values themselves, in place of statistics."""

    x: Array
    outcome: Array
    weight: Array

    def merge(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(self, other, strict=True)))

    def scaled(self, factor: Array) -> Self:
        return self._replace(weight=self.weight * factor[self.outcome])

    def for_classes(self, index: Array) -> Self:
        known = np.flatnonzero(index >= 0)
        return self._replace(outcome=known[np.argsort(index[known])][self.outcome])


class RowLikelihood(NamedTuple):
    rows: Rows
    distribution: Callable[..., Any]

    def log_likelihood(self, parameters: Parameters) -> Array:
        x, outcome, weight = self.rows
        own = {name: jnp.asarray(value)[outcome, 0] for name, value in parameters.items()}
        return (weight * self.distribution(**own).log_prob(x)).sum()


def log_densities(cells: Array, distribution: Callable[..., Any], parameters: Parameters) -> Array:
    density, present = (
        distribution(**{name: value[:, 0] for name, value in parameters.items()}),
        ~jnp.isnan(cells),
    )
    x = jnp.where(present, cells, density.support.feasible_like(jnp.zeros(len(next(iter(parameters.values()))))))
    return jnp.where(present, density.log_prob(x), 0.0)


@dataclass(frozen=True)
class CustomDensity(Scorer):
    distribution: Callable[..., Any]
    parameters: Parameters

    def terms(self, cells: Array) -> Array:
        if namespace(*self.parameters.values()) is not np:
            return log_densities(cells, self.distribution, self.parameters)[:, None]
        with HOST.scope():
            padded = pad_rows(cells, next_power_of_two(len(cells)))
            terms = jax.jit(log_densities)(padded, self.distribution, self.parameters)
        return np.array(terms)[: len(cells), None]


@dataclass(frozen=True, eq=False)
class CustomBlock(NumericBlock):
    def read(self, source: Source) -> Reader:
        explanation = f"That is outside the support of the {self.family.name} family."
        return source.numbers(self.columns, Support(self._is_outside, explanation))

    def _is_outside(self, x: Array) -> Array:
        with HOST.scope():
            names = self.family.priors(x[~np.isnan(x)] if self.statistics is None else self.statistics.x)
            support = self.family.distribution(**dict.fromkeys(names, 0.5)).support
            return ~np.isnan(x) & ~np.asarray(support(x))

    def tally(self, cells: Array, membership: Membership) -> Rows:
        present = ~np.isnan(cells[:, 0])
        return Rows(cells[present, 0], membership.outcome[present].astype(np.intp), membership.copies[present])

    @property
    def _distribution(self) -> Callable[..., Any]:
        return jax.tree_util.Partial(self.family.distribution)

    def make_factors(self) -> dict[str, Factor]:
        rows, classes = self.statistics, self.setting.classes
        with HOST.scope():
            priors = self.family.priors(self.scaling.x)
            check_stated(priors, list(priors))
            start = {name: np.full((len(classes), 1), _typical(prior)) for name, prior in priors.items()}
        # Copies of a row with no weight let nearby row counts share a compilation.
        length = next_power_of_two(len(rows.x)) if len(rows.x) else 0
        padded = Rows(np.resize(rows.x, length), np.resize(rows.outcome, length), pad_rows(rows.weight, length))
        return {"": Factor(Stated.of(priors, start, classes), RowLikelihood(padded, self._distribution))}

    def _given(self, parameters: Parameters, outcome: Array) -> Any:
        return self.family.distribution(**{name: value[outcome, 0] for name, value in parameters.items()})

    def observe(self, parameters: Parameters, outcome: Array, cells: Array | None) -> None:
        distribution = self._given(parameters, outcome)
        present = None if cells is None else ~jnp.isnan(cells[:, 0])
        values = None if cells is None else jnp.nan_to_num(cells[:, 0], nan=self.statistics.x[0])
        observe_column(self.columns[0], distribution, values, present)

    @property
    def likelihood(self) -> partial[Any]:
        return partial(CustomDensity, self._distribution)

    def predictive(self) -> Scorer:
        raise UnavailableError(f"The {self.family.name} family has no closed form. Use method='nuts'.")

    def left_out(self, cells: Array, membership: Membership) -> Array:
        raise UnavailableError(f"The {self.family.name} family has no closed form. Use cross-validation.")

    def draw_cells(self, rng: np.random.Generator, parameters: Parameters, outcome: Array) -> Array:
        with HOST.scope():
            return np.asarray(self._given(parameters, outcome).sample(jax.random.key(rng.integers(2**31))))[:, None]

    def usual_ranges(self) -> dict[Column, tuple[float, float]]:
        x = self.statistics.x
        return {self.columns[0]: widened(x.min(), x.max())} if len(x) else {}

    def variables(self, parameters: Parameters) -> Iterator[Variable]:
        return (Variable(self.columns[0], name, value[..., 0]) for name, value in parameters.items())


def _typical(prior: Any) -> float:
    """The median of some draws. NaN leaves the choice to the search for the mode."""
    if not is_distribution(prior):
        return np.nan
    return float(np.median(prior.sample(jax.random.key(0), (31,))))
