"""Levels: x | y=c ~ Categorical(θ[c]), with a Dirichlet prior on θ."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from bayesnb.backend.arrays import ROUNDING, Array, append_zero, log, namespace, ratio, remainder
from bayesnb.backend.deferred import dist, jnp
from bayesnb.backend.device import Device
from bayesnb.conjugate.dirichlet import Counts
from bayesnb.conjugate.factor import Factor, Parameters
from bayesnb.conjugate.tables import Tables
from bayesnb.errors import InputError
from bayesnb.families.base import Block, KnownLevels, Scorer, Variable, observe_column
from bayesnb.families.levels import as_objects, in_order, spelling
from bayesnb.families.numeric import with_own_class
from bayesnb.families.source import Coded, Column, Membership, Reader, Source
from bayesnb.families.tabular import TableBlock, TableFamily, draw_levels, require_table_room
from bayesnb.priors.options import check_choice
from bayesnb.priors.stated import Stated, check_stated


@dataclass(frozen=True, kw_only=True)
class Categorical(TableFamily):
    """A table of level probabilities for each class.

    `concentration` is a number, "auto" or a NumPyro distribution, and `base` ("uniform", "pooled" or
    "learned") says what the tables shrink towards. `missing="level"` makes a gap a level of its own.
    `prior={"prob": ...}` replaces the Dirichlet by any distribution on the simplex, in level order.
    """

    name = "categorical"
    numeric = False
    concentration: Any = field(default=None, kw_only=False)
    missing: str = "skip"
    prior: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("missing", self.missing, ("skip", "level"))
        if self.prior is not None:
            if not isinstance(self.prior, Mapping) or not self.prior or self.concentration is not None:
                raise InputError("Give Categorical either concentration= or prior={'prob': distribution}.")
            check_stated(self.prior, ["prob"])

    def groups(self, columns: Sequence[Column]) -> list[Sequence[Column]]:
        return [columns] if self.prior is None else [(column,) for column in columns]

    def start(self, columns: Sequence[Column], source: Source) -> tuple[Block, Reader]:
        coded, levels, n_declared = source.levels(columns), [], []
        for values, is_declared in zip(coded.values, coded.declared, strict=True):
            found = [value for value in values.values() if value is not None]
            gap = [None] if self.missing == "level" and 0 in values else []
            levels.append((*(found if is_declared else in_order(found)), *gap))
            n_declared.append(len(found) if is_declared else 0)
        block = CategoricalBlock(self, columns, tuple(levels), tuple(n_declared))
        return block, block.reader(coded)


@dataclass(frozen=True)
class Lookup(Scorer):
    table: Array  # (cell, class), with a last row of zeros for whatever drops out

    @classmethod
    def of(cls, offset: Array, parameters: Parameters) -> Self:
        return cls(append_zero(parameters["log_prob"] + offset).T.copy())

    def terms(self, cells: Array) -> Array:
        return namespace(self.table, cells).take(self.table, cells, axis=0)

    def bulk(self, cells: Array, device: Device) -> Array:
        return device.run(summed_lookup, cells, self.table, width=cells.shape[1] * self.table.shape[1])


def summed_lookup(cells: Array, table: Array) -> Array:
    return table.take(cells.T, axis=0).sum(axis=0)


@dataclass(frozen=True, eq=False)
class CategoricalBlock(TableBlock):
    """Cells are indices (row, column) into the levels of all columns laid end to end; −1 drops out."""

    levels: tuple[tuple[Hashable, ...], ...]
    # How many of each column's first levels count as seen even when no row has them.
    n_declared: tuple[int, ...]

    @cached_property
    def tables(self) -> Tables:
        return Tables.of([len(levels) for levels in self.levels])

    @property
    def overhead(self) -> int:
        return 2 * len(self.tables.owner)

    @cached_property
    def _cell_of(self) -> list[dict[Hashable, int]]:
        return [
            dict(zip(levels, range(start, start + len(levels)), strict=True))
            for levels, start in zip(self.levels, self.tables.starts.tolist(), strict=True)
        ]

    @cached_property
    def _cell_spelt(self) -> list[dict[str, int]]:
        return [
            {spelling(level).casefold(): cell for level, cell in cells.items() if level is not None}
            for cells in self._cell_of
        ]

    def read(self, source: Source) -> Reader:
        return self.reader(source.levels(self.columns))

    def _cell(self, j: int, value: Hashable) -> int:
        cell = self._cell_of[j].get(value, -1)
        return cell if cell >= 0 or value is None else self._cell_spelt[j].get(spelling(value).casefold(), -1)

    def reader(self, coded: Coded) -> Reader:
        lookup: list[int] = []
        offsets = []
        for j, (values, cell_of) in enumerate(zip(coded.values, self._cell_of, strict=True)):
            cells = [-1] * (max(values, default=0) + 1)
            for code, value in values.items():
                cells[code] = cell_of[value] if value in cell_of else self._cell(j, value)
            offsets.append([len(lookup)])
            lookup += cells
        cell_at, start = np.array(lookup, dtype=np.intp), np.array(offsets, dtype=np.intp)
        return lambda rows: cell_at.take(coded.codes[:, rows] + start).T

    def known_levels(self) -> dict[Column, KnownLevels]:
        # Good and Turing: new levels come about as often as those that were seen once.
        seen = self.statistics.n.sum(axis=0)
        novelty = ratio(self.tables.sum(seen * (seen < 2)), self.tables.sum(seen))

        def knows(j: int, value: Hashable) -> bool:
            return self._cell(j, value) >= 0

        return {c: KnownLevels(self.levels[j], partial(knows, j), novelty[j]) for j, c in enumerate(self.columns)}

    def tally(self, cells: Array, membership: Membership) -> Counts:
        require_table_room(self, membership.n_classes, len(self.tables.owner))
        # Each class gets one slot more, in front, where −1 lands.
        slots = len(self.tables.owner) + 1
        place = cells.T + (membership.outcome.astype(np.intp) * slots + 1)
        weight = None if membership.weight is None else np.tile(membership.weight, len(place))
        n = np.bincount(place.ravel(), weight, membership.n_classes * slots)
        return Counts(n.reshape(-1, slots)[:, 1:].astype(float), self.tables)

    def merge(self, other: Self) -> Self:
        if (self.levels, self.n_declared) == (other.levels, other.n_declared):
            return super().merge(other)
        self, other = self._spelt_as(other), other._spelt_as(self)
        levels, n_declared = [], []
        for j, (ours, theirs) in enumerate(zip(self.levels, other.levels, strict=True)):
            declared = dict.fromkeys(ours[: self.n_declared[j]] + theirs[: other.n_declared[j]])
            levels.append((*declared, *in_order({*ours, *theirs} - declared.keys())))
            n_declared.append(len(declared))
        union = replace(self, levels=tuple(levels), n_declared=tuple(n_declared))

        def moved(block: Self) -> Counts:
            cells = [union._cell_of[j][level] for j, levels in enumerate(block.levels) for level in levels]
            return block.statistics.moved(np.array(cells, dtype=np.intp), union.tables)

        return replace(union, statistics=moved(self).merge(moved(other)))

    def _spelt_as(self, other: Self) -> Self:
        """A column of 1 and 2 is read as strings once a "3+" turns up, so the strings' spelling wins."""
        levels = []
        for ours, theirs in zip(self.levels, other.levels, strict=True):
            if not all(isinstance(level, str | None) for level in ours):
                new = set(theirs) - set(ours)
                strings = {spelling(level): level for level in new if isinstance(level, str)}
                ours = tuple(
                    level if isinstance(level, str | None) else strings.pop(spelling(level), level) for level in ours
                )
            levels.append(ours)
        return replace(self, levels=tuple(levels))

    def make_factors(self) -> dict[str, Factor]:
        stated = getattr(self.family, "prior", None)
        if stated is None:
            return super().make_factors()
        start = {"prob": self.tables.normalise(self.statistics.n + 1)[:, None]}
        return {"": Factor(Stated.of(stated, start, self.setting.classes, _log_prob), self.statistics)}

    def observe(self, parameters: Parameters, outcome: Array, cells: Array | None) -> None:
        for j in np.flatnonzero(self.tables.sizes).tolist():
            table = self.tables.cells(j)
            values = None if cells is None else jnp.maximum(cells[:, j] - table.start, 0)
            present = None if cells is None else cells[:, j] >= 0
            levels = dist.Categorical(logits=parameters["log_prob"][:, table][outcome])
            observe_column(self.columns[j], levels, values, present)

    @property
    def log_offset(self) -> Array:
        """What each cell's log density holds beyond its log probability."""
        return np.zeros(len(self.tables.owner))

    @property
    def likelihood(self) -> partial[Any]:
        return partial(Lookup.of, self.log_offset)

    def left_out(self, cells: Array, membership: Membership) -> Array:
        sizes, size = np.unique(membership.copies, return_inverse=True)
        n_classes, slots = membership.n_classes, len(self.tables.owner) + 1
        if 2 * len(sizes) * n_classes * slots > cells.size:
            return self._left_out(cells, membership)
        # Rows of one class and weight score alike, so each such kind is scored once, in every cell.
        kinds = Membership(np.tile(np.arange(n_classes), len(sizes)), np.repeat(sizes, n_classes), n_classes)
        table = self._left_out(np.tile(np.arange(-1, slots - 1), (len(kinds.outcome), 1)), kinds)
        first = (size * n_classes + membership.outcome) * slots + 1
        return table.reshape(-1, n_classes).take(cells.T + first, axis=0).swapaxes(0, 1)

    def _left_out(self, cells: Array, membership: Membership) -> Array:
        tables, weights, outcome = self.tables, self.smoothed_counts(), membership.outcome[:, None]
        copies = membership.copies[:, None]
        terms = self.likelihood({"log_prob": log(tables.normalise(weights))}).terms(cells)
        table = np.append(tables.owner, 0)[cells]
        level, total = append_zero(weights)[outcome, cells], tables.sum(weights)[outcome, table]
        own = ratio(remainder(level, copies), remainder(total, copies), 1 / np.maximum(tables.sizes, 1)[table])
        terms = with_own_class(terms, membership.outcome, log(own) + append_zero(self.log_offset)[cells])
        # A level that only this row has was never seen by the refit.
        is_declared = np.arange(len(tables.owner)) < (tables.starts + self.n_declared)[tables.owner]
        seen = append_zero(np.where(is_declared, np.inf, self.statistics.n.sum(axis=0)))
        terms[seen[cells] * (1 - ROUNDING) <= copies] = 0
        return terms

    def simulate(self, rng: np.random.Generator, parameters: Parameters, outcome: Array) -> dict[Column, Array]:
        def values(j: int) -> Array:
            if not self.levels[j]:
                return np.full(len(outcome), None)
            return self.values_of(rng, j, draw_levels(rng, parameters["log_prob"][:, self.tables.cells(j)], outcome))

        return {column: values(j) for j, column in enumerate(self.columns)}

    def values_of(self, rng: np.random.Generator, j: int, level: Array) -> Array:
        return as_objects(self.levels[j])[level]

    def variables(self, parameters: Parameters) -> Iterator[Variable]:
        return self.table_variables(parameters, self.levels)

    def notes(self) -> dict[Column, str]:
        constant = np.flatnonzero(self.tables.sizes < 2).tolist()
        return {self.columns[j]: "constant in training, so it carries no evidence" for j in constant}


def _log_prob(values: Parameters) -> Parameters:
    return {"log_prob": jnp.log(values["prob"][:, 0])}
