"""The model as NUTS sees it: a density over one vector of nearly standard normal coordinates.

A chart maps those coordinates to a factor's sites. It borrows its centre and scale from the closed form,
or from a mode, but that only changes coordinates: the density is always the model's own.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, PerClass
from bayesnb.backend.deferred import HANDLERS, jax, jnp, numpyro
from bayesnb.backend.randomness import Randomness
from bayesnb.conjugate.dirichlet import Dirichlet, StickBreaking
from bayesnb.conjugate.factor import Factor, Name, Packable, Parameters, Reduced
from bayesnb.inference.adaptive import Adaptive
from bayesnb.inference.optimise import Laplace, find_mode
from bayesnb.model.generative import Model, Unlabelled
from bayesnb.model.joint import Joint
from bayesnb.pooling.variation import Variation

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)


class Target(NamedTuple):
    # `Model.__call__`, as an argument of the compiled sampler, which so never outlives a change to the model.
    density: Callable[..., Parameters]
    factors: dict[Name, Factor]
    charts: dict[Name, Any]
    unlabelled: Unlabelled | None = None
    fixed_log_shares: PerClass | None = None

    @classmethod
    def of(cls, *fields: Any) -> Self:
        return cls(jax.tree_util.Partial(Model.__call__), *fields)

    @property
    def dimension(self) -> int:
        return sum(chart.dimension for chart in self.charts.values())

    @property
    def work(self) -> int:
        """How many numbers one gradient reads."""
        return sum(map(np.size, jax.tree.leaves((self.factors, self.unlabelled))))

    @property
    def is_conjugate(self) -> bool:
        return all(factor.is_conjugate for factor in self.factors.values())

    @property
    def is_standard(self) -> bool:
        """Whether the charts are those of the posterior itself."""
        return self.is_conjugate and self.unlabelled is None

    @property
    def is_round(self) -> bool:
        """Whether the charts leave at most each coordinate's scale to be learned."""
        return self.unlabelled is None and not any(isinstance(chart, Laplace) for chart in self.charts.values())

    def split(self, z: Array) -> dict[Name, Array]:
        pieces, used = {}, 0
        for name in sorted(self.charts):
            pieces[name] = z[..., used : used + self.charts[name].dimension]
            used += self.charts[name].dimension
        return pieces

    def potential(self, z: Array) -> Array:
        sites: Parameters = {}
        log_jacobians = []
        for name, piece in self.split(z).items():
            values, log_jacobian = self.charts[name].from_standard(piece)
            sites |= {name(site): value for site, value in values.items()}
            log_jacobians.append(log_jacobian)
        model, data = (
            Model(self.factors, {}, self.fixed_log_shares),
            {"rows": 0, "statistics": True, "unlabelled": self.unlabelled},
        )
        with HANDLERS:
            return -numpyro.infer.util.log_density(self.density, (model,), data, sites)[0] - sum(log_jacobians)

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


def plan(factors: Mapping[str, Factor], padding: Mapping[Name, int]) -> Plan:
    """Conjugate factors of one kind pack into one site, so compiling takes no longer with more columns.

    `padding` lengthens a site by independent copies, so that a smaller model reuses a larger one's compilation.
    """
    reduced = _reduce(factors)
    members = defaultdict(list)
    for name, (factor, _) in reduced.items():
        members[Name(type(factor.prior).__name__ if factor.is_conjugate else name)].append(name)
    packed = {
        site: _pack([reduced[name].factor for name in names], padding.get(site, 0))
        if reduced[names[0]].factor.is_conjugate
        else reduced[names[0]].factor
        for site, names in members.items()
    }
    target = Target.of(packed, {site: _chart(factor) for site, factor in packed.items()})

    def restore(z: Array, randomness: Randomness) -> dict[str, Parameters]:
        values: dict[str, Parameters] = {}
        for site, piece in target.split(z).items():
            drawn, own = (
                _parameters(target.charts[site], piece),
                {name: reduced[name].factor.prior for name in members[site]},
            )
            values |= _unpack(drawn, own) if packed[site].is_conjugate else {site.stem: drawn}
        return {name: reduced[name].restore(values[name], randomness) for name in factors}

    return Plan(target, restore)


def coupled_plan(joint: Joint, unlabelled: Unlabelled | None, guides: Mapping[str, Factor]) -> Plan:
    """With unlabelled rows, which tie the factors together, in coordinates centred on the guides' posteriors."""
    factors = {
        Name(name): Factor(StickBreaking(prior) if isinstance(prior, Dirichlet) else prior, statistics)
        for name, (prior, statistics) in joint.factors.items()
    }
    target = Target.of(
        factors, {Name(name): _chart(guide) for name, guide in guides.items()}, unlabelled, joint.fixed_log_shares
    )

    def restore(z: Array, randomness: Randomness) -> dict[str, Parameters]:
        pieces, values = target.split(z), {}
        for name, (factor, way_back) in _reduce(guides).items():
            chart = factor.posterior if factor.is_conjugate else target.charts[Name(name)]
            values[name] = way_back(_parameters(chart, pieces[Name(name)]), randomness)
        return values

    return Plan(target, restore)


def padding_for(joints: Iterable[Joint]) -> dict[Name, int]:
    """The `padding` with which the plans of all these models take the same shapes."""
    lengths: dict[Name, int] = {}
    for joint in joints:
        conjugate = {name: factor for name, factor in joint.factors.items() if factor.is_conjugate}
        for site, factor in plan(conjugate, {}).target.factors.items():
            lengths[site] = max(lengths.get(site, 0), math.prod(factor.prior.batch_shape))
    return lengths


def _reduce(factors: Mapping[str, Factor]) -> dict[str, Reduced]:
    return {name: factor.prior.reduce(factor.statistics) for name, factor in factors.items()}


def _chart(factor: Factor) -> Any:
    if isinstance(factor.prior, Variation):
        return Adaptive.of(factor)
    return factor.posterior if factor.is_conjugate else find_mode(factor, prior=True, jacobian=True)[0]


def _parameters(chart: Any, z: Array) -> Parameters:
    return chart.parameters(z) if isinstance(chart, Laplace | Adaptive) else chart.from_standard(z)[0]


def _pack(factors: list[Factor], length: int) -> Factor:
    def join(*fields: Array) -> Array:
        flat = np.concatenate([field.ravel() for field in fields])
        return np.resize(flat, max(length, len(flat))) if len(flat) else flat

    return jax.tree.map(join, *factors)


def _unpack(packed: Parameters, priors: Mapping[str, Packable]) -> dict[str, Parameters]:
    values, used = {}, 0
    for name, prior in priors.items():
        own = slice(used, used := used + math.prod(prior.batch_shape))
        values[name] = {key: value[:, own].reshape(len(value), *prior.batch_shape) for key, value in packed.items()}
    return values
