"""How later batches correct the families that a small or odd first batch settled.

Statistics that hold a column's values one by one are as good as its rows, so any family can take over from them. A
Gaussian's are not. So while a stream is young, the values of its Gaussian columns are tallied on the side.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesnb.backend.arrays import ClassByCell
from bayesnb.batch import Batch
from bayesnb.counting import Membership
from bayesnb.data.guess import DROP, NEARLY_EMPTY, Guess, guess_families
from bayesnb.data.inputs import as_table
from bayesnb.data.labels import Labelled
from bayesnb.data.schema import Features, Group, Schema
from bayesnb.data.shapes import SAMPLE_ROWS, WILD
from bayesnb.data.table import Table, as_levels
from bayesnb.encoding.source import Column
from bayesnb.families import Family
from bayesnb.families.kernel import Kernel
from bayesnb.model.tally import Block, Tally

type History = tuple[Sequence[Hashable], ClassByCell]


def inferred(schema: Schema, features: Features) -> Collection[Column]:
    """The columns whose family may change. The statistics of groups settle them all."""
    if schema.pool_by is not None:
        return ()
    if features is None:
        return schema.families.keys()
    return schema.families.keys() - features.keys() if isinstance(features, Mapping) else ()


def started(batch: Batch, rows: Labelled, free: Collection[Column]) -> Batch:
    """A stream's first batch, with its side tally."""
    columns = [c for family, own in batch.schema.groups if family.name == "gaussian" for c in own if c in free]
    if not columns or not _is_young(batch):
        return batch
    labelled = rows.with_labels()
    membership = labelled.membership_in(batch.tally)
    return batch._replace(early=Tally.of_table([(Kernel(), columns)], labelled.table, batch.tally.classes, membership))


def after_learning(known: Batch, batch: Batch, rows: Labelled, free: Collection[Column]) -> Batch:
    """`batch` is `known` and `rows` together. It comes back with the families that all of them call for."""
    batch = batch._replace(early=known.early and known.early.merge(rows.tally(known.early)))
    was_young = _is_young(known)
    doubtful = [
        block
        for before, block in zip(known.tally.blocks, batch.tally.blocks, strict=True)
        if was_young or getattr(before.encoder, "levels", None) != getattr(block.encoder, "levels", None)
    ]
    revised = _with_filled_columns(_revised(batch, doubtful, free), rows, free)
    for before, block in zip(known.tally.for_classes(batch.tally.classes).blocks, batch.tally.blocks, strict=True):
        if block.family.name == "gaussian" and not known.early:
            _refuse_wild_cells(before, block, rows, batch.tally, free)
    return revised


def after_forgetting(batch: Batch, rows: Labelled | None, free: Collection[Column]) -> Batch:
    """`batch` has lost the rows, but its side tally has not. Any correction that they caused is undone."""
    early = batch.early.without(rows.tally(batch.early)) if batch.early and rows else None
    return _revised(batch._replace(early=early), batch.tally.blocks, free)


def _is_young(batch: Batch) -> bool:
    """Whether the rules would look at every row."""
    return bool(batch.tally.effective().class_counts.sum() <= SAMPLE_ROWS)


def _revised(batch: Batch, doubtful: Sequence[Block], free: Collection[Column]) -> Batch:
    tally, families, is_young = batch.tally, batch.schema.families, _is_young(batch)
    aside = list(batch.early.for_classes(tally.classes).blocks) if batch.early else []
    on_the_side, guesses, blocks = _histories(aside, free), {}, list[Block]()
    for column, history in (on_the_side | _histories(doubtful, free)).items():
        table, membership = _as_rows(column, history, tally, is_alone=len(families) == 1)
        guess, name = guess_families(table, [0])[0], getattr(families[column], "name", DROP)
        if guess.family == "gaussian" != name and not is_young:
            # A kernel suits a bell too, and keeps the values.
            guess = guess._replace(family="kernel")
        if guess.family != name and guess != NEARLY_EMPTY:
            guesses[column] = guess
            blocks += _blocks(guess.family, column, table, membership, tally)
            if guess.family == "gaussian" and column not in on_the_side:
                aside += _blocks("kernel", column, table, membership, tally)
    early = replace(tally, blocks=tuple(aside)) if aside and is_young else None
    return _replaced(batch, guesses, blocks)._replace(early=early)


def _with_filled_columns(batch: Batch, rows: Labelled, free: Collection[Column]) -> Batch:
    """A column that was left out as nearly empty joins with the first batch that fills it."""
    empty = [c for c, remark in batch.schema.remarks.items() if remark == NEARLY_EMPTY and c in free]
    if not (empty := [column for column in empty if column in rows.table.position_of]):
        return batch
    table, membership = (labelled := rows.with_labels()).table, labelled.membership_in(batch.tally)
    guesses = dict(zip(empty, guess_families(table, table.positions(empty)), strict=True))
    blocks = [b for c, guess in guesses.items() for b in _blocks(guess.family, c, table, membership, batch.tally)]
    return _replaced(batch, guesses, blocks)


def reconciled(ours: Batch, theirs: Batch, free: Collection[Column]) -> tuple[Batch, Batch]:
    """Two batches with the same blocks, where the families that were inferred for them can be made to agree."""
    if ours.schema.groups == theirs.schema.groups:
        return ours, theirs
    # A family can take over from any that stands before it.
    ranks = {"categorical": 0, "ordinal": 1, "kernel": 2, "gaussian": 3}

    def raised(batch: Batch, other: Batch) -> Batch:
        guesses, blocks = {}, list[Block]()
        for column, history in _histories(batch.tally.blocks, free).items():
            own, name = (getattr(side.schema.families.get(column), "name", DROP) for side in (batch, other))
            if ranks.get(name, -1) > ranks.get(own, len(ranks)) and not any(isinstance(x, str) for x in history[0]):
                guesses[column] = Guess(name)
                blocks += _blocks(name, column, *_as_rows(column, history, batch.tally), batch.tally)
        return _replaced(batch, guesses, blocks)

    ours, theirs = raised(ours, theirs), raised(theirs, ours)
    ours.schema.require_same(theirs.schema)
    return _split_like(ours, theirs), _split_like(theirs, ours)


def _histories(blocks: Sequence[Block], free: Collection[Column]) -> dict[Column, History]:
    return {
        column: history
        for block in blocks
        if block.family.name in ("categorical", "ordinal", "kernel")
        for j, column in enumerate(block.encoder.columns)
        if column in free and (history := block.encoder.history(block.statistics, j))
    }


def _as_rows(column: Column, history: History, tally: Tally, *, is_alone: bool = True) -> tuple[Table, Membership]:
    """A row for each value and class, weighted by their count."""
    values, counts = history
    values = as_levels(pd.Index(values)) if isinstance(values, list) else values
    # In falling order, since rising numbers look like serial ones.
    value, outcome = (index[::-1] for index in np.nonzero(counts.T))
    # Strings are sooner read as text when they are a table's only column.
    frame = pd.DataFrame({0: pd.Series(values).take(value).reset_index(drop=True)} | ({} if is_alone else {1: 0}))
    weight = counts[outcome, value]
    table = as_table(frame).renamed((column, object())[: frame.shape[1]])
    return table.weighted(weight * tally.scale[outcome]), Membership(outcome, weight, len(counts))


def _blocks(name: str, column: Column, table: Table, membership: Membership, tally: Tally) -> Sequence[Block]:
    if name == DROP:
        return []
    return Tally.of_table([(Family.registry[name](), (column,))], table, tally.classes, membership).blocks


def _among(block: Block, columns: Collection[Column]) -> list[Block]:
    kept = np.flatnonzero([column in columns for column in block.encoder.columns])
    if len(kept) in (0, len(block.encoder.columns)):
        return [block] if len(kept) else []
    statistics: Any = block.statistics
    return [Block(block.family, block.encoder.among(kept), statistics.among(kept))]


def _replaced(batch: Batch, guesses: Mapping[Column, Guess], blocks: Sequence[Block]) -> Batch:
    if not guesses:
        return batch
    staying = batch.schema.families.keys() - guesses.keys()
    remarks = {column: guess for column, guess in (batch.schema.remarks | dict(guesses)).items() if guess.reason}
    kept = [part for block in batch.tally.blocks for part in _among(block, staying)]
    return _with_blocks(batch._replace(schema=replace(batch.schema, remarks=remarks)), [*kept, *blocks])


def _split_like(batch: Batch, other: Batch) -> Batch:
    groups = [set(columns) for _, columns in other.schema.groups]
    return _with_blocks(batch, [part for block in batch.tally.blocks for own in groups for part in _among(block, own)])


def _with_blocks(batch: Batch, blocks: Sequence[Block]) -> Batch:
    blocks = sorted(blocks, key=lambda block: (block.family.name, str(block.encoder.columns[0])))
    groups = tuple(Group(block.family, block.encoder.columns) for block in blocks)
    return batch._replace(schema=replace(batch.schema, groups=groups), tally=replace(batch.tally, blocks=tuple(blocks)))


def _refuse_wild_cells(before: Any, after: Any, rows: Labelled, tally: Tally, free: Collection[Column]) -> None:
    """A cell far from all earlier ones that alone would make up most of its class's variance."""
    old, new = before.statistics, after.statistics
    n, mean, squares = old.pooled()
    # The class's squares must have grown by the square of such a distance, which nearly always settles it.
    growth = new.squares.sum(axis=0) - old.squares.sum(axis=0)
    suspects = (n >= 100) & (squares > 0) & (growth > np.where(old.n > 1, old.squares, np.inf).min(axis=0))
    for j in np.flatnonzero(suspects).tolist():
        if (column := after.encoder.columns[j]) in free:
            labelled = rows.with_labels()
            table, outcome = labelled.table, labelled.membership_in(tally).outcome
            x = np.asarray(table.numbers([column])(slice(0, table.n_rows)), float)[:, 0]
            is_far = (x - mean[j]) ** 2 > WILD**2 * squares[j] / n[j]
            decides = ((x - new.mean[outcome, j]) ** 2 > new.squares[outcome, j] / 2) & (new.n[outcome, j] >= 20)
            if (is_wild := is_far & decides).any():
                table.refuse(
                    column,
                    row := int(is_wild.argmax()),
                    x[row],
                    "The earlier rows made the column Gaussian, and this cell alone would decide its class's variance. "
                    f"Make it NaN if it is unknown, or start again with features={{{column!r}: 'kernel'}}.",
                )
