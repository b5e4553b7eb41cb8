"""A column's many cells as a few lines that a person reads: its levels, and ranges of its numbers."""

from collections.abc import Hashable
from itertools import pairwise

import numpy as np
import pandas as pd

from bayesnb.analysis.account import Profile
from bayesnb.analysis.names import MISSING
from bayesnb.backend.arrays import Array, log
from bayesnb.families.domain import rounded_up

# An edge is written with as few digits as move it by less than this share of a cell, unless it is this short already.
_SLACK, _SHORT_DIGITS = 0.02, 4


def run_starts(profile: Profile, key: Array) -> Array:
    """The first cell of each line. Each level has its own, and neighbouring ranges of equal `key` share one."""
    is_first = np.diff(key, prepend=np.nan) != 0
    is_first[: len(profile.domain.levels) + 1] = True
    return np.flatnonzero(is_first)


def even_starts(profile: Profile, n_ranges: int) -> Array:
    """Of ranges that hold about equally many training rows. A column that has few keeps them."""
    mass, n_levels = profile.counts.sum(axis=0), len(profile.domain.levels)
    if len(mass) - n_levels <= n_ranges:
        return np.arange(len(mass))
    mass[:n_levels] = 0
    return run_starts(profile, np.minimum((mass.cumsum() - mass / 2) / (mass.sum() or 1) * n_ranges // 1, n_ranges - 1))


def pooled(log_prob: Array, starts: Array) -> Array:
    """The log probabilities (..., line, class) of the lines, from those of the cells."""
    if len(starts) == log_prob.shape[-2]:
        return log_prob
    return log(np.add.reduceat(np.exp(log_prob), starts, axis=-2))


def line_names(profile: Profile, starts: Array) -> list[Hashable]:
    """Levels as they are, and ranges as intervals that hold their lower end."""
    levels, edges = profile.domain.levels, profile.domain.edges
    names: list[Hashable] = [MISSING if level is None else level for level in levels]
    if not len(edges):
        return names
    inner = starts[len(levels) + 1 :] - len(levels)
    if profile.is_dated:
        moments = [*pd.to_datetime(np.ceil(edges[[0, *inner]]), unit="s"), pd.to_datetime(edges[-1] + 1, unit="s")]
        return [*names, *(pd.Interval(*ends, closed="left") for ends in pairwise(moments))]
    # No edge falls, so a number with no more digits than the edge stays on its side.
    room = _SLACK * np.minimum(edges[inner] - edges[inner - 1], edges[inner + 1] - edges[inner])
    cuts = zip(edges[inner].tolist(), rounded_up(edges[inner], room).tolist(), strict=True)
    ends = [-np.inf, *(edge if float(f"{edge:.{_SHORT_DIGITS}g}") == edge else short for edge, short in cuts), np.inf]
    return [*names, *(pd.Interval(*pair, closed="left") for pair in pairwise(ends))]


def in_words(value: Hashable) -> str:
    """A line's name for a reader who does not know the notation of intervals."""
    if not isinstance(value, pd.Interval):
        return f"{value:.6g}" if isinstance(value, float) else str(value)
    if isinstance(value.left, pd.Timestamp):
        return f"{value.left:%Y-%m-%d} to {value.right:%Y-%m-%d}"
    if np.isinf(value.left):
        return "any" if np.isinf(value.right) else f"under {value.right:.10g}"
    return f"{value.left:.10g} or more" if np.isinf(value.right) else f"{value.left:.10g} to <{value.right:.10g}"
