"""Modes that have no closed form."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from bayesnb.backend.arrays import Array
from bayesnb.backend.deferred import HANDLERS, jax, jnp, numpyro
from bayesnb.backend.device import HOST
from bayesnb.conjugate.factor import Factor, Name, Parameters
from bayesnb.priors.stated import Stated

_PRIOR = Name("prior")
_ROUNDS = 8
# At a mode, moving one posterior standard deviation changes the log density by less than this at first order.
_FLAT = 1e-4


class Laplace(NamedTuple):
    """A stated prior's unconstrained coordinates, centred on a mode and scaled by the curvature there."""

    prior: Stated
    centre: Array
    scale: Array

    @property
    def dimension(self) -> int:
        return self.centre.size

    def from_standard(self, z: Array) -> tuple[Parameters, Array]:
        return self.prior.constrain(self.centre + self.scale * z)

    def parameters(self, z: Array) -> Parameters:
        """Parameters at coordinates (draw, dimension)."""
        with HOST.scope():
            values = _compiled(_parameters_of_draws)(self.prior, self.centre + self.scale * z)
        return {name: np.asarray(value) for name, value in values.items()}


def find_mode(factor: Factor, *, prior: bool, jacobian: bool) -> tuple[Laplace, bool]:
    """The peak of the likelihood, times the prior and the Jacobian if asked, and whether it was reached."""
    with HOST.scope():
        factor = jax.device_put(factor)
        free = np.asarray(_compiled(_start)(factor.prior))

        def probe(at: Array, direction: Array) -> tuple[Array, ...]:
            return tuple(map(np.asarray, _compiled(_probe)(factor, at, direction, prior, jacobian)))

        def scaled(step: Array, origin: Array, scale: Array) -> tuple[float, Array]:
            loss, gradient, _ = probe(origin + scale * step, step)
            losses.append(float(loss) if np.isfinite(np.append(gradient, loss)).all() else np.inf)
            return losses[-1], gradient * scale if np.isfinite(losses[-1]) else step

        # Columns come in any units, so each round searches in units of the curvature where it starts.
        for _ in range(_ROUNDS):
            losses: list[float] = []
            curvature = np.abs([probe(free, unit)[2][i] for i, unit in enumerate(np.eye(len(free)))])
            scale = np.where(np.isfinite(curvature) & (curvature > 0), curvature, 1.0) ** -0.5
            loss, slope = scaled(np.zeros(len(free)), free, scale)
            if np.isfinite(loss) and np.abs(slope).max(initial=0) < _FLAT:
                return Laplace(factor.prior, free, scale), True
            options = {"ftol": 0.0, "gtol": 1e-9, "maxiter": 200}
            step = minimize(scaled, np.zeros(len(free)), (free, scale), "L-BFGS-B", True, options=options).x
            free = free + scale * step
            # At a kink, such as a Laplace distribution's, the slope never vanishes but nothing nearby is better.
            if np.isfinite(losses).all() and loss - min(losses) < _FLAT**2:
                return Laplace(factor.prior, free, scale), True
        return Laplace(factor.prior, free, scale), False


@functools.cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return jax.jit(function)


def _start(prior: Stated) -> Array:
    return prior.unconstrained_start()


def _at(prior: Stated, free: Array) -> tuple[Callable[[], Parameters], Array]:
    """The prior as a NumPyro model with its sites fixed, and the log Jacobian."""
    sites, log_jacobian = prior.constrain(free)
    values = {_PRIOR(site): value for site, value in sites.items()}
    return numpyro.handlers.substitute(functools.partial(prior.sample, _PRIOR), values), log_jacobian


def _parameters_of_draws(prior: Stated, free: Array) -> Parameters:
    with HANDLERS:
        return jax.vmap(lambda one: _at(prior, one)[0]())(free)


def _probe(factor: Factor, free: Array, direction: Array, prior: Array, jacobian: Array) -> tuple[Array, ...]:
    """The loss, its gradient, and its Hessian times a direction."""

    def loss(at: Array) -> Array:
        model, log_jacobian = _at(factor.prior, at)
        log_prior = numpyro.infer.util.log_density(model, (), {}, {})[0]
        extra = jnp.where(prior, log_prior, 0.0) + jnp.where(jacobian, log_jacobian, 0.0)
        return -factor.statistics.log_likelihood(model()) - extra

    with HANDLERS:
        (value, gradient), (_, curve) = jax.jvp(jax.value_and_grad(loss), (free,), (direction,))
    return value, gradient, curve
