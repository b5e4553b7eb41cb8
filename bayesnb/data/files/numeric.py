"""Numbers as people write them: with either decimal mark, grouped digits, units and signs for a gap."""

import contextlib
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesnb.data.files.cells import TEXT, Cells, cite, matches, quoted, sample
from bayesnb.errors import InputError

DECIMAL_MARKS = (".", ",")
USUAL_GAP = r"\?|na|n/a|nan|null|<na>|#n/a"
GAP = rf"{USUAL_GAP}|none|missing|n\.a\.|[-–—.]+|\\N|#[a-z/0]+[!?]"
# By decimal mark: what may stand between groups of digits, and how a number is written.
_GROUP = {".": "[, '’\u202f\u2009]", ",": "[. '’\u202f\u2009]"}
_LAKHS = {".": r"|[1-9]\d?(?:,\d\d)+,\d{3}", ",": ""}
_WHOLE = {mark: rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+{_LAKHS[mark]})" for mark, group in _GROUP.items()}
_NUMBER = {
    mark: rf"[-+−]?(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|inf|infinity)"
    for mark, whole in _WHOLE.items()
}
NUMBER = "|".join(_NUMBER.values())
PLAIN_NUMBER = r"-?\d+(\.\d+)?(e[-+]?\d+)?"
_CURRENCY = r"(?:\pL{0,2}\p{Sc}|USD|EUR|GBP|CHF)"
_UNIT = r"(?:[\pL%°‰\p{Sc}℃℉][\pL/²³.]*)"
QUANTITY = rf"(?:(?P<sign>[-+−]?)(?P<before>{_CURRENCY}) ?)?(?P<number>{NUMBER})(?: ?(?P<after>{_UNIT}))?"
# So few distinct numbers may be categories, and then so may a word beside them: 1, 2, "3 or more".
FEW = 10
_EXACT_INTEGERS = 2**53


class Reading(NamedTuple):
    """A column taken as numbers."""

    values: pd.Series
    strays: pd.Series
    """The cells that are neither numbers nor signs for a gap."""
    unit: str
    assumptions: list[str]
    """To be announced if this reading is the chosen one."""


class NumberReader:
    """Reads the numbers of one file."""

    def __init__(self, cells: Cells, decimal: str | None = None) -> None:
        self._stored, self._given_mark, self._has_semicolons = cells.stored_numbers, decimal, cells.has_semicolons
        samples = (sample(self._typed(column)) for _, column in cells.frame.items() if column.dtype == TEXT)
        marks = {_proven_mark(some) for some in samples if matches(some, f"{NUMBER}|{GAP}").sum() > len(some) / 2}
        marks.discard(None)
        self.file_mark = decimal or (marks.pop() if len(marks) == 1 else None)

    def read(self, cells: pd.Series) -> Reading:
        if (values := self._read_plain(cells)) is not None:
            return Reading(values, cells.iloc[:0], "", [])
        filled = cells.mask(matches(cells, GAP))
        bare, unit = _split_unit(filled)
        bare = self._typed(bare)
        mark = self._given_mark or _proven_mark(bare) or self.file_mark
        # Files with semicolons often come from where 1.500 is fifteen hundred.
        ending = r".*[.,]\d{3}" if self._has_semicolons else r".*,\d{3}"
        if not mark and len(doubtful := cells[matches(bare, NUMBER) & matches(bare, ending)]):
            raise InputError(
                f"column {cite(doubtful)}, where the mark could set off decimals or thousands. "
                "Name the decimal mark with decimal='.' or decimal=',' (--decimal)."
            )
        mark = mark or "."
        digits = bare.where(matches(bare, _NUMBER[mark])).str.replace(_GROUP[mark], "", regex=True)
        values = _floats(digits.str.replace(mark, ".").str.replace("−", "-"))
        values = values.fillna(self._stored.get(cells.name, np.nan))

        name = quoted(cells.name)
        assumptions = [f"Column {name} was read as numbers, without the unit {quoted(unit)}."] if unit else []
        if len(grouped := cells[values.notna() & matches(bare, rf".*\d{_GROUP[mark]}\d{{3}}.*")]):
            assumptions.append(
                f"Column {cite(grouped)}, read as having a thousands separator. "
                "If that is a decimal mark, name it with decimal= (--decimal)."
            )
        if len(lost := cells[cells.notna() & values.isna() & ~matches(cells, USUAL_GAP)]):
            assumptions.append(f"Column {cite(lost)} among numbers, read as missing. Correct it if it has a value.")
        return Reading(values, filled[values.isna()].dropna(), unit, assumptions)

    def _read_plain(self, cells: pd.Series) -> pd.Series | None:
        """The quick way, for a column of nothing but numbers and gaps as programs write them."""
        # A failing cast is slow, so it is tried only where a sample promises success.
        some = sample(cells)
        gaps = some.array[~matches(some, PLAIN_NUMBER)]
        if cells.name in self._stored or (len(gaps) and not matches(some, f"{PLAIN_NUMBER}|{USUAL_GAP}").all()):
            return None
        point_is_decimal = self.file_mark == "." if self.file_mark else not self._has_semicolons
        if point_is_decimal or not cells.str.contains(".", regex=False).any():
            with contextlib.suppress(pa.ArrowInvalid):
                return _floats(cells.mask(cells.isin(gaps.unique())) if len(gaps) else cells)
        return None

    def _typed(self, cells: pd.Series) -> pd.Series:
        """Only the cells that the file holds as text, since a stored number is never parsed."""
        return cells.where(self._stored[cells.name].isna()) if cells.name in self._stored else cells


def narrowed(values: pd.Series) -> pd.Series:
    """Integers if all are whole, so that 12 and 12.0 give the same result."""
    array = values.to_numpy()
    is_exact = (np.floor(array) == array).all() and np.abs(array).max(initial=0) <= _EXACT_INTEGERS
    return values.astype(np.int64) if is_exact else values


def _floats(cells: pd.Series) -> pd.Series:
    return pd.Series(np.asarray(pa.array(cells.array).cast(pa.float64())), cells.index, name=cells.name, copy=False)


def _split_unit(cells: pd.Series) -> tuple[pd.Series, str]:
    """Take off the unit, if every cell carries the same one."""
    if matches(sample(cells), NUMBER).any() or not matches(cells.dropna(), QUANTITY).all():
        return cells, ""
    parts = pc.extract_regex(pa.array(cells), f"(?i)^(?:{QUANTITY})$").flatten()
    sign, before, number, after = (pd.Series(part, cells.index, TEXT, cells.name) for part in parts)
    units = (before + after).dropna().unique()
    return (sign + number, units[0]) if len(units) == 1 else (cells, "")


def _proven_mark(cells: pd.Series) -> str | None:
    """The decimal mark that most of the telling cells use: `1,5` proves a comma, `1,500` nothing."""
    point, comma = (matches(cells, _NUMBER[mark]).sum() for mark in DECIMAL_MARKS)
    return "." if point > comma else "," if comma > point else None
