"""What any fitted classifier answers, and the way from its log joint to probabilities."""

from collections.abc import Callable, Hashable, Sequence
from typing import Protocol

import numpy as np

from bayesnb.backend.arrays import Array
from bayesnb.backend.device import Device
from bayesnb.backend.threads import chunks, in_threads
from bayesnb.errors import warn
from bayesnb.families.source import Source

# The name of the class prior among the terms of an explanation.
PRIOR_TERM = "(class prior)"


class Predictor(Protocol):
    @property
    def classes(self) -> tuple[Hashable, ...]: ...

    @property
    def device(self) -> Device: ...

    @property
    def width(self) -> int:
        """Roughly the cells in an encoded row."""

    @property
    def log_shares(self) -> Array:
        """The log probabilities of the classes before any column is seen."""

    @property
    def n_draws(self) -> int:
        """The posterior draws on offer. Raises `UnavailableError` for a point estimate."""

    def log_joint(self, source: Source) -> Callable[[slice], Array]:
        """For a slice of rows, the log scores (row, class) whose softmax is the prediction."""

    def log_joint_draws(self, source: Source, count: int) -> Callable[[slice], Array]:
        """For a slice of rows, the log scores (row, draw, class) under each of `count` posterior draws."""

    def explain(self, source: Source) -> tuple[Sequence[Hashable], Array]:
        """Named terms (row, term, class) that sum to `log_joint`."""


def in_blocks(predictor: Predictor, n_rows: int, scores: Callable[[slice], Array]) -> Array:
    """The result (row, class) of a function of slices, made on every core in bounded further memory."""
    result = np.empty((n_rows, len(predictor.classes)))

    def fill(rows: slice) -> None:
        result[rows] = scores(rows)

    in_threads(fill, chunks(n_rows, predictor.width + len(predictor.classes)))
    return result


def normalise(
    predictor: Predictor, n_rows: int, joint: Callable[[slice], Array], *, log: bool = False
) -> tuple[Array, int]:
    """The softmax of `joint`, and how many rows were impossible under every class and got the class probabilities."""
    impossible = []

    def normalised(rows: slice) -> Array:
        scores = np.asfortranarray(joint(rows))
        peak = scores.max(axis=1, keepdims=True)
        if not np.isfinite(peak).all():
            lost = np.flatnonzero(~np.isfinite(peak))
            scores[lost], peak[lost] = predictor.log_shares, 0
            impossible.append(len(lost))
        scores -= peak
        weights = np.exp(scores)
        total = weights.sum(axis=1, keepdims=True)
        return scores - np.log(total) if log else np.divide(weights, total, out=weights)

    return in_blocks(predictor, n_rows, normalised), sum(impossible)


def probabilities(predictor: Predictor, n_rows: int, joint: Callable[[slice], Array], *, log: bool = False) -> Array:
    """`normalise` for a user, who is told of any impossible rows."""
    result, n_impossible = normalise(predictor, n_rows, joint, log=log)
    if n_impossible:
        warn(
            f"{n_impossible:,} of {n_rows:,} rows have probability zero under every class, so they get the "
            "class probabilities. Unsmoothed estimates do this; method='exact' does not."
        )
    return result
