"""From a stream of encoded rows to the posterior."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesnb.backend.streams import Stream
from bayesnb.calibration import effects, mode, passes, search
from bayesnb.calibration.arrays import Floats, Rows
from bayesnb.calibration.axes import Axis
from bayesnb.calibration.design import Design
from bayesnb.calibration.effects import Effect, Grid
from bayesnb.calibration.layout import Chunk
from bayesnb.calibration.mode import State
from bayesnb.calibration.posterior import Posterior, by_effect, part_moments
from bayesnb.calibration.prior import Prior
from bayesnb.calibration.relevance import evidence_alone, evidence_beside, relevance

# Rounds of the search, and turns of tuning: at first, after each round, and at the end.
SEARCHES, FIRST_TURNS, ROUND_TURNS, LAST_TURNS = 3, 4, 2, 3


class Outline(NamedTuple):
    """What the model is to hold. Columns are named by the index of their axis."""

    axes: Sequence[Axis]
    n_classes: int
    # The most crosses to look for, or the crosses themselves.
    pairs: int | Sequence[tuple[int, ...]] = 0
    # +1 or −1.
    monotone: Mapping[int, int] = {}
    # For each of the rows' densities: its family's name, and its column, or None if it is of many.
    densities: Sequence[tuple[str, int | None]] = ()
    # For each bag of words, the concentration if one was stated.
    bags: Sequence[float | None] = ()
    # The column whose levels are groups, each with an intercept and no more.
    pool_by: int | None = None


def fit_posterior(stream: Stream[Rows], outline: Outline) -> Posterior:
    axes, n_classes, pairs, monotone, *_ = outline
    grids = [Grid((column,), (axis,)) for column, axis in enumerate(axes)]
    totals, *counts = effects.count_cells(stream, [Grid(), *grids], n_classes)

    def crossed(crosses: Sequence[tuple[int, ...]]) -> list[Effect]:
        joint = [effects.cross_grid(cross, axes, float(totals.sum())) for cross in crosses]
        return list(map(effects.cross_effect, joint, effects.count_cells(stream, joint, n_classes))) if joint else []

    own = _own_effects(stream, outline, grids, counts, totals)
    room, stated = (pairs, []) if isinstance(pairs, int) else (0, crossed(pairs))
    holds_ones = not stream.total(lambda rows: [(rows.held != 1).sum()])[0]
    design = Design((effects.BIAS, *own, *stated), np.log(totals[:, 0] / totals.sum()), holds_ones)
    chunks = stream.map(partial(design.chunk, left_out=True))

    # A column may matter by itself, or only beside the others, which a first rough fit shows.
    alone = np.array(list(map(evidence_alone, axes, counts)))
    design = _with_relevance(design, relevance(alone, alone), outline.pool_by)
    state = mode.settle(chunks, design, mode.start(design), ROUND_TURNS)
    residual, curvature = chunks.total(partial(passes.by_cell, tables=state.tables(design)))
    beside = [
        evidence_beside(axis, residual[own].T, curvature[own].T)
        for axis, own in zip(axes, design.cells[1:], strict=False)
    ]
    design = _with_relevance(
        design, relevance(alone, np.logaddexp(alone, np.array(beside)) - np.log(2)), outline.pool_by
    )
    state = mode.settle(chunks, design, state._replace(prior=Prior.of(design)), FIRST_TURNS)

    for _ in range(SEARCHES):
        spread = _spread(chunks, design, state)
        columns = search.leading(
            design, spread, [column for column in range(len(axes)) if column not in (*monotone, outline.pool_by)]
        )
        crosses = search.crosses(chunks, design, state, spread, columns)[:room] if room and len(columns) > 1 else []
        found = crossed(crosses) + search.jumps(chunks, design, state, columns)
        if not found:
            break
        room -= len(crosses)
        design = replace(design, effects=(*design.effects, *found))
        chunks = stream.map(partial(design.chunk, left_out=True))
        state = mode.settle(chunks, design, mode.start(design, state), ROUND_TURNS)

    state = mode.settle(chunks, design, state, LAST_TURNS, final=True)
    masses = effects.count_cells(stream, [effect.grid for effect in design.effects], n_classes)
    mean, spread = mode.mean_of(chunks, design, state), _spread(chunks, design, state)
    return Posterior(design, state, mean, spread, tuple(mass.sum(axis=0) for mass in masses))


def _own_effects(
    stream: Stream[Rows], outline: Outline, grids: Sequence[Grid], counts: Sequence[Floats], totals: Floats
) -> list[Effect]:
    """One for each column, in order, and then those of many columns together."""
    named, joint = {}, []
    for index, (family, column) in enumerate(outline.densities):
        if column is None:
            joint.append(Effect.of(Grid(), {}, [(family, effects.density_of(stream, index, Grid(), totals))]))
        else:
            named[column] = family, effects.density_of(stream, index, grids[column], counts[column])
    own = [
        effects.monotone_effect(grid, outline.monotone[column])
        if column in outline.monotone
        else effects.intercept_effect(grid)
        if column == outline.pool_by
        else effects.column_effect(grid, count, named.get(column))
        for column, (grid, count) in enumerate(zip(grids, counts, strict=True))
    ]
    words = effects.count_words(stream, outline.n_classes)
    return own + joint + list(map(effects.bag_effect, range(len(words)), words, outline.bags))


def _with_relevance(design: Design, chances: Floats, pool_by: int | None) -> Design:
    """The columns' effects follow the bias. The user has said that the groups matter."""
    chances = np.where(np.arange(len(chances)) == pool_by, 1.0, chances)
    bias, *others = design.effects
    columns = (effect._replace(relevance=chance) for effect, chance in zip(others, chances, strict=False))
    return replace(design, effects=(bias, *columns, *others[len(chances) :]))


def _spread(chunks: Stream[Chunk], design: Design, state: State) -> Floats:
    parameters = by_effect(design, state.delta.astype(np.float32), np.exp(state.log_weight).astype(np.float32))
    mass, total, squares = chunks.total(partial(part_moments, layout=design.layout, parameters=parameters))
    return (squares / mass - (total / mass) ** 2).mean(axis=1)
