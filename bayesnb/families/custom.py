"""The base of a user's own family: any NumPyro likelihood of one number, with any priors."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, PerRow, Terms, Values, namespace, next_power_of_two, pad_rows
from bayesnb.backend.deferred import dist, is_distribution, jax, jnp
from bayesnb.backend.device import HOST
from bayesnb.backend.sparse import on_host
from bayesnb.conjugate.factor import Factor, Parameters
from bayesnb.conjugate.rules import Rule
from bayesnb.counting import Membership
from bayesnb.encoding.numbers import Numbers
from bayesnb.encoding.source import Column, Reader, Source, Support
from bayesnb.errors import UnavailableError
from bayesnb.families.base import Context, Family, Removal
from bayesnb.families.domain import NO_EDGES, Domain, of_numbers
from bayesnb.families.numeric import NumericLikelihood, widened
from bayesnb.priors.stated import Stated, check_stated
from bayesnb.scoring.base import Scorer

_CELLS = 256

type Declaration = Callable[..., "dist.Distribution"]


class Rows(NamedTuple):
    """The values themselves, in place of statistics."""

    x: PerRow
    outcome: PerRow
    weight: PerRow

    def merge(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(self, other, strict=True)))

    def scaled(self, factor: Array) -> Self:
        return self._replace(weight=self.weight * factor[self.outcome])

    def settled(self, size: Self) -> Self:
        raise UnavailableError("A family of your own cannot forget rows. Fit on the rows that remain.")

    def for_classes(self, index: Array) -> Self:
        known = np.flatnonzero(index >= 0)
        return self._replace(outcome=known[np.argsort(index[known])][self.outcome])


class Scale(NamedTuple):
    """The values to which the user's priors scale."""

    x: PerRow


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
    def distribution(**parameters: Array) -> "dist.Distribution":
        """The NumPyro distribution of a cell. The parameters are arrays that broadcast."""

    def groups(self, columns: Sequence[Column]) -> list[Sequence[Column]]:
        return [(column,) for column in columns]

    def encoder(self, columns: Sequence[Column], source: Source) -> tuple[Numbers, Reader]:
        x = on_host(source.numbers(columns)(slice(0, source.n_rows)))
        with HOST.scope():
            names = tuple(self.priors(x[~np.isnan(x)]))
        return (encoder := Supported(columns, self, names)), encoder.read(source)

    def count(self, encoder: Numbers, cells: Values, membership: Membership) -> Rows:
        x, outcome = on_host(cells)[:, 0], on_host(membership.outcome)
        present = ~np.isnan(x) & (on_host(membership.copies) > 0)
        return Rows(x[present], outcome[present].astype(np.intp), on_host(membership.copies)[present])

    def resolve_prior(self, encoder: Any, rows: Rows, context: Context) -> Scale:
        return Scale(rows.x)

    @property
    def likelihood(self) -> type["CustomLikelihood"]:
        return CustomLikelihood


@dataclass(frozen=True, eq=False)
class Supported(Numbers):
    """Numbers within the support of a user's distribution, whose parameters have these names."""

    family: CustomFamily
    names: tuple[str, ...]

    def read(self, source: Source) -> Reader:
        explanation = f"That is outside the support of the {self.family.name} family."
        return source.numbers(self.columns, Support(self._is_outside, explanation))

    def _is_outside(self, x: Values) -> Values:
        x = on_host(x)
        with HOST.scope():
            return ~np.isnan(x) & ~np.asarray(
                self.family.distribution(**dict.fromkeys(self.names, np.array(0.5))).support(x)
            )


class RowLikelihood(NamedTuple):
    rows: Rows
    distribution: Declaration

    def log_likelihood(self, parameters: Parameters) -> Array:
        x, outcome, weight = self.rows
        own = {name: jnp.ravel(value)[outcome] for name, value in parameters.items()}
        return (weight * self.distribution(**own).log_prob(x)).sum()


def log_densities(cells: Array, distribution: Declaration, parameters: Parameters) -> Array:
    density, present = (
        distribution(**{name: value[:, 0] for name, value in parameters.items()}),
        ~jnp.isnan(cells),
    )
    x = jnp.where(present, cells, density.support.feasible_like(jnp.zeros(len(next(iter(parameters.values()))))))
    return jnp.where(present, density.log_prob(x), 0.0)


@dataclass(frozen=True)
class CustomDensity(Scorer):
    distribution: Declaration
    parameters: Parameters

    def terms(self, cells: Values) -> Terms:
        if namespace(*self.parameters.values()) is not np:
            return log_densities(cells, self.distribution, self.parameters)[:, None]
        with HOST.scope():
            padded = pad_rows(cells, next_power_of_two(len(cells)))
            terms = jax.jit(log_densities)(padded, self.distribution, self.parameters)
        return np.array(terms)[: len(cells), None]


class CustomKernel(NamedTuple):
    distribution: Declaration

    def at(self, parameters: Parameters) -> CustomDensity:
        return CustomDensity(self.distribution, parameters)


class CustomLikelihood(NumericLikelihood[Rows, Scale]):
    @cached_property
    def _priors(self) -> Mapping[str, Any]:
        with HOST.scope():
            priors = self.family.priors(self.prior.x)
        check_stated(priors, list(priors))
        return priors

    @property
    def names(self) -> Sequence[str]:  # type: ignore[override]
        return sorted(self._priors)

    def factor(self, prior: Scale, rows: Rows, shape: tuple[int, ...] = (1,)) -> Factor:
        classes = self.context.classes
        with HOST.scope():
            start = {name: np.full((len(classes), *shape), _typical(one)) for name, one in self._priors.items()}
        # Copies of a row with no weight let nearby row counts share a compilation.
        length = next_power_of_two(len(rows.x)) if len(rows.x) else 0
        padded = Rows(np.resize(rows.x, length), np.resize(rows.outcome, length), pad_rows(rows.weight, length))
        return Factor(Stated.of(self._priors, start, classes), RowLikelihood(padded, self.kernel.distribution))

    def factor_of(self, column: int) -> Factor:
        return self.factor(self.prior, self.statistics, ())

    @property
    def kernel(self) -> CustomKernel:
        return CustomKernel(jax.tree_util.Partial(self.family.distribution))

    def predictive(self) -> Scorer:
        raise UnavailableError(f"The {self.family.name} family has no closed form. Use method='nuts'.")

    def left_out(self, read: Reader, removal: Removal, rule: Rule) -> Callable[[slice], Terms]:
        raise UnavailableError(f"The {self.family.name} family has no closed form. Use cross-validation.")

    def usual_ranges(self) -> dict[Column, tuple[float, float]]:
        x = self.prior.x
        return {self.encoder.columns[0]: widened(x.min(), x.max())} if len(x) else {}

    def domain(self, j: int) -> Domain:
        """Cells around the training values, which are known to lie in the support."""
        (x, outcome, weight), n_classes = self.statistics, len(self.context.classes)
        values = np.unique(x)
        with HOST.scope():
            is_discrete = self.family.distribution(**dict.fromkeys(self.names, np.array(0.5))).is_discrete
        if is_discrete or len(values) < 2:
            levels, edges, cell = values.tolist(), NO_EDGES, np.searchsorted(values, x)
        else:
            even = np.linspace(0, 1, _CELLS // 2)
            edges = np.unique([np.quantile(values, even), values[0] + np.ptp(values) * even])
            levels, cell = [], np.searchsorted(edges[1:-1], x, "right")
        counts = np.zeros((n_classes, len(levels) + len(edges[1:])))
        np.add.at(counts, (outcome, cell), weight)
        return of_numbers(self.encoder.columns[0], levels, edges, counts)


def _typical(prior: Any) -> float:
    """The median of some draws. NaN leaves the choice to the search for the mode."""
    if not is_distribution(prior):
        return np.nan
    return float(np.median(prior.sample(jax.random.key(0), (31,))))
