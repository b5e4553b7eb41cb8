"""What is read from a file has Arrow's strings, also where pandas 2 would infer objects."""

import pandas as pd

from bayesnb.data.foreign import STR


def as_read(expected):
    if isinstance(expected, pd.DataFrame):
        return expected.apply(as_read)
    return expected.astype(STR) if expected.dtype == object else expected


def dtype_name(dtype):
    return "str" if dtype == STR else str(dtype)
