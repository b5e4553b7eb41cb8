"""Which columns may act together: a quick screen of every combination, on what the model still gets wrong."""

from collections.abc import Sequence

import numpy as np

from bayesnb.backend.arrays import Array
from bayesnb.calibration.derived import Axis, Grid, Grids, grid_size, read_grids
from bayesnb.calibration.terms import Reading, Term
from bayesnb.calibration.weights import Evidence
from bayesnb.families.source import Source

_SIZES = {2: "pair", 3: "triple"}
CROSSES = Grids(concentration="auto", base="pooled")
MAX_CELLS = 512
JOINT = False
MINUS = True
RIDGE = 1.0


def cross_terms(stem: Grid, axis: Axis) -> list[Term]:
    grid = (*stem, axis)
    columns, view = tuple(axis.column for axis in grid), _SIZES.get(len(grid), "group")
    parts = Reading(CROSSES, stem), Reading(CROSSES, (axis,))
    return [Term(columns, view, Reading(CROSSES, grid), parts)] * MINUS + [
        Term(columns, view, Reading(CROSSES, grid))
    ] * JOINT


def _one_hot(source: Source, grids: Sequence[Grid]) -> tuple[Array, Array]:
    """Indicators (cell, row) of the occupied cells of all the grids, and the first cell of each grid."""
    starts = np.cumsum([0, *map(grid_size, grids)])
    cells = read_grids(source, grids)(slice(0, source.n_rows)) + starts[:-1, None]
    place = np.append(0, np.bincount(cells.ravel(), minlength=starts[-1]).astype(bool).cumsum())
    indicators = np.zeros((place[-1], source.n_rows), np.float32)
    indicators[place[cells], np.arange(source.n_rows)] = 1
    return indicators, place[starts[:-1]]


def promising(
    source: Source, stems: Sequence[Grid], axes: Sequence[Axis], evidence: Evidence, prob: Array, tried: set, count: int
) -> tuple[list[Term], int]:
    """The `count` crosses of a stem and an axis whose cells best predict each other's residuals."""
    left, left_starts = _one_hot(source, stems)
    right, right_starts = _one_hot(source, [(axis,) for axis in axes])
    residuals, variances = (evidence.labels - prob) * evidence.copies, prob * (1 - prob) * evidence.copies
    if len(prob) > 1:
        first = 1 - prob.sum(axis=0)
        residuals = np.vstack([residuals, -residuals.sum(axis=0)])
        variances = np.vstack([variances, first * (1 - first) * evidence.copies])
    excess = np.zeros((len(left), len(right)))
    spread = np.zeros((len(left), len(right)))
    for residual in residuals.astype(np.float32):
        total, squares = ((left * values) @ right.T for values in (residual, residual**2))
        excess += (total**2 - squares) / (squares + RIDGE)
        spread += (squares / (squares + RIDGE)) ** 2

    def by_cross(values: Array) -> Array:
        return np.add.reduceat(np.add.reduceat(values, left_starts, axis=0), right_starts, axis=1)

    score = by_cross(excess) / np.sqrt(by_cross(spread) + 1)
    terms, found = [], 0
    for index in np.argsort(-score, axis=None, kind="stable"):
        stem, axis = stems[index // len(axes)], axes[index % len(axes)]
        columns = frozenset(part.column for part in (*stem, axis))
        if found >= count or score.flat[index] <= 0:
            break
        if len(columns) > len(stem) and columns not in tried and grid_size((*stem, axis)) <= MAX_CELLS:
            tried.add(columns)
            found += 1
            terms += cross_terms(stem, axis)
    return terms, score.size
