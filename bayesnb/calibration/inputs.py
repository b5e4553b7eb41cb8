"""From a user's table to the encoded rows that the model reads."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesnb.backend.arrays import namespace
from bayesnb.backend.resident import rows_of
from bayesnb.calibration.arrays import Floats, Ints, Rows, n_outputs
from bayesnb.calibration.axes import UNSEEN, Axis
from bayesnb.calibration.densities import Densities, Term, removal_of
from bayesnb.counting import Membership
from bayesnb.data.table import Table
from bayesnb.encoding.dates import Calendar
from bayesnb.encoding.source import Column, Reader
from bayesnb.families.base import KnownLevels
from bayesnb.families.numeric import widened
from bayesnb.inference.fit import Fit


class Measure(NamedTuple):
    """How a column becomes one number for each row. A gap is NaN."""

    column: Column
    # The block of the tables that knows the column, and its place there. A plain number needs none.
    block: int | None = None
    position: int = 0
    # For levels, the number that each stands for.
    numbers: Floats | None = None
    is_ordered: bool = True
    # A date is measured as its moment, and again by each cycle of its calendar, such as "month".
    cycle: str = ""

    @property
    def name(self) -> Column:
        return f"{self.column} ({self.cycle})" if self.cycle else self.column


class Piece(NamedTuple):
    """Labelled rows, with what each is worth."""

    table: Table
    counted: Membership  # as the tables hold them
    weight: Floats
    held: Floats
    rows: slice  # of the table


@dataclass(frozen=True, eq=False)
class Inputs:
    # Plain naive Bayes on all the rows. It knows the levels, the words, and the named families' densities.
    tables: Fit
    measures: tuple[Measure, ...] = ()
    bags: tuple[int, ...] = ()  # blocks of the tables
    terms: tuple[Term, ...] = ()
    axes: tuple[Axis, ...] = ()  # one for each measure, once a pass has found them

    @property
    def densities(self) -> Densities:
        return Densities(self.tables, self.terms)

    @property
    def width(self) -> int:
        """Roughly the numbers that a pass holds for each row, with room for crosses."""
        return (2 * len(self.measures) + 24) * (n_outputs(len(self.tables.classes)) + 2)

    def encoder(self, block: int | None) -> Any:
        return None if block is None else self.tables.likelihoods[block].encoder

    def levels(self, measure: Measure) -> Sequence[Hashable]:
        return () if measure.numbers is None else self.encoder(measure.block).levels[measure.position]

    def values(self, table: Table) -> Callable[[slice], list[Floats]]:
        """For a slice of rows, each measure's numbers."""
        by_reader: dict[tuple[int | None, bool], list[Measure]] = {}
        keys = [(measure.block, measure.numbers is None) for measure in self.measures]
        for key, measure in zip(keys, self.measures, strict=True):
            by_reader.setdefault(key, []).append(measure)
        readers = {key: _reader(table, self.encoder(key[0]), own) for key, own in by_reader.items()}

        def values(rows: slice) -> list[Floats]:
            found = {key: iter(read(rows)) for key, read in readers.items()}
            return [next(found[key]) for key in keys]

        return values

    def of_new_rows(self, table: Table, *, with_doubts: bool = False) -> Callable[[slice], Rows]:
        table = table.on_host() if self.terms or self.bags else table
        encode = self._encoding(table, self.densities.scores(table))
        doubts = self.densities.variances(table) if with_doubts else None

        def read(rows: slice) -> Rows:
            nothing = np.zeros(rows.stop - rows.start, np.float32)
            return Rows(*encode(rows), nothing.astype(np.int32), nothing, nothing, doubts(rows) if doubts else None)

        return read

    def of_training_rows(self, piece: Piece) -> Rows:
        table, counted, weight, held, rows = piece
        encode = self._encoding(table, self.densities.left_out(table, removal_of(counted, held / weight)))
        cells, bags, densities = encode(rows)
        return Rows(cells, bags, densities.astype(np.float32), counted.outcome.astype(np.int32), weight, held)

    def _encoding(self, table: Table, densities: Reader) -> Callable[[slice], tuple[Ints, tuple[Any, ...], Floats]]:
        values, bags = self.values(table), [self.encoder(block).read(table) for block in self.bags]
        dtype = np.min_scalar_type(max((len(axis.share) - 1 for axis in self.axes), default=0))

        def encode(rows: slice) -> tuple[Ints, tuple[Any, ...], Floats]:
            own = [axis.cells(x).astype(dtype) for axis, x in zip(self.axes, values(rows), strict=True)]
            cells = namespace(*own).stack(own) if own else np.empty((0, rows.stop - rows.start), dtype)
            return cells, tuple(read(rows) for read in bags), densities(rows)

        return encode

    def usual_ranges(self) -> dict[Column, tuple[float, float]]:
        return {
            measure.column: widened(*axis.span.tolist())
            for measure, axis in zip(self.measures, self.axes, strict=True)
            if measure.block is None and axis.span is not None and axis.n_values > 1
        }

    def known_levels(self) -> dict[Column, KnownLevels]:
        """The tables' likelihoods know them."""
        return {}


def _reader(table: Table, encoder: Any, measures: Sequence[Measure]) -> Callable[[slice], list[Floats]]:
    """Of measures that share a block, and are all of numbers or all of levels."""
    columns = [measure.column for measure in measures]
    if measures[0].numbers is None and isinstance(encoder, Calendar):
        moments = [table.dates(measure.column, encoder.day_first[measure.position]) for measure in measures]
        return lambda rows: [own[rows] for own in moments]
    if measures[0].numbers is None:
        numbers = table.numbers(columns)
        return lambda rows: [encoder.comparable(x) if encoder else x for x in numbers(rows).T.copy()]
    read, starts = encoder.read(table), encoder.tables.starts
    given = [codes for codes, _ in table.factorise_all(table.positions(columns))]
    lookups = [
        (np.append(np.asarray(measure.numbers), UNSEEN), measure.position, codes)
        for measure, codes in zip(measures, given, strict=True)
    ]

    def of_levels(rows: slice) -> list[Floats]:
        cells, values = read(rows).T, []
        for numbers, position, codes in lookups:
            x = (xp := namespace(cells)).take(numbers, xp.maximum(cells[position] - starts[position], -1))
            values.append(xp.where(rows_of(codes, rows) == 0, np.nan, x))
        return values

    return of_levels
