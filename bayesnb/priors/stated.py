"""A prior stated as NumPyro distributions, one for each parameter."""

import inspect
import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array
from bayesnb.backend.deferred import HANDLERS, dist, is_distribution, jax, jnp, numpyro
from bayesnb.backend.device import HOST
from bayesnb.backend.randomness import Randomness
from bayesnb.conjugate.factor import Coordinates, Factor, Name, Parameters, Reduced
from bayesnb.errors import InputError
from bayesnb.priors.options import by_class, check_positive


def check_stated(prior: Mapping[str, Any], names: Sequence[str], positive: Collection[str] = ()) -> None:
    """Refuse a mapping unless it gives known parameters something that `Stated.of` accepts."""
    for name, entry in prior.items():
        if name not in names:
            raise InputError(f"The prior names {name!r}, but the parameters are {', '.join(names)}.")
        parts = entry.values() if isinstance(entry, Mapping) else [entry]
        if not (inspect.isfunction(entry) or all(map(is_distribution, parts))):
            raise InputError(
                f"The prior of {name!r} is {entry!r}. Give a NumPyro distribution, a mapping from class "
                "label to one, or a function from the other parameters to one."
            )
        if name in positive and not inspect.isfunction(entry):
            check_positive(f"The prior of {name!r}", *parts)


def _unchanged(values: Parameters) -> Parameters:
    return values


class Stated(NamedTuple):
    # For each parameter: one distribution for all classes, one for each, or a function that returns one.
    parts: dict[str, tuple[Any, ...]]
    # Values of the right shape, (class, column, ...), from which to search for the mode.
    start: Parameters
    # From the stated parameters to those that the likelihood reads.
    derive: Callable[[Parameters], Parameters]

    @classmethod
    def of(
        cls,
        prior: Mapping[str, Any],
        start: Parameters,
        classes: Sequence[Hashable],
        derive: Callable[[Parameters], Parameters] = _unchanged,
    ) -> Self:
        def parts(name: str, entry: Any) -> tuple[Any, ...]:
            if isinstance(entry, Mapping):
                return tuple(by_class(f"The prior of {name!r}", entry, classes))
            return (entry if is_distribution(entry) else jax.tree_util.Partial(entry),)

        stated = {name: parts(name, entry) for name, entry in prior.items()}
        is_traceable = isinstance(derive, jax.tree_util.Partial)
        derive = derive if is_traceable else jax.tree_util.Partial(derive)
        return cls(stated, {name: start[name] for name in stated}, derive)

    @property
    def dimension(self) -> int:
        return sum(value.size for value in self.start.values())

    def _walk(self, choose: Callable[[str, Any, Array], Array], given: Parameters) -> Parameters:
        """Visit the sites in order. `choose(site, distribution, given value)` returns each one's value."""
        values: Parameters = {}
        for name in sorted(self.parts, key=lambda name: (not is_distribution(self.parts[name][0]), name)):
            parts, chosen = self.parts[name], []
            for index, part in enumerate(parts):
                if not is_distribution(part):
                    part = part(**{other: values[other] for other in inspect.signature(part).parameters})
                site = name if len(parts) == 1 else f"{name}_{index}"
                value = given[name] if len(parts) == 1 else given[name][index : index + 1]
                chosen.append(choose(site, _expanded(name, part, value.shape), value))
            values[name] = jnp.concatenate(chosen)
        return values

    def sample(self, name: Name) -> Parameters:
        values = self._walk(lambda site, part, _: numpyro.sample(name(site), part), self.start)
        values |= self.derive(values)
        for key, value in values.items():
            if len(self.parts.get(key, ())) != 1:
                numpyro.deterministic(name(key), value)
        return values

    def unconstrained_start(self) -> Array:
        """`start` as a real vector, with zero wherever the prior rules it out."""
        pieces = []

        def invert(_: str, part: Any, value: Array) -> Array:
            transform = dist.biject_to(part.support)
            free = jnp.nan_to_num(transform.inv(value), nan=0.0, posinf=0.0, neginf=0.0)
            pieces.append(free.ravel())
            return transform(free)

        self._walk(invert, self.start)
        return jnp.concatenate(pieces)

    def _pieces(self, free: Array) -> dict[str, Array]:
        """Each site's share of a real vector."""
        pieces, used = {}, 0

        def cut(site: str, part: Any, value: Array) -> Array:
            nonlocal used
            shape = dist.biject_to(part.support).inverse_shape(value.shape)
            pieces[site] = free[used : used + math.prod(shape)].reshape(shape)
            used += math.prod(shape)
            return dist.biject_to(part.support)(pieces[site])

        self._walk(cut, self.start)
        return pieces

    def coordinates(self, centre: Array, scale: Array) -> Coordinates:
        """By site, from two real vectors."""
        scales = self._pieces(scale)
        return {site: (piece, scales[site]) for site, piece in self._pieces(centre).items()}

    def constrain(self, free: Array) -> tuple[Parameters, Array]:
        """Site values and log Jacobian at a real vector."""
        sites, log_jacobians, pieces = {}, [], self._pieces(free)

        def place(site: str, part: Any, _: Array) -> Array:
            transform = dist.biject_to(part.support)
            sites[site] = transform(pieces[site])
            log_jacobians.append(transform.log_abs_det_jacobian(pieces[site], sites[site]).sum())
            return sites[site]

        self._walk(place, self.start)
        return sites, sum(log_jacobians, np.zeros(()))

    def draw(self, randomness: Randomness, leading: tuple[int, ...]) -> Parameters:
        with HOST.scope(), HANDLERS:
            keys = jax.random.split(randomness.key(), math.prod(leading))
            draws = jax.vmap(lambda key: numpyro.handlers.seed(self.sample, key)(Name("prior")))(keys)
        return {name: np.asarray(value).reshape(leading + value.shape[1:]) for name, value in draws.items()}

    def log_prob(self, parameters: Parameters) -> Array:
        def at(values: Parameters) -> Array:
            terms = []

            def score(_: str, part: Any, value: Array) -> Array:
                terms.append(part.log_prob(value))
                return value

            self._walk(score, values)
            return sum(terms, np.zeros(()))

        name, start = next(iter(self.start.items()))
        leading = parameters[name].shape[: -start.ndim]
        rows = {name: parameters[name].reshape(-1, *start.shape) for name, start in self.start.items()}
        with HOST.scope():
            return np.asarray(jax.vmap(at)(rows)).reshape(leading)

    def reduce(self, statistics: Any) -> Reduced:
        return Reduced(Factor(self, statistics))


def _expanded(name: str, part: Any, shape: tuple[int, ...]) -> Any:
    batch = shape[: len(shape) - part.event_dim]
    fits = all(given in (1, wanted) for given, wanted in zip(part.batch_shape[::-1], batch[::-1], strict=False))
    if not fits or len(part.batch_shape) > len(batch) or batch + part.event_shape != shape:
        raise InputError(
            f"The prior of {name!r} has shape {part.shape()}, which does not broadcast to {shape}: "
            "classes, columns and, for a table, levels."
        )
    if part.support.is_discrete:
        raise InputError(f"The prior of {name!r} is discrete. Give a continuous distribution.")
    return part.expand(batch).to_event()
