"""The densities of documents: the multinomial, and the Dirichlet-multinomial."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesnb.backend.arrays import Array, Scores, Terms
from bayesnb.backend.executor import Executor
from bayesnb.backend.kernels import compiled
from bayesnb.backend.sparse import Entries, Sparse, row_totals
from bayesnb.backend.threads import CHUNK_CELLS, row_blocks
from bayesnb.conjugate.dirichlet import Dirichlet
from bayesnb.conjugate.factor import Parameters
from bayesnb.conjugate.rules import between_counts, log_rising, log_rising_between
from bayesnb.scoring.base import Scorer

# Repeats are looked up for the commonest words and for counts up to this.
_COMMON_WORDS, _TABULATED_COUNTS = 2048, 12


@dataclass(frozen=True)
class Words(Scorer):
    """Σ x · log θ, for a given θ."""

    log_prob: Array  # (word, class)

    def total(self, cells: Sparse) -> Scores:
        return cells @ self.log_prob

    def terms(self, cells: Sparse) -> Terms:
        return self.total(cells)[:, None]

    def entries(self, word: Array, x: Array) -> Array:
        return x[:, None] * self.log_prob[word]

    def length(self, cells: Sparse) -> Scores:
        return np.zeros((cells.shape[0], self.log_prob.shape[1]))


class WordKernel(NamedTuple):
    def at(self, parameters: Parameters) -> Words:
        return Words(parameters["log_prob"].T.copy())


class CompoundWords(Words):
    """The Dirichlet-multinomial: Σ log rising(α, x) − log rising(Σα, Σx).

    Up to a count of 1 a word scores x · log α, so the sum is a plain product, corrected for the words that repeat.
    """

    def __init__(self, belief: Dirichlet) -> None:
        self._alpha, total = belief.concentration, belief.concentration.sum(axis=1)
        self._total = total + (total == 0)
        super().__init__(np.log(self._alpha.T, order="C"))

    @cached_property
    def _repeats(self) -> tuple[Array, Array]:
        """Each word's first row in a table, which is negative for a rare word, and the table's corrections."""
        uses = self._alpha.sum(axis=0)
        common = np.argpartition(-uses, min(_COMMON_WORDS, len(uses) - 1))[:_COMMON_WORDS]
        first = np.full(len(uses), -2 * _TABULATED_COUNTS, np.int32)
        first[common] = np.arange(len(common)) * _TABULATED_COUNTS
        steps = np.log1p(np.arange(_TABULATED_COUNTS)[:, None] / self._alpha.T[common, None])
        return first, steps.cumsum(axis=1).reshape(-1, len(self._total))

    def entries(self, word: Array, x: Array) -> Array:
        return between_counts(log_rising, self._alpha.T[word], x)

    def length(self, cells: Sparse) -> Scores:
        lengths = row_totals(cells)
        whole, place = np.unique(np.floor(lengths), return_inverse=True)
        result = -log_rising(np.broadcast_to(self._total, (len(whole), len(self._total))), whole).take(place, axis=0)
        if (fraction := lengths - whole[place]).any():
            result -= fraction[:, None] * np.log(self._total + whole[:, None]).take(place, axis=0)
        return result

    def on_device(self, cells: Sparse, executor: Executor) -> Scores:
        return compiled(_compound, executor.place(cells), self._alpha.T, self._total)

    def total(self, cells: Sparse) -> Scores:
        total = cells @ self.log_prob
        total += self.length(cells)
        if not len(repeated := np.flatnonzero(cells.data > 1)):
            return total
        x, word = cells.data.take(repeated), cells.indices.take(repeated)
        if len(x) > _COMMON_WORDS:
            (first, table), count = self._repeats, np.minimum(x, _TABULATED_COUNTS).astype(np.int32)
            row = first.take(word) + (count - 1)
            is_tabulated = (row >= 0) & (count == x)
            offsets = np.searchsorted(repeated, cells.indptr).astype(np.int32)
            total += sparse.csr_array((is_tabulated * 1.0, row.clip(min=0), offsets), (len(total), len(table))) @ table
            rest = np.flatnonzero(~is_tabulated)
            repeated, x, word = repeated[rest], x[rest], word[rest]
        for block in row_blocks(len(x), len(self._total), CHUNK_CELLS // 4) if len(x) else ():
            row = np.searchsorted(cells.indptr, repeated[block], side="right") - 1
            starts = np.flatnonzero(np.diff(row, prepend=-1))
            total[row[starts]] += np.add.reduceat(self._correction(word[block], x[block]), starts)
        return total

    def _correction(self, word: Array, x: Array) -> Array:
        """Most words that repeat do so once, which needs no Gamma function."""
        alpha, more = self._alpha.T[word], np.flatnonzero(x > 2)
        result = np.log1p(1 / alpha) * (x - 1)[:, None]
        result[more] = self.entries(word[more], x[more]) - x[more, None] * self.log_prob[word[more]]
        return result


def _compound(cells: Entries, alpha: Array, total: Array) -> Any:
    x = cells.data[:, None]
    return cells.row_sums(log_rising_between(alpha[cells.indices], x)) - log_rising_between(total, cells.row_sums(x))
