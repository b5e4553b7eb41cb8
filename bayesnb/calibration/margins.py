"""A joint table also holds what its columns do alone. For reading, that part is handed back to the columns."""

import numpy as np

from bayesnb.calibration.arrays import Floats
from bayesnb.calibration.effects import Grid


def margins(grid: Grid, mass: Floats) -> list[Floats]:
    """For each axis, the matrix (its cell, the grid's cell) that gives its part in a table's best additive fit."""
    share = mass / mass.sum()
    cells = np.unravel_index(np.arange(grid.size), grid.shape)
    indicators = [cell[:, None] == np.arange(size) for cell, size in zip(cells, grid.shape, strict=True)]
    centred = np.hstack([own - share @ own for own in indicators])
    fitted = np.linalg.pinv((centred.T * share) @ centred, rtol=1e-9, hermitian=True) @ (centred.T * share)
    parts = np.split(fitted, np.cumsum(grid.shape)[:-1])
    # A cell that no row fell into is given nothing.
    return [
        (part - share @ own @ part) * (share @ own > 0)[:, None] for part, own in zip(parts, indicators, strict=True)
    ]


def without_margins(table: Floats, grid: Grid, matrices: list[Floats]) -> Floats:
    """What is left of a table (..., cell, output)."""
    cells = np.unravel_index(np.arange(grid.size), grid.shape)
    return table - sum((matrix @ table)[..., cell, :] for matrix, cell in zip(matrices, cells, strict=True))
