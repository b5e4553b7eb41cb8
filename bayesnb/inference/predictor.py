"""What any fitted classifier answers, and the way from its log joint to probabilities."""

from collections.abc import Callable, Hashable, Sequence
from typing import Protocol

import numpy as np

from bayesnb.backend.arrays import PerClass, Scores, ScoresByDraw, Terms
from bayesnb.backend.device import Device
from bayesnb.backend.executor import ON_HOST
from bayesnb.encoding.source import Source
from bayesnb.errors import ImpossibleRowsNotice, warn
from bayesnb.families.base import Acquainted

# The name of the class prior among the terms of an explanation.
PRIOR_TERM = "(class prior)"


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

    def log_joint(self, source: Source) -> Callable[[slice], Scores]:
        """For a slice of rows, the log scores (row, class) whose softmax is the prediction."""

    def log_joint_draws(self, source: Source, count: int) -> Callable[[slice], ScoresByDraw]:
        """For a slice of rows, the log scores (row, draw, class) under each of `count` posterior draws."""

    def explain(self, source: Source) -> tuple[Sequence[Hashable], Terms]:
        """Named terms (row, term, class) that sum to `log_joint`."""


def in_blocks(predictor: Predictor, n_rows: int, scores: Callable[[slice], Scores]) -> Scores:
    """The result (row, class) of a function of slices, made on every core in bounded further memory."""
    return ON_HOST.fill(np.empty((n_rows, len(predictor.classes))), scores, predictor.width + len(predictor.classes))


def normalise(
    predictor: Predictor, n_rows: int, joint: Callable[[slice], Scores], *, log: bool = False
) -> tuple[Scores, int]:
    """The softmax of `joint`, and how many rows were impossible under every class and got the class probabilities."""
    impossible = []

    def normalised(rows: slice) -> Scores:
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


def probabilities(predictor: Predictor, n_rows: int, joint: Callable[[slice], Scores], *, log: bool = False) -> Scores:
    """`normalise` for a user, who is told of any impossible rows."""
    result, n_impossible = normalise(predictor, n_rows, joint, log=log)
    if n_impossible:
        warn(
            f"{n_impossible:,} of {n_rows:,} rows have probability zero under every class, so they get the "
            "class probabilities. Unsmoothed estimates do this; method='exact' does not.",
            ImpossibleRowsNotice,
        )
    return result
