"""`read_table`: from a file to its cells, and from those to a DataFrame."""

from collections.abc import Mapping
from pathlib import Path
from typing import get_args

import pandas as pd

from bayesnb.data.files.cells import DECLARED_TEXT, TEXT, Cells, cite, matches, quoted
from bayesnb.data.files.columns import ColumnKind, announce_doubtful_labels, are_numerals, infer, read_as
from bayesnb.data.files.delimited import read_delimited
from bayesnb.data.files.excel import WORKBOOK_SIGNATURES, read_workbook
from bayesnb.data.files.header import HeaderSearch
from bayesnb.data.files.numeric import DECIMAL_MARKS, USUAL_GAP, NumberReader
from bayesnb.data.files.parquet import PARQUET_SIGNATURE, read_parquet
from bayesnb.data.files.rows import announce_unlabelled_totals
from bayesnb.data.files.source import STANDARD_INPUT, read_bytes, to_utf8
from bayesnb.data.files.weka import ARFF_SIGNATURE, read_arff
from bayesnb.errors import InputError, warn

type Kinds = Mapping[str, ColumnKind | None]
type Columns = dict[str, pd.Series]

_KINDS = (*get_args(ColumnKind.__value__), None)


def read_table(
    path: str | Path,
    target: str | None = None,
    *,
    columns: Mapping[str, ColumnKind | None] | None = None,
    header: bool = True,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    keep_na: bool = False,
    row_numbers: bool = False,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet or ARFF file, compressed or not, as people save it.

    The header is the row that holds `target` and `columns`. These are found whatever their case
    and spacing, and returned as they are spelt here. A `Notice` tells of all that is left out or assumed.

    Parameters
    ----------
    path
        The file, or `"-"` for standard input. The format is told from the content.
    target
        The name of the column to predict.
    columns
        Columns to read as `"number"`, `"boolean"`, `"date"`, `"string"` or `"label"` (a string in which `NA`
        is a gap) instead of by what they hold; `None` keeps one as typed.
        Without a `target`, only these are returned, in this order.
    header
        `False` for a file without one. The columns are then named `"1"`, `"2"`, ..., unless
        `columns` names as many as there are and there is no `target`: then they are those, in order.
    sheet
        The sheet of a workbook. By default, the first visible one that holds the names.
    decimal
        `"."` or `","`, for a file whose numbers do not show which is the decimal mark.
    encoding
        For text that is neither Unicode nor Western European.
    keep_na
        Keep `NA`, `n/a` or `?` as a value in text columns, though it marks gaps among the file's numbers.
    row_numbers
        Index the rows as a spreadsheet numbers them, instead of from 0.

    Raises
    ------
    InputError
        If the file cannot be read, or could be read in two ways.
    """
    kinds = dict(columns or {})
    if decimal not in (*DECIMAL_MARKS, None):
        raise InputError(f"decimal must be '.' or ',', not {quoted(decimal)}.")
    if unknown := [kind for kind in kinds.values() if kind not in _KINDS]:
        raise InputError(f"A column is read as one of {_KINDS}, not {quoted(unknown[0])}.")
    wanted = list(kinds) if target is None or target in kinds else [target, *kinds]
    search = HeaderSearch(wanted, header, in_order=target is None)
    try:
        cells = _read_cells(read_bytes(path), search, sheet, encoding)
        frame = to_frame(cells, target, kinds, decimal, keep_na)
    except InputError as error:
        name = "standard input" if path == STANDARD_INPUT else path
        raise InputError(f"Cannot read {name}: {error}") from error.__cause__
    return frame if row_numbers else frame.reset_index(drop=True)


def _read_cells(content: bytes, search: HeaderSearch, sheet: str | None, encoding: str | None) -> Cells:
    if content.startswith(WORKBOOK_SIGNATURES):
        return read_workbook(content, search, sheet)
    if sheet is not None:
        raise InputError("it is not a workbook, so it has no sheets. Leave out sheet= (--sheet).")
    if content.startswith(PARQUET_SIGNATURE):
        return read_parquet(content, search)
    text = to_utf8(content, encoding)
    return read_arff(text, search) if ARFF_SIGNATURE.match(text) else read_delimited(text, search)


def to_frame(cells: Cells, target: str | None, kinds: Kinds, decimal: str | None, keep_na: bool) -> pd.DataFrame:
    """Each column as the file declares it, as `kinds` asks, or else by what it holds."""
    if cells.frame.empty:
        raise InputError("it has no rows of data. Check the export that made it.")
    numbers = NumberReader(cells, decimal)
    found = cells.frame[list(kinds)] if kinds and target is None else cells.frame
    columns = {name: read_as(found[name], numbers, kind) for name, kind in kinds.items()}
    for name, column in found.drop(columns=list(kinds)).items():
        columns[name] = infer(column, numbers, is_target=name == target) if column.dtype == TEXT else column
    if not keep_na:
        columns |= _with_gaps(found, columns, kinds)
    for name, column in columns.items():
        if name not in kinds and column.dtype in (TEXT, DECLARED_TEXT):
            announce_doubtful_labels(text := column.astype(TEXT), is_target=name == target)
            are_levels = name != target and column.dtype == DECLARED_TEXT and are_numerals(text)
            columns[name] = text.astype("category") if are_levels else text
    frame = pd.DataFrame({name: columns[name] for name in found}, copy=False)
    announce_unlabelled_totals(frame)
    return frame


def _with_gaps(cells: pd.DataFrame, columns: Columns, kinds: Kinds) -> Columns:
    """The text columns that hold what marks a gap among the file's numbers. A `"label"` needs no such proof."""
    proofs = (name for name, column in columns.items() if column.dtype.kind in "bf" and column.hasnans)
    lost = pd.Series([mark for name in proofs for mark in cells[name][columns[name].isna()].unique()], dtype=TEXT)
    marks, changed = lost[matches(lost, USUAL_GAP)], {}
    for name, column in columns.items():
        if column.dtype in (TEXT, DECLARED_TEXT) and kinds.get(name, "label") == "label":
            is_gap = matches(column, USUAL_GAP) if name in kinds else column.isin(marks)
            if is_gap.any():
                warn(f"Column {cite(column[is_gap])}, read as missing. If it is a value, use keep_na= (--keep-na).")
                changed[name] = column.mask(is_gap)
    return changed
