"""Rows that people add to a table and that are not data."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesnb.data.files.cells import TEXT, Cells, count, is_text, listed, matches, sample
from bayesnb.data.files.notation import GAP, NUMBER, QUANTITY
from bayesnb.errors import warn

_TOTAL = r"((grand|sub) ?)?(total[es]?|totaal|sum|suma|summe|gesamt|average|mean|итого|合计|合計):?"
_NOTE = r"[`#*].*|.*\pL.*[ :].*"
# With fewer rows there is no telling the odd one from the rest.
_MIN_ROWS = 3


def keep_data_rows(cells: Cells) -> Cells:
    """Leave out empty rows, repeats of the header, a row of units, and notes and totals at the end."""
    cells = _without_empty_rows(cells)
    cells = _leave_out(cells, _rows_equal_to(cells, cells.header), "a repeat of the header")
    if len(cells) >= _MIN_ROWS and _starts_with_units(cells):
        cells = _leave_out(cells, np.array([0]), "a row of units")
    while len(cells) >= _MIN_ROWS and (reason := _footer(cells)):
        cells = _leave_out(cells, np.array([len(cells) - 1]), reason)
    return cells


def announce_unlabelled_totals(frame: pd.DataFrame, last_row_number: int) -> None:
    """Without a label, a row of sums might be data after all, so it stays."""
    numbers = [column.to_numpy() for _, column in frame.items() if column.dtype.kind in "if"]
    with np.errstate(all="ignore"):
        sums = sum(
            np.isclose(values[-1], np.nansum(values[:-1]), atol=0) and np.count_nonzero(values) > _MIN_ROWS
            for values in numbers
        )
    if sums and sums >= len(numbers) / 2:
        warn(f"Row {last_row_number} holds the sums of the rows above. If it is a totals row, delete it.")


def _without_empty_rows(cells: Cells) -> Cells:
    empty = _rows_equal_to(cells, [""] * len(cells.header))
    # Those between the data shift the rows after them, which matters to whoever lines up predictions.
    inside = empty[empty < len(cells) - len(empty) + np.arange(len(empty))]
    if len(inside):
        warn(f"Left out row {listed(cells.row_numbers[inside].tolist())}: empty.")
    return cells.without(empty)


def _leave_out(cells: Cells, rows: np.ndarray, reason: str) -> Cells:
    if len(rows):
        content = listed(filter(None, cells.row(rows[0])))
        warn(f"Left out row {listed(cells.row_numbers[rows].tolist())} as {reason}: {content}.")
    return cells.without(rows)


def _rows_equal_to(cells: Cells, row: list[str]) -> np.ndarray:
    equal = np.ones(len(cells), dtype=bool)
    for column, cell in zip(cells.columns, row, strict=True):
        if not equal.any() or (cell and not is_text(column)):
            return np.array([], dtype=int)
        equal &= (pc.equal(column, cell).fill_null(False) if cell else column.is_null()).to_numpy()
    # In a single column, a value may well be the same word as the name.
    return np.flatnonzero(equal & (len(row) > 1 or not any(row)))


def _starts_with_units(cells: Cells) -> bool:
    """Whether the first row has words above numbers, and nothing that belongs with the rows below."""
    row = pa.array(cells.row(0), TEXT)
    if count(matches(row, QUANTITY)):
        return False
    # A dash may be the unit of a pure number, but alone it is more likely a gap.
    dashes, words = (
        [cells.columns[position] for position in np.flatnonzero(found) if is_text(cells.columns[position])]
        for found in (matches(row, "[-–—]"), pc.invert(matches(row, f"{GAP}|")))
    )
    above_numbers = words + dashes if len(dashes) > 1 else words
    return any(_holds_numbers(column[1:]) for column in above_numbers) and all(_is_lone(c, 0) for c in words)


def _footer(cells: Cells) -> str | None:
    """What the last row is, if not data."""
    row = pa.array(cells.row(-1), TEXT)
    words = np.flatnonzero(~np.asarray(matches(row, f"{GAP}|{QUANTITY}|")))
    if len(words) != 1:
        return None
    column, word = cells.columns[words[0]], row.take(words)
    n_filled = count(pc.not_equal(row, ""))
    if count(matches(word, _TOTAL)) and n_filled > 1 and _is_lone(column, -1):
        return "a totals row"
    alone_in_a_wide_row = n_filled == 1 and words[0] == 0 and len(row) > 2
    if alone_in_a_wide_row and count(matches(word, _NOTE)) and _is_unlike_the_rest(column):
        return "a note"
    return None


def _holds_numbers(column: pa.ChunkedArray) -> bool:
    cells = sample(column)
    return count(matches(cells, NUMBER)) > count(pc.invert(matches(cells, GAP))) / 2


def _is_lone(column: pa.ChunkedArray, row: int) -> bool:
    return count(pc.equal(column, column[row])) == 1


def _is_unlike_the_rest(column: pa.ChunkedArray) -> bool:
    cells = sample(column)
    return count(matches(cells, _NOTE)) < len(cells) / 2 and _is_lone(column, -1)
