"""JAX and NumPyro, imported on first use: closed-form work never waits a second for them."""

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["dist", "jax", "jnp", "numpyro"]


class _Deferred:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module(self._module), name)


if TYPE_CHECKING:
    import jax
    import jax.numpy as jnp
    import numpyro
    import numpyro.distributions as dist
else:
    jax = _Deferred("jax")
    jnp = _Deferred("jax.numpy")
    numpyro = _Deferred("numpyro")
    dist = _Deferred("numpyro.distributions")


def is_distribution(value: object) -> bool:
    """Whether this is a NumPyro distribution, decided without importing NumPyro."""
    return any(base.__module__.startswith("numpyro.distributions") for base in type(value).__mro__)
