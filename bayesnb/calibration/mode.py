"""The mode and the scales, by turns: quasi-Newton steps on all rows, then one update of the scales."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesnb.backend.streams import Stream
from bayesnb.calibration import laplace, passes
from bayesnb.calibration.arrays import Floats
from bayesnb.calibration.design import Design
from bayesnb.calibration.laplace import Block
from bayesnb.calibration.layout import Chunk, Tables
from bayesnb.calibration.prior import Prior

# Parameters in one panel, and numbers in all panels' Gram matrices.
PANEL, GRAM_CELLS = 512, 2**25
# For a turn that tunes the scales, and for the last: rows of curvature for each coefficient, the most steps, and
# the share of the loss that a step must promise. It must promise NATS in any case.
TUNING, FINAL, NATS = (4, 4, 1e-4), (16, 12, 1e-6), 0.05
# The curvature of one row in so many costs about a gradient, and spares several.
CURVATURE_STEP = 64
# The weights are exponentials, which a straight line follows only so far.
MAX_LOG_STEP = 1.5
# The posterior mean is looked for, with so many draws, unless the scores' variance is typically less than this.
MEAN_DRAWS, SLIGHT_VARIANCE = 8, 0.25
# The share of the way from the mode to the variational mean, which overshoots.
MEAN_SHARE = 0.4


class State(NamedTuple):
    delta: Floats  # (coefficient, output)
    log_weight: Floats  # (term)
    prior: Prior
    blocks: tuple[Block, ...] = ()
    # The nats that the climb may have left, so that the residuals' evidence for anything is in doubt by as much.
    slack: float = 0.0

    def tables(self, design: Design) -> Tables:
        return design.training_tables(self.delta, np.exp(self.log_weight))


class Moments(NamedTuple):
    """For each output, sums over the rows."""

    rows: Floats
    curvature: Floats
    scores: Floats
    squares: Floats

    @property
    def signal(self) -> float:
        """The variance of the scores."""
        return float(np.mean(self.squares / self.rows - (self.scores / self.rows) ** 2))


class _Point(NamedTuple):
    """The log likelihood at δ and log w, packed in one vector."""

    at: Floats
    fit: float
    gradient: Floats
    moments: Moments


def start(design: Design, earlier: State | None = None) -> State:
    """`earlier` is the fit of the design's first effects."""
    prior = Prior.of(design, earlier.prior if earlier else None)
    delta = np.zeros((len(prior.group), design.n_outputs))
    # Weights that add up to under 1 cannot be overconfident.
    log_weight = prior.centre - np.log1p(np.exp(prior.centre).sum())
    if earlier:
        delta[: len(earlier.delta)], log_weight[: len(earlier.log_weight)] = earlier.delta, earlier.log_weight
    return State(delta, log_weight, prior)


def settle(chunks: Stream[Chunk], design: Design, state: State, turns: int, final: bool = False) -> State:
    """So many turns of tuning. With `final`, then the mode under the last scales, and a finer curvature."""
    prior, point = state.prior, _evaluate(chunks, design, np.append(state.delta, state.log_weight))
    for turn in range(turns + final):
        rows_each, steps, share = TUNING if turn < turns else FINAL
        blocks, signal = _curvature(chunks, design, prior, point, rows_each), point.moments.signal
        point = _climb(chunks, design, prior, blocks, point, steps, share)
        if turn < turns:
            prior = prior.updated(_unpack(design, point.at)[0], laplace.determined(blocks, prior), signal)
    return State(*_unpack(design, point.at), prior, blocks, -point.fit * share)


def mean_of(chunks: Stream[Chunk], design: Design, state: State) -> tuple[Floats, Floats]:
    """Where to centre the normal approximation, as δ and log w: towards where its average gradient is zero.

    If classes nearly separate, the data bound a score on one side alone, and most of the posterior lies past the mode.
    """
    delta, log_weight, prior, blocks, _ = state
    mode, weight = np.append(delta, log_weight), np.exp(log_weight)
    if (
        laplace.determined(blocks, prior).sum()
        < SLIGHT_VARIANCE * _evaluate(chunks, design, mode).moments.curvature.sum()
    ):
        return delta, log_weight
    by_delta, by_weight = laplace.deviations(blocks, MEAN_DRAWS, np.random.default_rng(0))
    drawn = list(map(design.training_tables, delta + by_delta, weight * (1 + by_weight)))
    chunks = chunks.map(partial(passes.tempered, tables=state.tables(design), drawn=drawn))
    point = _evaluate(chunks, design, mode)
    shift = _climb(chunks, design, prior, blocks, point, *FINAL[1:]).at - point.at
    return _unpack(design, point.at + MEAN_SHARE * shift)


def _unpack(design: Design, vector: Floats) -> tuple[Floats, Floats]:
    size = design.coefficients[-1].stop * design.n_outputs
    return vector[:size].reshape(-1, design.n_outputs), vector[size:]


def _evaluate(chunks: Stream[Chunk], design: Design, at: Floats) -> _Point:
    delta, log_weight = _unpack(design, at)
    weight = np.exp(log_weight)
    fit, *by_tables, moments = chunks.total(partial(passes.gradient, tables=design.training_tables(delta, weight)))
    by_delta, by_weight = design.pull_back(*by_tables)
    return _Point(at, float(fit), np.append(by_delta, by_weight * weight), Moments(*moments))


def _posterior(design: Design, prior: Prior, point: _Point) -> tuple[float, Floats]:
    """The log posterior and its gradient."""
    delta, log_weight = _unpack(design, point.at)
    by_delta, by_weight = delta / prior.variance[prior.group, None], prior.weight_pull(log_weight)
    penalty = ((by_delta * delta).sum() + by_weight @ (log_weight - prior.centre)) / 2
    return point.fit - penalty, point.gradient - np.append(by_delta, by_weight)


def _curvature(chunks: Stream[Chunk], design: Design, prior: Prior, point: _Point, rows_each: int) -> tuple[Block, ...]:
    """The normal approximation at a point."""
    delta, log_weight = _unpack(design, point.at)
    weight, panels = np.exp(log_weight), design.panels(min(PANEL, GRAM_CELLS // delta.size))
    sampled = np.maximum(rows_each * max(panels[0].coefficients.stop, PANEL / 2), point.moments.rows / CURVATURE_STEP)
    floors = np.maximum(point.moments.curvature / sampled, 1e-12).astype(np.float32)
    tables = design.training_tables(delta, weight)
    grams = chunks.total(partial(passes.curvature, tables=tables, layout=design.layout, panels=panels, floors=floors))
    return tuple(Block.of(panel, gram, weight, prior) for panel, gram in zip(panels, grams, strict=True))


def _direction(gradient: Floats, history: list[tuple[Floats, Floats]], solve: Callable[[Floats], Floats]) -> Floats:
    """L-BFGS, with the Laplace covariance as its first guess. Without a history it is Newton's step."""
    if not history:
        return solve(gradient)
    step, change = history[-1]
    share = step @ gradient / (step @ change)
    inner = _direction(gradient - share * change, history[:-1], solve)
    return inner + step * (share - change @ inner / (step @ change))


def _climb(
    chunks: Stream[Chunk],
    design: Design,
    prior: Prior,
    blocks: tuple[Block, ...],
    point: _Point,
    steps: int,
    share: float,
) -> _Point:
    """δ follows the weights at each step. That straightens the long valley in which the two trade places."""
    origin, history = point.at, list[tuple[Floats, Floats]]()

    def solve(gradient: Floats) -> Floats:
        return np.append(*laplace.solve(blocks, *_unpack(design, gradient)))

    def evaluated(moved: Floats) -> _Point:
        delta, log_weight = _unpack(design, moved)
        delta = delta + laplace.offset(blocks, np.expm1(log_weight))
        return _evaluate(chunks, design, origin + np.append(delta, log_weight))

    def posterior(moved: Floats, point: _Point) -> tuple[float, Floats]:
        height, gradient = _posterior(design, prior, point)
        by_delta, by_weight = _unpack(design, gradient)
        by_weight += np.exp(_unpack(design, moved)[1]) * laplace.through_offset(blocks, by_delta)
        return height, gradient

    moved, tolerance = np.zeros(len(origin)), max(NATS, -point.fit * share)
    height, gradient = posterior(moved, point)
    for _ in range(steps):
        step = _direction(gradient, history, solve)
        if step @ gradient / 2 < tolerance and history:
            break
        of_weights = _unpack(design, step)[1]
        of_weights /= np.abs(of_weights / MAX_LOG_STEP).max(initial=1)
        while True:
            trial = evaluated(moved + step)
            new_height, new_gradient = posterior(moved + step, trial)
            if new_height >= height:
                break
            # Back to the top of the parabola through what is known.
            slope = step @ gradient
            step *= max(0.1, slope / (2 * (slope + height - new_height)))
            if not step @ gradient > tolerance / 10:
                return point
        if step @ (gradient - new_gradient) > 0:
            history.append((step, gradient - new_gradient))
        moved, point, height, gradient = moved + step, trial, new_height, new_gradient
    return point
