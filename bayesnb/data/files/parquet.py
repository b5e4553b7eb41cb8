"""Parquet files, whose columns come with names and types."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from bayesnb.data.files.cells import TEXT, Cells, quoted, tidy, tidy_name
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
        stored = list(zip(table.column_names, table.columns, strict=True))
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"the Parquet file cannot be read ({error}). Download or save it again.") from error
    names, columns = [], []
    for name, column in stored:
        if name.startswith("__index_level_"):  # pandas' unnamed index
            continue
        try:
            columns.append(_to_numbers_or_text(column))
            names.append(tidy_name(name))
        except pa.ArrowException:
            warn(f"Left out column {quoted(name)}: it holds {column.type}, neither numbers nor text.")
    header = names if search.has_header else search.stand_ins(len(names))
    return Cells(header, search.respell(header), columns, np.arange(table.num_rows) + 1)


def _to_numbers_or_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_float64(column.type) or pa.types.is_signed_integer(column.type):
        return column
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        # By way of text, so that a float32 0.1 equals the 0.1 of a CSV file.
        return column.cast(TEXT).cast(pa.float64())
    return tidy(column.cast(TEXT))
