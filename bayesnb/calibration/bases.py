"""Bases (cell, coefficient) under which each group of coefficients is independent Normal with one scale."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from bayesnb.calibration.arrays import Floats, Ints
from bayesnb.calibration.axes import Axis

# Rarer levels are left to the column's table. In a cross, fewer levels and waves take part.
MAX_LEVELS, FACTOR_LEVELS = 128, 12


def column_bases(axis: Axis, rank: int) -> dict[str, Floats]:
    """A column's groups, by kind."""
    if axis.line is None:
        return {"levels": _levels(axis, MAX_LEVELS)}
    groups = {"line": _ordered(axis, axis.line[:, None])}
    if axis.n_values > 2:
        groups["curve"] = _unit_variance(_ordered(axis, _waves(axis, rank)), axis)
    return groups | gap_basis(axis)


def gap_basis(axis: Axis) -> dict[str, Floats]:
    """That a number is missing may say something, if training had such gaps."""
    return {"levels": _indicators(axis, np.array([axis.n_values]))} if axis.share[-2] else {}


def step_basis(axis: Axis, cut: int) -> Floats:
    return _ordered(axis, (np.arange(axis.n_values) > cut)[:, None].astype(float))


def factor_basis(axis: Axis, rank: int) -> Floats:
    """The few functions with which a column enters a cross."""
    if axis.place is None:
        basis = _levels(axis, FACTOR_LEVELS)
    else:
        basis = np.hstack([_ordered(axis, _waves(axis, rank)), *gap_basis(axis).values()])
    return _unit_variance(basis, axis)


def cross_basis(factors: Sequence[Floats], variances: Sequence[Floats], size: int) -> Floats:
    """The products of the factors' functions that vary most."""
    kept = np.argsort(-reduce(np.kron, variances), kind="stable")[:size]
    chosen = np.unravel_index(kept, [len(variance) for variance in variances])
    picked = (factor[:, own] for factor, own in zip(factors, chosen, strict=True))
    return reduce(lambda left, right: (left[:, None] * right).reshape(-1, len(kept)), picked)


def ramps(axis: Axis, count: int) -> Floats:
    """Rising functions, whose sums with positive weights are the monotone curves."""
    count = min(count, axis.n_values - 1)
    return _ordered(axis, np.clip(axis.places[:, None] * count - np.arange(count), 0, 1))


def _waves(axis: Axis, rank: int) -> Floats:
    """The leading principal components of a random walk along the axis."""
    frequency = np.arange(1, min(rank, axis.n_values - 1) + 1)
    return np.cos(np.pi * axis.places[:, None] * frequency) / frequency


def _ordered(axis: Axis, functions: Floats) -> Floats:
    """Centred, so that a gap or an unknown value, which scores zero, gets the average effect."""
    share = axis.share[:-2]
    return np.vstack([functions - share @ functions / share.sum(), np.zeros((2, functions.shape[1]))])


def _indicators(axis: Axis, cells: Ints) -> Floats:
    return ((np.arange(len(axis.share))[:, None] == cells) - axis.share[cells]) * (axis.share > 0)[:, None]


def _levels(axis: Axis, max_levels: int) -> Floats:
    """Exchangeable effects of the commonest levels. Their sum is no effect, so that direction is dropped."""
    seen = np.count_nonzero(axis.share)
    basis = _indicators(axis, np.argsort(-axis.share, kind="stable")[: min(seen, max_levels)])
    if seen > max_levels:
        return basis
    step = np.arange(1, seen)
    helmert = (np.arange(seen)[:, None] < step) - step * (np.arange(seen)[:, None] == step)
    return basis @ (helmert / np.sqrt(step * (step + 1)))


def _unit_variance(basis: Floats, axis: Axis) -> Floats:
    return basis / (np.sqrt((axis.share @ basis**2).sum()) or 1.0)
