"""The order and identity of levels and class labels, which may be any hashable values."""

from collections.abc import Hashable, Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np


def in_order(values: Iterable[Any]) -> list[Hashable]:
    """Sorted, so that the order of the rows never matters. Mixed types sort by type, and a gap goes last."""
    values = list(values)
    try:
        return sorted(values)
    except TypeError:
        return sorted(values, key=_sort_key)


def _sort_key(value: Any) -> tuple[Any, ...]:
    if isinstance(value, Real):
        return False, "", value
    return value is None, type(value).__name__, str(value)


def places(values: Iterable[Hashable], among: Sequence[Hashable]) -> np.ndarray:
    """The index of each value among the others, or −1."""
    place = {value: index for index, value in enumerate(among)}
    return np.array([place.get(value, -1) for value in values], dtype=np.intp)


def spelling(value: Hashable) -> str:
    """The same text for 12, 12.0 and "12", and for True and "TRUE", which a file does not tell apart."""
    text = str(value).strip().removesuffix(".0")
    return text.capitalize() if text.lower() in ("true", "false") else text


def as_objects(values: Iterable[Any]) -> np.ndarray:
    """A flat array of the values as they are, even if they are tuples."""
    return np.fromiter(values, dtype=object)
