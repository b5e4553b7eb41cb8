"""Tables as people save them, read into a DataFrame."""

from bayesnb.data.files.columns import ColumnKind, column_kinds
from bayesnb.data.files.reader import read_table

__all__ = ["ColumnKind", "column_kinds", "read_table"]
