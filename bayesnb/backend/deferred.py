"""JAX and NumPyro, imported on first use: closed-form work never waits a second for them."""

import functools
import importlib
import sys
import threading
import warnings
from types import ModuleType
from typing import TYPE_CHECKING, Any

__all__ = ["HANDLERS", "dist", "jax", "jnp", "numpyro"]

# NumPyro has one stack of effect handlers for the whole process, so threads must trace models in turn.
HANDLERS = threading.RLock()


class _Deferred:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(_load(self._module), name)


@functools.cache
def _load(name: str) -> ModuleType:
    # NumPyro imports this, which complains in any notebook that lacks ipywidgets.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")
        importlib.import_module("tqdm.auto")
    _repair_lazy_import(name.partition(".")[0])
    return importlib.import_module(name)


def _repair_lazy_import(package: str) -> None:
    """Mend what an earlier import of ArviZ may have done to NumPyro. A test fails once this can go.

    ArviZ registers JAX and NumPyro as lazy modules. On Python 3.12 and early 3.13, importing a subpackage such as
    `numpyro.infer` then runs it twice, and the second copy lacks its submodules as attributes.
    """
    # Reading any attribute makes a lazy module load.
    hasattr(importlib.import_module(package), "__file__")
    for full_name, module in list(sys.modules.items()):
        parent, _, child = full_name.rpartition(".")
        if package == "numpyro" and parent.startswith("numpyro.") and parent in sys.modules:
            vars(sys.modules[parent]).setdefault(child, module)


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


def is_of_jax(value: object, name: str = "Array") -> bool:
    """Whether this is a `jax.Array`, or of another of JAX's classes, decided without importing JAX."""
    return type(value).__module__.startswith("jax") and isinstance(value, getattr(jax, name))
