"""The densities of documents: the multinomial, and the Dirichlet-multinomial."""

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from bayesnb.backend.arrays import Array, Scores, Terms
from bayesnb.backend.sparse import Sparse
from bayesnb.backend.threads import CHUNK_CELLS, row_blocks
from bayesnb.conjugate.dirichlet import Dirichlet
from bayesnb.conjugate.factor import Parameters
from bayesnb.conjugate.rules import log_rising
from bayesnb.scoring.base import Scorer

# Rising factorials are tabulated up to this count, within this many cells.
_TABULATED_COUNTS, _TABULATED_CELLS = 8, 2**23
# One thread builds the table while the others wait for it.
_TABULATING = threading.Lock()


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
    """The Dirichlet-multinomial: Σ log rising(α, x) − log rising(Σα, Σx)."""

    def __init__(self, belief: Dirichlet) -> None:
        self._total, self._alpha = belief.concentration.sum(axis=1), belief.concentration.T.copy()
        super().__init__(np.log(self._alpha))

    @cached_property
    def _tabulated(self) -> Array:
        """log rising(α, count), as (count − 1, word, class)."""
        table = np.empty((min(_TABULATED_COUNTS, _TABULATED_CELLS // self._alpha.size), *self._alpha.shape))
        table[0] = self.log_prob
        for count in range(1, len(table)):
            np.log(np.add(self._alpha, count, out=table[count]), out=table[count])
            table[count] += table[count - 1]
        return table

    @cached_property
    def _log_gamma(self) -> Array:
        return gammaln(self._alpha)

    def entries(self, word: Array, x: Array) -> Array:
        if (x != np.floor(x.clip(max=2**31))).any():
            return gammaln(self._alpha[word] + x[:, None]) - self._log_gamma[word]
        # The same whole count of the same word comes again and again, so each pair is worked out once.
        pairs, place = np.unique(x.astype(np.int64) * len(self._alpha) + word, return_inverse=True)
        count, word = np.divmod(pairs, len(self._alpha))
        return log_rising(self._alpha[word], count).take(place, axis=0)

    def length(self, cells: Sparse) -> Scores:
        lengths, place = np.unique(cells.sum(axis=1), return_inverse=True)
        total = np.broadcast_to(self._total + (self._total == 0), (len(lengths), len(self._total)))
        return -log_rising(total, lengths)[place]

    def total(self, cells: Sparse) -> Scores:
        # Small whole counts are looked up by a sparse product. Only the rest need a Gamma function.
        x, n_words = cells.data, cells.shape[1]
        is_worthwhile = cells.nnz > n_words and 0 < 2 * self._alpha.size <= _TABULATED_CELLS
        with _TABULATING:
            table = self._tabulated if is_worthwhile else self.log_prob[None]
        place = np.clip(x, 1, len(table), out=np.empty_like(cells.indices), casting="unsafe")
        is_tabulated = place == x
        place -= 1
        place *= n_words
        place += cells.indices
        shape = (cells.shape[0], len(table) * n_words)
        chosen = sparse.csr_array((is_tabulated.astype(float), place, cells.indptr), shape)
        total = chosen @ table.reshape(shape[1], len(self._total)) + self.length(cells)
        rest = np.flatnonzero(~is_tabulated)
        for block in row_blocks(len(rest), len(self._total), CHUNK_CELLS // 2) if len(rest) else ():
            entry = rest[block]
            row = np.searchsorted(cells.indptr, entry, side="right") - 1
            first = np.flatnonzero(np.diff(row, prepend=-1))
            total[row[first]] += np.add.reduceat(self.entries(cells.indices[entry], x[entry]), first)
        return total
