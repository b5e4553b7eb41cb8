"""Whether a column holds numbers, booleans or strings, and its conversion to pandas."""

import unicodedata
from collections import defaultdict
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesnb.data.files.cells import TEXT, all_match, count, is_text, listed, matches, quoted, sample
from bayesnb.data.files.notation import GAP, QUANTITY, USUAL_GAP
from bayesnb.data.files.numeric import Column, NumberReader
from bayesnb.errors import InputError, warn

type ColumnKind = Literal["number", "boolean", "string"]

# So few distinct numbers may be categories, and then so may a word beside them: 1, 2, "3 or more".
_FEW = 10
_MAX_STRAY_SHARE = 0.05
_MAX_LABELS = 200
_EXACT_INTEGERS = 2**53
_PLAIN_PUNCTUATION = str.maketrans("‘’“”–—", "''\"\"--")


def column_kinds(frame: pd.DataFrame) -> dict[str, ColumnKind]:
    """The `columns=` with which `read_table` reads another file as this frame was read."""
    return {str(name): kind_of(column) for name, column in frame.items()}


def infer(column: Column, numbers: NumberReader, is_target: bool) -> pd.Series:
    """Read a column as whatever it holds."""
    cells = column.cells
    if not is_text(cells):
        return _to_numbers(cells)
    if (values := numbers.read_plain(cells)) is not None:
        return _to_strings(cells) if _announce_codes(column, values) else _to_numbers(values)
    if _are_booleans(cells):
        return _to_booleans(column)
    some = sample(cells)
    may_be_numbers = _mostly(some, f"{QUANTITY}|{GAP}")  # spares the other columns a full pass
    if may_be_numbers and (series := _numbers_if_most_are(column, numbers, is_target)) is not None:
        return series
    if len(some.unique()) <= _MAX_LABELS:
        _announce_doubtful_labels(column, is_target)
    return _to_strings(cells)


def read_as(column: Column, numbers: NumberReader, kind: ColumnKind | None) -> pd.Series:
    """Read a column as it was at fitting, whatever this file's few rows may suggest."""
    if kind == "boolean":
        return _to_booleans(column._replace(cells=column.cells.cast(TEXT)))
    if kind != "number":
        return _to_strings(column.cells.cast(TEXT))
    values = numbers.read_plain(column.cells) if is_text(column.cells) else column.cells
    if values is not None:
        return _to_numbers(values)
    if _are_booleans(column.cells):
        return _to_booleans(column)
    reading = numbers.read(column)
    if count(reading.strays) > count(reading.values.is_valid()):
        raise InputError(f"column {column.cite(reading.strays)} where a number belongs. Correct or empty it.")
    reading.announce()
    return _to_numbers(reading.values)


def kind_of(column: pd.Series) -> ColumnKind:
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    match pd.api.types.infer_dtype(values):
        case "boolean":
            return "boolean"
        case "integer" | "floating" | "mixed-integer-float" | "decimal":
            return "number"
    return "string"


def _mostly(cells: pa.Array, pattern: str) -> bool:
    """Also by distinct values, since one word such as "unknown" may fill most of a column of numbers."""
    distinct, times = cells.value_counts().flatten()
    found = matches(distinct, pattern)
    of_cells, of_distinct = count(times.filter(found)), count(found)
    return of_cells >= max(1, len(cells) / 2) or of_distinct > max(_FEW, len(distinct) / 2)


def _are_booleans(cells: pa.ChunkedArray) -> bool:
    return count(matches(sample(cells), "true|false")) > 0 and all_match(cells, f"true|false|{USUAL_GAP}")


def _are_whole(values: pa.ChunkedArray) -> bool:
    return not any(count(pc.not_equal(pc.floor(chunk), chunk)) for chunk in values.chunks)


def _numbers_if_most_are(column: Column, numbers: NumberReader, is_target: bool) -> pd.Series | None:
    filled = sample(column.cells.filter(pc.invert(matches(column.cells, GAP))))
    if not _mostly(filled, QUANTITY):
        return None
    reading = numbers.read(column)
    # Classes such as "None" and "2 years" are predicted as they were typed.
    if is_target and (reading.unit or count(matches(column.cells, "none"))):
        return None
    n_strays, n_numbers = count(reading.strays), count(reading.values.is_valid())
    are_slips = n_strays <= _MAX_STRAY_SHARE * n_numbers and pc.count_distinct(reading.values).as_py() > _FEW
    if not n_strays or (are_slips and not is_target):
        if _announce_codes(column, reading.values):
            return _to_strings(column.cells)
        reading.announce()
        return _to_numbers(reading.values)
    # Many different words among whole numbers, as on tickets, mark codes that never were quantities.
    words = pc.replace_substring_regex(column.cells.filter(reading.strays), r"[\d.,]+", "").unique()
    if len(words) <= _FEW or not _are_whole(reading.values):
        warn(
            f"Column {column.cite(reading.strays)}, so it was read as categories. "
            "If it is meant to hold numbers, leave only the number in each cell."
        )
    return None


def _announce_codes(column: Column, values: pa.ChunkedArray) -> bool:
    """Whether these are digits that a number would not preserve: led by zeros, or too many."""
    cells = column.cells
    if not _are_whole(values):
        return False
    zero_led = pc.and_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 1))
    altered = pc.or_(zero_led, pc.greater_equal(pc.abs(values), float(_EXACT_INTEGERS)))
    if not count(altered) or not all_match(cells.filter(values.is_valid()), r"\d+"):
        return False
    warn(
        f"Column {column.cite(altered)}, so it was read as codes. "
        f"If it holds quantities, pass columns={{{quoted(column.name)}: 'number'}} (--number)."
    )
    return True


def _announce_doubtful_labels(column: Column, is_target: bool) -> None:
    """These stay as typed, since `aa` and `Aa`, or `NA`, can be real categories."""
    labels = column.cells.unique().drop_null()
    spellings = defaultdict(list)
    for label in labels[: 10 * _MAX_LABELS].to_pylist():
        plain = unicodedata.normalize("NFKC", label).translate(_PLAIN_PUNCTUATION)
        spellings[plain.casefold().rstrip(".")].append(label)
    if alike := [label for group in spellings.values() if len(group) > 1 for label in group]:
        warn(
            f"Column {quoted(column.name)} has labels that differ only in case or form, and were kept apart: "
            f"{listed(alike)}. If they mean the same, spell them the same."
        )
    if is_target and count(matches(labels, USUAL_GAP)):
        gaps = matches(column.cells, USUAL_GAP)
        warn(f"Column {column.cite(gaps)}, read as a class. If the class is unknown, empty the cell.")


def _to_numbers(values: pa.ChunkedArray) -> pd.Series:
    """Integers if all are whole, so that 12 and 12.0 give the same result."""
    array = values.to_numpy()
    is_exact = array.dtype.kind == "i" or ((np.floor(array) == array).all() and np.abs(array).max() <= _EXACT_INTEGERS)
    return pd.Series(array.astype(np.int64 if is_exact else np.float64, copy=False), copy=False)


def _to_booleans(column: Column) -> pd.Series:
    cells = pc.if_else(matches(column.cells, GAP), None, column.cells)
    if count(strays := pc.and_not(cells.is_valid(), matches(cells, r"true|false|[01]([.,]0)?"))):
        raise InputError(f"column {column.cite(strays)} where true or false belongs. Correct or empty it.")
    truths = matches(cells, "true|1.*").to_numpy()
    return pd.Series(pd.arrays.BooleanArray(truths, cells.is_null().to_numpy()) if cells.null_count else truths)


def _to_strings(cells: pa.ChunkedArray) -> pd.Series:
    return pd.Series(pd.array(cells, dtype=pd.StringDtype("pyarrow", na_value=np.nan)))
