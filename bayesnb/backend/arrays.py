"""Helpers for code that is written once and runs on NumPy or JAX arrays."""

import importlib
from typing import Any

import numpy as np
import scipy.special

from bayesnb.backend.deferred import jnp

# A NumPy array, a JAX array or a tracer.
type Array = Any

# What is left after a subtraction counts as zero below this share of the whole.
ROUNDING = 1e-12


def namespace(*arrays: Array) -> Any:
    """`numpy` if every argument lives on the host, else `jax.numpy`."""
    on_host = all(isinstance(array, np.ndarray | np.generic | float | int) for array in arrays)
    return np if on_host else jnp


def special(*arrays: Array) -> Any:
    """The module of special functions that goes with `namespace`."""
    return scipy.special if namespace(*arrays) is np else importlib.import_module("jax.scipy.special")


def log(values: Array) -> Array:
    """The logarithm, for which zero is an ordinary argument."""
    with np.errstate(divide="ignore"):
        return namespace(values).log(values)


def ratio(numerator: Array, denominator: Array, otherwise: Array = 0.0) -> Array:
    """A quotient, with a stand-in wherever the denominator is not positive."""
    xp = namespace(numerator, denominator)
    defined = denominator > 0
    return xp.where(defined, numerator / xp.where(defined, denominator, 1.0), otherwise)


def remainder(whole: Array, part: Array) -> Array:
    """whole − part, and exactly zero where only rounding is left."""
    left = whole - part
    return np.where(left > ROUNDING * whole, left, 0.0)


def append_zero(values: Array, axis: int = -1) -> Array:
    """Add a last entry of zero, which an index of −1 then selects for whatever drops out."""
    xp = namespace(values)
    shape = list(values.shape)
    shape[axis] = 1
    return xp.concatenate([values, xp.zeros(shape, values.dtype)], axis=axis)


def evenly_spaced(count: int, length: int) -> Array:
    """`count` indices spread over a length, so that a few draws come from every chain."""
    return np.arange(count) * length // count


def next_power_of_two(length: int) -> int:
    """The length to pad to, so that nearby lengths share one compilation."""
    return 1 << max(length - 1, 0).bit_length()


def pad_rows(values: Array, length: int) -> Array:
    """Lengthen the first axis with zeros."""
    return np.pad(values, [(0, length - len(values))] + [(0, 0)] * (values.ndim - 1))
