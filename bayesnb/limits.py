"""The sizes past which a request is refused. `docs/limits.md` explains each."""

import math

from bayesnb.errors import InputError

MAX_ARRAY_BYTES = 2**31
MAX_CLASSES = MAX_GROUPS = 10_000
# Sums of squares of larger numbers would overflow.
MAX_MAGNITUDE = 1e100


def check_array_size(what: str, remedy: str, **axes: int) -> None:
    """Refuse a float64 array with these axes before it is allocated, if it is too large to hold."""
    size = 8 * math.prod(int(length) for length in axes.values())
    if size > MAX_ARRAY_BYTES:
        shape = " × ".join(f"{length:,} {axis}" for axis, length in axes.items())
        raise InputError(
            f"{what} would take {size / 2**30:,.1f} GiB ({shape}), "
            f"and the limit is {MAX_ARRAY_BYTES / 2**30:g} GiB. {remedy}"
        )
