"""The cells under a header, as every format delivers them."""

import reprlib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()  # what backs pandas' `str`, so that no copy is needed at the end
_SAMPLE_SIZE = 1000
_LISTED = 8
_short = reprlib.Repr(maxstring=60)


@dataclass(frozen=True)
class Cells:
    """Columns of tidy text, or of numbers where the format stores them as such. An empty cell is null."""

    header: list[str]
    """The names as the file has them, which may repeat or be empty."""
    names: list[str]
    columns: list[pa.ChunkedArray]
    row_numbers: np.ndarray
    """As a spreadsheet would show them, for messages."""
    separator: str | None = None

    def __len__(self) -> int:
        return len(self.row_numbers)

    def row(self, index: int) -> list[str]:
        values = (column[index].as_py() for column in self.columns)
        return ["" if value is None else str(value) for value in values]

    def without(self, rows: Sequence[int] | np.ndarray) -> Self:
        if len(rows) == 0:
            return self
        kept = np.ones(len(self), dtype=bool)
        kept[rows] = False
        mask = pa.array(kept)
        columns = [column.filter(mask) for column in self.columns]
        return replace(self, columns=columns, row_numbers=self.row_numbers[kept])


def is_text(column: pa.ChunkedArray) -> bool:
    return column.type == TEXT


def tidy_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def tidy(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Remove what nobody can see: padding, no-break spaces, and accents stored apart from their letters."""
    return pa.chunked_array([_tidy_chunk(chunk) for chunk in column.chunks], TEXT)


def _tidy_chunk(chunk: pa.Array) -> pa.Array:
    # Bytes outside ASCII are negative as int8, so one minimum tells which steps can be skipped.
    lowest_byte = np.frombuffer(chunk.buffers()[2] or b"", np.int8).min(initial=127)
    if lowest_byte < 0:
        chunk = _compose_accents(pc.replace_substring(chunk, "\N{NO-BREAK SPACE}", " "))
    if lowest_byte <= ord(" "):
        chunk = pc.utf8_trim_whitespace(chunk)
    if pc.min(lengths := pc.binary_length(chunk)).as_py() == 0:
        chunk = pc.if_else(pc.equal(lengths, 0), None, chunk)
    return chunk


def _compose_accents(chunk: pa.Array) -> pa.Array:
    # Arrow 22's utf8_normalize never composes, so the few cells concerned go through Python.
    apart = matches(chunk, r".*[\pM\x{1160}-\x{11ff}].*")
    composed = [unicodedata.normalize("NFC", cell) for cell in chunk.filter(apart).to_pylist()]
    return pc.replace_with_mask(chunk, apart, pa.array(composed, TEXT))


def matches(column: pa.Array | pa.ChunkedArray, pattern: str) -> pa.Array | pa.ChunkedArray:
    """Which cells match as a whole, in any case. Empty ones do not."""
    return pc.match_substring_regex(column, f"(?is)^(?:{pattern})$").fill_null(False)


def all_match(column: pa.Array | pa.ChunkedArray, pattern: str) -> bool:
    """Whether every filled cell matches."""
    return count(matches(column, pattern)) == len(column) - column.null_count


def count(mask: pa.Array | pa.ChunkedArray) -> int:
    return pc.sum(mask, min_count=0).as_py()


def sample(column: pa.ChunkedArray) -> pa.Array:
    """Filled cells from all along a column, enough to tell cheaply what it holds."""
    filled = column.drop_null()
    step = max(1, len(filled) // _SAMPLE_SIZE)
    # Chunk by chunk, since `take` would first join them all.
    picks = [chunk.take(np.arange(0, len(chunk), step)) for chunk in filled.chunks]
    return pa.chunked_array(picks, column.type).combine_chunks()


def quoted(value: object) -> str:
    """A value for a message: short, and with control characters escaped."""
    return _short.repr(value)


def listed(values: Iterable[object]) -> str:
    shown = [quoted(value) for value in islice(values, _LISTED + 1)]
    return ", ".join(shown[:_LISTED]) + (" and others" if len(shown) > _LISTED else "")
