"""Dates in all their usual spellings, as seconds since 1970 by the local clock."""

import re
import warnings
from collections.abc import Sequence
from itertools import islice

import numpy as np
import pandas as pd

from bayesnb.backend.arrays import Array

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_SPELLINGS = [
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}",
    r"\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d",
    rf"{_DAY}\.?[- ]{_MONTH},?[- ]\d\d(?:\d\d)?",
    rf"{_MONTH}[- ]{_DAY},?[- ]\d{{4}}",
]
_DATE = re.compile(rf"(?:[a-z]{{3,9}},? )?(?:{'|'.join(_SPELLINGS)})(?:(?:T|,? +)\d\d?:\d\d.*)?", re.IGNORECASE)
# A time zone after a time. The hour that matters is the one on the clock.
_ZONE = r"(:\d\d(?:\.\d+)?(?: ?[AaPp][Mm])?) ?(?:Z|UTC|GMT)?(?:[+-]\d\d:?\d\d)?$"
_TWO_FIELDS = r"^(?:[A-Za-z]+,? )?(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.]"


def look_like_dates(texts: Sequence[str]) -> bool:
    """All of them, or all but a few placeholders."""
    strays = (text for text in texts if not _DATE.fullmatch(text))
    most = min(3, len(texts) // 10)
    return len(list(islice(strays, most + 1))) <= most


def as_seconds(values: pd.Series | pd.Index) -> Array | None:
    """Of a column whose type is one of dates."""
    if isinstance(values.dtype, pd.PeriodDtype):
        values = pd.PeriodIndex(values).to_timestamp()
    if values.dtype.kind != "M":
        return None
    moments = pd.DatetimeIndex(values).tz_localize(None).to_numpy("M8[s]")
    return np.where(np.isnat(moments), np.nan, moments.astype(np.int64))


def day_and_month(texts: pd.Index) -> tuple[bool | None, Array, tuple[Array, Array]]:
    """Whether the strings show the day to come first, which could be read either way, and which one way only.

    The last are those with the month first, and those with the day first.
    """
    first, second = np.zeros((2, len(texts)))
    if (has_fields := np.asarray(texts.str.match(_TWO_FIELDS))).any():
        first[has_fields], second[has_fields] = texts[has_fields].str.extract(_TWO_FIELDS).to_numpy(int).T
    shown = True if (first > 12).any() else False if (second > 12).any() else None
    return shown, (first != second) & (first <= 12) & (second <= 12), (second > 12, first > 12)


def parse(texts: pd.Index, day_first: bool) -> Array:
    """NaN for what is no date."""
    texts, seconds = texts.str.replace(_ZONE, r"\1", regex=True), np.full(len(texts), np.nan)
    is_date, is_year_first = (
        np.asarray(texts.str.fullmatch(_DATE.pattern, case=False)),
        np.asarray(texts.str.match(r"\d{4}")),
    )
    for chosen, order in (is_date & is_year_first, False), (is_date & ~is_year_first, day_first):
        # One format for all is a hundred times as quick as pandas' guess at each string.
        for spelling in None, "mixed":
            rows = np.flatnonzero(chosen & np.isnan(seconds))
            if len(rows):
                # pandas warns where it takes the slow way, or a string overrules the order.
                with warnings.catch_warnings(action="ignore"):
                    found = pd.to_datetime(texts[rows], format=spelling, dayfirst=order, errors="coerce")
                seconds[rows] = as_seconds(found)
    return seconds
