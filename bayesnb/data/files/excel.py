"""Excel and OpenDocument workbooks, in which each cell has a type of its own."""

import contextlib
import datetime
import io
import re
import zipfile
from functools import partial, reduce
from string import digits

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from bayesnb.data.files.cells import DECLARED_TEXT, TEXT, Cells, listed, matches, quoted, tidy
from bayesnb.data.files.header import SEARCHED_ROWS, HeaderSearch
from bayesnb.data.files.limits import check_shape
from bayesnb.data.files.numeric import FEW, GAP, PLAIN_NUMBER, QUANTITY, NumberReader, narrowed
from bayesnb.data.files.rows import keep_data
from bayesnb.data.files.source import ZIP_SIGNATURE
from bayesnb.errors import InputError, warn

WORKBOOK_SIGNATURES = (ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0")
_NUMBERS, _DATES = (int, float), (datetime.date, datetime.datetime)
# An empty value is a real result only where the cell's type is text.
_BARE_FORMULA = re.compile(rb'<c (?![^>]*t="str")[^>]*?r="(\w+)"[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')


def read_workbook(content: bytes, search: HeaderSearch, sheet_name: str | None) -> Cells:
    """Read the named sheet, or else the first visible one that holds the wanted names."""
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet = _choose_sheet(workbook, search, sheet_name)
        header, start = search.read(_head(sheet))
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError as error:
        raise InputError(f"the workbook cannot be read ({error}). Save it again, or as CSV.") from error
    values = pd.DataFrame(rows[start:], range(start + 1, len(rows) + 1), search.respell(header), dtype=object)
    _announce_bare_formulas(content, workbook.sheet_names.index(sheet.name), values.columns)
    frame, stored_numbers = keep_data(values.map(_as_typed).apply(tidy), header, search), {}
    for name, cells in frame.items():
        stored = values[name][cells.dropna().index]
        numbers, dates = (stored[stored.map(type).isin(types)] for types in (_NUMBERS, _DATES))
        if len(numbers) == len(stored):
            frame[name] = narrowed(numbers.astype(float).reindex(frame.index))
        elif len(numbers):
            stored_numbers[name] = numbers.astype(float).reindex(frame.index)
        elif len(dates) and matches(cells.drop(dates.index).dropna(), GAP).all():
            frame[name] = pd.to_datetime(dates)
    return _with_text_declared(Cells(frame, stored_numbers))


def _with_text_declared(cells: Cells) -> Cells:
    """`12` is text in a sheet only if it was made so. `12 kg` is text anyway, and may still be a quantity."""
    numbers, text = NumberReader(cells), cells.frame.select_dtypes(TEXT).drop(columns=list(cells.stored_numbers))
    stores_numbers = cells.stored_numbers or cells.frame.select_dtypes("number").count().any()
    declared = []
    for name, column in text.items():
        is_plain = matches(column, r"-?\d+" if numbers.file_mark == "," else PLAIN_NUMBER)
        if is_plain.any() and not matches(column[~is_plain], QUANTITY).any():
            declared.append(name)
            values = column[is_plain].drop_duplicates().astype(float)
            # An export that writes even its measurements as text, and no number at all, has declared nothing.
            if not stores_numbers and len(values) > FEW and values.is_unique and (values % 1).any():
                warn("The sheet stores all its numbers as text, so each column was read by what it holds.")
                return cells
    return cells._replace(frame=cells.frame.astype(dict.fromkeys(declared, DECLARED_TEXT)))


def _choose_sheet(workbook: CalamineWorkbook, search: HeaderSearch, name: str | None) -> CalamineSheet:
    load = partial(workbook.get_sheet_by_name, load_merged_cells=False)
    if name is not None:
        if name not in workbook.sheet_names:
            raise InputError(f"it has no sheet {quoted(name)}. Choose from {listed(workbook.sheet_names)}.")
        return load(name)
    hidden = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible != SheetVisibleEnum.Visible]
    sheets = [sheet for name in workbook.sheet_names if name not in hidden and (sheet := load(name)).height]
    hits = [search.locate(_head(sheet))[1] for sheet in sheets]
    if hidden and (not sheets or (search.has_header and search.wanted and not any(hits))):
        raise InputError(f"no visible sheet has the table. Name a hidden one, {listed(hidden)}, with sheet= (--sheet).")
    if not sheets:
        raise InputError("all its sheets are empty. Check the export that made it.")
    chosen, *rivals = (sheet for sheet, found in zip(sheets, hits, strict=True) if found == max(hits))
    if rivals:
        others = listed(sheet.name for sheet in rivals)
        warn(f"Read the sheet {quoted(chosen.name)} and not {others}. Choose with sheet= (--sheet).")
    return chosen


def _announce_bare_formulas(content: bytes, position: int, names: pd.Index) -> None:
    """Programs that write formulas leave it to Excel to compute them, and calamine shows such cells as empty."""
    # Those programs write xlsx, and number the sheets in order.
    with contextlib.suppress(KeyError, zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(content)) as book:
        sheet = book.read(f"xl/worksheets/sheet{position + 1}.xml")
        if found := [cell.decode() for cell in _BARE_FORMULA.findall(sheet)]:
            numbers = {reduce(lambda n, letter: 26 * n + ord(letter) - 64, cell.rstrip(digits), 0) for cell in found}
            columns = listed(name for number, name in enumerate(names, start=1) if number in numbers)
            warn(
                f"Cell {listed(found)}: a formula without a stored value, read as missing. "
                f"To compute column {columns}, open the workbook in Excel and save it."
            )


def _head(sheet: CalamineSheet) -> list[list[str]]:
    last_row, last_column = sheet.end or (0, 0)
    check_shape(last_row + 1, last_column + 1)
    rows = sheet.to_python(skip_empty_area=False, nrows=SEARCHED_ROWS)
    return [[_as_typed(value) for value in row] for row in rows]


def _as_typed(value: object) -> str:
    if isinstance(value, CellError):
        return value.value
    # A workbook stores 12 as 12.0.
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
