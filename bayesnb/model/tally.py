"""Everything that is kept of the training rows. Tallies of chunks, batches and partitions all merge alike."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesnb.backend.arrays import Array, append_zero, ratio
from bayesnb.backend.threads import CACHE_CELLS, core_count, merge_in_threads, row_blocks
from bayesnb.families.base import Block
from bayesnb.families.levels import in_order, places
from bayesnb.families.source import Membership, Reader
from bayesnb.limits import require_room


@dataclass(frozen=True, eq=False)
class Tally:
    classes: tuple[Hashable, ...]
    class_counts: Array
    blocks: tuple[Block, ...]
    # The sum of each class's squared weights, where that is known.
    squares: Array | None = None
    # Whether the weights are sampling weights, whose scale means nothing.
    is_sampled: bool = False

    @classmethod
    def of(cls, started: Sequence[tuple[Block, Reader]], classes: Sequence[Hashable], membership: Membership) -> Self:
        blocks = (replace(block, statistics=count(block, read, membership)) for block, read in started)
        return cls(tuple(classes), membership.counts(), tuple(blocks), membership.squares(), membership.is_sampled)

    @property
    def _squares(self) -> Array:
        return self.class_counts if self.squares is None else self.squares

    @property
    def worth(self) -> Array:
        """How many observations a unit of weight stands for, in each class.

        Under sampling weights a class is worth (Σw)² / Σw² observations, which is Kish's effective sample size.
        """
        return ratio(self.class_counts, self._squares) if self.is_sampled else np.ones(len(self.classes))

    def effective(self) -> Self:
        """The tally of counts that this one is worth.

        The classes keep their weighted shares, with enough in all that none counts for fewer rows than it has.
        """
        if not self.is_sampled:
            return self
        blocks = (replace(block, statistics=block.statistics.scaled(self.worth)) for block in self.blocks)
        return type(self)(self.classes, self.class_counts * self.worth.max(), tuple(blocks))

    def for_classes(self, classes: Sequence[Hashable]) -> Self:
        """The same rows, among these classes, which include all of this tally's."""
        if tuple(classes) == self.classes:
            return self
        index = places(classes, self.classes)
        blocks = (replace(block, statistics=block.statistics.for_classes(index)) for block in self.blocks)
        counts, squares = append_zero(self.class_counts)[index], append_zero(self._squares)[index]
        return type(self)(tuple(classes), counts, tuple(blocks), squares, self.is_sampled)

    def merge(self, other: Self) -> Self:
        """The tally of the rows of both, whose blocks must be of the same families and columns."""
        classes = in_order({*self.classes, *other.classes})
        ours, theirs = self.for_classes(classes), other.for_classes(classes)
        blocks = (block.merge(twin) for block, twin in zip(ours.blocks, theirs.blocks, strict=True))
        counts, squares = ours.class_counts + theirs.class_counts, ours._squares + theirs._squares
        return type(self)(tuple(classes), counts, tuple(blocks), squares, self.is_sampled or other.is_sampled)


def count(block: Block, read: Reader, membership: Membership) -> Any:
    """A block's statistics, from chunks of rows on every core."""
    remedy = "Use fewer columns, or merge rare classes."
    require_room(f"The {block.family.name} statistics", remedy, classes=membership.n_classes, columns=block.width)
    # Each chunk pays for tables of its own, so large tables call for few chunks, though still one for each core.
    n_rows, overhead = len(membership.outcome), membership.n_classes * block.overhead
    share = -(-n_rows // core_count()) * block.width
    chunks = row_blocks(n_rows, block.width, max(5 * CACHE_CELLS // 2, overhead, min(share, 4 * overhead)))
    return merge_in_threads(
        lambda rows: block.tally(read(rows), membership.rows(rows)), chunks, lambda total, part: total.merge(part)
    )
