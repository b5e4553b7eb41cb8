"""The model and its rows as a few plain arrays, which is all that a pass sees, in NumPy or on a device."""

from typing import Any, NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import namespace
from bayesnb.calibration.arrays import Floats, Ints, n_outputs


class Chunk(NamedTuple):
    """A reading is *tabled* if a row's cell and label decide it. The others, such as that of words, are *free*."""

    cells: Ints  # (row, grid)
    free: Floats  # (row, free reading, output)
    label: Ints
    weight: Floats
    held: Floats
    # (row, tabled reading): what its own class loses when a row is left out, unless each row holds 1.
    lost: Floats | None = None
    # (row): multiplies the scores, to stand for an average over their doubt.
    temper: Floats | None = None

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.cells, self.free, self.lost, self.temper) if part is not None)

    def take(self, rows: Ints) -> Self:
        parts: list[Any] = [None if part is None else part.take(rows, axis=0) for part in self]
        return type(self)(*parts)

    def target(self, n_classes: int) -> Floats:
        """(output, row), one-hot."""
        outputs = np.arange(n_classes - n_outputs(n_classes), n_classes, dtype=self.label.dtype)
        return (self.label == outputs[:, None]).astype(np.float32)


class Tables(NamedTuple):
    """δ and the weights, folded into what each cell adds to the scores. So a row costs one lookup in each grid."""

    starts: Ints  # (grid): its first cell
    n_cells: int
    n_classes: int
    # (cell, output). With two classes `own` may hold this too, which spares a lookup.
    shared: Floats | None
    # What a training row's own class gains: (label and cell), or else the weights of `Chunk.lost`.
    own: Floats | None
    free: Floats  # (free reading): its weight


class Layout(NamedTuple):
    """For the passes that need ℓ and φ written out. An entry is one cell of one tabled reading."""

    bases: tuple[Floats, ...]  # of each effect (cell, coefficient)
    grids: tuple[int, ...]  # of each effect
    grid: Ints  # (tabled reading)
    first: Ints  # (tabled reading): its first entry
    scores: Floats  # (entry, output)
    counts: Floats  # (entry, class)
    prior: Floats  # (class, tabled reading)
    order: Ints  # (term): its place among the tabled readings and then the free ones

    def lost(self, chunk: Chunk) -> Floats:
        """(row, tabled reading)"""
        n_classes = self.counts.shape[1]
        counts = self.counts.take(self._entries(chunk) * n_classes + chunk.label[:, None])
        prior = self.prior.take(chunk.label, axis=0)
        return lost_to(chunk.held[:, None], counts, prior, chunk.label[:, None], n_classes)

    def terms(self, chunk: Chunk, *, left_out: bool) -> Floats:
        """ℓ (row, term, output)"""
        terms, n_classes = self.scores.take(self._entries(chunk), axis=0), self.counts.shape[1]
        if left_out:
            terms += self.lost(chunk)[..., None] * (1 if n_classes == 2 else chunk.target(n_classes).T[:, None])
        if not chunk.free.shape[1]:
            return terms
        return namespace(terms).concatenate([terms, chunk.free], axis=1).take(self.order, axis=1)

    def features(self, cells: Ints, effects: slice = slice(None)) -> list[Floats]:
        """φ (row, coefficient) of each of these effects."""
        own = zip(self.bases[effects], self.grids[effects], strict=True)
        return [basis.take(cells[:, grid], axis=0) for basis, grid in own]

    def _entries(self, chunk: Chunk) -> Ints:
        return chunk.cells.take(self.grid, axis=1) + self.first


def lost_to(held: Floats, count: Floats, prior: Floats, label: Ints, n_classes: int) -> Floats:
    """How a row changes its own class's output by leaving a count. Of two classes the first counts against."""
    xp = namespace(count, label)
    change = xp.log((xp.maximum(count - held, 0) + prior) / (count + prior))
    return xp.where(label == 0, -change, change) if n_classes == 2 else change
