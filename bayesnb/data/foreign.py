"""Other libraries' tables, and types of column that pandas holds but cannot compute with."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesnb.errors import InputError

# What pandas 3 calls "str". In pandas 2 that name gives objects, and turns a gap into the word "nan".
STR = pd.StringDtype("pyarrow_numpy") if pd.__version__.startswith("2.2.") else pd.StringDtype("pyarrow", np.nan)


def in_pandas(given: Any) -> Any:
    """A table or column of Polars, Arrow or the like as one of pandas. Anything else stays as it is."""
    if hasattr(type(given), "collect_schema") and hasattr(type(given), "collect"):
        given = given.collect()
    return given.to_pandas() if hasattr(type(given), "to_pandas") else given


def plainly_typed[Data: (pd.Series, pd.DataFrame)](data: Data) -> Data:
    """The same values, in this machine's byte order and in Arrow's usual layout of strings."""
    dtypes = [data.dtype] if isinstance(data, pd.Series) else data.dtypes.tolist()
    if not any(map(_is_exotic, set(dtypes))):
        return data
    if isinstance(data, pd.DataFrame):
        return pd.concat([plainly_typed(column) for _, column in data.items()], axis=1).set_axis(data.columns, axis=1)
    if isinstance(data.dtype, np.dtype):
        return data.astype(data.dtype.newbyteorder("="))
    return pd.Series(pa.array(data).cast(pa.large_string()), data.index, STR, data.name)


def _is_exotic(dtype: Any) -> bool:
    if isinstance(dtype, pd.ArrowDtype):
        return pa.types.is_string_view(dtype.pyarrow_dtype)
    return isinstance(dtype, np.dtype) and not dtype.isnative


@contextmanager
def whole_characters(where: str) -> Iterator[None]:
    """Python's strings can hold half of a character, which Arrow, files and plots all refuse."""
    try:
        yield
    except UnicodeEncodeError as error:
        around = error.object[max(error.start - 20, 0) : error.end + 20]
        raise InputError(
            f"{where} holds {around!a}, in which {error.object[error.start]!a} is half of a character, as when text "
            "was cut or decoded wrongly. Mend it, for example with text.encode(errors='replace').decode()."
        ) from None


def encode_strings(values: Iterable[Any]) -> None:
    """Meet any half of a character now, inside `whole_characters`."""
    for value in values:
        if isinstance(value, str) and not value.isascii():
            value.encode()
