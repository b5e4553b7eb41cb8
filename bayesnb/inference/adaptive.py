"""The coordinates of a factor whose groups vary, and its mode."""

import functools
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from bayesnb.backend.arrays import Array
from bayesnb.backend.deferred import HANDLERS, jax, numpyro
from bayesnb.backend.device import HOST
from bayesnb.backend.kernels import compiled
from bayesnb.conjugate.factor import Factor, Name, NoModeError, Parameters
from bayesnb.model.generative import Model

_NAME = Name("groups")
# In coordinates that are nearly standard, the slope is the distance from the mode in standard deviations.
_FLAT = 0.05


class Adaptive(NamedTuple):
    chart: Any

    @classmethod
    def of(cls, factor: Factor) -> "Adaptive":
        return cls(factor.prior.chart(factor.statistics))

    @property
    def dimension(self) -> int:
        return self.chart.dimension

    def from_standard(self, z: Array) -> tuple[Parameters, Array]:
        point = self.chart.at(z)
        return point.sites, point.log_jacobian + point.log_jacobian_of_shared

    def parameters(self, z: Array) -> Parameters:
        """Parameters at coordinates (draw, dimension)."""
        with HOST.scope():
            return {name: np.asarray(value) for name, value in compiled(_sites_of_draws, self.chart, z).items()}


def _sites_of_draws(chart: Any, z: Array) -> Parameters:
    return jax.lax.map(lambda one: chart.at(one).sites, z)


def pooled_mode(factor: Factor) -> Parameters:
    """The mode of the scales and the shared parameters, with the groups integrated out by Laplace's method.

    Together with the groups there is none, since the density has no bound where a scale goes to zero.
    """
    with HOST.scope():
        factor, chart = jax.device_put((factor, Adaptive.of(factor).chart))
        at = functools.partial(compiled, _loss_and_slope, factor, chart)

        def loss(z: Array) -> tuple[float, Array]:
            (value, _), slope = at(z)
            return (float(value), np.asarray(slope)) if np.isfinite(value) else (np.inf, z)

        found = minimize(loss, np.zeros(chart.dimension), jac=True, method="L-BFGS-B", options={"ftol": 1e-14})
        if not np.abs(found.jac).max() < _FLAT:
            raise NoModeError("the search kept climbing")
        return jax.tree.map(np.asarray, at(found.x)[0][1])


def _loss_and_slope(factor: Factor, chart: Any, z: Array) -> Any:
    def loss(z: Array) -> tuple[Array, Parameters]:
        sites, log_jacobian, _ = chart.at(z)
        model = Model({_NAME: factor})
        values = {_NAME(site): value for site, value in sites.items()}
        return -numpyro.infer.util.log_density(model.on_statistics, (), {}, values)[0] - log_jacobian, sites

    with HANDLERS:
        return jax.value_and_grad(loss, has_aux=True)(z)
