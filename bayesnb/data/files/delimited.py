"""CSV and its relatives. Arrow parses regular files, and the slower `csv` module those that need leeway."""

import contextlib
import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayesnb.data.files.cells import TEXT, Cells, count, listed, matches, quoted, tidy
from bayesnb.data.files.header import SEARCHED_ROWS, HeaderSearch, numbered
from bayesnb.data.files.limits import check_shape
from bayesnb.errors import InputError, warn

# The comma is last and so loses ties, because it also occurs in numbers and prose.
_SEPARATORS = "\t;|,"
_HEAD_BYTES = 1 << 21
_BLOCK_BYTES = 1 << 22


class _Record(NamedTuple):
    cells: list[str]
    lines_read: int
    has_stray_quote: bool


def read_delimited(text: bytes, search: HeaderSearch) -> Cells:
    """Split UTF-8 text at whichever separator reveals the wanted names."""
    head = text[:_HEAD_BYTES].splitlines(keepends=True)
    heads = {separator: list(islice(_records(head, separator), SEARCHED_ROWS)) for separator in _SEPARATORS}
    rows = {separator: [record.cells for record in records] for separator, records in heads.items()}
    check_shape(1, max((len(row) for split in rows.values() for row in split[:1]), default=0))
    separator = max(rows, key=lambda separator: _plausibility(rows[separator], search))
    header, start = search.read(rows[separator])
    names = search.respell(header)
    check_shape(text.count(b"\n") or text.count(b"\r"), len(names))

    lines_above = heads[separator][start - 1].lines_read if start else 0
    body = pa.py_buffer(text)[sum(map(len, head[:lines_above])) :]
    has_quotes = b'"' in text
    columns = _parse_regular(body, separator, len(names), has_quotes)
    if columns is None:
        columns = _parse_irregular(body, separator, len(names), first_row=start + 1)
    row_numbers = np.arange(len(columns[0])) + start + 1
    cells = Cells(header, names, [tidy(column) for column in columns], row_numbers, separator)
    if has_quotes and separator == "\t":
        _announce_swallowed_rows(cells)
    return cells


def _plausibility(rows: list[list[str]], search: HeaderSearch) -> tuple[int, bool, float]:
    """Rank a separator: by the names it reveals, whether it splits at all, and how evenly."""
    start, hits = search.locate(rows)
    widths = [len(row) for row in rows[start:] if row] or [0]
    return hits, widths[0] > 1, widths.count(widths[0]) / len(widths)


def _parse_regular(body: pa.Buffer, separator: str, width: int, has_quotes: bool) -> list[pa.ChunkedArray] | None:
    """The columns, or None unless every row has its full width and every quote is in its place."""
    if has_quotes and not _is_well_quoted(body, separator):
        return None
    names = numbered(width)
    with contextlib.suppress(pa.ArrowInvalid):
        return pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
        ).columns
    return None


def _is_well_quoted(body: pa.Buffer, separator: str) -> bool:
    """Arrow does not check this, and lets a stray quote swallow the rows that follow it."""
    ends = rf"{separator}\r\n"
    cell = rf'(?:"(?:[^"]|"")*"| *(?:[^" {ends}][^{ends}]*)?)'
    offsets = pa.py_buffer(np.array([0, body.size], dtype=np.int64))
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, body])
    return pc.match_substring_regex(whole, rf"^{cell}(?:[{ends}]{cell})*$")[0].as_py()


def _parse_irregular(body: pa.Buffer, separator: str, width: int, first_row: int) -> list[pa.ChunkedArray]:
    rows, short, stray_quotes = [], [], []
    lines = body.to_pybytes().splitlines(keepends=True)
    for number, (cells, _, has_stray_quote) in enumerate(_records(lines, separator), start=first_row):
        if surplus := "".join(cells[width:]).strip():
            remedy = "Close its quotes." if has_stray_quote else f"Quote any cell that holds {separator!r}."
            raise InputError(
                f"row {number} has {len(cells)} cells where the table has {width}, "
                f"which leaves {quoted(surplus)} over. {remedy}"
            )
        if has_stray_quote:
            stray_quotes.append(number)
        if len(cells) < width and "".join(cells).strip():
            short.append(number)
        rows.append(cells[:width] + [""] * (width - len(cells)))
    if stray_quotes:
        warn(f"Quotes that do not enclose a whole cell were kept as text, in row {listed(stray_quotes)}.")
    if short:
        warn(f"Row {listed(short)}: fewer than {width} cells. The last ones were read as empty.")
    return [pa.chunked_array([[row[position] for row in rows]], TEXT) for position in range(width)]


def _records(lines: Sequence[bytes], separator: str) -> Iterator[_Record]:
    """Parse quotes strictly, but read a line where that fails as it stands, so that it costs no other."""
    quoted_cell = re.compile(rf'("(?:[^"]|"")*+")(?: +(?=[{separator}\r\n]|$))?')
    position = 0
    while position < len(lines):
        resumed_at = position
        # The head of a file may end in the middle of a character.
        rest = (lines[index].decode(errors="ignore") for index in range(resumed_at, len(lines)))
        unpadded = (quoted_cell.sub(r"\1", line) for line in rest)
        reader = csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                position = resumed_at + reader.line_num
                yield _Record(cells, position, has_stray_quote=False)
        except csv.Error:
            line = lines[position].decode(errors="ignore")
            position += 1
            yield _Record(line.split(separator), position, has_stray_quote='"' in line)


def _announce_swallowed_rows(cells: Cells) -> None:
    """Many programs write tab-separated text unquoted, so two quotes lines apart can pair up by chance."""
    for column in cells.columns:
        if count(swallowing := matches(column, r".*\n.*\t.*")):
            rows = cells.row_numbers[swallowing.to_numpy()].tolist()
            warn(
                f"In row {listed(rows)}, a pair of quotes makes one cell of several lines that look like "
                "rows. If they are rows, remove the opening quote."
            )
