"""Everything that is kept of the training rows. Tallies of chunks, batches and partitions all merge alike."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple, Self, cast

import numpy as np

from bayesnb.backend.arrays import PerClass, append_zero
from bayesnb.backend.executor import Executor
from bayesnb.backend.resident import fetched
from bayesnb.conjugate.factor import LostPrecisionError, NegativeCountError, Statistics, settle
from bayesnb.counting import Membership, SoftMembership, effective_scale
from bayesnb.encoding.base import Encoder
from bayesnb.encoding.order import in_order, places
from bayesnb.encoding.source import Cells, Column, Reader, Source
from bayesnb.errors import InputError, listed
from bayesnb.families.base import Family
from bayesnb.limits import check_array_size
from bayesnb.model.crossing import crossed

# The name of the class probabilities among the blocks, the factors and the parameters.
CLASS = "class"
_NEVER_LEARNED = (
    "Some of these rows were never learned: without them {} would be negative. "
    "Pass the values, labels and weights that the rows were learned with."
)


class Block(NamedTuple):
    """Some columns of one family: how they are encoded, and their statistics."""

    family: Family
    encoder: Encoder
    statistics: Statistics

    def merge(self, other: Self) -> Self:
        """A block of the rows of both, whose classes are already aligned."""
        return type(self)(self.family, *self.encoder.merge(self.statistics, other.encoder, other.statistics))

    def without(self, other: Self, n_classes: int) -> Self:
        """A block without the rows of the other, whose classes are already aligned."""
        _, size = self.encoder.merge(self.statistics, other.encoder, other.statistics.scaled(np.zeros(n_classes)))
        encoder, left = self.encoder.merge(self.statistics, other.encoder, other.statistics.scaled(-np.ones(n_classes)))
        try:
            return type(self)(self.family, *encoder.pruned(left.settled(size)))
        except NegativeCountError:
            raise InputError(_NEVER_LEARNED.format(f"the statistics of {listed(encoder.columns, 3)}")) from None
        except LostPrecisionError:
            raise InputError(
                f"These rows hold numbers in {listed(encoder.columns, 3)} so far from the rest that the sums cannot be "
                "undone accurately. Fit again without the rows."
            ) from None


class Encoded(NamedTuple):
    """Some columns of a table, ready to be counted."""

    family: Family
    encoder: Encoder
    read: Reader
    executor: Executor

    def counted(self, membership: Membership | SoftMembership) -> Block:
        statistics = count(partial(self.family.count, self.encoder), self, membership)
        return Block(self.family, self.encoder, statistics)


@dataclass(frozen=True, eq=False)
class Tally:
    classes: tuple[Hashable, ...]
    class_counts: PerClass
    blocks: tuple[Block, ...]
    # The sum of each class's squared weights.
    squares: PerClass
    # Whether the weights are sampling weights, whose scale means nothing.
    is_sampled: bool = False
    by_group: "ByGroup | None" = None

    @classmethod
    def of(cls, encoded: Sequence[Encoded], classes: Sequence[Hashable], membership: Membership) -> Self:
        return cls._of_blocks((columns.counted(membership) for columns in encoded), classes, membership)

    @classmethod
    def of_table(
        cls,
        groups: Iterable[tuple[Family, Sequence[Column]]],
        source: Source,
        classes: Sequence[Hashable],
        membership: Membership,
    ) -> Self:
        blocks = (_counted(family, own, partial(family.encoder, own), source, membership) for family, own in groups)
        return cls._of_blocks(blocks, classes, membership)

    def like(self, source: Source, classes: Sequence[Hashable], membership: Membership) -> Self:
        """The tally of further rows, read as these were."""
        blocks = (_counted(f, encoder.columns, encoder.extended, source, membership) for f, encoder, _ in self.blocks)
        tally = self._of_blocks(blocks, classes, membership)
        if self.by_group is None:
            return tally
        column, own = self.by_group
        return replace(tally, by_group=ByGroup(column, own.like(source, *crossed(column, source, classes, membership))))

    def grouped(self, column: Column, source: Source, membership: Membership) -> Self:
        """With the same rows tallied again for each group, where their families pool."""
        pooling = [(family, encoder.columns) for family, encoder, _ in self.blocks if family.pools]
        own = self.of_table(pooling, source, *crossed(column, source, self.classes, membership))
        return replace(self, by_group=ByGroup(column, own))

    @classmethod
    def _of_blocks(cls, blocks: Iterable[Block], classes: Sequence[Hashable], membership: Membership) -> Self:
        counts = membership.counts()
        return cls(tuple(classes), counts, tuple(blocks), membership.squares(counts), membership.is_sampled)

    @property
    def scale(self) -> PerClass:
        """How many observations a unit of weight stands for, in each class."""
        return effective_scale(self.class_counts, self.squares) if self.is_sampled else np.ones(len(self.classes))

    def effective(self) -> Self:
        """The tally of counts that this one is worth.

        The classes keep their weighted shares, with enough in all that none counts for fewer rows than it has.
        """
        if not self.is_sampled:
            return self
        blocks = (block._replace(statistics=block.statistics.scaled(self.scale)) for block in self.blocks)
        counts = self.class_counts * self.scale.max()
        return type(self)(self.classes, counts, tuple(blocks), counts)

    def for_classes(self, classes: Sequence[Hashable]) -> Self:
        """The same rows, among these classes, which include all of this tally's."""
        if tuple(classes) == self.classes:
            return self
        index = places(classes, self.classes)
        blocks = (block._replace(statistics=block.statistics.for_classes(index)) for block in self.blocks)
        counts, squares = append_zero(self.class_counts)[index], append_zero(self.squares)[index]
        return type(self)(tuple(classes), counts, tuple(blocks), squares, self.is_sampled, self.by_group)

    def merge(self, other: Self) -> Self:
        """The tally of the rows of both, whose blocks must be of the same families and columns."""
        classes = in_order({*self.classes, *other.classes})
        ours, theirs = self.for_classes(classes), other.for_classes(classes)
        blocks = (block.merge(twin) for block, twin in zip(ours.blocks, theirs.blocks, strict=True))
        counts, squares = ours.class_counts + theirs.class_counts, ours.squares + theirs.squares
        by_group = self.by_group and self.by_group.combined(Tally.merge, other)
        return type(self)(tuple(classes), counts, tuple(blocks), squares, self.is_sampled or other.is_sampled, by_group)

    def without(self, other: Self) -> Self:
        """The tally before the other's rows were merged in. A class that loses its last row goes too."""
        classes = in_order({*self.classes, *other.classes})
        ours, theirs = self.for_classes(classes), other.for_classes(classes)
        try:
            counts = settle(ours.class_counts - theirs.class_counts, ours.class_counts)
        except NegativeCountError:
            label = classes[int(np.argmin(ours.class_counts - theirs.class_counts))]
            raise InputError(_NEVER_LEARNED.format(f"the count of class {label!r}")) from None
        if not counts.any():
            raise InputError("A model cannot forget all its rows. Start a new one instead.")
        kept = np.flatnonzero((counts > 0) | (theirs.class_counts == 0))
        blocks = [block.without(twin, len(classes)) for block, twin in zip(ours.blocks, theirs.blocks, strict=True)]
        return type(self)(
            tuple(classes[k] for k in kept),
            counts[kept],
            tuple(block._replace(statistics=block.statistics.for_classes(kept)) for block in blocks),
            np.maximum(ours.squares - theirs.squares, 0)[kept],
            self.is_sampled,
            self.by_group and self.by_group.combined(Tally.without, other),
        )


class ByGroup(NamedTuple):
    column: Column
    # Its classes are the pairs (group, class) that have rows.
    tally: Tally

    @property
    def labels(self) -> list[Hashable]:
        return in_order({group for group, _ in cast(Iterable[tuple[Hashable, Hashable]], self.tally.classes)})

    def combined(self, operation: Callable[[Tally, Tally], Tally], other: Tally) -> Self:
        assert other.by_group is not None
        return self._replace(tally=operation(self.tally, other.by_group.tally))


def _counted(
    family: Family,
    columns: Sequence[Column],
    encode: Callable[[Source], tuple[Encoder, Reader]],
    source: Source,
    membership: Membership,
) -> Block:
    """Text is encoded a piece at a time, since its tokens take several times its room."""
    block, done = None, 0
    while block is None or done < source.n_rows:
        rows = slice(done, done := done + family.rows_at_once(columns, source, block and block.encoder))
        is_whole = rows.start == 0 and done >= source.n_rows
        piece, members = (source, membership) if is_whole else (source.take(rows), membership.rows(rows))
        more = Encoded(family, *encode(piece), piece.executor).counted(members)
        block = more if block is None else block.merge(more)
    return block


def count[S: Statistics](
    of_cells: Callable[[Cells, Membership], S], columns: Encoded, membership: Membership | SoftMembership
) -> S:
    """The statistics of all the rows, from those of chunks."""
    encoder, n_classes, executor = columns.encoder, membership.n_classes, columns.executor.for_raw_numbers()
    check_array_size(
        "The statistics", "Use fewer columns, or merge rare classes.", classes=n_classes, columns=encoder.width
    )

    def of_chunk(rows: slice, n_repeated: int) -> S:
        cells, parts = executor.place(columns.read(rows)), membership.rows(rows).parts()
        if executor.on_device:
            return reduce(_merged, (fetched(of_cells(cells, part.after(n_repeated))) for part in parts))
        return reduce(_merged, (of_cells(cells, part) for part in parts))

    width = encoder.width + n_classes * executor.on_device
    return executor.reduce(of_chunk, _merged, membership.n_rows, width, n_classes * encoder.overhead)


def _merged[S: Statistics](ours: S, theirs: S) -> S:
    return ours.merge(theirs)
