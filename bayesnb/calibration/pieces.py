"""Labelled rows in pieces of bounded size, with the observations that each row is worth."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayesnb.backend.deferred import jnp
from bayesnb.backend.threads import row_blocks
from bayesnb.calibration import repeats
from bayesnb.calibration.arrays import Ints, fingerprints
from bayesnb.calibration.inputs import Inputs, Piece
from bayesnb.counting import Membership
from bayesnb.data.labels import Labelled, require_same_order
from bayesnb.data.table import Table
from bayesnb.errors import InputError

# Unnamed visits are looked for among this many cells at a time, in at least this many rows.
_CELLS, _LEAST_ROWS = 2**21, 2**14
_FIRST_ROWS = 4096
# Passes are in single precision, which holds a row's observations within these bounds.
_WEIGHTS = 1e-9, 1e12


def group_codes(groups: Any, table: Table) -> Ints:
    """A row without a group is alone in one."""
    if isinstance(groups, str) or np.shape(groups) != (table.n_rows,):
        raise InputError(f"groups must hold one value for each of the {table.n_rows:,} rows, such as a column of ids.")
    if table.named:
        require_same_order("groups", groups, table.index)
    return _codes(groups)


def _codes(groups: Any) -> Ints:
    codes, distinct = pd.Series(groups).factorize()
    return np.where(codes < 0, len(distinct) + (codes < 0).cumsum() - 1, codes)


def pieces_of(part: tuple[Labelled, Any], inputs: Inputs) -> Iterator[Piece]:
    """From rows and their groups, which may be None."""
    given, groups = part
    if given.n_unlabelled == given.table.n_rows:
        return
    rows, tally = given.with_labels(), inputs.tables.joint.tally
    if rows.table.executor.home is not None:
        if groups is None and _can_stay(rows, inputs):
            yield from _resident_pieces(rows.table, rows.membership(tally.classes), inputs.width)
            return
        rows = rows.sample(np.arange(rows.table.n_rows))
    members = rows.membership(tally.classes)
    named = None if groups is None else _codes(np.asarray(groups)[np.asarray(given.labels.outcome) >= 0])
    copies = None if named is None else (members.copies * tally.scale[members.outcome]).clip(*_WEIGHTS)
    worth = None if copies is None else repeats.from_counts(copies, members.outcome, named)
    width = max(len(inputs.measures) + len(inputs.terms) * members.n_classes, 16)
    blocks = row_blocks(members.n_rows, 1, max(_CELLS // width, _LEAST_ROWS))
    for block in blocks:
        table, own = rows.table if len(blocks) == 1 else rows.table.take(block), members.rows(block)
        counted = Membership(own.outcome, own.copies * tally.scale[own.outcome], own.n_classes)
        weight = held = counted.copies.clip(*_WEIGHTS)
        if worth is not None:
            weight, held = worth[0][block], np.maximum(worth[1][block], worth[0][block] * tally.is_sampled)
        elif not tally.is_sampled:
            every = slice(0, table.n_rows)
            documents = (fingerprints(inputs.encoder(bag).read(table)(every)) for bag in inputs.bags)
            hidden = repeats.hidden_groups([*inputs.values(table)(every), *documents], own.outcome, weight)
            weight, held = repeats.from_counts(weight, own.outcome, hidden)
        counted = own if own.weight is None else counted
        yield Piece(table, counted, weight, held, slice(0, table.n_rows))


def _can_stay(rows: Labelled, inputs: Inputs) -> bool:
    """Weights, visits, words and named families are worked out on the host. The first rows show if there are visits."""
    if inputs.terms or inputs.bags or rows.table.weight is not None:
        return False
    first = rows.sample(np.arange(min(rows.table.n_rows, _FIRST_ROWS)))
    values, label = inputs.values(first.table)(slice(0, first.table.n_rows)), first.labels.outcome
    return repeats.hidden_groups(values, label, np.ones(len(label))) is None


def _resident_pieces(table: Table, members: Membership, width: int) -> Iterator[Piece]:
    for rows, n_repeated, processor in table.executor.windows(table.n_rows, width):
        with table.executor.device.scope(processor):
            weight = (jnp.arange(rows.stop - rows.start) >= n_repeated).astype(np.float32)
            piece = Piece(table, members.rows(rows), weight, jnp.ones_like(weight), rows)
        yield piece
