"""How large a table may be, so that a wrong file is refused before it fills the memory."""

from bayesnb.errors import InputError

MAX_BYTES = 2_000_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 500_000_000

_REMEDY = "Split it, or load it yourself and pass the DataFrame."


def check_size(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise InputError(f"it holds more than the limit of {MAX_BYTES:,} bytes. {_REMEDY}")


def check_shape(n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"it has {n_columns:,} columns, over the limit of {MAX_COLUMNS:,}. {_REMEDY}")
    if n_rows * n_columns > MAX_CELLS:
        raise InputError(f"it has {n_rows * n_columns:,} cells, over the limit of {MAX_CELLS:,}. {_REMEDY}")
