"""The user's names, in forms that xarray, ArviZ, netCDF and matplotlib all accept."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

from bayesnb.encoding.order import as_objects
from bayesnb.model.names import escaped

# How a gap reads where it is a level of its own.
MISSING = "(missing)"


class Namer:
    """Hands out each name once. A repeat gets a number."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        # For each name, the highest number that a repeat of it has tried.
        self._taken = dict.fromkeys(taken, 1)

    def __call__(self, wish: str) -> str:
        name = wish
        while name in self._taken:
            self._taken[wish] += 1
            name = f"{wish}_{self._taken[wish]}"
        self._taken[name] = 1
        return name


def as_text(label: Hashable) -> str:
    return MISSING if label is None else str(label)


def portable_labels(labels: Sequence[Hashable]) -> np.ndarray:
    """Distinct labels of one type, as ArviZ and netCDF need them. Whole numbers stay numbers."""
    if all(type(label) is int and abs(label) < 2**63 for label in labels):
        return np.array(labels, dtype=np.int64)
    unique = Namer()
    return as_objects([unique(escaped(as_text(label))) for label in labels])


def flat_index(labels: Sequence[Hashable], name: str | None = None) -> pd.Index:
    """An index of the labels as they are. A tuple stays one label."""
    return pd.Index(as_objects(labels), name=name, tupleize_cols=False).infer_objects()
