"""`read_table`: from a file to its cells, and from those to a DataFrame."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from bayesnb.data.files.cells import Cells, quoted
from bayesnb.data.files.columns import ColumnKind, infer, read_as
from bayesnb.data.files.delimited import read_delimited
from bayesnb.data.files.excel import WORKBOOK_SIGNATURES, read_workbook
from bayesnb.data.files.header import HeaderSearch
from bayesnb.data.files.notation import DECIMAL_MARKS, mark_of_file
from bayesnb.data.files.numeric import Column, NumberReader
from bayesnb.data.files.parquet import PARQUET_SIGNATURE, read_parquet
from bayesnb.data.files.rows import announce_unlabelled_totals, keep_data_rows
from bayesnb.data.files.source import STANDARD_INPUT, read_bytes, to_utf8
from bayesnb.errors import InputError, warn

_KINDS = ("number", "boolean", "string", None)
_MARGIN_SHARE = 0.05


def read_table(
    path: str | Path,
    target: str | None = None,
    *,
    columns: Mapping[str, ColumnKind | None] | None = None,
    header: bool = True,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    row_numbers: bool = False,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file, compressed or not, as people save it.

    The header is the row that holds `target` and `columns`. These are found whatever their case
    and spacing, and returned as they are spelt here. A `Notice` tells of all that is left out or assumed.

    Parameters
    ----------
    path
        The file, or `"-"` for standard input. The format is told from the content.
    target
        The name of the column to predict.
    columns
        Columns to read as `"number"`, `"boolean"` or `"string"` instead of by what they hold;
        `None` keeps one as typed. Without a `target`, only these are returned, in this order.
    header
        `False` for a file without one. The columns are then named `"1"`, `"2"`, ..., unless
        `columns` names as many as there are and there is no `target`: then they are those, in order.
    sheet
        The sheet of a workbook. By default, the first that holds the names.
    decimal
        `"."` or `","`, for a file whose numbers do not show which is the decimal mark.
    encoding
        For text that is neither Unicode nor Western European.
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
        frame = _to_frame(cells, target, kinds, decimal)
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
    return read_delimited(to_utf8(content, encoding), search)


def _to_frame(
    cells: Cells, target: str | None, kinds: dict[str, ColumnKind | None], decimal: str | None
) -> pd.DataFrame:
    cells = keep_data_rows(cells)
    if not len(cells):
        raise InputError("it has no rows of data. Check the export that made it.")
    numbers = NumberReader(decimal, mark_of_file(cells.columns), has_semicolons=cells.separator == ";")
    found = {
        name: Column(name, column, cells.row_numbers) for name, column in zip(cells.names, cells.columns, strict=True)
    }
    if kinds and target is None:
        chosen = [found[name] for name in kinds]
    else:
        chosen = [
            column
            for column, name_in_file in zip(found.values(), cells.header, strict=True)
            if name_in_file or column.name in kinds or column.name == target or not _is_margin(column)
        ]
    frame = pd.DataFrame(
        {
            column.name: read_as(column, numbers, kinds[column.name])
            if column.name in kinds
            else infer(column, numbers, is_target=column.name == target)
            for column in chosen
        },
        copy=False,
    )
    announce_unlabelled_totals(frame, cells.row_numbers[-1])
    return frame.set_axis(cells.row_numbers)


def _is_margin(column: Column) -> bool:
    """Whether a column without a name holds no more than remarks beside the table, or the overflow of a cell."""
    n_filled = len(column.cells) - column.cells.null_count
    if n_filled > _MARGIN_SHARE * len(column.cells):
        return False
    if n_filled:
        warn(f"Column {column.cite(column.cells.is_valid())}, but no name, and was left out. Name it to keep it.")
    return True
