"""What any fitted classifier answers, and the way from its log joint to probabilities."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

import numpy as np

from bayesnb.backend.arrays import Array, PerClass, PerRow, Scores, ScoresByDraw, Terms, namespace
from bayesnb.backend.deferred import is_of_jax
from bayesnb.backend.device import Device
from bayesnb.backend.kernels import kernel
from bayesnb.encoding.source import Source
from bayesnb.errors import ImpossibleRowsNotice, warn
from bayesnb.families.base import Acquainted

# The name of the class prior among the terms of an explanation.
PRIOR_TERM = "(class prior)"

# It takes a predictor, its rows, and their places among all the rows.
type GroupWork = Callable[[Any, Any, Array | slice], Array]


class Predictor(Protocol):
    @property
    def classes(self) -> tuple[Hashable, ...]: ...

    @property
    def device(self) -> Device: ...

    @property
    def likelihoods(self) -> Sequence[Acquainted]: ...

    @property
    def width(self) -> int:
        """Roughly the cells in an encoded row."""

    @property
    def log_shares(self) -> PerClass:
        """The log probabilities of the classes before any column is seen."""

    @property
    def n_draws(self) -> int:
        """The posterior draws on offer. Raises `UnavailableError` for a point estimate."""

    def for_rows(self, source: Source) -> "Predictor":
        """One whose draws for these rows alone have the same distribution, and may be quicker to make."""

    def by_group(self, source: Source, work: GroupWork) -> Array:
        """The results (row, ...) of work on the rows of each group, under that group's own parameters."""

    def log_joint(self, source: Source) -> Callable[[slice], Scores]:
        """For a slice of rows, the log scores (row, class) whose softmax is the prediction."""

    def log_joint_draws(self, source: Source, count: int) -> Callable[[slice], ScoresByDraw]:
        """For a slice of rows, the log scores (row, draw, class) under each of `count` posterior draws."""

    def explain(self, source: Source) -> tuple[Sequence[Hashable], Terms]:
        """Named terms (row, term, class) that sum to `log_joint`."""


def in_blocks(predictor: Predictor, source: Source, scores: Callable[[slice], Scores]) -> Scores:
    """The result (row, class) of a function of slices, made on every core or device in bounded further memory."""
    n_classes = len(predictor.classes)
    return source.executor.fill((source.n_rows, n_classes), scores, predictor.width + n_classes)


def normalise(
    predictor: Predictor, source: Source, joint: Callable[[slice], Scores], *, log: bool = False
) -> tuple[Scores, int]:
    """The softmax of `joint`, and how many rows were impossible under every class and got the class probabilities."""
    impossible: set[int] = set()

    def normalised(rows: slice) -> Scores:
        scores = joint(rows)
        result, is_lost = _softmax(
            scores if is_of_jax(scores) else np.asfortranarray(scores), predictor.log_shares, log
        )
        if is_lost.any():
            impossible.update((rows.start + np.flatnonzero(is_lost)).tolist())
        return result

    return in_blocks(predictor, source, normalised), len(impossible)


@kernel
def _softmax(scores: Scores, log_shares: PerClass, log: bool) -> tuple[Scores, PerRow]:
    xp, peak = namespace(scores), scores.max(axis=1, keepdims=True)
    is_lost = ~xp.isfinite(peak)
    if xp is not np or is_lost.any():
        scores, peak = xp.where(is_lost, log_shares, scores), xp.where(is_lost, 0, peak)
    scores -= peak
    weights = xp.exp(scores)
    total = weights.sum(axis=1, keepdims=True)
    if log:
        return scores - xp.log(total), is_lost
    weights /= total
    return weights, is_lost


def probabilities(
    predictor: Predictor, source: Source, joint: Callable[[slice], Scores], *, log: bool = False
) -> Scores:
    """`normalise` for a user, who is told of any impossible rows."""
    result, n_impossible = normalise(predictor, source, joint, log=log)
    if n_impossible:
        warn(
            f"{n_impossible:,} of {source.n_rows:,} rows have probability zero under every class, so they get the "
            "class probabilities. Unsmoothed estimates do this; method='exact' does not.",
            ImpossibleRowsNotice,
        )
    return result
