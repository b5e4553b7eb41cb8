"""An axis sorts a column's values into cells, without a look at the labels."""

from typing import Any, NamedTuple

import numpy as np

from bayesnb.backend.arrays import namespace, rounded_up
from bayesnb.backend.deferred import is_of_jax, jnp
from bayesnb.backend.kernels import kernel
from bayesnb.backend.resident import fetched
from bayesnb.calibration.arrays import Floats, Ints

# A number is known to one part in this many, as in histogram boosting. With the two other cells that is a byte.
MAX_CELLS = 254
# The distinct numbers that a sketch holds before it merges neighbours.
_SKETCHED = 32 * MAX_CELLS
# Stands for a level that training never saw.
UNSEEN = -np.inf


class Sketch(NamedTuple):
    """A column's sorted distinct values with the weight of each, in bounded room. Sketches add up."""

    values: Floats
    mass: Floats
    gap_mass: float
    is_ordered: bool

    @classmethod
    def of(cls, x: Floats, weight: Floats, is_ordered: bool, gap_mass: float = 0.0) -> "Sketch":
        if is_of_jax(x):
            x, weight = fetched(
                _condensed(x, weight) if is_ordered else _by_level(x, weight, int(jnp.nan_to_num(x).max()))
            )
        is_value = np.isfinite(x)
        values, place = np.unique(x[is_kept := is_value & (weight > 0)], return_inverse=True)
        mass = np.bincount(place, weight[is_kept], len(values))
        if is_ordered and len(values) > _SKETCHED:
            rank = (_unit(mass.cumsum() - mass / 2) + _unit(np.arange(len(values), dtype=float))) / 2
            starts = np.flatnonzero(np.diff(np.round(rank * (_SKETCHED - 1)), prepend=-1))
            # The extremes stay, since they tell what is usual and whether there is a logarithm.
            kept = np.append(0, (starts[1:-1] + starts[2:] - 1) // 2)
            values, mass = np.append(values[kept], values[-1]), np.add.reduceat(mass, starts)
        return cls(values, mass, gap_mass + float(weight[~is_value].sum()), is_ordered)

    def __add__(self, other: "Sketch") -> "Sketch":  # type: ignore[override]
        values, mass = np.append(self.values, other.values), np.append(self.mass, other.mass)
        return self.of(values, mass, self.is_ordered, self.gap_mass + other.gap_mass)

    @property
    def varies(self) -> bool:
        return len(self.values) + (self.gap_mass > 0) > 1


@kernel
def _condensed(x: Floats, weight: Floats) -> tuple[Any, Any]:
    """Some of the sorted values, the extremes among them, each with the weight since the one before. Gaps sort last."""
    order, n_values = jnp.argsort(x), (x == x).sum()
    last = jnp.linspace(0, 1, min(len(x), _SKETCHED)) * jnp.maximum(n_values - 1, 0)
    last = jnp.append(jnp.round(last).astype(int), len(x) - 1)
    ends = jnp.searchsorted(x[order], x[order][last], "right") - 1
    return x[order][last], jnp.diff(weight[order].cumsum()[ends], prepend=0)


@kernel
def _by_level(x: Floats, weight: Floats, highest: int) -> tuple[Any, Any]:
    level = jnp.where(jnp.isfinite(x), x, highest + 1).astype(int)
    return jnp.append(jnp.arange(highest + 1.0), np.nan), jnp.bincount(level, weight, length=highest + 2)


class Axis(NamedTuple):
    """The cells of the values, then one for gaps, then one for what training never saw."""

    share: Floats  # (cell): its share of the rows
    edges: Floats | None = None  # between the cells of a number; a level's code is its cell
    place: Floats | None = None  # (value cell) in [0, 1], where the cells have an order
    line: Floats | None = None  # (value cell): the standardised number, on its straightest scale
    centre: Floats | None = None  # (value cell): the mean number, in the column's own units
    span: Floats | None = None  # the least and the greatest number

    @property
    def n_values(self) -> int:
        return len(self.share) - 2

    @property
    def places(self) -> Floats:
        """`place`, for callers that need an order."""
        if self.place is None:
            raise ValueError("These levels have no order.")
        return self.place

    def cells(self, x: Floats) -> Ints:
        """From numbers, or the codes of levels. A gap is NaN."""
        return _cells(x, None if self.edges is None else -rounded_up(-self.edges, x), self.n_values)


@kernel
def _cells(x: Floats, edges: Floats | None, n_values: int) -> Ints:
    xp = namespace(x)
    cell = xp.minimum(x, n_values + 1) if edges is None else xp.searchsorted(edges, x)
    return xp.where(x != x, n_values, xp.where(x == UNSEEN, n_values + 1, cell)).astype(np.int32)


def axis_of(sketch: Sketch, n_levels: int) -> Axis:
    values, mass, gap_mass, is_ordered = sketch
    if is_ordered:
        return number_axis(values, mass, gap_mass)
    return level_axis(np.bincount(values.astype(int), mass, n_levels), gap_mass)


def level_axis(mass: Floats, gap_mass: float) -> Axis:
    return Axis(np.append(mass, [gap_mass, 0]) / (mass.sum() + gap_mass))


def number_axis(values: Floats, mass: Floats, gap_mass: float) -> Axis:
    """From the sorted distinct values of a number, or the codes of ordered levels, and the weight of each."""
    line = _straightest(values, mass)
    # By rank alone a spike would take most cells, and by value alone an outlier would.
    rank = mass.cumsum() - mass / 2
    place = (_unit(rank) + _unit(np.arange(len(values), dtype=float)) + _unit(line)) / 3
    cell = np.arange(len(values)) if len(values) <= MAX_CELLS else np.round(place * (MAX_CELLS - 1))
    starts = np.flatnonzero(np.diff(cell, prepend=-1))
    held, lowest = np.add.reduceat(mass, starts), values[starts].repeat(np.diff(starts, append=len(values)))
    place, line, above = (np.add.reduceat(mass * x, starts) / held for x in (place, line, values - lowest))
    edges = values[starts[1:] - 1] / 2 + values[starts[1:]] / 2
    return Axis(level_axis(held, gap_mass).share, edges, place, line, values[starts] + above, values[[0, -1]])


def coarsen(axis: Axis, size: int) -> tuple[Axis, Ints]:
    """The axis with at most `size` values, and the new cell of each old one."""
    mass = axis.share[:-2]
    if axis.place is None:
        merged = np.minimum(np.argsort(np.argsort(-mass, kind="stable")), size - 1)
    elif axis.n_values <= size:
        merged = np.arange(axis.n_values)
    else:
        merged = np.unique(np.minimum(axis.place * size, size - 1).astype(int), return_inverse=True)[1]
    held = np.bincount(merged, mass)
    coarse = level_axis(held, axis.share[-2])
    if axis.place is not None:
        coarse = coarse._replace(place=np.bincount(merged, mass * axis.place) / held)
    return coarse, np.append(merged, [len(held), len(held) + 1])


def _unit(x: Floats) -> Floats:
    return (x - x[0]) / (x[-1] - x[0] or 1.0)


def _standard(x: Floats, share: Floats) -> Floats:
    centred = x - share @ x
    return centred / (np.sqrt(share @ centred**2) or 1.0)


def _straightest(values: Floats, mass: Floats) -> Floats:
    """The number or its logarithm, whichever is less skewed, with wild values held within fences."""
    share = mass / mass.sum()
    scales = [values]
    if values[0] >= 0 and len(values) > 2:
        scales.append(np.log(values + (0 if values[0] else values[1])))
    # Quantiles of the distinct values, which a spike cannot collapse.
    low, high = len(values) // 20, -1 - len(values) // 20
    fenced = (x.clip(2 * x[low] - x[high], 2 * x[high] - x[low]) for x in scales)
    return min((_standard(_unit(x), share) for x in fenced), key=lambda z: abs(share @ (z * z * z)))
