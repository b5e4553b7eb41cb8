"""An effect is all that the model says of one column, or of one cross of columns: readings, and groups of δ."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesnb.backend.arrays import namespace, ratio, sum_at
from bayesnb.backend.streams import Stream
from bayesnb.calibration import bases
from bayesnb.calibration.arrays import Floats, Ints, Rows
from bayesnb.calibration.axes import Axis, coarsen
from bayesnb.calibration.readings import Density, Fixed, Reading, Table, Words

# Pseudo-rows in each cell of a table, at the pooled class shares.
STRENGTH = 2.0
# Kernel widths on an axis of length 1, before they narrow with the rows at the usual rate.
WIDE, FINE = 0.5, 0.07
# Two smoothings of the words, whose weights blend them.
CONCENTRATIONS = (0.1, 1.0)
# Bounds on cost: the waves of a curve, the functions and the cells of a cross, and a monotone curve's ramps.
MAX_WAVES, MAX_PRODUCTS, MAX_CROSS_CELLS, RAMPS = 16, 20, 2048, 8


class Grid(NamedTuple):
    """The cells of some axes together. The grid of no axes has one cell."""

    columns: tuple[int, ...] = ()
    axes: tuple[Axis, ...] = ()
    merges: tuple[Ints, ...] = ()  # for each axis, the cell here of each of the column's own cells

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.share) for axis in self.axes)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def share(self) -> Floats:
        """(cell): its share of the rows, if the axes were independent."""
        return reduce(np.multiply.outer, [axis.share for axis in self.axes], np.ones(1)).ravel()

    @property
    def known(self) -> NDArray[np.bool_]:
        """(cell): whether training saw each of the cell's values."""
        return self.share > 0

    def cells(self, rows: Rows) -> Ints:
        if len(self.columns) == 1 and not self.merges:
            return rows.cells[self.columns[0]]
        xp = namespace(rows.cells)
        cell = xp.zeros(rows.cells.shape[1], np.int32)
        for column, merge, size in zip(self.columns, self.merges, self.shape, strict=True):
            cell *= size
            cell += xp.take(merge, rows.cells[column])
        return cell


class Effect(NamedTuple):
    grid: Grid
    basis: Floats  # (cell, coefficient)
    groups: tuple[tuple[str, int], ...]  # the kind and the size of each run of coefficients
    readings: tuple[tuple[str, Reading], ...]  # with the kind whose weight each is pulled to
    relevance: float = 1.0  # multiplies the prior variance of its δ, and the prior median of its weights

    @property
    def unknown(self) -> NDArray[np.bool_]:
        """(cell): whether it is a new draw of the effect."""
        return ~self.basis.any(axis=1) if "groups" in dict(self.groups) else ~self.grid.known

    @classmethod
    def of(cls, grid: Grid, groups: dict[str, Floats], readings: Sequence[tuple[str, Reading]] = ()) -> "Effect":
        basis = np.hstack([np.zeros((grid.size, 0)), *groups.values()], dtype=np.float32)
        return cls(grid, basis, tuple((kind, part.shape[1]) for kind, part in groups.items()), tuple(readings))


BIAS = Effect.of(Grid(), {"bias": np.ones((1, 1))})


def cross_grid(columns: Sequence[int], axes: Sequence[Axis], n_rows: float) -> Grid:
    """The finest grid that leaves two rows to a cell."""
    max_cells = np.clip(n_rows / 2, 64, MAX_CROSS_CELLS)
    sizes = np.array([axes[column].n_values for column in columns])
    size = max(m for m in range(2, 65) if m == 2 or np.minimum(sizes, m).prod() <= max_cells)
    coarse, merges = zip(*(coarsen(axes[column], size) for column in columns), strict=True)
    return Grid(tuple(columns), coarse, tuple(merge.astype(np.int32) for merge in merges))


def count_cells(stream: Stream[Rows], grids: Sequence[Grid], n_classes: int) -> list[Floats]:
    """The weight (class, cell) in each grid."""

    def count(rows: Rows) -> list[Floats]:
        flat = (sum_at(rows.label * g.size + g.cells(rows), rows.weight, n_classes * g.size) for g in grids)
        return [counts.reshape(n_classes, -1) for counts in flat]

    return stream.total(count)


def count_words(stream: Stream[Rows], n_classes: int) -> list[Floats]:
    """The weight (word, class) in each bag."""
    return stream.total(
        lambda rows: [
            bag.T @ ((rows.label[:, None] == np.arange(n_classes)) * rows.weight[:, None]) for bag in rows.bags
        ]
    )


def _table(grid: Grid, counts: Floats, bandwidth: float) -> Table:
    shares = counts.sum(axis=1) / counts.sum()
    bandwidth *= float(counts.sum()) ** (-1 / (4 + len(grid.axes)))
    counts = counts.reshape(-1, *grid.shape).astype(np.float32)
    for position, axis in enumerate(grid.axes, 1):
        if axis.place is not None:
            place = (axis.place / bandwidth).astype(np.float32)
            kernel = np.eye(len(axis.share), dtype=np.float32)
            kernel[:-2, :-2] = np.exp(-np.minimum((place[:, None] - place) ** 2 / 2, 30))
            counts = np.moveaxis(np.moveaxis(counts, position, -1) @ kernel, -1, position)
    return Table.of(counts.reshape(len(shares), -1) * grid.known, shares, STRENGTH)


def column_effect(grid: Grid, counts: Floats, named: tuple[str, Density] | None) -> Effect:
    """Its reading is the density of a `named` family, or else its own smoothed counts."""
    (axis,) = grid.axes
    widths = {"table": WIDE} | ({"fine table": FINE} if axis.place is not None and axis.n_values > 2 else {})
    groups = bases.column_bases(axis, int(np.clip(np.cbrt(counts.sum()), 4, MAX_WAVES)))
    readings: Sequence[tuple[str, Reading]] = (
        [named] if named else [(kind, _table(grid, counts, width)) for kind, width in widths.items()]
    )
    return Effect.of(grid, groups, readings)


def density_of(stream: Stream[Rows], index: int, grid: Grid, counts: Floats) -> Density:
    def sums(rows: Rows) -> list[Floats]:
        cell = grid.cells(rows)
        return [np.array([np.bincount(cell, own * rows.weight, grid.size) for own in rows.densities[index]])]

    return Density(index, ratio(stream.total(sums)[0], counts.sum(axis=0)))


def monotone_effect(grid: Grid, sign: int) -> Effect:
    """Weights are positive, so weighted ramps are monotone. For two classes."""
    ramps = sign * bases.ramps(grid.axes[0], RAMPS).T.astype(np.float32)
    readings = [(f"ramp {grid.columns[0]}", Fixed(ramp[None])) for ramp in ramps]
    return Effect.of(grid, bases.gap_basis(grid.axes[0]), readings)


def intercept_effect(grid: Grid) -> Effect:
    """Not centred, so that a new group lies around the population's mean and not the rows'. A gap is no group."""
    return Effect.of(grid, {"groups": np.eye(grid.size, dtype=np.float32)[:, np.flatnonzero(grid.known[:-2])]})


def step_effect(grid: Grid, cut: int) -> Effect:
    return Effect.of(grid, {"step": bases.step_basis(grid.axes[0], cut)})


def cross_effect(grid: Grid, counts: Floats) -> Effect:
    factors = [bases.factor_basis(axis, MAX_PRODUCTS) for axis in grid.axes]
    variances = [axis.share @ factor**2 for axis, factor in zip(grid.axes, factors, strict=True)]
    basis = bases.cross_basis(factors, variances, int(np.clip(np.sqrt(counts.sum()) / 2, 8, MAX_PRODUCTS)))
    return Effect.of(grid, {"cross": basis}, [("joint table", _table(grid, counts, FINE))])


def bag_effect(bag: int, counts: Floats, stated: float | None) -> Effect:
    concentrations = CONCENTRATIONS if stated is None else [stated]
    return Effect.of(Grid(), {}, [("words", Words(bag, counts, concentration)) for concentration in concentrations])
