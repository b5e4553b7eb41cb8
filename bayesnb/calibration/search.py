"""One round of the search for crosses and jumps. It reads a fitted model, and the model knows nothing of it."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bayesnb.backend.streams import Stream
from bayesnb.calibration import bases, pairs, passes, steps
from bayesnb.calibration.arrays import Floats
from bayesnb.calibration.design import Design
from bayesnb.calibration.effects import Effect, Grid, step_effect
from bayesnb.calibration.layout import Chunk
from bayesnb.calibration.mode import State
from bayesnb.calibration.prior import GUESSES

# Bounds on cost: the columns and the crosses that may be crossed, the functions of each, and a round's finds.
LEADING, STEMS, COLUMN_WAVES, STEM_FUNCTIONS, FINDS, MAX_ORDER = 256, 6, 3, 12, 8, 4
# The prior variance of a cross that is worth finding, in the prior's unit.
VARIANCE = 0.04


def leading(design: Design, spread: Floats, allowed: Sequence[int]) -> list[Grid]:
    """The allowed columns, the most telling first."""
    grids = {
        design.effects[index].grid.columns: design.effects[index].grid for index in np.argsort(-spread, kind="stable")
    }
    wanted = {(column,) for column in allowed}
    return [grid for columns, grid in grids.items() if columns in wanted][:LEADING]


def crosses(
    chunks: Stream[Chunk], design: Design, state: State, spread: Floats, columns: Sequence[Grid]
) -> list[tuple[int, ...]]:
    """New crosses whose evidence beats the prior odds against them, best first."""
    ranked = (design.effects[index] for index in np.argsort(-spread, kind="stable"))
    stems = [effect for effect in ranked if 1 < len(effect.grid.columns) < MAX_ORDER][:STEMS]
    functions = [bases.factor_basis(grid.axes[0], COLUMN_WAVES).astype(np.float32) for grid in columns]
    functions += [stem.basis[:, :STEM_FUNCTIONS].copy() for stem in stems]
    grids = [*columns, *(stem.grid for stem in stems)]
    factors = [pairs.Factor(design.place_of[grid.columns], own) for grid, own in zip(grids, functions, strict=True)]
    evidence = pairs.evidence(chunks, factors, len(columns), state.tables(design), VARIANCE * state.prior.unit)
    # The odds against grow so fast with a column's rank that any table is expected to have only a few pairs.
    rank = (np.arange(len(columns)) + 1.0) ** 1.5 + 1
    rank /= np.sqrt([design.effects[1 + grid.columns[0]].relevance for grid in columns])
    odds = evidence - state.slack - np.log(np.outer(np.append(rank, np.full(len(stems), len(stems))), rank))
    known = {frozenset(effect.grid.columns) for effect in design.effects}
    found: list[tuple[int, ...]] = []
    for place in np.argsort(-odds, axis=None, kind="stable"):
        left, right = divmod(int(place), len(columns))
        # Each find makes the next more plausible.
        if len(found) == FINDS or odds[left, right] < -np.log1p(len(found)):
            break
        cross = grids[left].columns + columns[right].columns
        if frozenset(cross) not in known:
            known.add(frozenset(cross))
            found.append(cross)
    return found


def jumps(chunks: Stream[Chunk], design: Design, state: State, columns: Sequence[Grid]) -> list[Effect]:
    residual, curvature = chunks.total(partial(passes.by_cell, tables=state.tables(design)))
    sd, variance = np.sqrt(state.prior.variance[state.prior.group]), GUESSES["step"] ** 2 * max(state.prior.unit, 1)
    found = []
    for rank, grid in enumerate(
        grid for grid in columns if grid.axes[0].place is not None and grid.axes[0].n_values > 8
    ):
        own = [index for index, effect in enumerate(design.effects) if effect.grid.columns == grid.columns]
        coefficients = np.concatenate([np.arange(len(sd))[design.coefficients[index]] for index in (0, *own)])
        basis = np.hstack([np.ones((grid.size, 1)), *(design.effects[index].basis for index in own)]) * sd[coefficients]
        cells, delta = design.cells[own[0]], state.delta[coefficients].T / sd[coefficients]
        cut, evidence = steps.best_cut(residual[cells].T, curvature[cells].T, basis, delta, variance)
        if evidence > np.log((rank + 2) / np.sqrt(design.effects[own[0]].relevance)) + state.slack:
            found.append(step_effect(grid, cut))
    return found[:FINDS]
