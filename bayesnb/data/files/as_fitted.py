"""Reading a new file as a model's training rows were read. Its families and levels tell how."""

from collections.abc import Container, Hashable, Iterable, Iterator, Sequence

import pandas as pd

from bayesnb.data.files.cells import listed, quoted
from bayesnb.data.files.columns import ColumnKind, kind_of
from bayesnb.data.schema import Schema
from bayesnb.data.table import factorise
from bayesnb.errors import warn
from bayesnb.families.base import Block
from bayesnb.families.levels import as_objects, spelling
from bayesnb.families.source import Column


def fitted_kinds(schema: Schema, blocks: Iterable[Block]) -> dict[Column, ColumnKind]:
    """How to read each column that the model uses."""
    kinds: dict[Column, ColumnKind] = {
        column: "number" if family.numeric else "string" for family, columns in schema.groups for column in columns
    }
    return kinds | {column: kind_of(pd.Series(as_objects(levels))) for column, levels in _levels(blocks, kinds)}


def announce_unseen_levels(X: pd.DataFrame, blocks: Iterable[Block]) -> None:
    """Such a cell drops out of the prediction, and in a file it is often a known level spelt another way."""
    for column, levels in _levels(blocks, set(X.columns)):
        known = {spelling(level).casefold() for level in levels}
        if unseen := [value for value in factorise(X[column])[1].tolist() if spelling(value).casefold() not in known]:
            rows = X.index[X[column].isin(unseen)]
            warn(
                f"Column {quoted(column)} has {listed(unseen)}, which the model never saw, so the column was ignored "
                f"in row {listed(rows.tolist())}. It knows {listed(levels)}."
            )


def _levels(blocks: Iterable[Block], columns: Container[Column]) -> Iterator[tuple[Column, Sequence[Hashable]]]:
    """Bins have levels too, and so have the calibrated model's crosses of columns, but no file holds those."""
    for block in blocks:
        for column, levels in zip(block.columns, getattr(block, "levels", ()), strict=False):
            if not block.family.numeric and column in columns:
                yield column, levels
