"""Groups crossed with classes. Each pair that has rows is counted as if it were a class."""

from collections.abc import Hashable, Sequence

import numpy as np

from bayesnb.backend.arrays import PerRow
from bayesnb.backend.sparse import on_host
from bayesnb.counting import Membership
from bayesnb.encoding.levels import Levels
from bayesnb.encoding.source import Column, Reader, Source
from bayesnb.errors import InputError
from bayesnb.limits import MAX_GROUPS


def crossed(
    column: Column, source: Source, classes: Sequence[Hashable], membership: Membership
) -> tuple[list[tuple[Hashable, Hashable]], Membership]:
    """The pairs (group, class) that have rows, and each row's place among them."""
    encoder, read = Levels.of([column], source, counts_gaps=True)
    pair = only_column(read, source) * len(classes) + np.asarray(membership.outcome)
    is_seen = np.bincount(pair) > 0
    pairs = [
        (encoder.levels[0][k // len(classes)], classes[k % len(classes)]) for k in np.flatnonzero(is_seen).tolist()
    ]
    check_number_of_groups(column, len({group for group, _ in pairs}))
    return pairs, membership._replace(outcome=(is_seen.cumsum() - 1)[pair], n_classes=len(pairs))


def check_number_of_groups(column: Column, n_groups: int, most: int = MAX_GROUPS) -> None:
    if n_groups > most:
        raise InputError(
            f"pool_by={column!r} names {n_groups:,} groups, and the limit is {most:,}. Pool by a coarser column."
        )


def only_column(read: Reader, source: Source) -> PerRow:
    with source.executor.scope():
        return on_host(read(slice(0, source.n_rows)))[:, 0]
