"""What one chunk adds to a pass over the rows. Each function is pure, and its results add up over chunks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesnb.backend.arrays import namespace, stacked
from bayesnb.backend.kernels import kernel
from bayesnb.backend.sparse import indicators
from bayesnb.calibration.arrays import Floats, Ints
from bayesnb.calibration.design import Panel
from bayesnb.calibration.layout import Chunk, Layout, Tables

# Smaller probabilities would make denormal numbers, which are very slow.
_LEAST_LOG = -30.0


def _operators(chunk: Chunk, tables: Tables) -> tuple[Any, Any]:
    """The matrices by which the rows read `tables.shared` and `tables.own`."""
    picks = None if tables.shared is None else indicators(chunk.cells + tables.starts, tables.n_cells)
    if tables.own is None or chunk.lost is not None:
        return picks, chunk.lost
    place = chunk.cells + tables.starts
    place += tables.n_cells * chunk.label.astype(np.int32)[:, None]
    return picks, indicators(place, len(tables.own))


@kernel
def scores(chunk: Chunk, tables: Tables, operators: tuple[Any, Any] | None = None) -> Floats:
    """(output, row)"""
    picks, holes = operators or _operators(chunk, tables)
    parts = [] if picks is None else [(picks @ tables.shared).T.copy()]
    if holes is not None:
        own = (holes @ tables.own)[None]
        parts.append(own if tables.n_classes == 2 else own * chunk.target(tables.n_classes))
    if len(tables.free):
        parts.append(namespace(chunk.free).einsum("rtk,t->kr", chunk.free, tables.free))
    return sum(parts[1:], parts[0])


def probabilities(score: Floats) -> tuple[Floats, Floats]:
    """(output, row), and the log normaliser (row)."""
    xp, is_binary = namespace(score), len(score) == 1
    peak = xp.maximum(score[0], 0) if is_binary else score.max(axis=0)
    odds = xp.exp(xp.maximum(score - peak, _LEAST_LOG))
    total = odds[0] + xp.exp(xp.maximum(-peak, _LEAST_LOG)) if is_binary else odds.sum(axis=0)
    return odds / total, peak + xp.log(total)


@kernel
def gradient(chunk: Chunk, tables: Tables) -> list[Floats]:
    """The log likelihood; its gradients by the tables' three fields; and by output the sums that `Moments` names."""
    xp, target, (picks, holes) = namespace(chunk.cells), chunk.target(tables.n_classes), _operators(chunk, tables)
    score, mass = scores(chunk, tables, (picks, holes)), chunk.weight
    if chunk.temper is not None:
        score, mass = score * chunk.temper, mass / chunk.temper
    prob, normaliser = probabilities(score)
    residual = (target - prob) * chunk.weight
    return [
        (((target * score).sum(axis=0) - normaliser) * mass).sum(dtype=float),
        xp.zeros(0) if picks is None else picks.T @ residual.T,
        holes.T @ (residual[0] if len(residual) == 1 else (residual * target).sum(axis=0)),
        xp.einsum("rtk,kr->t", chunk.free, residual),
        (xp.stack([xp.ones_like(prob), prob * (1 - prob), score, score**2]) @ mass).astype(float),
    ]


@kernel
def tempered(chunk: Chunk, tables: Tables, drawn: Sequence[Tables]) -> Chunk:
    """With MacKay's factor for the variance of each row's lead beyond 1, within which the normal shape holds."""
    xp, operators = namespace(chunk.cells), _operators(chunk, tables)
    at_mode = scores(chunk, tables, operators)
    lead = xp.ones(1, np.float32)
    if len(at_mode) > 1:
        outputs = xp.arange(len(at_mode))[:, None]
        first = outputs == at_mode.argmax(axis=0)
        lead = first.astype(np.float32) - (outputs == xp.where(first, -np.inf, at_mode).argmax(axis=0))
    variance = sum((lead * (scores(chunk, own, operators) - at_mode)).sum(axis=0) ** 2 for own in drawn) / len(drawn)
    return chunk._replace(temper=(1 + np.pi / 8 * xp.maximum(variance - 1, 0)) ** -0.5)


@kernel
def by_cell(chunk: Chunk, tables: Tables) -> list[Floats]:
    """The residuals and their variance in each cell (cell, output)."""
    prob, _ = probabilities(scores(chunk, tables))
    residual, picks = chunk.target(tables.n_classes) - prob, indicators(chunk.cells + tables.starts, tables.n_cells)
    # By the model's variance alone, one surprising row among sure ones would look like a discovery.
    return [picks.T @ (part * chunk.weight).T for part in (residual, (prob * (1 - prob) + residual**2) / 2)]


def thin(importance: Floats) -> tuple[Ints, Floats]:
    """The rows of importance 1 or more, and a systematic sample of the others, with how many each stands for."""
    xp, n_rows = namespace(importance), len(importance)
    chance = xp.minimum(importance, 1)
    # A compiler must know the sample's size beforehand. Places that stay empty stand for no rows.
    room = round(float(chance.sum())) if xp is np else max(n_rows // 8, min(n_rows, 4096))
    if xp is not np:
        chance /= xp.maximum(chance.sum() / room, 1)
    kept = xp.searchsorted(chance.cumsum(dtype=float), xp.arange(room) + 0.5)
    is_filled, kept = kept < n_rows, xp.minimum(kept, n_rows - 1)
    return kept, is_filled / xp.maximum(chance.take(kept), np.float32(1e-30))


@kernel
def curvature(chunk: Chunk, tables: Tables, layout: Layout, panels: Sequence[Panel], floors: Floats) -> list[Floats]:
    """For each panel, the Gram matrices (output, parameter, parameter) of its δ and then its weights.

    A row with less curvature than an output's floor is sampled. Classes are taken apart, and the factor K / (K − 1)
    makes that exact where they are equally likely.
    """
    xp, (prob, _) = namespace(chunk.cells), probabilities(scores(chunk, tables))
    mass = prob * (1 - prob) * chunk.weight
    rows, copies = thin((mass / floors[:, None]).sum(axis=0))
    chunk, prob, mass = chunk.take(rows), prob.take(rows, axis=1), mass.take(rows, axis=1) * copies
    terms, factor = layout.terms(chunk, left_out=True), len(prob) / max(len(prob) - 1, 1)
    mean = xp.einsum("rtk,kr->rt", terms, prob)

    def grams(output: Any) -> list[Floats]:
        kept, copies = thin(mass[output] / floors[output])
        cells, own = chunk.cells.take(kept, axis=0), terms[kept, :, output]
        if len(prob) > 1:
            own = (own - mean[kept]) / xp.maximum((1 - prob[output, kept, None]) * factor, 1e-7)
        root = xp.sqrt(mass[output, kept] * copies * factor)[:, None]
        features = (xp.hstack([*layout.features(cells, p.effects), own[:, p.terms]]) * root for p in panels)
        return [panel.T @ panel for panel in features]

    return stacked(grams, len(prob), prob)
