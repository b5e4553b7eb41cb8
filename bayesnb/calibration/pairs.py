"""Which columns act together: the evidence for each cross, from what the model still gets wrong."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayesnb.backend.arrays import namespace, stacked
from bayesnb.backend.kernels import kernel
from bayesnb.backend.streams import Stream
from bayesnb.calibration import passes
from bayesnb.calibration.arrays import Floats
from bayesnb.calibration.layout import Chunk, Tables
from bayesnb.calibration.steps import log_bayes_factor

# The scores come from all rows. Their noise needs only this many for each output.
NOISE_ROWS = 4096


class Factor(NamedTuple):
    """A column, or a cross that may grow by a column, as a few functions of its cell."""

    place: int  # of its grid
    basis: Floats  # (cell, function)


def evidence(
    chunks: Stream[Chunk], factors: Sequence[Factor], n_columns: int, tables: Tables, variance: float
) -> Floats:
    """The log Bayes factor (factor, column) of crossing each factor with each of the first `n_columns`."""
    starts = np.cumsum([0, *(factor.basis.shape[1] for factor in factors)])
    curvature, squares, sums = chunks.total(partial(_centres, factors=factors, tables=tables))
    curvature = curvature + 1e-12
    score, noise = chunks.total(
        partial(
            _moments,
            factors=factors,
            width=int(starts[n_columns]),
            tables=tables,
            means=sums / curvature[:, None],
            dispersion=squares / curvature,
            floors=(squares + 1e-12) / NOISE_ROWS,
        )
    )
    # K outputs have K − 1 degrees of freedom.
    each = log_bayes_factor(score, noise, variance).mean(axis=0) * max(len(score) - 1, 1)
    return np.add.reduceat(np.add.reduceat(each, starts[:-1], axis=0), starts[:n_columns], axis=1)


def _functions(chunk: Chunk, factors: Sequence[Factor]) -> Floats:
    return namespace(chunk.cells).hstack([basis.take(chunk.cells[:, place], axis=0) for place, basis in factors])


@kernel
def _centres(chunk: Chunk, factors: Sequence[Factor], tables: Tables) -> list[Floats]:
    """For each output: its curvature, its squared residuals, and the functions' sums by curvature."""
    prob, _ = passes.probabilities(passes.scores(chunk, tables))
    curvature, squares = prob * (1 - prob) * chunk.weight, (chunk.target(tables.n_classes) - prob) ** 2
    return [curvature.sum(axis=1), squares @ chunk.weight, curvature @ _functions(chunk, factors)]


@kernel
def _moments(
    chunk: Chunk,
    factors: Sequence[Factor],
    width: int,
    tables: Tables,
    means: Floats,
    dispersion: Floats,
    floors: Floats,
) -> list[Floats]:
    """The score of each product of two functions (output, left, right), and its variance under chance."""
    functions, (prob, _) = _functions(chunk, factors), passes.probabilities(passes.scores(chunk, tables))
    residual = chunk.target(tables.n_classes) - prob
    # Squared residuals alone flatter pure cells, and the model's variance alone flatters single outliers.
    spread = (residual**2 + dispersion[:, None] * prob * (1 - prob)) * (chunk.weight * chunk.held / 2)

    def of_output(output: Any) -> list[Floats]:
        # Centred where the model is unsure, a product has little in common with the columns' own effects.
        centred = functions - means[output]
        kept, copies = passes.thin(spread[output] / floors[output])
        squares = centred.take(kept, axis=0) ** 2
        return [
            centred.T @ (centred[:, :width] * (residual[output] * chunk.weight)[:, None]),
            squares.T @ (squares[:, :width] * (spread[output, kept] * copies)[:, None]),
        ]

    return stacked(of_output, len(prob), prob)
