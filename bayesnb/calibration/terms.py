"""What gets a weight: the terms, and how they are made from the scores of ordinary blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array
from bayesnb.backend.sparse import row_sums
from bayesnb.backend.threads import blocks_within
from bayesnb.conjugate.rules import EXACT
from bayesnb.counting import Membership
from bayesnb.data.schema import Group
from bayesnb.encoding.source import Cells, Column, Reader
from bayesnb.families.base import Family, Likelihood, Removal
from bayesnb.families.multinomial import MultinomialLikelihood
from bayesnb.limits import check_array_size
from bayesnb.scoring.base import Scorer

# Cells in the scores (row, reading, class) that are held at once.
_SCORE_CELLS = 2**19
# A row of words is taken to be as wide as this many columns.
_BAG_WIDTH = 32
# No log density says more than this one, whose square still fits single precision.
_CERTAIN = 1e12


class Reading(NamedTuple):
    """One log likelihood: of a column under a family, or if `whole` of many columns together."""

    family: Family
    key: Any
    whole: bool = False


class Term(NamedTuple):
    """A reading, less the readings of its `parts`, over the row's length to the power `damping`."""

    columns: tuple[Column, ...]
    view: str
    reading: Reading
    parts: tuple[Reading, ...] = ()
    damping: float = 0.0
    # Nats by which the training rows flatter the term at weight 1, because their labels helped to shape it.
    optimism: float = 0.0

    @property
    def name(self) -> Column:
        return self.columns[0] if len(self.columns) == 1 else " × ".join(map(str, self.columns))


@dataclass(frozen=True, eq=False)
class Layout:
    """Terms, with the blocks that they need. Readings are numbered through the blocks in order."""

    terms: tuple[Term, ...]
    groups: tuple[Group, ...]
    whole: tuple[bool, ...]  # (group)
    places: Array  # (term, 3): its reading and its two parts, or −1

    @classmethod
    def of(cls, terms: Sequence[Term]) -> Self:
        readings = [reading for term in terms for reading in (term.reading, *term.parts)]
        groups, whole = [], []
        place: dict[tuple[int, Any], int] = {}
        for family in {id(reading.family): reading.family for reading in readings}.values():
            own = [reading for reading in readings if reading.family is family]
            keys = list(dict.fromkeys(reading.key for reading in own))
            for columns in keys if own[0].whole else family.groups(keys):
                groups.append(Group(family, columns))
                whole.append(own[0].whole)
                for key in [columns] if own[0].whole else columns:
                    place[id(family), key] = len(place)
        places = np.full((len(terms), 3), -1)
        for row, term in zip(places, terms, strict=True):
            row[: 1 + len(term.parts)] = [place[id(part.family), part.key] for part in (term.reading, *term.parts)]
        return cls(tuple(terms), tuple(groups), tuple(whole), places)

    def among(self, terms: Sequence[Term]) -> Self:
        """Some of the terms, on the same blocks."""
        place = {id(term): index for index, term in enumerate(self.terms)}
        return replace(self, terms=tuple(terms), places=self.places[[place[id(term)] for term in terms]])

    @cached_property
    def _starts(self) -> Array:
        """The first reading of each block, and then the number of readings."""
        counts = (1 if whole else len(group.columns) for group, whole in zip(self.groups, self.whole, strict=True))
        return np.cumsum([0, *counts])

    def terms_of_bag(self, block: int) -> Array:
        """The terms that read a block whose columns are weighted as one."""
        return np.flatnonzero(self.places[:, 0] == self._starts[block])

    def chunks(self, rows: slice, n_classes: int) -> list[slice]:
        return blocks_within(rows, (int(self._starts[-1]) + _BAG_WIDTH * sum(self.whole)) * n_classes, _SCORE_CELLS)

    def scored(self, blocks: Sequence[Likelihood], scorers: Sequence[Scorer], cells: Sequence[Cells]) -> Array:
        """The terms (term, class, row) under these scorers."""
        scores = [
            scorer.total(own)[:, None] if whole else scorer.terms(own)
            for scorer, own, whole in zip(scorers, cells, self.whole, strict=True)
        ]
        return self._combine(scores, [length(block, own) for block, own in zip(blocks, cells, strict=True)])

    def left_out(self, blocks: Sequence[Likelihood], readers: Sequence[Reader], removal: Removal) -> Array:
        """The terms (term, class − 1, row) of training rows, each scored without itself, less the first class's."""
        n_rows, n_classes = removal.removed.n_rows, removal.removed.n_classes
        shape = {"terms": len(self.terms), "classes": n_classes - 1, "rows": n_rows}
        check_array_size("The weights' evidence", "Drop columns, merge classes, or use NaiveBayes.", **shape)
        contrasts = np.empty(tuple(shape.values()), np.float32)
        left_out = [block.left_out(read, removal, EXACT) for block, read in zip(blocks, readers, strict=True)]
        for rows in self.chunks(slice(0, n_rows), n_classes) if self.terms else ():
            scores, lengths = [], []
            for block, read, of_rows, whole in zip(blocks, readers, left_out, self.whole, strict=True):
                scores.append(of_rows(rows).sum(axis=1, keepdims=True) if whole else of_rows(rows))
                lengths.append(length(block, read(rows), removal.removed.rows(rows)) if whole else None)
            terms = self._combine(scores, lengths)
            np.subtract(terms[:, 1:], terms[:, :1], out=contrasts[..., rows], casting="same_kind")
        return contrasts

    def _combine(self, scores: Sequence[Array], lengths: Sequence[Array | None]) -> Array:
        # Rows go last, where loops are long.
        readings = np.empty((self._starts[-1], *scores[0].shape[::-2]))
        np.concatenate([score.transpose(1, 2, 0) for score in scores], out=readings)
        terms = readings.clip(-_CERTAIN, _CERTAIN, out=readings)[self.places[:, 0]]
        for index in np.flatnonzero(self.places[:, 1] >= 0):
            joint, (_, stem, axis) = terms[index], self.places[index]
            # Where a cross drops out, its parts must not be taken away.
            joint -= (readings[stem] + readings[axis]) * (joint != 0)
        for block, row_length in enumerate(lengths):
            if row_length is not None:
                for index in self.terms_of_bag(block):
                    terms[index] /= row_length ** self.terms[index].damping
        return terms


def length(block: Likelihood, cells: Cells, removed: Membership | None = None) -> Array | None:
    """How many known words each row has, and at least 1, if the block is one of words."""
    if not isinstance(block, MultinomialLikelihood):
        return None
    return np.maximum(
        row_sums(cells, cells.data if removed is None else cells.data * block.surviving(cells, removed)), 1
    )
