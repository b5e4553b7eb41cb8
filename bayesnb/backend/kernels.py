"""Pure functions of arrays, which NumPy runs as they are and JAX compiles."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from bayesnb.backend.deferred import HANDLERS, is_of_jax, jax

# For code that takes longer to compile than to run, on a CPU.
QUICK_TO_COMPILE = {"xla_backend_optimization_level": 1}


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compiled if its first argument, or the first field of that, lies on a device."""

    @functools.wraps(function)
    def dispatch(*args: P.args, **options: P.kwargs) -> R:
        first = args[0][0] if isinstance(args[0], tuple) else args[0]
        return compiled(function, *args, **options) if is_of_jax(first) else function(*args, **options)

    return dispatch


def compiled[R](function: Callable[..., R], *args: Any, **options: Any) -> R:
    """Arrays are traced, within tuples and dataclasses too. A compilation depends on their shapes and on all else."""
    leaves, structure = _flattened((args, options))
    is_traced = [isinstance(leaf, np.ndarray | np.floating | float | jax.Array) for leaf in leaves]
    arrays = [leaf if traced else None for leaf, traced in zip(leaves, is_traced, strict=True)]
    others = tuple(None if traced else leaf for leaf, traced in zip(leaves, is_traced, strict=True))
    return _jitted(function, structure, others)(arrays)


@functools.lru_cache(256)
def _jitted(function: Callable[..., Any], structure: Any, others: tuple[Any, ...]) -> Callable[..., Any]:
    @functools.wraps(function)
    def of_arrays(arrays: list[Any]) -> Any:
        leaves = [other if array is None else array for array, other in zip(arrays, others, strict=True)]
        args, options = jax.tree.unflatten(structure, leaves)
        return function(*args, **options)

    return jax.jit(of_arrays)


def _flattened(tree: Any) -> tuple[list[Any], Any]:
    """A dataclass is made known to JAX when it is first met, so that importing it needs no JAX."""
    leaves, structure = jax.tree.flatten(tree)
    if unknown := list[Any]({type(leaf) for leaf in leaves if dataclasses.is_dataclass(leaf)}):
        with HANDLERS:
            for kind in unknown:
                _register(kind)
        return _flattened(tree)
    return leaves, structure


@functools.cache
def _register(kind: type) -> None:
    jax.tree_util.register_dataclass(kind)
