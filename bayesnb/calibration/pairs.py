"""Which columns act together: the evidence for each cross, from what the model still gets wrong."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesnb.backend.streams import Stream
from bayesnb.calibration import passes
from bayesnb.calibration.arrays import Floats
from bayesnb.calibration.design import Chunk
from bayesnb.calibration.effects import Grid
from bayesnb.calibration.steps import log_bayes_factor

# The scores come from all rows. Their noise needs only this many for each output.
NOISE_ROWS = 4096


class Factor(NamedTuple):
    """A column, or a cross that may grow by a column, as a few functions of its cell."""

    grid: Grid
    basis: Floats  # (cell, function)


def evidence(
    chunks: Stream[Chunk], factors: Sequence[Factor], n_columns: int, tables: Floats, weight: Floats, variance: float
) -> Floats:
    """The log Bayes factor (factor, column) of crossing each factor with each of the first `n_columns`."""
    starts = np.cumsum([0, *(factor.basis.shape[1] for factor in factors)])
    curvature, squares, sums = chunks.total(partial(_centres, factors=factors, tables=tables, weight=weight))
    curvature = curvature + 1e-12
    score, noise = chunks.total(
        partial(
            _moments,
            factors=factors,
            width=starts[n_columns],
            tables=tables,
            weight=weight,
            means=sums / curvature[:, None],
            dispersion=squares / curvature,
            floors=(squares + 1e-12) / NOISE_ROWS,
        )
    )
    # K outputs have K − 1 degrees of freedom.
    each = log_bayes_factor(score, noise, variance).mean(axis=0) * max(len(score) - 1, 1)
    return np.add.reduceat(np.add.reduceat(each, starts[:-1], axis=0), starts[:n_columns], axis=1)


def _functions(chunk: Chunk, factors: Sequence[Factor]) -> Floats:
    return np.hstack([basis.take(grid.cells(chunk.rows), axis=0) for grid, basis in factors])


def _centres(chunk: Chunk, factors: Sequence[Factor], tables: Floats, weight: Floats) -> list[Floats]:
    """For each output: its curvature, its squared residuals, and the functions' sums by curvature."""
    prob, _ = passes.probabilities(passes.scores(chunk, tables, weight))
    curvature = prob * (1 - prob) * chunk.rows.weight
    return [
        curvature.sum(axis=1),
        (chunk.target - prob) ** 2 @ chunk.rows.weight,
        curvature @ _functions(chunk, factors),
    ]


def _moments(
    chunk: Chunk,
    factors: Sequence[Factor],
    width: int,
    tables: Floats,
    weight: Floats,
    means: Floats,
    dispersion: Floats,
    floors: Floats,
) -> list[Floats]:
    """The score of each product of two functions (output, left, right), and its variance under chance."""
    rows, functions = chunk.rows, _functions(chunk, factors)
    prob, _ = passes.probabilities(passes.scores(chunk, tables, weight))
    score, noise = [], []
    for output, (p, residual) in enumerate(zip(prob, chunk.target - prob, strict=True)):
        # Centred where the model is unsure, a product has little in common with the columns' own effects.
        centred = functions - means[output]
        score.append(centred.T @ (centred[:, :width] * (residual * rows.weight)[:, None]))
        # Squared residuals alone flatter pure cells, and the model's variance alone flatters single outliers.
        spread = (residual**2 + dispersion[output] * p * (1 - p)) / 2
        kept, mass = passes.thin(spread * rows.weight * rows.held, floors[output])
        squares = centred.take(kept, axis=0) ** 2
        noise.append(squares.T @ (squares[:, :width] * mass[:, None]))
    return [np.stack(score), np.stack(noise)]
