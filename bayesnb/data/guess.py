"""Which family suits a column. `docs/families.md` has the rules as a table."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from bayesnb.backend.arrays import Array
from bayesnb.data.frames import FrameTable, holds_numbers, parse_numbers
from bayesnb.data.matrices import SparseTable
from bayesnb.data.table import Table
from bayesnb.encoding.tokens import UNSPACED
from bayesnb.errors import InputError, listed

DROP = "drop"
_FEW_INTEGERS = 10
_MANY_LEVELS = 50
# A first look at this many rows or values settles most columns.
_GLANCE = 64
# So few words among many numbers are mistakes or placeholders, not levels.
_STRAY_WORDS = 3
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_AMOUNT = re.compile(r"-?[$€£¥]? ?-?(\d{1,3}([,.]\d{3})+|\d+)([,.]\d+)? ?[%$€£¥]?")
_LEADING_ZERO = re.compile(r"0\d+")


class Guess(NamedTuple):
    family: str
    # Why the column was left out or converted. Without a reason there is nothing to announce.
    reason: str | None = None


_GAUSSIAN, _CATEGORICAL = Guess("gaussian"), Guess("categorical")
_DATES, _EMPTY = Guess(DROP, "dates"), Guess(DROP, "nearly empty")


def guess_families(table: Table, positions: Sequence[int]) -> list[Guess]:
    if isinstance(table, SparseTable):
        return [Guess("bernoulli" if table.named and table.data.max() == 1 else "multinomial")] * len(positions)
    dtypes = table.dtypes if isinstance(table, FrameTable) else [table.data.dtype] * len(table.columns)
    numeric = [position for position in positions if dtypes[position].kind in "iuf"]
    guesses = dict.fromkeys(_plainly_continuous(table, numeric).tolist(), _GAUSSIAN)
    table.factorise_all(
        [position for position in positions if position not in guesses and dtypes[position].kind != "c"]
    )
    return [guesses.get(position) or _guess(table, position, dtypes[position]) for position in positions]


def _plainly_continuous(table: Table, positions: list[int]) -> Array:
    """The columns whose first rows already hold fractions, or many integers that repeat, and few gaps."""
    if not positions:
        return np.zeros(0, dtype=int)
    head = np.sort(table.floats(positions)(slice(0, min(table.n_rows, _GLANCE))), axis=0)
    with np.errstate(invalid="ignore"):
        steps = np.diff(head, axis=0)
    is_varied = ((steps > 0).sum(axis=0) >= _FEW_INTEGERS) & (steps == 0).any(axis=0)
    is_full = (~np.isnan(head)).sum(axis=0) >= min(10, table.n_rows)
    return np.array(positions)[((head > np.floor(head)).any(axis=0) | is_varied) & is_full]


def _guess(table: Table, position: int, dtype: Any) -> Guess:
    if dtype.kind == "c":
        raise InputError(f"Complex data not supported, as in column {table.columns[position]!r}. Drop it.")
    if dtype.kind in "mM" or isinstance(dtype, pd.PeriodDtype):
        return _DATES
    codes, distinct = table.factorised(position)
    n_rows, n_present = _copies(table, np.ones(table.n_rows, dtype=bool)), _copies(table, codes > 0)
    if n_present == 0 or (n_present < 10 and n_present < n_rows / 20):
        return _EMPTY
    if dtype.kind == "b" or table.is_declared(position):
        return _CATEGORICAL
    if holds_numbers(dtype):
        return _guess_numbers(distinct.to_numpy(float), n_present, may_identify=dtype.kind != "f")
    return _guess_objects(table, position, n_present)


def _copies(table: Table, rows: Array) -> int:
    """A count of k is k copies, and copies are repeats."""
    if table.weight is None or table.is_sampled:
        return int(np.count_nonzero(rows))
    return int(np.ceil(table.weight) @ rows)


def _guess_numbers(values: Array, n_present: int, *, may_identify: bool) -> Guess:
    if (values != np.floor(values)).any() or not np.isfinite(values).all():
        return _GAUSSIAN
    if len(values) <= _FEW_INTEGERS:
        return _CATEGORICAL if n_present >= 2 * len(values) else _GAUSSIAN
    # A train/test split leaves holes in a run, but no measurement is mostly neighbours without a repeat.
    least_share = 0.5 if len(values) > _MANY_LEVELS else 1.0
    is_run = may_identify and n_present == len(values) and np.mean(np.diff(np.sort(values)) == 1) >= least_share
    return Guess(DROP, "a run of integers, like a row number") if is_run else _GAUSSIAN


def _guess_objects(table: Table, position: int, n_present: int) -> Guess:
    codes, distinct = table.factorised(position)
    some = distinct[:: len(distinct) // _GLANCE + 1].tolist()
    texts = [str(value).strip() for value in some]
    if all(isinstance(value, bool | np.bool_) for value in some):
        return _CATEGORICAL
    if all(map(_ISO_DATE.fullmatch, texts)):
        return _DATES
    is_mostly_distinct = 2 * len(distinct) > n_present
    if _may_be_numbers(texts):
        numbers = parse_numbers(distinct)
        is_word = np.isnan(numbers)
        if not is_word.any():
            guess = _guess_numbers(numbers, n_present, may_identify=True)
            is_converted = guess == _GAUSSIAN and any(isinstance(value, str) for value in some)
            return Guess("gaussian", "strings that are all numbers") if is_converted else guess
        if is_word.sum() <= _STRAY_WORDS and (~is_word).sum() > _FEW_INTEGERS and isinstance(table, FrameTable):
            # Chromosomes, say, are whole numbers and a few letters.
            if len(distinct) <= _MANY_LEVELS and (numbers == np.floor(numbers))[~is_word].all():
                return Guess("categorical", f"whole numbers, but also {listed(distinct[is_word].tolist())}")
            table.refuse_word(position, int(np.argmax(np.append(False, is_word)[codes])))
    if len(distinct) > _MANY_LEVELS and _are_amounts(texts):
        column = table.columns[position]
        raise InputError(
            f"Column {column!r} holds numbers with a sign or commas, such as {max(texts, key=len)!r}. Convert them, "
            f"as read_table does for a file, or fit with features={{{column!r}: 'categorical'}}."
        )
    if (is_mostly_distinct or len(distinct) > _MANY_LEVELS) and _is_prose(texts, alone=len(table.columns) == 1):
        return Guess("text")
    if is_mostly_distinct and len(distinct) > _MANY_LEVELS:
        return Guess(DROP, "mostly distinct strings, like a name or a code")
    return _CATEGORICAL


def _may_be_numbers(texts: list[str]) -> bool:
    """Whether all but a few look like numbers. Codes with leading zeros do not."""
    n_words = sum(not _NUMBER.fullmatch(text) for text in texts)
    return n_words <= min(_STRAY_WORDS, len(texts) // 2) and not any(map(_LEADING_ZERO.fullmatch, texts))


def _are_amounts(texts: list[str]) -> bool:
    return all(map(_AMOUNT.fullmatch, texts)) and not all(map(_NUMBER.fullmatch, texts))


def _is_prose(texts: list[str], *, alone: bool) -> bool:
    """People's names and addresses have several words too, but capitalise nearly all of them."""
    joined = " ".join(text[:1000] for text in texts)
    words = joined.split()
    unspaced = 0 if joined.isascii() else pc.count_substring_regex(joined, f"[{UNSPACED}]").as_py()
    length = max(len(words), unspaced) / len(texts)
    if length >= 6 or (alone and len(words) >= 1.5 * len(texts)):
        return True
    uncapitalised = sum(word[0].isalpha() and not word[0].isupper() for word in words)
    return length >= 3 and (alone or 4 * uncapitalised >= len(words))
