"""Everything that is kept of the training rows. Tallies of chunks, batches and partitions all merge alike."""

import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesnb.backend.arrays import Array, append_zero
from bayesnb.backend.threads import CACHE_CELLS, core_count, in_threads, row_blocks
from bayesnb.families.base import Block
from bayesnb.families.levels import in_order
from bayesnb.families.source import Membership, Reader
from bayesnb.limits import require_room


@dataclass(frozen=True, eq=False)
class Tally:
    classes: tuple[Hashable, ...]
    class_counts: Array
    blocks: tuple[Block, ...]

    @classmethod
    def of(cls, started: Sequence[tuple[Block, Reader]], classes: Sequence[Hashable], membership: Membership) -> Self:
        blocks = (replace(block, statistics=count(block, read, membership)) for block, read in started)
        return cls(tuple(classes), membership.counts(), tuple(blocks))

    def for_classes(self, classes: Sequence[Hashable]) -> Self:
        """The same rows, among these classes, which include all of this tally's."""
        if tuple(classes) == self.classes:
            return self
        place = {label: index for index, label in enumerate(self.classes)}
        index = np.array([place.get(label, -1) for label in classes])
        blocks = (replace(block, statistics=block.statistics.for_classes(index)) for block in self.blocks)
        return type(self)(tuple(classes), append_zero(self.class_counts)[index], tuple(blocks))

    def merge(self, other: Self) -> Self:
        """The tally of the rows of both, whose blocks must be of the same families and columns."""
        classes = in_order({*self.classes, *other.classes})
        ours, theirs = self.for_classes(classes), other.for_classes(classes)
        blocks = (block.merge(twin) for block, twin in zip(ours.blocks, theirs.blocks, strict=True))
        return type(self)(tuple(classes), ours.class_counts + theirs.class_counts, tuple(blocks))


def count(block: Block, read: Reader, membership: Membership) -> Any:
    """A block's statistics, from chunks of rows on every core."""
    remedy = "Use fewer columns, or merge rare classes."
    require_room(f"The {block.family.name} statistics", remedy, classes=membership.n_classes, columns=block.width)
    # Each chunk pays for tables of its own, so large tables call for few chunks, though still one for each core.
    n_rows, overhead = len(membership.outcome), membership.n_classes * block.overhead
    share = -(-n_rows // core_count()) * block.width
    chunks = row_blocks(n_rows, block.width, max(5 * CACHE_CELLS // 2, overhead, min(share, 4 * overhead)))
    parts = in_threads(lambda rows: block.tally(read(rows), membership.rows(rows)), chunks)
    return functools.reduce(lambda total, part: total.merge(part), parts)
