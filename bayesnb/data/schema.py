"""Which family each column has, and how a later table's columns are matched to them."""

import difflib
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bayesnb.backend.device import Device
from bayesnb.data.foreign import whole_characters
from bayesnb.data.guess import DROP, Guess, guess_families
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import Labelled
from bayesnb.data.matrices import SparseTable
from bayesnb.data.records import as_records, from_records
from bayesnb.data.table import Table
from bayesnb.encoding.order import in_order
from bayesnb.encoding.source import Column
from bayesnb.errors import InputError, listed, warn
from bayesnb.families import Family
from bayesnb.priors.options import fingerprint

type Features = str | Family | Mapping[Any, str | Family] | None
# A notice names at most this many columns.
_NAMED = 12


def infer_features(X: Any, sample_weight: Any = None) -> dict[Column, str]:
    """The family that each column would be given, to read, edit and pass as `features=`."""
    table = as_table(X)
    table = Labelled.of(table, np.zeros(table.n_rows, dtype=bool), sample_weight).table
    guesses = guess_families(table, range(len(table.columns)))
    return {column: guess.family for column, guess in zip(table.columns, guesses, strict=True)}


class Group(NamedTuple):
    """The columns of one block, sorted so that their order in a table never matters."""

    family: Family
    columns: Sequence[Column]


@dataclass(frozen=True, eq=False)
class Schema:
    columns: Sequence[Column]  # all of them, as the user ordered them
    named: bool
    groups: tuple[Group, ...]
    # The columns that were left out or converted without the user's asking.
    remarks: dict[Column, Guess]
    # The columns in which a key that a row lacks means zero, as a word's does.
    implied: frozenset[Column] = frozenset()
    # The column that names each row's group. It has no family.
    pool_by: Column | None = None

    @classmethod
    def settle(cls, table: Table, features: Features, pool_by: Column | None = None) -> Self:
        if pool_by is not None:
            return replace(cls.settle(table, _without_groups(table, features, pool_by)), pool_by=pool_by)
        if features is None and isinstance(table, SparseTable):
            features = guess_families(table, [0])[0].family
        if features is not None and not isinstance(features, Mapping) and table.target is not None:
            features = {column: features for column in table.columns if column != table.target}
        if features is not None and not isinstance(features, Mapping):
            family = as_family(features)
            groups = _groups([] if family is None else [(family, table.columns)])
            return cls(table.columns, table.named, groups, {}, table.implied)
        chosen = dict(features or {})
        for column in chosen:
            if column not in table.position_of:
                raise InputError(f"features names the column {column!r}, which X lacks.{_hint(column, table.columns)}")
        unset = [position for position, column in enumerate(table.columns) if column not in chosen]
        guesses = dict(zip((table.columns[position] for position in unset), guess_families(table, unset), strict=True))
        if table.target in guesses:
            guesses[table.target] = Guess(DROP, "the target itself")
        chosen |= {column: guess.family for column, guess in guesses.items()}
        remarks = {column: guess for column, guess in guesses.items() if guess.reason}
        return cls(table.columns, table.named, _groups(_by_family(chosen)), remarks, table.implied)

    @cached_property
    def families(self) -> dict[Column, Family | str]:
        """Each column's family, or "drop"."""
        used = {column: family for family, columns in self.groups for column in columns}
        return {column: used.get(column, DROP) for column in self.columns}

    @cached_property
    def used(self) -> list[Column]:
        return [column for column, family in self.families.items() if family != DROP or column == self.pool_by]

    def notice(self, since: "Schema | None" = None) -> list[str]:
        """Lines that say what was left out or converted, and how to choose otherwise."""
        if since is not None:
            return replace(self, remarks=dict(self.remarks.items() - since.remarks.items())).notice()
        shown = list(self.remarks.items())[:_NAMED]
        if not shown:
            return []
        if len(self.remarks) == len(self.columns) > _NAMED and len(set(self.remarks.values())) == 1:
            family, reason = shown[0][1]
            if family != DROP:
                return [
                    f"Read all columns as {family} ({reason}). To keep this without the notice: features={family!r}"
                ]
        lines = [
            f"Left out {column!r} ({reason})." if family == DROP else f"Read {column!r} as {family} ({reason})."
            for column, (family, reason) in shown
        ]
        if len(self.remarks) > _NAMED:
            lines.append(f"summary() lists {len(self.remarks) - _NAMED:,} more.")
        choices = {column: guess.family for column, guess in shown}
        return [*lines, f"To keep this choice without the notice, or to change it: features={choices!r}"]

    def read(self, X: Any, owner: str = "the model", device: Device | None = None) -> Table:
        """New rows under this schema's names. A row given as a mapping may leave out what is unknown."""
        if not self.named or (records := as_records(X)) is None:
            return self.align(as_table(X, device), owner)
        keys = dict.fromkeys(key for record in records for key in record)
        if not self.implied and (strange := [key for key in keys if key not in self.families]):
            self._refuse_misspelt(strange, [column for column in self.used if column not in keys])
        with whole_characters("X"):
            return from_records(records, self.columns, self.implied)

    def new_keys(self, X: Any) -> list[str]:
        """A line on the words of further training rows for which the first batch made no column."""
        records = as_records(X) if self.implied else None
        if new := list(dict.fromkeys(key for record in records or () for key in record if key not in self.families)):
            return [f"Ignored {listed(new, 4)}, which the first batch lacked. To learn them, fit on all the rows."]
        return []

    def _refuse_misspelt(self, strange: Sequence[Column], absent: Sequence[Column]) -> None:
        """A key that the model lacks, beside a column that the rows lack, is no unknown finding."""
        for key in strange[:_NAMED]:
            if (hint := _hint(key, absent, listing=False)) or len(absent) == len(self.used) > 0:
                raise InputError(f"X names {key!r}, which the model was not fitted on.{hint or _hint(key, absent)}")
        if absent:
            warn(f"Ignored {listed(strange)}, which the model was not fitted on, and read {listed(absent)} as unknown.")

    def align(self, table: Table, owner: str = "the model") -> Table:
        """The table under this schema's names. If either has no names, columns are matched by position."""
        table = self._as_row(table)
        if self.named and table.named:
            if table.columns != self.columns:
                self._require_columns(table)
            return table
        if len(table.columns) == len(self.columns):
            return table if table.columns == self.columns else table.renamed(self.columns)
        if len(table.columns) == len(self.used) == 1 and self.named:
            return table.renamed(tuple(self.used))
        raise InputError(
            f"X has {len(table.columns)} features, but {owner} is expecting {len(self.columns)} features as input."
        )

    def _as_row(self, table: Table) -> Table:
        """A Series that is indexed by the model's columns, as `X.iloc[0]` is, is one row."""
        if len(table.columns) > 1 or not self.named or table.n_rows > 2 * len(self.columns) + 100:
            return table
        is_row = self.groups and all(column in table.index for _, columns in self.groups for column in columns)
        return as_table(table.data.T.infer_objects()) if is_row and table.index.dtype.kind == "O" else table

    def _require_columns(self, table: Table) -> None:
        absent = [column for column in self.used if column not in table.position_of]
        if absent:
            more = f" and {len(absent) - 1:,} more" if len(absent) > 1 else ""
            others = [column for column in table.columns if column not in self.families]
            raise InputError(
                f"X lacks the column {absent[0]!r}{more}, which the model was fitted on."
                f"{_hint(absent[0], others, listing=False)} If its values are unknown, add it as a column of NaN."
            )

    def require_same(self, other: Self) -> None:
        """Refuse to merge with a model that reads any column differently."""
        if self.pool_by != other.pool_by:
            raise InputError(
                f"The models cannot merge: pool_by is {self.pool_by!r} in one and {other.pool_by!r} in the other. "
                "Fit both with the same."
            )
        if self.groups == other.groups:
            return
        for column in {**self.families, **other.families}:
            ours, theirs = self.families.get(column, DROP), other.families.get(column, DROP)
            if ours != theirs:
                raise InputError(
                    f"The models cannot merge: column {column!r} is {ours!r} in one and {theirs!r} in the other. "
                    "Fit both with the same features=."
                )


def _without_groups(table: Table, features: Features, pool_by: Column) -> Features:
    if isinstance(table, SparseTable):
        raise InputError("pool_by names a column of groups, which a sparse matrix cannot hold. Pass a DataFrame.")
    if not isinstance(pool_by, Hashable) or pool_by not in table.position_of:
        raise InputError(f"pool_by must name one column of X, but is {pool_by!r}.{_hint(pool_by, table.columns)}")
    if pool_by == table.target:
        raise InputError(f"pool_by names {pool_by!r}, which is the target. Name the column of sites or groups.")
    if features is not None and not isinstance(features, Mapping):
        return {column: features for column in table.columns if column != table.target} | {pool_by: DROP}
    if (family := dict(features or {}).get(pool_by, DROP)) != DROP:
        raise InputError(
            f"Column {pool_by!r} names the groups, so it cannot be {family!r} too. Take it out of features."
        )
    return {**(features or {}), pool_by: DROP}


def as_family(choice: Any) -> Family | None:
    if isinstance(choice, Family):
        return choice
    if isinstance(choice, str) and choice in (*Family.registry, DROP):
        return None if choice == DROP else Family.registry[choice]()
    names = ", ".join(map(repr, [*sorted(Family.registry), DROP]))
    raise InputError(f"{choice!r} is not a family. Choose from {names}, or pass an object such as Gaussian().")


def _by_family(chosen: Mapping[Column, Any]) -> list[tuple[Family, Sequence[Column]]]:
    by_choice: dict[Any, list[Column]] = defaultdict(list)
    for column, choice in chosen.items():
        by_choice[choice if isinstance(choice, str) else id(choice)].append(column)
    by_options: dict[Hashable, tuple[Family, list[Column]]] = {}
    for columns in by_choice.values():
        if family := as_family(chosen[columns[0]]):
            by_options.setdefault(fingerprint(family), (family, []))[1].extend(columns)
    return list(by_options.values())


def _groups(by_family: Sequence[tuple[Family, Sequence[Column]]]) -> tuple[Group, ...]:
    groups = [
        Group(family, _compact(group))
        for family, columns in by_family
        for group in family.groups(columns if isinstance(columns, range) else in_order(columns))
    ]
    return tuple(sorted(groups, key=lambda group: (group.family.name, str(group.columns[0]))))


def _compact(columns: Sequence[Column]) -> Sequence[Column]:
    """A range where that will do: it costs nothing to keep or to compare."""
    whole = range(len(columns))
    return whole if columns == whole or list(columns) == list(whole) else tuple(columns)


def _hint(column: Column, columns: Sequence[Column], *, listing: bool = True) -> str:
    spelt = {str(name).casefold(): name for name in columns[:10_000]}
    if close := difflib.get_close_matches(str(column).casefold(), spelt, 1):
        return f" Did you mean {spelt[close[0]]!r}?"
    return f" Its columns are {list(columns[:_NAMED])}{', …' * (len(columns) > _NAMED)}." if listing else ""
