"""The groups that a column names, such as hospitals. In training, rows with a gap there are one more group."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesnb.backend.arrays import Array, PerRow
from bayesnb.backend.sparse import on_host
from bayesnb.counting import Membership, effective_scale
from bayesnb.encoding.levels import Levels
from bayesnb.encoding.source import Column, Reader, Source
from bayesnb.errors import InputError
from bayesnb.families.base import KnownLevels
from bayesnb.families.domain import GAP, NO_EDGES, UNSEEN, Domain
from bayesnb.limits import MAX_GROUPS
from bayesnb.pooling.variation import NEW

# Groups for each row, above which the column is an identifier.
_MOSTLY_ALONE = 0.9


@dataclass(frozen=True, eq=False)
class Groups:
    column: Column
    labels: tuple[Hashable, ...]
    # By block, and for the classes, with the axes (group, class, ...).
    statistics: dict[str, Any]
    # (group, class): the rows' whole weight, and how many observations a unit of it stands for.
    weight: Array
    scale: Array

    @cached_property
    def sizes(self) -> Array:
        return (self.weight * self.scale).sum(axis=1)

    @property
    def shares(self) -> Array:
        return self.weight.sum(axis=1) / self.weight.sum()

    @cached_property
    def encoder(self) -> Levels:
        return Levels((self.column,), (self.labels,), (0,), counts_gaps=True)

    def of_training_rows(self, source: Source) -> PerRow:
        """Each row's group, or `NEW`."""
        return _only_column(self.encoder.read(source), source)

    def of_rows(self, source: Source) -> PerRow:
        """To predict. A row with a gap may come from anywhere, whatever such rows were like in training."""
        group = self.of_training_rows(source)
        return np.where(group == self.encoder.cell(0, None), NEW, group)

    def effective(self, membership: Membership, group: PerRow) -> tuple[PerRow, PerRow]:
        """The observations that each row's cells stand for, and its label."""
        if not membership.is_sampled:
            return membership.copies, membership.copies
        pair = (group + 1) * membership.n_classes + membership.outcome
        own = membership._replace(outcome=pair, n_classes=(len(self.labels) + 1) * membership.n_classes)
        scale = effective_scale(counts := own.counts(), own.squares(counts)).reshape(-1, membership.n_classes)
        return membership.copies * scale.ravel()[pair], membership.copies * scale.max(axis=1)[group + 1]

    @property
    def domain(self) -> Domain:
        def locate(source: Source) -> PerRow:
            group, coded = self.of_training_rows(source), source.levels([self.column])
            return np.where(group != NEW, group, np.where(coded.codes(slice(0, source.n_rows))[0] == 0, GAP, UNSEEN))

        return Domain(self.column, self.labels, NO_EDGES, locate, self.weight.T)

    def known_levels(self) -> dict[Column, KnownLevels]:
        novelty = min(float((self.sizes < 2).sum() / self.sizes.sum()), 1.0)
        return {self.column: KnownLevels(self.labels, lambda value: self.encoder.cell(0, value) >= 0, novelty)}

    def usual_ranges(self) -> dict[Column, tuple[float, float]]:
        return {}


def crossed(
    column: Column, source: Source, classes: Sequence[Hashable], membership: Membership
) -> tuple[list[tuple[Hashable, Hashable]], Membership]:
    """The pairs (group, class) that have rows, and each row's place among them."""
    encoder, read = Levels.of([column], source, counts_gaps=True)
    pair = _only_column(read, source) * len(classes) + np.asarray(membership.outcome)
    is_seen = np.bincount(pair) > 0
    pairs = [
        (encoder.levels[0][k // len(classes)], classes[k % len(classes)]) for k in np.flatnonzero(is_seen).tolist()
    ]
    check_number_of_groups(column, len({group for group, _ in pairs}))
    return pairs, membership._replace(outcome=(is_seen.cumsum() - 1)[pair], n_classes=len(pairs))


def check_number_of_groups(column: Column, n_groups: int, most: int = MAX_GROUPS) -> None:
    if n_groups > most:
        raise InputError(
            f"pool_by={column!r} names {n_groups:,} groups, and the limit is {most:,}. Pool by a coarser column."
        )


def remarks_on_groups(column: Column, labels: Collection[Hashable], n_rows: float, is_whole: bool) -> list[str]:
    """Raises if these are all the user's rows and there is nothing to pool."""
    if is_whole and len(labels) > max(_MOSTLY_ALONE * n_rows, 1):
        raise InputError(
            f"pool_by={column!r} names {len(labels):,} groups in {n_rows:,.0f} rows, so nearly every row is alone, and "
            "groups cannot be told from noise. Pool by a column that many rows share, such as a site."
        )
    lines = [f"Rows with a gap in {column!r} are learned from, and are predicted as a new group's."] * (None in labels)
    if len(labels) == 1:
        lines.append(f"Column {column!r} names one group, so how far a new one may differ rests on the prior alone.")
    return lines


def _only_column(read: Reader, source: Source) -> PerRow:
    with source.executor.scope():
        return on_host(read(slice(0, source.n_rows)))[:, 0]
