"""Columns of numbers: which decimal mark they use, and what must be said about reading them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesnb.data.files import notation
from bayesnb.data.files.cells import count, matches, quoted
from bayesnb.data.files.notation import GAP, NUMBER, USUAL_GAP
from bayesnb.errors import InputError, warn


class Column(NamedTuple):
    name: str
    cells: pa.ChunkedArray
    row_numbers: np.ndarray

    def cite(self, where: pa.ChunkedArray) -> str:
        """The first of some cells, for a message."""
        first, others = pc.index(where, True).as_py(), count(where) - 1
        more = f" (and {others:,} more such)" if others else ""
        value = quoted(self.cells[first].as_py())
        return f"{quoted(self.name)} has {value} in row {self.row_numbers[first]}{more}"


class Reading(NamedTuple):
    """A column taken as numbers."""

    column: Column
    values: pa.ChunkedArray
    strays: pa.ChunkedArray
    """Which cells are neither numbers nor signs for a gap."""
    unit: str
    mark: str

    def announce(self) -> None:
        """Say what was assumed, once this reading is the chosen one."""
        column, cells = self.column, self.column.cells
        if self.unit:
            warn(f"Column {quoted(column.name)} was read as numbers, without the unit {quoted(self.unit)}.")
        if count(grouped := pc.and_(notation.has_grouped_digits(cells, self.mark), self.values.is_valid())):
            warn(
                f"Column {column.cite(grouped)}, read as having a thousands separator. "
                "If that is a decimal mark, name it with decimal= (--decimal)."
            )
        unusual = pc.and_not(cells.is_valid(), matches(cells, USUAL_GAP))
        if count(lost := pc.and_(unusual, self.values.is_null())):
            warn(f"Column {column.cite(lost)} among numbers, read as missing. Correct it if it has a value.")


@dataclass(frozen=True)
class NumberReader:
    """Reads the numbers of one file."""

    given_mark: str | None
    """The decimal mark that the user named."""
    file_mark: str | None
    """The decimal mark that the file proves, for a column whose own cells do not."""
    has_semicolons: bool
    """Such files often come from where 1.500 is fifteen hundred."""

    def read_plain(self, cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
        mark = self.given_mark or self.file_mark
        return notation.parse_plain(cells, allow_point=mark == "." if mark else not self.has_semicolons)

    def read(self, column: Column) -> Reading:
        filled = pc.if_else(matches(column.cells, GAP), None, column.cells)
        bare, unit = notation.split_unit(filled)
        mark = self.given_mark or notation.proven_mark(bare) or self.file_mark
        if mark is None:
            self._check_unambiguous(column, bare)
            mark = "."
        values = notation.parse(bare, mark)
        return Reading(column, values, pc.and_(filled.is_valid(), values.is_null()), unit, mark)

    def _check_unambiguous(self, column: Column, bare: pa.ChunkedArray) -> None:
        marks = "[.,]" if self.has_semicolons else ","
        if count(doubtful := pc.and_(matches(bare, NUMBER), matches(bare, rf".*{marks}\d{{3}}"))):
            raise InputError(
                f"column {column.cite(doubtful)}, where the mark could set off decimals or thousands. "
                "Name the decimal mark with decimal='.' or decimal=',' (--decimal)."
            )
