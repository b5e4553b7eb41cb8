"""What the user's settings make of each column: how it is read, what it pairs with, and which way it runs."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from bayesnb.calibration.densities import COLUMN_LIMIT, WHOLE, Term
from bayesnb.calibration.fitting import Outline
from bayesnb.calibration.inputs import Inputs, Measure
from bayesnb.data.schema import Features, Group, Schema
from bayesnb.encoding.dates import Calendar
from bayesnb.encoding.flags import Flags
from bayesnb.encoding.levels import OrderedLevels
from bayesnb.encoding.source import Column
from bayesnb.errors import InputError, listed
from bayesnb.families.base import Family
from bayesnb.families.categorical import Categorical
from bayesnb.families.multinomial import Multinomial
from bayesnb.families.text import Text
from bayesnb.inference.fit import Fit
from bayesnb.model.crossing import check_number_of_groups
from bayesnb.model.groups import remarks_on_groups
from bayesnb.model.tally import Tally

MAX_PAIRS = 24
# The cost of their curvature grows with the square of their number.
MAX_INTERCEPTS = 2000
type Pairs = int | Sequence[Sequence[Column]]


class Choices(NamedTuple):
    schema: Schema
    features: Features
    # The columns of a sparse matrix share one weight.
    is_sparse: bool
    pairs: Pairs
    monotone: Mapping[Column, int] | None

    def _stated(self, column: Column) -> Any:
        return self.features.get(column) if isinstance(self.features, Mapping) else self.features

    def _is_plain_number(self, family: Family, column: Column) -> bool:
        return family.numeric and not family.bag_of_words and not self.is_sparse and self._stated(column) is None

    def counted(self, table: Any) -> Schema:
        """The blocks that the tables need. A number whose family was not named needs only its axis."""
        groups = []
        for family, columns in self.schema.groups:
            if self.is_sparse:
                # Leaving a row out of every absent word's count would make the matrix dense.
                is_words = self.features is None and isinstance(family.encoder(columns, table)[0], Flags)
                groups.append(Group(Multinomial() if is_words else family, columns))
            elif isinstance(family, Text) and not isinstance(self._stated(columns[0]), Family):
                groups.append(Group(replace(family, presence=True), columns))
            elif kept := tuple(column for column in columns if not self._is_plain_number(family, column)):
                groups.append(Group(family, kept))
        if self.schema.pool_by is not None:
            groups.append(Group(Categorical(), (self.schema.pool_by,)))
        return replace(self.schema, groups=tuple(groups))

    def remarks_on_groups(self, tally: Tally, is_whole: bool) -> list[str]:
        if (column := self.schema.pool_by) is None:
            return []
        block: Any = tally.blocks[-1]
        n = block.statistics.n.sum(axis=0)
        has_gaps = n.sum() < tally.class_counts.sum() * (1 - 1e-9)
        labels = [*compress(block.encoder.levels[0], n), *[None] * bool(has_gaps)]
        check_number_of_groups(column, len(labels), MAX_INTERCEPTS)
        return remarks_on_groups(column, labels, tally.class_counts @ tally.scale, is_whole)

    def inputs(self, tables: Fit) -> Inputs:
        """Without axes yet."""
        groups = () if self.is_sparse else self.schema.groups
        measures = [Measure(c) for family, columns in groups for c in columns if self._is_plain_number(family, c)]
        bags, terms = [], []
        for block, likelihood in enumerate(tables.likelihoods):
            family, encoder = likelihood.family, likelihood.encoder
            if family.bag_of_words and family.uses_class_prior:
                bags.append(block)
            elif family.bag_of_words:
                terms.append(Term(tuple(encoder.terms), (block, WHOLE), damping=0.5))
            elif self.is_sparse:
                terms.append(Term(("columns",), (block, WHOLE)))
            elif tuple(encoder.columns) == (self.schema.pool_by,):
                measures.append(_of_levels(Measure(encoder.columns[0], block, 0), encoder, are_groups=True))
            else:
                measures += self._measures(block, family, encoder)
                # Levels have their table in any case, so only options of the user's own call for another.
                terms += [
                    Term((column,), (block, position), COLUMN_LIMIT)
                    for position, column in enumerate(encoder.columns)
                    if family.numeric or isinstance(self._stated(column), Family)
                ]
        return Inputs(tables, tuple(measures), tuple(bags), tuple(terms))

    def _measures(self, block: int, family: Family, encoder: Any) -> Iterator[Measure]:
        for position, column in enumerate(encoder.columns):
            measure = Measure(column, block, position)
            yield measure if family.numeric or isinstance(encoder, Calendar) else _of_levels(measure, encoder)
        for table, (position, cycle) in enumerate(encoder.channels if isinstance(encoder, Calendar) else ()):
            # A cycle would undo a monotone course.
            if (column := encoder.columns[position]) not in (self.monotone or ()):
                yield Measure(column, block, table, np.arange(len(encoder.levels[table]), dtype=float), cycle=cycle)

    def outline(self, inputs: Inputs) -> Outline:
        index = {measure.column: place for place, measure in reversed(list(enumerate(inputs.measures)))}
        families = [likelihood.family for likelihood in inputs.tables.likelihoods]
        densities = [
            (families[block].name, None if place == WHOLE else index[columns[0]])
            for columns, (block, place), *_ in inputs.terms
        ]
        stated = (families[block].concentration for block in inputs.bags)
        bags = [float(value) if isinstance(value, Real) else None for value in stated]
        monotone = self._monotone(inputs, index)
        return Outline(
            inputs.axes,
            len(inputs.tables.classes),
            self._pairs(index),
            monotone,
            densities,
            bags,
            index.get(self.schema.pool_by),
        )

    def _require_column(self, setting: str, column: Column) -> None:
        family = self.schema.families.get(column) if isinstance(column, Hashable) else None
        if family is None:
            raise InputError(f"{setting} names {column!r}, which X lacks. It has {listed(self.schema.columns)}.")
        if isinstance(family, str) or family.bag_of_words or self.is_sparse:
            raise InputError(
                f"{setting} names {column!r}, which is left out, sparse or text. Name a column of numbers or levels."
            )

    def _pairs(self, index: Mapping[Column, int]) -> int | list[tuple[int, ...]]:
        """A pair with a constant column has nothing to add."""
        if isinstance(self.pairs, int | np.integer) and self.pairs >= 0 and self.pairs is not True:
            return int(self.pairs)
        if not isinstance(self.pairs, list | tuple) or not all(
            isinstance(pair, list | tuple) and 2 <= len(pair) == len(set(pair)) <= 4 for pair in self.pairs
        ):
            raise InputError(
                f"pairs must be the most pairs to look for, or a list such as [('age', 'dose')], not {self.pairs!r}."
            )
        for column in (column for pair in self.pairs for column in pair):
            self._require_column("pairs", column)
            if column in (self.monotone or {}):
                raise InputError(f"{column!r} is monotone, which a pair could undo. Leave it out of one setting.")
        crosses = (sorted(index[column] for column in pair) for pair in self.pairs if index.keys() >= set(pair))
        return list(dict.fromkeys(map(tuple, crosses)))

    def _monotone(self, inputs: Inputs, index: Mapping[Column, int]) -> dict[int, int]:
        given, classes = {} if self.monotone is None else self.monotone, inputs.tables.classes
        if not isinstance(given, Mapping) or any(sign not in (1, -1) for sign in given.values()):
            raise InputError(f"monotone must map columns to 1 (rising) or -1 (falling), not {given!r}.")
        if given and len(classes) > 2:
            raise InputError(
                f"monotone needs two classes, but y has {listed(classes)}. Leave it out, or merge classes."
            )
        for column in given:
            self._require_column("monotone", column)
            if column in index and not inputs.measures[index[column]].is_ordered:
                raise InputError(
                    f"monotone names {column!r}, whose levels have no order. Make it an ordered Categorical."
                )
        return {index[column]: int(sign) for column, sign in given.items() if column in index}


def _of_levels(measure: Measure, encoder: Any, *, are_groups: bool = False) -> Measure:
    """Ordered levels lie at their numbers, or else at their places. Two numbers are in order whatever they mean."""
    levels = [level for level in encoder.levels[measure.position] if level is not None]
    are_numbers = not encoder.n_declared[measure.position] and all(isinstance(level, Real) for level in levels)
    is_ordered = isinstance(encoder, OrderedLevels) or (are_numbers and len(levels) <= 2 and not are_groups)
    numbers = np.array(levels if is_ordered and are_numbers else range(len(levels)), float)
    return measure._replace(numbers=numbers, is_ordered=is_ordered)
