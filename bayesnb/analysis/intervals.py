"""Equal-tailed credible intervals, and how many draws they rest on."""

from collections.abc import Callable
from numbers import Real

import numpy as np

from bayesnb.backend.arrays import Array, namespace
from bayesnb.errors import InputError
from bayesnb.priors.options import check_whole

DEFAULT_PROB = 0.9
# With this many draws, each tail of a 90% interval holds 5% of the posterior, give or take 0.7%.
DEFAULT_DRAWS = 1000
BOUNDS = ("lower", "median", "upper")


def quantile_levels(prob: float) -> Array:
    """The levels of `BOUNDS`."""
    if isinstance(prob, bool) or not isinstance(prob, Real) or not 0 < prob < 1:
        raise InputError(f"prob must lie between 0 and 1, not {prob!r}. For a 90% interval pass prob=0.9.")
    return np.array([(1 - prob) / 2, 0.5, (1 + prob) / 2])


def draw_count(available: int, wanted: int | None, default: int = DEFAULT_DRAWS) -> int:
    if wanted is None:
        return min(default, available)
    check_whole("draws", wanted, 1)
    if wanted > available:
        raise InputError(
            f"draws={wanted!r} is more than the {available:,} that the model has. "
            "Ask for fewer, or fit it with a larger draws=."
        )
    return wanted


def affordable_draws(cells_a_draw: int, most: int, least: int = 100) -> int:
    """Fewer draws for a larger model, so that the answer still comes in about a second."""
    return int(np.clip(2**23 // max(cells_a_draw, 1), min(least, most), most))


def sorted_quantiles(ordered: Array, levels: Array, transform: Callable[[Array], Array] = lambda x: x) -> Array:
    """`np.quantile` of `transform(ordered)` along the last axis, for a rising transform.

    Sorting first is several times quicker than NumPy's selection, and few values need transforming.
    """
    xp, place = namespace(ordered), levels * (ordered.shape[-1] - 1)
    below, above = (transform(ordered[..., side(place).astype(int)].astype(float)) for side in (xp.floor, xp.ceil))
    return below + place % 1 * (above - below)


def bounds_of(draws: Array, prob: float) -> Array:
    """From (draw, ...) to (..., bound)."""
    ordered = np.moveaxis(draws, 0, -1).copy()
    ordered.sort(axis=-1)
    return sorted_quantiles(ordered, quantile_levels(prob))
