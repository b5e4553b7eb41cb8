"""CSV and its relatives. Arrow parses them, and the slower `csv` module those with ragged rows."""

import csv
import io
import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayesnb.data.files.cells import TEXT, Cells, listed, matches, quoted, tidy
from bayesnb.data.files.header import SEARCHED_ROWS, HeaderSearch, Rows
from bayesnb.data.files.limits import MAX_BYTES, check_shape
from bayesnb.data.files.numeric import NUMBER, USUAL_GAP
from bayesnb.data.files.rows import keep_data
from bayesnb.errors import InputError, warn

# The comma is last and so loses ties, because it also occurs in numbers and prose.
_SEPARATORS = "\t;|,"
_HEAD_BYTES, _HEAD_LINES, _BLOCK_BYTES = 1 << 21, 1000, 1 << 22
# Behind this white space a quote no longer opens its cell, so parsers keep it as text.
_STRAY = b"\v"
# With one pair to a row, it may be a time of day.
_LIBSVM = re.compile(rb"(#.*\n|[-+.,\d]+( \d+:\S+)?\s*\n)*+[-+.,\de]+([ \t]+(\d+|qid):[-+.\deE]+){2,}\s*(#|\n|$)")


def read_delimited(text: bytes, search: HeaderSearch) -> Cells:
    """Split UTF-8 text at whichever separator reveals the wanted names."""
    head = b"".join(text[:_HEAD_BYTES].splitlines(keepends=True)[:_HEAD_LINES])
    if _LIBSVM.match(head):
        raise InputError(
            "it is in the libsvm (svmlight) format, which holds a sparse matrix and not a table. In Python, load it "
            "with X, y = sklearn.datasets.load_svmlight_file(path), and pass those to fit."
        )
    splits = {separator: _split(_mended(head, separator), separator)[:SEARCHED_ROWS] for separator in _SEPARATORS}
    separator = max(splits, key=lambda separator: _plausibility(splits[separator], search))
    rows, by_spaces = splits[separator], _split(_mended(_tabbed(head), "\t"), "\t")[:SEARCHED_ROWS]
    if _are_columns(by_spaces, rows, search):
        text, separator, rows = _tabbed(text), "\t", by_spaces
    header, start = search.read(rows)
    check_shape(text.count(b"\n") or text.count(b"\r"), len(header))
    names, mended = search.respell(header), _mended(text, separator)
    raw = _parse(mended, separator, names, start)
    raw.index += start + 1
    if mended is not text and (strays := _rows_matching(raw, '\v".*')):
        warn(f"Quotes that do not enclose a whole cell were kept as text, in row {strays}.")
    # Many programs write tab-separated text unquoted, so two quotes lines apart can pair up by chance.
    if separator == "\t" and b'"' in text and (paired := _rows_matching(raw, r".*\n.*\t.*")):
        warn(
            f"In row {paired}, a pair of quotes makes one cell of several lines that look like "
            "rows. If they are rows, remove the opening quote."
        )
    return Cells(keep_data(raw.apply(tidy), header, search), has_semicolons=separator == ";")


def _rows_matching(frame: pd.DataFrame, pattern: str) -> str:
    return listed(frame.index[frame.apply(matches, pattern=pattern).any(axis=1)])


def _plausibility(rows: Rows, search: HeaderSearch) -> tuple[int, bool, float]:
    """Rank a separator: by the names it reveals, whether it splits at all, and how evenly."""
    start, hits = search.locate(rows)
    widths = [len(row) for row in rows[start:] if row] or [0]
    return hits, widths[0] > 1, widths.count(widths[0]) / len(widths)


def _are_columns(by_spaces: Rows, rival: Rows, search: HeaderSearch) -> bool:
    """Whether spaces set off columns, and not the words of a text. The best separator gives the `rival` rows."""
    rival_hits, rival_splits, rival_evenness = _plausibility(rival, search)
    rows = [row for row in by_spaces if row]
    is_even = len(set(map(len, rows))) == 1
    if search.wanted and search.has_header:
        return (is_even or not rival_splits) and not rival_hits and search.locate(by_spaces)[1] > 0
    columns = [set(column) for column in zip(*rows[search.has_header :], strict=False)]
    n_numeric = sum(all(re.fullmatch(f"(?i){NUMBER}|{USUAL_GAP}", cell) for cell in column) for column in columns)
    if rival_splits:  # as does one tab after aligned numbers, or a varying number of tabs between them
        is_better = rival_evenness < 1 or len(columns) >= 2 * max(map(len, rival))
        return is_better and is_even and 2 * n_numeric > len(columns) and "," not in "".join(rows[0])
    if search.wanted:
        return len(columns) > 1 and (len(search.wanted) > 1 or not search.in_order)
    is_varied = sum(len(column) > 1 for column in columns) > 1
    return is_even and is_varied and (3 * n_numeric > len(columns) or (search.has_header and len(columns) > 2))


def _tabbed(text: bytes) -> bytes:
    """With a tab for each run of white space between cells."""
    return b"\n".join(b"\t".join(re.findall(rb'"[^"]*"|\S+', line)) for line in text.splitlines())


def _mended(text: bytes, separator: str) -> bytes:
    """Without padding round quoted cells, and with stray quotes disarmed, lest they swallow the rows that follow."""
    ends = rf"{separator}\r\n"
    sound_cell = rf'(?:"(?:[^"]|"")*"| *(?:[^" {ends}][^{ends}]*)?)'
    sound_text = rf"^{sound_cell}(?:[{ends}]{sound_cell})*$"
    if b'"' not in text or pc.match_substring_regex(pa.scalar(text, pa.large_binary()), sound_text).as_py():
        return text
    opens_with_a_quote = rf'(?<![^{ends}]) *(?:("(?:[^"]++|"")*+") *(?![^{ends}])|("[^{ends}]*))'
    return re.sub(opens_with_a_quote.encode(), lambda cell: cell[1] or _STRAY + cell[2], text)


def _split(text: bytes, separator: str) -> list[list[str]]:
    limit = csv.field_size_limit(MAX_BYTES)
    try:
        # The head of a file may end in the middle of a character.
        return list(csv.reader(io.StringIO(text.decode(errors="ignore"), newline=""), delimiter=separator))
    finally:
        csv.field_size_limit(limit)


def _parse(text: bytes, separator: str, names: list[str], start: int) -> pd.DataFrame:
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows_after_names=start, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in text, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        ).to_pandas()
    except pa.ArrowInvalid:
        rows, width = dict(enumerate(_split(text, separator)[start:], start + 1)), len(names)
    for number, row in rows.items():
        if surplus := "".join(row[width:]).strip():
            raise InputError(
                f"row {number} has {len(row)} cells where the table has {width}, which leaves {quoted(surplus)} "
                "over. Close its quotes, and quote any cell that holds the separator."
            )
    if short := [number for number, row in rows.items() if len(row) < width and "".join(row).strip()]:
        warn(f"Row {listed(short)}: fewer than {width} cells. The last ones were read as empty.")
    return pd.DataFrame([(row + [""] * width)[:width] for row in rows.values()], columns=names, dtype=TEXT)
