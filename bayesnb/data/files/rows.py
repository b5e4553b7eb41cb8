"""What people add to a table and is not data: rows of units, totals and notes, and remarks in the margin."""

import numpy as np
import pandas as pd

from bayesnb.data.files.cells import TEXT, cite, listed, matches, sample
from bayesnb.data.files.header import HeaderSearch
from bayesnb.data.files.numeric import GAP, NUMBER, QUANTITY
from bayesnb.errors import warn

_TOTAL = r"((grand|sub) ?)?(total[es]?|totaal|sum|suma|summe|gesamt|average|mean|итого|合计|合計):?"
_NOTE = r"[`#*].*|.*\pL.*[ :].*"
# With fewer rows there is no telling the odd one from the rest.
_MIN_ROWS = 3
_MARGIN_SHARE = 0.05


def keep_data(text: pd.DataFrame, header: list[str], search: HeaderSearch) -> pd.DataFrame:
    """The data among the cells under a header, whose names may repeat or be empty."""
    empty = _rows_equal_to(text, [""] * len(header))
    data = text.drop(empty) if len(empty) else text
    # Those between the data shift the rows after them, which matters to whoever lines up predictions.
    if len(inside := empty[empty < data.index.max()]):
        warn(f"Left out row {listed(inside)}: empty.")
    # In a single column, a value may well be the same word as the name. So may a row be 1, 2, 3.
    may_repeat = len(header) > 1 and (search.has_header or header[0] != "1")
    if may_repeat and len(repeats := _rows_equal_to(data, header)):
        data = _leave_out(data, repeats, "a repeat of the header")
    if len(data) >= _MIN_ROWS and _starts_with_units(data):
        data = _leave_out(data, data.index[:1], "a row of units")
    while len(data) >= _MIN_ROWS and (reason := _footer(data)):
        data = _leave_out(data, data.index[-1:], reason)
    if search.in_order and search.wanted:  # no other column is returned
        return data
    # A column without a name may hold no more than remarks beside the table, or the overflow of a cell.
    nameless = [name for name, given in zip(data, header, strict=True) if not given and name not in search.wanted]
    margins = [name for name in nameless if data[name].count() <= _MARGIN_SHARE * len(data)]
    for _, remarks in data[margins].dropna(axis=1, how="all").items():
        warn(f"Column {cite(remarks.dropna())}, but no name, and was left out. Name it to keep it.")
    return data.drop(columns=margins)


def announce_unlabelled_totals(frame: pd.DataFrame) -> None:
    """Without a label, a row of sums might be data after all, so it stays."""
    numbers = frame.select_dtypes(["int64", "float64"])
    with np.errstate(all="ignore"):
        sums = numbers.loc[:, np.isclose(numbers.iloc[-1], numbers.iloc[:-1].sum(), atol=0)]
    if (sums.astype(bool).sum() > _MIN_ROWS).sum() >= max(1, numbers.shape[1] / 2):
        warn(f"Row {frame.index[-1]} holds the sums of the rows above. If it is a totals row, delete it.")


def _leave_out(text: pd.DataFrame, rows: pd.Index, reason: str) -> pd.DataFrame:
    warn(f"Left out row {listed(rows)} as {reason}: {listed(text.loc[rows[0]].dropna())}.")
    return text.drop(rows)


def _rows_equal_to(text: pd.DataFrame, row: list[str]) -> pd.Index:
    equal = np.ones(len(text), dtype=bool)
    for name, cell in zip(text, row, strict=True):
        if equal.any():
            equal &= np.asarray(text[name] == cell if cell else text[name].isna())
    return text.index[equal]


def _starts_with_units(text: pd.DataFrame) -> bool:
    """Whether the first row has words above numbers, and nothing that belongs with the rows below."""
    row = text.iloc[0].dropna().astype(TEXT)
    if matches(row, QUANTITY).any():
        return False
    words, dashes = list(row.index[~matches(row, GAP)]), list(row.index[matches(row, "[-–—]")])
    # A dash may be the unit of a pure number, but alone it is more likely a gap.
    below = (sample(text[name].iloc[1:]) for name in (words + dashes if len(dashes) > 1 else words))
    above_numbers = any(matches(some, NUMBER).sum() > (~matches(some, GAP)).sum() / 2 for some in below)
    return above_numbers and all((text[name] == row[name]).sum() == 1 for name in words)


def _footer(text: pd.DataFrame) -> str | None:
    """What the last row is, if not data."""
    row = text.iloc[-1].dropna().astype(TEXT)
    word = row[~matches(row, f"{GAP}|{QUANTITY}")]
    if len(word) != 1 or ((column := text[word.index[0]]) == word.iloc[0]).sum() > 1:
        return None
    if len(row) > 1:
        return "a totals row" if matches(word, _TOTAL).all() else None
    leads_a_wide_row = column.name == text.columns[0] and len(text.columns) > 2
    is_note = leads_a_wide_row and matches(word, _NOTE).all() and matches(sample(column), _NOTE).mean() < 1 / 2
    return "a note" if is_note else None
