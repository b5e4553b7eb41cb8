"""Parquet files, whose columns come with names and types."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from bayesnb.data.files.cells import DECLARED_TEXT, Cells, quoted, tidy
from bayesnb.data.files.header import HeaderSearch
from bayesnb.data.files.limits import check_shape, check_size
from bayesnb.errors import InputError, warn

PARQUET_SIGNATURE = b"PAR1\x15"


def read_parquet(content: bytes, search: HeaderSearch) -> Cells:
    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
        layout = file.metadata
        check_shape(layout.num_rows, layout.num_columns)
        check_size(sum(layout.row_group(group).total_byte_size for group in range(layout.num_row_groups)))
        table = file.read()
        table.validate(full=True)
        frame = declared_frame(table)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"the Parquet file cannot be read ({error}). Download or save it again.") from error
    return Cells(search.name_columns(frame))


def declared_frame(table: pa.Table) -> pd.DataFrame:
    """Each column in the pandas type that matches its own."""
    # Parquet has dictionaries of text only, so pandas notes its other categoricals beside the table.
    notes = (table.schema.pandas_metadata or {}).get("columns", ())
    categoricals = {note["field_name"] for note in notes if note["pandas_type"] == "categorical"}
    columns = []
    for name, cells in zip(table.column_names, table.columns, strict=True):
        try:
            if not name.startswith("__index_level_"):  # pandas' unnamed index
                column = _to_series(cells).rename(name)
                columns.append(column.astype("category") if name in categoricals else column)
        except pa.ArrowException:
            warn(f"Left out column {quoted(name)}: it holds {cells.type}, neither numbers nor text.")
    return pd.concat(columns, axis=1) if columns else pd.DataFrame()


def _to_series(cells: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_decimal(cells.type) or pa.types.is_null(cells.type):
        cells = cells.cast(pa.float64())
    if cells.null_count and (pa.types.is_boolean(cells.type) or pa.types.is_integer(cells.type)):
        return cells.to_pandas(types_mapper=pd.ArrowDtype).convert_dtypes()
    if pa.types.is_dictionary(cells.type) or (pa.types.is_primitive(cells.type) and not pa.types.is_time(cells.type)):
        return cells.to_pandas(date_as_object=False)
    return tidy(cells.cast(pa.large_string()).to_pandas()).astype(DECLARED_TEXT)
