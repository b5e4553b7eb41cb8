"""Reading a new file as a model's training rows were read. Its families and levels tell how."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

import pandas as pd

from bayesnb.data.files.cells import listed, quoted
from bayesnb.data.files.columns import ColumnKind, kind_of
from bayesnb.data.table import factorise
from bayesnb.errors import warn
from bayesnb.families.base import Block
from bayesnb.families.levels import as_objects, spelling
from bayesnb.families.source import Column


def fitted_kinds(blocks: Iterable[Block]) -> dict[Column, ColumnKind]:
    """How to read each column that these blocks use."""
    blocks = list(blocks)
    kinds: dict[Column, ColumnKind] = {
        column: "number" if block.family.numeric else "string" for block in blocks for column in block.columns
    }
    return kinds | {column: kind_of(pd.Series(as_objects(levels))) for column, levels in _levels(blocks)}


def announce_unseen_levels(X: pd.DataFrame, blocks: Iterable[Block]) -> None:
    """Such a cell drops out of the prediction, and in a file it is often a known level spelt another way."""
    for column, levels in _levels(blocks):
        known = set(map(spelling, levels))
        if unseen := [value for value in factorise(X[column])[1].tolist() if spelling(value) not in known]:
            rows = X.index[X[column].isin(unseen)]
            warn(
                f"Column {quoted(column)} has {listed(unseen)}, which the model never saw, so the column was ignored "
                f"in row {listed(rows.tolist())}. It knows {listed(levels)}."
            )


def _levels(blocks: Iterable[Block]) -> Iterator[tuple[Column, Sequence[Hashable]]]:
    for block in blocks:
        if not block.family.numeric:
            yield from zip(block.columns, getattr(block, "levels", ()), strict=False)
