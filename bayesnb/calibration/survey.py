"""A first look at the sample's columns, without the labels: their values, and which repeat another."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bayesnb.backend.arrays import Array
from bayesnb.data.matrices import SparseTable
from bayesnb.data.schema import Group, Schema
from bayesnb.data.table import Table, as_levels
from bayesnb.encoding.source import Column
from bayesnb.families.base import Family

# In judging whether a document could recur by chance, a word is taken as this many letters and nats.
_WORD_LETTERS, _WORD_NATS = 5, 2.0


class Profile(NamedTuple):
    """A column's distinct values, and each row's place among them. The gap's place is the last."""

    column: Column
    family: Family
    values: Any  # sorted, if they are numbers
    place: Array
    mass: Array

    @property
    def has_gaps(self) -> bool:
        return bool(self.mass[-1])

    def pattern(self) -> tuple[bool, bool, bytes]:
        """What a copy of the column shares with it, even in other units or under other level names."""
        order = self.place if self.family.numeric else pd.factorize(self.place)[0]
        return self.family.numeric, self.has_gaps, order.tobytes()


class Survey(NamedTuple):
    profiles: list[Profile]
    # Texts, counts and sparse matrices, whose columns are weighted as one.
    bags: list[Group]
    # The columns that only repeat another, with that other.
    copies: dict[Column, Column]
    # The log probability of each row's values, were the columns independent.
    log_chance: Array

    @classmethod
    def of(cls, table: Table, schema: Schema) -> Self:
        profiles, bags, copies, log_chance = [], [], {}, np.zeros(table.n_rows)
        originals: dict[Any, Column] = {}
        for group in schema.groups:
            if group.family.bag_of_words or isinstance(table, SparseTable):
                bags.append(group)
                log_chance -= _WORD_NATS * _word_counts(table, *group)
                continue
            for profile in _profiles(table, *group):
                original = originals.setdefault(profile.pattern(), profile.column)
                # Any two constant columns are alike, and neither is the other's copy.
                if original != profile.column and profile.place.min() < profile.place.max():
                    copies[profile.column] = original
                else:
                    profiles.append(profile)
                    log_chance += np.log(profile.mass[profile.place] / profile.mass.sum())
        return cls(profiles, bags, copies, log_chance)


def _word_counts(table: Table, family: Family, columns: Sequence[Column]) -> Array:
    if isinstance(table, SparseTable):
        return table.data.count_nonzero(axis=1)
    if family.numeric:
        return np.count_nonzero(table.numbers(columns)(slice(0, table.n_rows)), axis=1)
    letters = table.series(table.position_of[columns[0]]).astype("str").str.len()
    return letters.to_numpy(float, na_value=0) / _WORD_LETTERS


def _profiles(table: Table, family: Family, columns: Sequence[Column]) -> Iterator[Profile]:
    def profile(column: Column, values: Any, place: Array) -> Profile:
        return Profile(column, family, values, place, np.bincount(place, table.weight, len(values) + 1))

    if family.numeric:
        for column, x in zip(columns, table.numbers(columns)(slice(0, table.n_rows)).T, strict=True):
            values, place = np.unique(x, return_inverse=True)
            yield profile(column, values[~np.isnan(values)], place)
        return
    for column, (codes, distinct) in zip(columns, table.factorise_all(table.positions(columns)), strict=True):
        yield profile(column, as_levels(distinct), (codes.astype(np.intp) - 1) % (len(distinct) + 1))
