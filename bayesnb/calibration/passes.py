"""What one chunk adds to a pass over the rows. Each function is pure, and its results add up over chunks."""

from collections.abc import Sequence

import numpy as np

from bayesnb.calibration.arrays import Floats, Ints
from bayesnb.calibration.design import Chunk, Design, Panel

# Smaller probabilities would make denormal numbers, which are very slow.
_LEAST_LOG = -30.0


def scores(chunk: Chunk, tables: Floats, weight: Floats) -> Floats:
    """(output, row)"""
    flat = chunk.terms.reshape(len(weight), chunk.target.size)
    total = (weight.astype(flat.dtype) @ flat).reshape(chunk.target.shape)
    total += (chunk.indicators @ tables).T
    return total


def probabilities(score: Floats) -> tuple[Floats, Floats]:
    """(output, row), and the log normaliser (row)."""
    is_binary = len(score) == 1
    peak = np.maximum(score[0], 0) if is_binary else score.max(axis=0)
    odds = np.exp(np.maximum(score - peak, _LEAST_LOG))
    total = odds[0] + np.exp(np.maximum(-peak, _LEAST_LOG)) if is_binary else odds.sum(axis=0)
    return odds / total, peak + np.log(total)


def gradient(chunk: Chunk, tables: Floats, weight: Floats) -> list[Floats]:
    """The log likelihood and its gradients by cell and by weight."""
    score = scores(chunk, tables, weight)
    score *= chunk.temper
    prob, normaliser = probabilities(score)
    residual = (chunk.target - prob) * chunk.rows.weight
    fit = (((chunk.target * score).sum(axis=0) - normaliser) * chunk.rows.weight / chunk.temper).sum(dtype=float)
    by_weight = chunk.terms.reshape(len(weight), residual.size) @ residual.ravel()
    return [np.asarray(fit), chunk.indicators.T @ residual.T, by_weight.astype(float)]


def tempered(chunk: Chunk, tables: Sequence[Floats], weights: Sequence[Floats]) -> Chunk:
    """With MacKay's factor for the variance of each row's lead beyond 1, within which the normal shape holds.

    The first parameters are the mode, and the rest are draws.
    """
    at_mode, rows = scores(chunk, tables[0], weights[0]), np.arange(chunk.target.shape[1])
    leaders = np.argpartition(at_mode, -2, axis=0)[-2:] if len(at_mode) > 1 else None
    variance = np.zeros(len(rows), np.float32)
    for own, weight in zip(tables[1:], weights[1:], strict=True):
        change = scores(chunk, own, weight) - at_mode
        variance += (change[0] if leaders is None else change[leaders[1], rows] - change[leaders[0], rows]) ** 2
    return chunk._replace(temper=(1 + np.pi / 8 * np.maximum(variance / (len(tables) - 1) - 1, 0)) ** -0.5)


def moments(chunk: Chunk, tables: Floats, weight: Floats) -> list[Floats]:
    """The rows' weight, and for each output the sums of the curvature, the score and its square."""
    score, mass = scores(chunk, tables, weight), chunk.rows.weight
    prob, _ = probabilities(score)
    return [
        np.asarray(mass.sum(dtype=float)),
        *((part @ mass).astype(float) for part in (prob * (1 - prob), score, score**2)),
    ]


def by_cell(chunk: Chunk, tables: Floats, weight: Floats) -> list[Floats]:
    """The residuals and their variance in each cell of each effect (cell, output)."""
    prob, _ = probabilities(scores(chunk, tables, weight))
    # By the model's variance alone, one surprising row among sure ones would look like a discovery.
    parts = chunk.target - prob, (prob * (1 - prob) + (chunk.target - prob) ** 2) / 2
    return [chunk.indicators.T @ (part * chunk.rows.weight).T for part in parts]


def thin(curvature: Floats, floor: float) -> tuple[Ints, Floats]:
    """Rows with more curvature than `floor`, and a systematic sample of the others that stands for them all."""
    reached = np.floor(np.minimum(curvature / floor, 1).cumsum(dtype=float) + 0.5)
    kept = np.flatnonzero(np.diff(reached, prepend=0))
    return kept, np.maximum(curvature[kept], np.float32(floor))


def curvature(
    chunk: Chunk, design: Design, panels: Sequence[Panel], tables: Floats, weight: Floats, floors: Floats
) -> list[Floats]:
    """For each panel, the Gram matrices (output, parameter, parameter) of its δ and then its weights.

    Classes are taken apart. The factor K / (K − 1) makes that exact where they are equally likely.
    """
    prob, _ = probabilities(scores(chunk, tables, weight))
    n_outputs = len(prob)
    factor = n_outputs / (n_outputs - 1) if n_outputs > 1 else 1.0
    mean = np.einsum("tkr,kr->tr", chunk.terms, prob) if n_outputs > 1 else None
    widths = [own.stop - own.start + terms.stop - terms.start for _, own, terms in panels]
    grams = [np.empty((n_outputs, width, width), np.float32) for width in widths]
    for output, p in enumerate(prob):
        kept, mass = thin(p * (1 - p) * chunk.rows.weight, floors[output])
        cells, terms = chunk.cells.take(kept, axis=1), chunk.terms[:, output].take(kept, axis=1)
        if mean is not None:
            terms = (terms - mean.take(kept, axis=1)) / ((1 - p[kept]) * factor)
        for gram, panel in zip(grams, panels, strict=True):
            own = zip(design.effects[panel.effects], cells[panel.effects], strict=True)
            features = np.hstack([*(effect.basis.take(cell, axis=0) for effect, cell in own), terms[panel.terms].T])
            features *= np.sqrt(mass * factor)[:, None]
            np.matmul(features.T, features, out=gram[output])
    return grams
