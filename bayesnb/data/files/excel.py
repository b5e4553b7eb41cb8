"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

from bayesnb.data.files.cells import TEXT, Cells, listed, quoted, tidy
from bayesnb.data.files.header import SEARCHED_ROWS, HeaderSearch
from bayesnb.data.files.limits import check_shape
from bayesnb.data.files.source import ZIP_SIGNATURE
from bayesnb.errors import InputError, warn

WORKBOOK_SIGNATURES = (ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0")


def read_workbook(content: bytes, search: HeaderSearch, sheet_name: str | None) -> Cells:
    """Read the named sheet, or else the first that holds the wanted names."""
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet = _choose_sheet(workbook, search, sheet_name)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError as error:
        raise InputError(f"the workbook cannot be read ({error}). Save it again, or as CSV.") from error
    header, start = search.read(_head(sheet))
    names = search.respell(header)
    columns = [_to_column([row[position] for row in rows[start:]]) for position in range(len(names))]
    return Cells(header, names, columns, np.arange(start, len(rows)) + 1)


def _choose_sheet(workbook: CalamineWorkbook, search: HeaderSearch, name: str | None) -> CalamineSheet:
    load = partial(workbook.get_sheet_by_name, load_merged_cells=False)
    if name is not None:
        if name not in workbook.sheet_names:
            raise InputError(f"it has no sheet {quoted(name)}. Choose from {listed(workbook.sheet_names)}.")
        return load(name)
    sheets = [sheet for sheet in map(load, workbook.sheet_names) if sheet.height]
    if not sheets:
        raise InputError("all its sheets are empty. Check the export that made it.")
    hits = [search.locate(_head(sheet))[1] for sheet in sheets]
    chosen, *rivals = (sheet for sheet, found in zip(sheets, hits, strict=True) if found == max(hits))
    if rivals:
        others = listed(sheet.name for sheet in rivals)
        warn(f"Read the sheet {quoted(chosen.name)} and not {others}. Choose with sheet= (--sheet).")
    return chosen


def _head(sheet: CalamineSheet) -> list[list[str]]:
    last_row, last_column = sheet.end or (0, 0)
    check_shape(last_row + 1, last_column + 1)
    rows = sheet.to_python(skip_empty_area=False, nrows=SEARCHED_ROWS)
    return [[_as_typed(value) for value in row] for row in rows]


def _to_column(values: Sequence[object]) -> pa.ChunkedArray:
    """Cells that are all numbers stay so, which puts them beyond doubt about decimal marks."""
    if all(type(value) in (int, float) or value == "" for value in values):
        return pa.chunked_array([[None if value == "" else value for value in values]], pa.float64())
    return tidy(pa.chunked_array([[_as_typed(value) for value in values]], TEXT))


def _as_typed(value: object) -> str:
    if isinstance(value, CellError):
        return value.value
    # A workbook stores 12 as 12.0.
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
