"""The cells under a header, as every format delivers them."""

import reprlib
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesnb.data.foreign import STR
from bayesnb.encoding.unicode import normalise

# Text that may hold anything, and text that the file declares to be no more than text.
TEXT, DECLARED_TEXT = STR, pd.StringDtype("pyarrow")
_SAMPLE_SIZE = 1000
_LISTED = 8
_short = reprlib.Repr(maxstring=60)


class Cells(NamedTuple):
    frame: pd.DataFrame
    """Indexed as a spreadsheet numbers its rows. Every dtype but `TEXT` was declared by the file, and is final."""
    stored_numbers: Mapping[str, pd.Series] = {}
    """The cells that a workbook stores as numbers, in its columns that also have text."""
    has_semicolons: bool = False


def tidy(cells: pd.Series) -> pd.Series:
    """Text without what nobody can see: padding, no-break spaces, and accents stored apart from their letters."""
    text = pa.chunked_array([_tidy_chunk(chunk) for chunk in _chunks(cells.astype(TEXT))], pa.large_string())
    return pd.Series(text, cells.index, TEXT, cells.name)


def _tidy_chunk(chunk: pa.Array) -> pa.Array:
    # Bytes outside ASCII are negative as int8, so minima tell which steps can be skipped. Each would copy the text.
    _, offsets, text = chunk.buffers()
    text, bounds = np.frombuffer(text or b"-", np.int8), np.frombuffer(offsets, np.int64)
    bounds = bounds[chunk.offset : chunk.offset + len(chunk) + 1]
    if (lowest := text.min()) < 0:
        chunk = normalise(pc.replace_substring(chunk, "\N{NO-BREAK SPACE}", " "), "NFC")
    ends = (text.take(at, mode="clip").min(initial=127) for at in (bounds[:-1], bounds[1:] - 1))
    if lowest < 0 or (lowest <= ord(" ") and min(ends) <= ord(" ")):
        chunk = pc.utf8_trim_whitespace(chunk)
    is_empty = pc.equal(pc.binary_length(chunk), 0)
    return pc.if_else(is_empty, None, chunk) if is_empty.true_count else chunk


def matches(cells: pd.Series, pattern: str) -> np.ndarray:
    """Which cells match as a whole, in any case. Empty ones do not. The syntax is RE2's, which pandas rejects."""
    found = pc.match_substring_regex(pa.array(cells.array), f"(?is)^(?:{pattern})$")
    return np.asarray(found.fill_null(False), dtype=bool)


def sample(cells: pd.Series) -> pd.Series:
    """Filled cells from all along a column, enough to tell cheaply what it holds."""
    if len(cells) <= _SAMPLE_SIZE:
        return cells.dropna()
    # Chunk by chunk, since pandas would first join them all.
    filled = [chunk.drop_null() for chunk in _chunks(cells)]
    step = max(1, sum(map(len, filled)) // _SAMPLE_SIZE)
    return pd.Series(pa.concat_arrays([chunk[::step] for chunk in filled]), dtype=TEXT)


def _chunks(cells: pd.Series) -> list[pa.Array]:
    return pa.table({"cells": cells.array})["cells"].chunks


def cite(cells: pd.Series) -> str:
    """The first of some cells of a column, for a message."""
    more = f" (and {len(cells) - 1:,} more such)" if len(cells) > 1 else ""
    return f"{quoted(cells.name)} has {quoted(cells.iloc[0])} in row {cells.index[0]}{more}"


def quoted(value: object) -> str:
    """A value for a message: short, and with control characters escaped."""
    return _short.repr(value)


def listed(values: Iterable[object]) -> str:
    shown = [quoted(value) for value in islice(values, _LISTED + 1)]
    return ", ".join(shown[:_LISTED]) + (" and others" if len(shown) > _LISTED else "")
