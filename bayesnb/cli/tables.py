"""Predictions as CSV or JSON, in UTF-8."""

import json
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayesnb.data.foreign import STR
from bayesnb.errors import CONTROL, visible, warn

# A spreadsheet runs such a cell as a formula, unless it is a number or only signs.
_FORMULA = r"^\s*[=+@-]"
_HARMLESS = r"^([+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?|[+-]+)$"
_JSON_ROWS = 10_000


def write_csv(table: pd.DataFrame, stream: BinaryIO) -> None:
    columns = [_cells(column) for _, column in table.items()]
    names = _as_inert_text(pa.array(list(table.columns), pa.string())).to_pylist()
    pyarrow.csv.write_csv(pa.table(columns, names), stream)


def write_json(table: pd.DataFrame, stream: BinaryIO) -> None:
    """A list with an object for each row. Text is exactly as it was read."""
    for start in range(0, len(table), _JSON_ROWS):
        part = table.iloc[start : start + _JSON_ROWS].astype(object)
        rows = (json.dumps(row, default=str) for row in part.where(part.notna(), None).to_dict("records"))
        stream.write(((",\n" if start else "[\n") + ",\n".join(rows)).encode())
    stream.write(b"\n]\n")


def _cells(column: pd.Series) -> pa.Array:
    return pa.array(column) if column.dtype.kind in "biuf" else _as_inert_text(pa.array(column.astype(STR)))


def _as_inert_text(cells: pa.Array) -> pa.Array:
    if pc.any(pc.match_substring_regex(cells, CONTROL)).as_py():
        cells = pa.array([cell and visible(cell) for cell in cells.to_pylist()], cells.type)
    is_formula = pc.and_not(pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _HARMLESS))
    if not pc.any(is_formula).as_py():
        return cells
    warn("Cells that a spreadsheet would run as formulas were given a leading apostrophe. --json leaves them as typed.")
    return pc.if_else(is_formula, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
