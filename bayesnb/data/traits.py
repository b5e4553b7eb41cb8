"""What can be seen of one column without the labels. Each trait is worked out when a rule first asks for it."""

import re
from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from bayesnb.backend.arrays import Array, namespace
from bayesnb.backend.resident import rows_of
from bayesnb.data.dates import look_like_dates
from bayesnb.data.frames import holds_numbers, parse_numbers
from bayesnb.data.shapes import are_bells, sample_rows
from bayesnb.data.table import Table
from bayesnb.encoding.source import Column
from bayesnb.encoding.tokens import UNSPACED

FEW_VALUES = 10
MANY_LEVELS = 50
# Serial numbers and codes have five digits or more.
LONG_NUMBER = 10_000
# A look at this many values settles what a column's strings are.
_GLANCE = 128
# So few words among many numbers are mistakes or placeholders, not levels.
_STRAY_WORDS = 3
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_AMOUNT = re.compile(r"-?[$€£¥]? ?-?(\d{1,3}([,.]\d{3})+|\d+)([,.]\d+)? ?[%$€£¥]?")
_LEADING_ZERO = re.compile(r"0\d+")
_WORD = re.compile(r"[^\W\d_]{3,}")
_TITLE, _DIGITS = re.compile(r"[A-Z][a-z]"), re.compile(r" \d")
_CODE_NAME = re.compile(r"(^|[\W_])(id|uid|key|code|zip|zipcode|postcode|postal|plz|fips)$|^id[\W_]", re.IGNORECASE)
_SERIAL_NAME = re.compile(r"\w[\W_](no|nr|number)\.?$", re.IGNORECASE)
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def is_named_as_code(column: Column) -> bool:
    return isinstance(column, str) and bool(_CODE_NAME.search(_HUMP.sub("_", column)))


def is_named_as_serial(column: Column) -> bool:
    return is_named_as_code(column) or (isinstance(column, str) and bool(_SERIAL_NAME.search(_HUMP.sub("_", column))))


class Traits:
    def __init__(self, table: Table, position: int, dtype: Any) -> None:
        self.table, self.position, self.dtype, self.name = table, position, dtype, table.columns[position]

    # Of any column

    @cached_property
    def codes(self) -> Array:
        return self.table.factorised(self.position)[0]

    @cached_property
    def distinct(self) -> pd.Index:
        return self.table.factorised(self.position)[1]

    @cached_property
    def n_present(self) -> int:
        return self._copies(self.codes > 0)

    def _copies(self, rows: Array) -> int:
        """A count of k is k copies, and copies are repeats."""
        return int(
            namespace(rows).count_nonzero(rows) if self.table.copies is None else self.table.copies @ np.asarray(rows)
        )

    @property
    def is_nearly_empty(self) -> bool:
        few = self.n_present < 10
        return few and (self.n_present == 0 or 20 * self.n_present < self._copies(np.ones(len(self.codes), bool)))

    @property
    def is_mostly_distinct(self) -> bool:
        return 2 * len(self.distinct) > self.n_present

    @property
    def has_many_levels(self) -> bool:
        return len(self.distinct) > MANY_LEVELS

    @cached_property
    def glance(self) -> list[Any]:
        return self.distinct[:: len(self.distinct) // _GLANCE + 1].tolist()

    @cached_property
    def texts(self) -> list[str]:
        return [] if holds_numbers(self.dtype) else [str(value).strip()[:1000] for value in self.glance]

    @property
    def is_boolean(self) -> bool:
        return self.dtype.kind == "b" or (bool(self.texts) and all(isinstance(x, bool | np.bool_) for x in self.glance))

    @property
    def holds_dates(self) -> bool:
        if self.dtype.kind == "M" or isinstance(self.dtype, pd.PeriodDtype):
            return True
        return not self.table.is_declared(self.position) and bool(self.texts) and look_like_dates(self.texts)

    # Of numbers, however they are typed

    @cached_property
    def numbers(self) -> Array | None:
        """For each distinct value, with NaN for a stray word. Codes with leading zeros are no numbers."""
        if holds_numbers(self.dtype):
            return self.distinct.to_numpy(float)
        n_words = sum(not _NUMBER.fullmatch(text) for text in self.texts)
        if n_words > min(_STRAY_WORDS, len(self.texts) // 2) or any(map(_LEADING_ZERO.fullmatch, self.texts)):
            return None
        return parse_numbers(self.distinct)

    @cached_property
    def values(self) -> Array:
        """The distinct numbers, if the column holds nothing else."""
        return np.zeros(0) if self.numbers is None or np.isnan(self.numbers).any() else self.numbers

    @cached_property
    def is_whole(self) -> bool:
        """Floats that are too large to hold a fraction do not count."""
        most = 2.0**52 if self.dtype.kind == "f" else np.inf
        return len(self.values) > 0 and bool(((self.values == np.floor(self.values)) & (abs(self.values) < most)).all())

    @cached_property
    def has_few_values(self) -> bool:
        """Fractions must repeat more often, since a few rounded measurements repeat by chance."""
        repeats = 2 if self.is_whole else 5
        return 0 < len(self.values) <= FEW_VALUES and self.n_present >= repeats * len(self.values)

    @property
    def is_run(self) -> bool:
        """A train/test split leaves holes in a run, but no measurement is mostly neighbours without a repeat."""
        if not self.is_whole or self.dtype.kind == "f" or not FEW_VALUES < len(self.values) == self.n_present:
            return False
        return bool(np.mean(np.diff(np.sort(self.values)) == 1) >= (0.5 if self.has_many_levels else 1.0))

    @property
    def is_serial(self) -> bool:
        """Mostly distinct whole numbers that are named as identifiers are, or that are long and rise row by row."""
        if not (self.is_whole and self.is_mostly_distinct and self.has_many_levels):
            return False
        if is_named_as_serial(self.name):
            return True
        is_long = self.dtype.kind != "f" and np.median(self.values) >= LONG_NUMBER
        return bool(is_long and np.mean(np.diff(self.values) > 0) >= 0.9)

    @property
    def is_code(self) -> bool:
        """Repeating whole numbers that are named as codes are, or are long, of one length, sparse and not round."""
        if not self.is_whole or self.is_mostly_distinct:
            return False
        if is_named_as_code(self.name):
            return True
        values = self.values
        if len(values) <= FEW_VALUES or np.median(values) < LONG_NUMBER or self.n_present < 3 * len(values):
            return False
        digits = np.log10(np.maximum(values, 1)).astype(int)
        is_alike = np.mean(digits == np.median(digits)) >= 0.9
        return bool(is_alike and 2 * len(values) < np.ptp(values) and np.mean(values % 5 == 0) < 0.5)

    @property
    def is_bell(self) -> bool:
        if not len(self.values):
            return False
        sample = np.append(np.nan, self.values)[np.asarray(rows_of(self.codes, sample_rows(self.table)))]
        extremes = self.values.min(keepdims=True), self.values.max(keepdims=True)
        return bool(are_bells(sample[:, None], *extremes, may_repeat=np.ones(1, dtype=bool))[0])

    @cached_property
    def stray_words(self) -> Array:
        """The indices of the few distinct values that are no numbers, among many that are."""
        words = np.zeros(0, dtype=int) if self.numbers is None else np.flatnonzero(np.isnan(self.numbers))
        return words if len(words) <= _STRAY_WORDS and len(self.distinct) - len(words) > FEW_VALUES else words[:0]

    @property
    def are_words_levels(self) -> bool:
        """Chromosomes are whole numbers and a few letters, and a word in one row of twenty is no slip."""
        if not len(self.stray_words) or self.has_many_levels or self.numbers is None:
            return False
        is_whole = not (self.numbers > np.floor(self.numbers)).any()
        return is_whole or self._copies(np.isin(self.codes, self.stray_words + 1)) >= max(self.n_present / 20, 5)

    # Of strings

    @property
    def holds_amounts(self) -> bool:
        texts = self.texts
        return self.has_many_levels and all(map(_AMOUNT.fullmatch, texts)) and not all(map(_NUMBER.fullmatch, texts))

    @property
    def is_text(self) -> bool:
        return (self.is_mostly_distinct or self.has_many_levels) and (self._is_prose() or self._shares_words())

    def _is_prose(self) -> bool:
        """People's names and addresses have several words too, but capitalise nearly all of them."""
        texts = self.texts[::2] if len(self.texts) > 64 else self.texts
        joined, alone = " ".join(texts), len(self.table.columns) == 1
        words = joined.split()
        unspaced = 0 if joined.isascii() else pc.count_substring_regex(joined, f"[{UNSPACED}]").as_py()
        length = max(len(words), unspaced) / len(texts)
        if length >= 6 or (alone and len(words) >= 1.5 * len(texts)):
            return True
        uncapitalised = sum(word[0].isalpha() and not word[0].isupper() for word in words)
        return length >= 3 and (alone or 4 * uncapitalised >= len(words))

    def _shares_words(self) -> bool:
        """Product names are made of words that recur. So are people's, but in title case and without digits."""
        joined = " ".join(self.texts)
        if not self.has_many_levels or joined.count(" ") + 1 < 1.8 * len(self.texts):
            return False
        is_title = 2 * len(_TITLE.findall(joined)) > joined.count(" ")
        if is_title and 3 * len(_DIGITS.findall(joined)) < len(self.texts):
            return False
        words = Counter(_WORD.findall(joined))
        return words.total() >= len(self.texts) and 3 * sum(n for n in words.values() if n > 1) >= words.total()
