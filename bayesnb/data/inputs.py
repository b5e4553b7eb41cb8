"""From whatever a user passes as X to a `Table`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesnb.backend.deferred import is_of_jax
from bayesnb.backend.device import Device
from bayesnb.backend.resident import imported
from bayesnb.data.foreign import encode_strings, in_pandas, plainly_typed, whole_characters
from bayesnb.data.frames import FrameTable
from bayesnb.data.matrices import ArrayTable, SparseTable
from bayesnb.data.records import as_records, from_records
from bayesnb.data.resident import ResidentTable
from bayesnb.data.table import Table
from bayesnb.errors import InputError

_RESHAPE = (
    "X must be a table, or a list of strings, but has {} dimensions. Reshape your data with "
    "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
)


def as_table(X: Any, device: Device | None = None) -> Table:
    """A caller that can work on a device names the user's choice of one. Then a JAX array stays where it is."""
    with whole_characters("X"):
        table = X if isinstance(X, Table) else _wrap(X, device)
    shape = (table.n_rows, len(table.columns))
    if shape[0] == 0:
        raise InputError(f"X has no rows (shape={shape}). Check the filter or the file that it came from.")
    if shape[1] == 0:
        raise InputError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    return table


def is_partitioned(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def _wrap(X: Any, device: Device | None) -> Table:
    if is_partitioned(X):
        raise InputError("Only fitting and the predict methods take a Dask table. Pass a part, such as X.head(1000).")
    if sparse.issparse(X):
        return _from_sparse(X)
    X = imported(in_pandas(X))
    if device is not None and is_of_jax(X) and (resident := ResidentTable.of(X, device)):
        return resident
    if (records := as_records(X)) is not None:
        return from_records(records)
    if isinstance(X, pd.Series):
        return _from_frame(X.to_frame(), named=isinstance(X.name, str))
    if isinstance(X, str):
        X = [X]
    if isinstance(X, Mapping):
        try:
            X = pd.DataFrame(X)
        except UnicodeError:
            raise
        except ValueError as error:
            raise InputError(f"X must map each column's name to a list of equal length: {error}.") from None
    if isinstance(X, pd.DataFrame):
        return _from_frame(X, named=True)
    # As objects, a list's numbers and gaps do not turn into strings beside its strings.
    return _from_array(np.array(X, dtype=object) if isinstance(X, list | tuple) else X)


def _from_frame(frame: pd.DataFrame, *, named: bool) -> Table:
    if not frame.columns.is_unique:
        repeated = frame.columns[frame.columns.duplicated()].tolist()[0]
        raise InputError(f"X has more than one column named {repeated!r}. Rename or drop the repeats.")
    if frame.columns.dtype == object:
        encode_strings(frame.columns)
    return FrameTable(plainly_typed(frame), tuple(frame.columns.tolist()), frame.index, named=named)


def _from_sparse(X: Any) -> Table:
    if X.ndim != 2:
        raise InputError(_RESHAPE.format(X.ndim))
    _refuse_complex(X.dtype)
    # SciPy remembers on the user's own matrix whether it is canonical, which is slow to find out.
    is_ready = X.format == "csr" and X.has_canonical_format
    matrix = sparse.csr_array(X, copy=X.format == "csr" and not is_ready)
    if not is_ready:
        matrix.sum_duplicates()
    return SparseTable(matrix, range(X.shape[1]), pd.RangeIndex(X.shape[0]), named=False)


def _from_array(X: Any) -> Table:
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(float if X.dtype.kind in "biuf" else object), np.nan)
    array = np.asarray(X, np.float32 if is_of_jax(X) and X.dtype.kind == "V" else None)
    _refuse_complex(array.dtype)
    array = array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
    if array.dtype.names:
        return _from_frame(pd.DataFrame(array), named=True)
    if array.ndim == 1 and array.dtype.kind in "OUT":
        if any(isinstance(row, list | tuple | np.ndarray) for row in array):
            raise InputError("The rows of X differ in length. Fill the short ones with None.")
        if all(isinstance(text, str) for text in array[~pd.isna(array)]):
            array = array[:, None]
    if array.ndim != 2:
        raise InputError(_RESHAPE.format(array.ndim))
    if array.dtype.kind in "biuf":
        return ArrayTable(array, range(array.shape[1]), pd.RangeIndex(len(array)), named=False)
    return _from_frame(pd.DataFrame(array).infer_objects(), named=False)


def _refuse_complex(dtype: np.dtype) -> None:
    if dtype.kind == "c":
        raise InputError("Complex data not supported. Pass the real and imaginary parts as separate columns.")
