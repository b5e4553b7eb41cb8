"""The model as NUTS sees it: a density over one vector of nearly standard normal coordinates.

A chart maps those coordinates to a factor's sites. It borrows its centre and scale from the closed form,
or from a mode, but that only changes coordinates: the density is always the model's own.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bayesnb.backend.arrays import Array
from bayesnb.backend.deferred import HANDLERS, jax, jnp, numpyro
from bayesnb.backend.randomness import Randomness
from bayesnb.conjugate.factor import Factor, Parameters, Reduced
from bayesnb.inference.optimise import Laplace, find_mode

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)


class Target(NamedTuple):
    factors: dict[str, Factor]
    charts: dict[str, Any]
    # A likelihood of all the factors' parameters together, as unlabelled rows have.
    coupling: Any = None

    @property
    def dimension(self) -> int:
        return sum(chart.dimension for chart in self.charts.values())

    def split(self, z: Array) -> dict[str, Array]:
        pieces, used = {}, 0
        for name in sorted(self.charts):
            pieces[name] = z[..., used : used + self.charts[name].dimension]
            used += self.charts[name].dimension
        return pieces

    def model(self) -> None:
        parameters = {name: factor(name) for name, factor in self.factors.items()}
        if self.coupling is not None:
            numpyro.factor("coupling", self.coupling.log_likelihood(parameters))

    def potential(self, z: Array) -> Array:
        sites: Parameters = {}
        log_jacobian = 0.0
        for name, piece in self.split(z).items():
            values, log_determinant = self.charts[name].from_standard(piece)
            sites |= {f"{name}_{site}": value for site, value in values.items()}
            log_jacobian += log_determinant
        with HANDLERS:
            return -numpyro.infer.util.log_density(self.model, (), {}, sites)[0] - log_jacobian

    def potential_in_float32(self, z: Array) -> Array:
        """The potential less its value at the centre, as the integral of its gradient from there.

        At a million rows float32 cannot resolve the potential itself, but resolves its gradient well.
        """
        fixed = jax.lax.stop_gradient(z)
        along = jnp.asarray(np.append((_NODES + 1) / 2, 1), z.dtype)[:, None] * fixed
        gradients = jax.vmap(jax.grad(self.potential))(along)
        # The second term is zero, and gives the whole its true gradient.
        return jnp.asarray(_WEIGHTS / 2, z.dtype) @ gradients[:-1] @ fixed + gradients[-1] @ (z - fixed)


class Plan(NamedTuple):
    """A target, and the way from its draws (draw, dimension) back to each factor's parameters."""

    target: Target
    restore: Callable[[Array, Randomness], dict[str, Parameters]]


def plan(factors: Mapping[str, Factor], room: Mapping[str, int]) -> Plan:
    """Conjugate factors of one kind pack into one site, so compiling takes no longer with more columns.

    `room` pads a site with independent copies, so that a smaller model reuses a larger one's compilation.
    """
    reduced = _reduce(factors)
    members = defaultdict(list)
    for name, (factor, _) in reduced.items():
        members[type(factor.prior).__name__ if factor.is_conjugate else name].append(name)
    packed = {
        site: _pack([reduced[name].factor for name in names], room.get(site, 0))
        if reduced[names[0]].factor.is_conjugate
        else reduced[site].factor
        for site, names in members.items()
    }
    target = Target(packed, {site: _chart(factor) for site, factor in packed.items()})

    def restore(z: Array, randomness: Randomness) -> dict[str, Parameters]:
        values = {}
        for site, piece in target.split(z).items():
            values[site] = _parameters(target.charts[site], piece)
            if packed[site].is_conjugate:
                values |= _unpack(values.pop(site), {name: reduced[name].factor for name in members[site]})
        return {name: reduced[name].restore(values[name], randomness) for name in factors}

    return Plan(target, restore)


def coupled_plan(factors: Mapping[str, Factor], coupling: Any, guides: Mapping[str, Factor]) -> Plan:
    """The factors times a coupling, in coordinates centred on the guides' posteriors."""
    target = Target(dict(factors), {name: _chart(guide) for name, guide in guides.items()}, coupling)

    def restore(z: Array, randomness: Randomness) -> dict[str, Parameters]:
        pieces, values = target.split(z), {}
        for name, (factor, way_back) in _reduce(guides).items():
            chart = factor.posterior if factor.is_conjugate else target.charts[name]
            values[name] = way_back(_parameters(chart, pieces[name]), randomness)
        return values

    return Plan(target, restore)


def site_lengths(target: Target) -> dict[str, int]:
    """The `room` with which later plans take the same shapes as this one."""
    return {site: factor.prior[0].size for site, factor in target.factors.items() if factor.is_conjugate}


def _reduce(factors: Mapping[str, Factor]) -> dict[str, Reduced]:
    return {name: factor.prior.reduce(factor.statistics) for name, factor in factors.items()}


def _chart(factor: Factor) -> Any:
    return factor.posterior if factor.is_conjugate else find_mode(factor, prior=True, jacobian=True)[0]


def _parameters(chart: Any, z: Array) -> Parameters:
    return chart.parameters(z) if isinstance(chart, Laplace) else chart.from_standard(z)[0]


def _pack(factors: list[Factor], room: int) -> Factor:
    def join(*fields: Array) -> Array:
        flat = np.concatenate([field.ravel() for field in fields])
        return np.resize(flat, max(room, len(flat))) if len(flat) else flat

    return jax.tree.map(join, *factors)


def _unpack(packed: Parameters, factors: Mapping[str, Factor]) -> dict[str, Parameters]:
    values, used = {}, 0
    for name, factor in factors.items():
        field = factor.prior[0]
        own = slice(used, used + field.size)
        values[name] = {key: value[:, own].reshape(len(value), *field.shape) for key, value in packed.items()}
        used += field.size
    return values
