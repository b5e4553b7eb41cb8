"""Generative readings: log likelihoods by class, which can leave the row itself out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from bayesnb.calibration.arrays import Floats, Ints, Rows, as_outputs
from bayesnb.calibration.densities import CERTAIN


class Tabled(ABC):
    """A reading that the row's cell decides. In training the row leaves the count of its class in that cell."""

    scores: Floats  # (output, cell)
    counts: Floats  # (class, cell)
    prior: Floats  # (class): the pseudo-counts of every cell

    @property
    @abstractmethod
    def variances(self) -> Floats:
        """The posterior variance of `scores`."""


class Free(ABC):
    """A reading of more than the row's cell. Results are (output, row)."""

    scores: Floats  # (output, cell): its mean, for those who read the effect

    @abstractmethod
    def score(self, rows: Rows) -> Floats: ...

    @abstractmethod
    def left_out(self, rows: Rows) -> Floats: ...

    @abstractmethod
    def variance(self, rows: Rows) -> Floats:
        """The posterior variance of `score`."""


type Reading = Tabled | Free


@dataclass(frozen=True, eq=False)
class Table(Tabled):
    """Counts by class, perhaps smoothed over neighbouring cells, and shrunk towards the pooled frequencies."""

    counts: Floats
    prior: Floats
    scores: Floats

    @classmethod
    def of(cls, counts: Floats, shares: Floats, strength: float) -> Self:
        prior = strength * shares
        scores = as_outputs(np.log1p(counts / prior[:, None]) - np.log1p(counts.sum(axis=0) / strength))
        return cls(counts.astype(np.float32), prior.astype(np.float32), scores.astype(np.float32))

    @property
    def variances(self) -> Floats:
        return _summed(1 / (self.counts + 1) - 1 / (self.counts.sum(axis=1, keepdims=True) + 1))


class Fixed(Tabled):
    """A known function of the cell for two classes, such as one ramp of a monotone curve. It has counted no row."""

    def __init__(self, scores: Floats) -> None:
        self.scores, self.counts, self.prior = scores, np.zeros((2, scores.shape[1])), np.ones(2)

    @property
    def variances(self) -> Floats:
        return np.zeros(self.scores.shape)


@dataclass(frozen=True, eq=False)
class Density(Free):
    """A log density under one of the families, which the rows carry, already left out where they train."""

    term: int
    scores: Floats

    def score(self, rows: Rows) -> Floats:
        return rows.densities[self.term]

    def left_out(self, rows: Rows) -> Floats:
        return self.score(rows)

    def variance(self, rows: Rows) -> Floats:
        assert rows.doubts is not None
        return rows.doubts[self.term]


@dataclass(frozen=True, eq=False)
class Words(Free):
    """A multinomial, over the root of the row's length. A word that no other row has drops out."""

    bag: int
    counts: Floats  # (word, class)
    concentration: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "scores", as_outputs(np.zeros((self.counts.shape[1], 1))))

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

    def score(self, rows: Rows) -> Floats:
        words, _, length = self._known(rows, np.zeros(len(rows.label)))
        return (words @ self._log_probs).T / _damping(length)

    def entries(self, rows: Rows) -> Floats:
        """Each stored word's part (entry, output) of `score`."""
        words, row, length = self._known(rows, np.zeros(len(rows.label)))
        return self._log_probs[words.indices] * (words.data / _damping(length)[row])[:, None]

    def left_out(self, rows: Rows) -> Floats:
        words, row, length = self._known(rows, rows.held)
        count = self.counts[words.indices, rows.label[row]]
        rest = np.maximum(count - words.data * rows.held[row], 0)
        lost = np.log((rest + self.concentration) / (count + self.concentration))
        shorter = length * np.log1p(-np.minimum(length * rows.held / self._totals[rows.label], 0.5))
        change = np.bincount(row, words.data * lost, len(rows.label)) - shorter
        own = as_outputs((rows.label == np.arange(len(self._totals))[:, None]) * change)
        return (((words @ self._log_probs).T + own) / _damping(length)).clip(-CERTAIN, CERTAIN)

    def variance(self, rows: Rows) -> Floats:
        words, _, length = self._known(rows, np.zeros(len(rows.label)))
        entries = (words.data**2, np.arange(words.nnz), words.indptr)
        by_class = sparse.csr_array(entries, (len(rows.label), words.nnz)) @ (1 / (self.counts[words.indices] + 1))
        return _summed(by_class.T) / _damping(length) ** 2


def _summed(variance: Floats) -> Floats:
    return variance.sum(axis=0, keepdims=True) if len(variance) == 2 else variance


def _damping(length: Floats) -> Floats:
    return np.sqrt(np.maximum(length, 1))
