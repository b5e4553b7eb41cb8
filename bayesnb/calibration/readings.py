"""Generative readings: log likelihoods by class, which can leave the row itself out."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy import sparse

from bayesnb.calibration.arrays import Floats, Ints, Rows, as_outputs


class Reading(Protocol):
    """`cell` is each row's cell in the effect that owns the reading. Results are (output, row)."""

    @property
    def scores(self) -> Floats:
        """(output, cell), for those who read the effect."""

    def score(self, rows: Rows, cell: Ints) -> Floats: ...

    def left_out(self, rows: Rows, cell: Ints) -> Floats: ...

    def variance(self, rows: Rows, cell: Ints) -> Floats:
        """The posterior variance of `score`."""
        ...


def _with_own(scores: Floats, label: Ints, change: Floats) -> Floats:
    """Scores (output, row), with each row's own class changed."""
    if len(scores) == 1:
        scores += change * (2 * label - 1).astype(np.float32)
    else:
        scores[label, np.arange(len(label))] += change
    return scores


def _summed(variance: Floats) -> Floats:
    return variance.sum(axis=0, keepdims=True) if len(variance) == 2 else variance


@dataclass(frozen=True, eq=False)
class Table:
    """Counts by class, perhaps smoothed over neighbouring cells, and shrunk towards the pooled frequencies."""

    counts: Floats  # (class, cell); a row adds its weight to its own cell
    prior: Floats  # (class): the pseudo-counts of every cell
    scores: Floats  # (output, cell)

    @classmethod
    def of(cls, counts: Floats, shares: Floats, strength: float) -> Self:
        prior = strength * shares
        scores = as_outputs(np.log1p(counts / prior[:, None]) - np.log1p(counts.sum(axis=0) / strength))
        return cls(counts.astype(np.float32), prior.astype(np.float32), scores.astype(np.float32))

    def score(self, rows: Rows, cell: Ints) -> Floats:
        return self.scores.take(cell, axis=1)

    def left_out(self, rows: Rows, cell: Ints) -> Floats:
        own = rows.label * self.counts.shape[1] + cell
        if (rows.held == 1).all():
            change = self._without_one.take(own)
        else:
            change = _without(rows.held, self.counts.take(own), self.prior.take(rows.label))
        return _with_own(self.score(rows, cell), rows.label, change)

    @cached_property
    def _without_one(self) -> Floats:
        return _without(np.ones(1, np.float32), self.counts, self.prior[:, None])

    def variance(self, rows: Rows, cell: Ints) -> Floats:
        return _summed(1 / (self.counts.take(cell, axis=1) + 1) - self._least_variance)

    @cached_property
    def _least_variance(self) -> Floats:
        return 1 / (self.counts.sum(axis=1, keepdims=True) + 1)


def _without(held: Floats, count: Floats, prior: Floats) -> Floats:
    """How the log of a count changes when a row leaves it."""
    return np.log((np.maximum(count - held, 0) + prior) / (count + prior))


class Fixed(NamedTuple):
    """A known function of the cell, such as one ramp of a monotone curve."""

    scores: Floats  # (output, cell)

    def score(self, rows: Rows, cell: Ints) -> Floats:
        return self.scores.take(cell, axis=1)

    def left_out(self, rows: Rows, cell: Ints) -> Floats:
        return self.score(rows, cell)

    def variance(self, rows: Rows, cell: Ints) -> Floats:
        return np.zeros((len(self.scores), len(cell)))


class Density(NamedTuple):
    """A log density under one of the families, which the rows carry, already left out where they train."""

    term: int
    scores: Floats  # (output, cell): its mean over the training rows

    def score(self, rows: Rows, cell: Ints) -> Floats:
        return rows.densities[self.term]

    def left_out(self, rows: Rows, cell: Ints) -> Floats:
        return self.score(rows, cell)

    def variance(self, rows: Rows, cell: Ints) -> Floats:
        assert rows.doubts is not None
        return rows.doubts[self.term]


@dataclass(frozen=True, eq=False)
class Words:
    """A multinomial, over the root of the row's length. A word that no other row has drops out."""

    bag: int
    counts: Floats  # (word, class)
    concentration: float

    @property
    def scores(self) -> Floats:
        return as_outputs(np.zeros((self.counts.shape[1], 1)))

    @cached_property
    def _uses(self) -> Floats:
        return self.counts.sum(axis=1)

    @cached_property
    def _totals(self) -> Floats:
        return self.counts.sum(axis=0) + self.concentration * max(int(np.count_nonzero(self._uses)), 1)

    @cached_property
    def _log_probs(self) -> Floats:
        """(word, output)"""
        return as_outputs(np.log((self.counts + self.concentration) / self._totals).T).T.copy()

    def _known(self, rows: Rows, held: Floats) -> tuple[sparse.csr_array, Ints, Floats]:
        words = rows.bags[self.bag]
        row = np.repeat(np.arange(words.shape[0]), np.diff(words.indptr))
        known = self._uses[words.indices] > held[row] * words.data * (1 + 1e-6)
        words = sparse.csr_array((words.data * known, words.indices, words.indptr), words.shape)
        return words, row, words.sum(axis=1)

    def score(self, rows: Rows, cell: Ints) -> Floats:
        words, _, length = self._known(rows, np.zeros(len(cell)))
        return (words @ self._log_probs).T / _damping(length)

    def entries(self, rows: Rows) -> Floats:
        """Each stored word's part (entry, output) of `score`."""
        words, row, length = self._known(rows, np.zeros(len(rows.label)))
        return self._log_probs[words.indices] * (words.data / _damping(length)[row])[:, None]

    def left_out(self, rows: Rows, cell: Ints) -> Floats:
        words, row, length = self._known(rows, rows.held)
        count = self.counts[words.indices, rows.label[row]]
        rest = np.maximum(count - words.data * rows.held[row], 0)
        lost = np.log((rest + self.concentration) / (count + self.concentration))
        shorter = length * np.log1p(-np.minimum(length * rows.held / self._totals[rows.label], 0.5))
        change = np.bincount(row, words.data * lost, len(cell)) - shorter
        return _with_own((words @ self._log_probs).T, rows.label, change) / _damping(length)

    def variance(self, rows: Rows, cell: Ints) -> Floats:
        words, _, length = self._known(rows, np.zeros(len(cell)))
        entries = (words.data**2, np.arange(words.nnz), words.indptr)
        by_class = sparse.csr_array(entries, (len(cell), words.nnz)) @ (1 / (self.counts[words.indices] + 1))
        return _summed(by_class.T) / _damping(length) ** 2


def _damping(length: Floats) -> Floats:
    return np.sqrt(np.maximum(length, 1))
