"""What each column holds: numbers, booleans, dates or strings."""

import re
from typing import Literal

import pandas as pd
import pyarrow as pa

from bayesnb.data.files.cells import TEXT, cite, listed, matches, quoted, sample
from bayesnb.data.files.numeric import FEW, GAP, PLAIN_NUMBER, QUANTITY, USUAL_GAP, NumberReader, narrowed
from bayesnb.errors import InputError, warn

type ColumnKind = Literal["number", "boolean", "date", "label", "string"]

_MAX_STRAY_SHARE = 0.05
_MAX_LABELS = 200
_PLAIN_PUNCTUATION = str.maketrans("‘’“”–—", "''\"\"--")
_IF_QUANTITIES = "If it holds quantities, pass columns={{{!r}: 'number'}} (--number)."


def column_kinds(frame: pd.DataFrame) -> dict[str, ColumnKind]:
    """The `columns=` with which `read_table` reads another file as this frame was read."""
    return {str(name): kind_of(column) for name, column in frame.items()}


def kind_of(column: pd.Series) -> ColumnKind:
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    match pd.api.types.infer_dtype(values):
        case "boolean":
            return "boolean"
        case "integer" | "floating" | "mixed-integer-float" | "decimal":
            return "number"
        case "datetime64" | "datetime":
            return "date"
    return "string" if any(re.fullmatch(USUAL_GAP, str(value).lower()) for value in values.dropna()) else "label"


def infer(cells: pd.Series, numbers: NumberReader, is_target: bool) -> pd.Series:
    """Read untyped text as whatever it holds."""
    if not _are_mostly_quantities(cells):
        return _to_booleans(cells) if _are_booleans(cells) else cells
    values, strays, unit, assumptions = numbers.read(cells)
    # Classes such as "None" and "2 years" are predicted as they were typed.
    if is_target and (unit or matches(cells[values.isna()], "none").any()):
        return cells
    if len(strays) and (is_target or len(strays) > _MAX_STRAY_SHARE * values.count() or values.nunique() <= FEW):
        # Many different words among whole numbers, as on tickets, mark codes that never were quantities.
        if strays.str.replace(r"[\d.,]+", "", regex=True).nunique() <= FEW or (values % 1).any():
            warn(
                f"Column {cite(strays)}, so it was read as categories. "
                "If it is meant to hold numbers, leave only the number in each cell."
            )
        return cells
    # A number would not preserve digits that are led by zeros, or too many.
    if not (values.head(FEW) % 1).any():
        altered = (cells.str.startswith("0") & (cells != "0")) | (values >= 2**53)
        if altered.any() and matches(cells[values.notna()], r"\d+").all():
            warn(f"Column {cite(cells[altered])}, so it was read as codes. {_IF_QUANTITIES.format(cells.name)}")
            return cells
    for assumption in assumptions:
        warn(assumption)
    return narrowed(values)


def read_as(cells: pd.Series, numbers: NumberReader, kind: ColumnKind | None) -> pd.Series:
    """Read a column as it was at fitting, whatever this file's few rows may suggest."""
    if cells.dtype.kind in {"number": "biuf", "date": "M"}.get(kind or "", ""):
        return cells
    if cells.dtype.kind == "f":  # Arrow spells 12.0 as 12
        cells = pd.Series(pa.array(cells).cast(pa.string()), cells.index, TEXT, cells.name)
    cells = cells.astype(TEXT)
    if kind == "boolean" or (kind == "number" and _are_booleans(cells)):
        return _to_booleans(cells)
    if kind == "date":
        dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=matches(cells, ".*:.*[-+z].*").any())
        _refuse(cells[dates.isna() & ~matches(cells, GAP)].dropna(), "a date such as 2024-01-31")
        return dates
    if kind != "number":
        return cells
    reading = numbers.read(cells)
    if len(reading.strays) > reading.values.count():
        _refuse(reading.strays, "a number")
    for assumption in reading.assumptions:
        warn(assumption)
    return narrowed(reading.values)


def are_numerals(cells: pd.Series) -> bool:
    """Whether declared text would pass for numbers unless it is handed on as levels."""
    are_numbers = matches(sample(cells.drop_duplicates()), QUANTITY)
    found = are_numbers.any() and (~are_numbers).sum() <= min(FEW, are_numbers.sum())
    if found and are_numbers.sum() > FEW:
        warn(f"Column {quoted(cells.name)} is stored as text, so it holds codes. {_IF_QUANTITIES.format(cells.name)}")
    return bool(found)


def announce_doubtful_labels(cells: pd.Series, is_target: bool) -> None:
    """These stay as typed, since `aa` and `Aa`, or `NA`, can be real categories."""
    if sample(cells).nunique() > _MAX_LABELS:
        return
    labels = pd.Series(cells.unique()).dropna()
    plain = labels.str.normalize("NFKC").str.translate(_PLAIN_PUNCTUATION).str.casefold().str.rstrip(".")
    if len(alike := labels[plain.duplicated(keep=False)]):
        warn(
            f"Column {quoted(cells.name)} has labels that differ only in case or form, and were kept apart: "
            f"{listed(alike)}. If they mean the same, spell them the same."
        )
    if is_target and matches(labels, USUAL_GAP).any():
        gaps = cells[matches(cells, USUAL_GAP)]
        warn(f"Column {cite(gaps)}, read as a class. If the class is unknown, empty the cell.")


def _are_mostly_quantities(cells: pd.Series) -> bool:
    """Also by distinct values, since one word such as "unknown" may fill most of a column of numbers."""
    some = sample(cells)
    if matches(some, PLAIN_NUMBER).all():  # the usual case, for which the other patterns need not be compiled
        return True
    if (is_gap := matches(some, GAP)).any():
        some = sample(cells[~cells.isin(some[is_gap].unique())])
    found = some[matches(some, QUANTITY)]
    return len(found) >= max(1, len(some) / 2) or found.nunique() > max(FEW, some.nunique() / 2)


def _are_booleans(cells: pd.Series) -> bool:
    return bool(matches(sample(cells), "true|false").any() and matches(cells.dropna(), f"true|false|{USUAL_GAP}").all())


def _to_booleans(cells: pd.Series) -> pd.Series:
    is_filled = cells.notna() & ~matches(cells, GAP)
    _refuse(cells[is_filled & ~matches(cells, r"true|false|[01]([.,]0)?")], "true or false")
    truths = pd.Series(matches(cells, "true|1.*"), cells.index, name=cells.name)
    return truths if is_filled.all() else truths.astype("boolean").where(is_filled)


def _refuse(strays: pd.Series, belongs: str) -> None:
    if len(strays):
        raise InputError(f"column {cite(strays)} where {belongs} belongs. Correct or empty it.")
