"""The groups that a column names, such as hospitals. In training, rows with a gap there are one more group."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np

from bayesnb.backend.arrays import Array, PerRow, append_zero
from bayesnb.conjugate.dirichlet import Counts
from bayesnb.conjugate.tables import Tables
from bayesnb.counting import Membership, effective_scale
from bayesnb.encoding.levels import Levels
from bayesnb.encoding.order import places
from bayesnb.encoding.source import Column, Source
from bayesnb.errors import InputError
from bayesnb.families.base import KnownLevels, Likelihood
from bayesnb.families.domain import GAP, NO_EDGES, UNSEEN, Domain
from bayesnb.model.crossing import check_number_of_groups, only_column
from bayesnb.model.tally import CLASS, ByGroup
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

    @classmethod
    def of(cls, by_group: ByGroup, classes: tuple[Hashable, ...], likelihoods: Mapping[str, Likelihood]) -> Self:
        """Sampling weights are scaled in each group apart, so that a group of light rows keeps its evidence."""
        (column, tally), labels = by_group, by_group.labels
        check_number_of_groups(column, len(labels))
        index, shape = places(product(labels, classes), tally.classes), (len(labels), len(classes))
        weight, scale = (append_zero(values)[index].reshape(shape) for values in (tally.class_counts, tally.scale))
        counted = {tuple(block.encoder.columns): block.statistics for block in tally.blocks}

        def arranged(likelihood: Likelihood) -> Any:
            own = (
                likelihood.of_groups(counted[tuple(likelihood.encoder.columns)])
                .for_classes(index)
                .scaled(scale.ravel())
            )
            return type(own)(*(field.reshape(*shape, -1) if isinstance(field, np.ndarray) else field for field in own))

        statistics = {name: arranged(one) for name, one in likelihoods.items() if one.family.pools and one.parts}
        of_classes = Counts((weight * scale.max(axis=1, keepdims=True))[:, None], Tables.of([len(classes)]))
        return cls(column, tuple(labels), statistics | {CLASS: of_classes}, weight, scale)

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
        return only_column(self.encoder.read(source), source)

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
