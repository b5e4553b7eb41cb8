"""Helpers for code that is written once and runs on NumPy or JAX arrays."""

import importlib
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import numpy as np
import scipy.special
from numpy.typing import NDArray

from bayesnb.backend.deferred import jax, jnp

# A function that asks `namespace` for its module takes a JAX array or a tracer in the place of NumPy's.
type Array = NDArray[Any]
type Real = Array | float

# Arrays by their axes. A cell is one level of one table, where several tables lie end to end.
type PerRow = Annotated[Array, "row"]
type PerClass = Annotated[Array, "class"]
type PerColumn = Annotated[Array, "column"]
type Values = Annotated[Array, "row column"]
type ClassByColumn = Annotated[Array, "class column"]
type ClassByCell = Annotated[Array, "class cell"]
type Scores = Annotated[Array, "row class"]
type Terms = Annotated[Array, "row term class"]
type ScoresByDraw = Annotated[Array, "row draw class"]
type Shares = Annotated[Array, "draw class"]

# What is left after a subtraction counts as zero below this share of the whole.
ROUNDING = 1e-12


def namespace(*arrays: object) -> Any:
    """`numpy` if every argument lives on the host, else `jax.numpy`."""
    on_host = all(isinstance(array, np.ndarray | np.generic | float | int) for array in arrays)
    return np if on_host else jnp


def special(*arrays: object) -> Any:
    """The module of special functions that goes with `namespace`."""
    return scipy.special if namespace(*arrays) is np else importlib.import_module("jax.scipy.special")


def log(values: Real) -> Array:
    """The logarithm, for which zero is an ordinary argument."""
    with np.errstate(divide="ignore"):
        return namespace(values).log(values)


def ratio(numerator: Real, denominator: Real, otherwise: Real = 0.0) -> Array:
    """A quotient, with a stand-in wherever the denominator is not positive."""
    xp = namespace(numerator, denominator)
    defined = denominator > 0
    return xp.where(defined, numerator / xp.where(defined, denominator, 1.0), otherwise)


def remainder(whole: Real, part: Real) -> Array:
    """whole − part, and exactly zero where only rounding is left."""
    left = whole - part
    return namespace(left).where(left > ROUNDING * whole, left, 0.0)


def sum_at(index: Array, weight: Array | None, length: int) -> Array:
    """The total weight at each index below `length`."""
    if namespace(index) is np:
        return np.bincount(index, weight, length).astype(float, copy=False)
    return namespace(index).bincount(index, weight, length=length).astype(float)


def any_at(index: Array, values: Array, length: int) -> Array:
    """For each index below `length` and each column, one of the values at that index, and a gap only if all are."""
    xp = namespace(index, values)
    if xp is not np:
        # A scatter would have all the rows contend for a few places.
        found = xp.where((index == xp.arange(length)[:, None])[..., None] & (values == values), values, -np.inf).max(1)
        return xp.where(xp.isinf(found), np.nan, found)
    some_row = np.zeros(length, np.intp)
    some_row[index] = np.arange(len(index))
    found = values[some_row]
    for at in np.flatnonzero(np.isnan(found).any(axis=1)):
        lacking = np.flatnonzero(np.isnan(found[at]))
        found[at, lacking] = np.fmax.reduce(values[np.ix_(np.flatnonzero(index == at), lacking)], initial=np.nan)
    return found


def stacked(work: Callable[[Any], Sequence[Array]], count: int, like: Array) -> list[Array]:
    """The results of `work` for each index, each stacked. For an array `like` JAX's, the loop is compiled once."""
    if namespace(like) is not np:
        return list(jax.lax.map(work, jnp.arange(count)))
    return [np.stack(parts) for parts in zip(*map(work, range(count)), strict=True)]


def append_zero(values: Array, axis: int = -1) -> Array:
    """Add a last entry of zero, which an index of −1 then selects for whatever drops out."""
    xp = namespace(values)
    shape = list(values.shape)
    shape[axis] = 1
    return xp.concatenate([values, xp.zeros(shape, values.dtype)], axis=axis)


def rounded_up(bounds: Array, like: Array) -> Array:
    """In the precision of some values, such that `values >= bounds` is just what it would be in float64."""
    if like.dtype == bounds.dtype:
        return bounds
    with np.errstate(over="ignore"):
        near = bounds.astype(like.dtype)
    return np.where(near < bounds, np.nextafter(near, np.inf), near)


def evenly_spaced(count: int, length: int) -> Array:
    """`count` indices spread over a length, so that a few draws come from every chain."""
    return np.arange(count) * length // count


def next_power_of_two(length: int) -> int:
    """The length to pad to, so that nearby lengths share one compilation."""
    return 1 << max(length - 1, 0).bit_length()


def pad_rows(values: Array, length: int) -> Array:
    """Lengthen the first axis with zeros."""
    return namespace(values).pad(values, [(0, length - len(values))] + [(0, 0)] * (values.ndim - 1))
