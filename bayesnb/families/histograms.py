"""From columns of numbers to their histograms by class, for the families that need more than sums."""

import itertools
from typing import Any

import numpy as np
import pyarrow as pa

from bayesnb.backend.arrays import (
    Array,
    Values,
    sum_at,
)
from bayesnb.backend.deferred import is_of_jax, jax, jnp
from bayesnb.backend.kernels import kernel
from bayesnb.backend.resident import distinct, fetched
from bayesnb.backend.threads import row_blocks
from bayesnb.conjugate.histograms import Histogram, Histograms, bits_to_drop
from bayesnb.counting import Membership
from bayesnb.limits import check_array_size


def histograms_of(cells: Values, membership: Membership, most_exact: float) -> Histograms:
    by_column, n_classes = cells.T, membership.n_classes
    if not is_of_jax(cells) and not by_column.flags.c_contiguous:
        # Turned a few rows at a time, the cells stay in the cache.
        by_column = np.empty(by_column.shape)
        for rows in row_blocks(len(cells), cells.shape[1], 2**14):
            by_column[:, rows] = cells[rows].T

    def histogram(x: Array) -> Histogram:
        # If the first rows need a lattice, all of them need one at least as coarse.
        dropped_bits, looks = 0, (1.25, 4, 16) if len(x) > most_exact else ()
        for head in (_distinct(x[: int(times * most_exact)]) for times in looks):
            if len(head := head[~np.isnan(head)]) > most_exact:
                dropped_bits = bits_to_drop(head)
                break
        values, n = (_on_device if is_of_jax(x) else _on_host)(x, dropped_bits, membership)
        return Histogram.of(values, n.reshape(-1, n_classes).T, dropped_bits, most_exact)

    return Histograms(tuple(map(histogram, by_column)), most_exact)


def _distinct(x: Array) -> Array:
    return np.unique(distinct(x) if is_of_jax(x) else x).astype(float, copy=False) + 0.0


def _on_host(x: Array, dropped_bits: int, membership: Membership) -> tuple[Array, Array]:
    """A column's values without their last bits, and the weight of each value and class."""
    codes, keys = _factorised(x.view(np.int64) >> dropped_bits)
    _check_histograms(n_classes := membership.n_classes, len(keys))
    n = sum_at(codes * n_classes + membership.outcome, membership.weight, len(keys) * n_classes)
    return (keys << dropped_bits).view(float), n


def _on_device(x: Array, dropped_bits: int, membership: Membership) -> tuple[Array, Array]:
    # Single precision has dropped 29 bits already.
    whole, dropped_bits = (np.int64, dropped_bits) if x.itemsize == 8 else (np.int32, max(dropped_bits - 29, 0))
    for room in (2**power for power in itertools.count(12, 3)):
        _check_histograms(membership.n_classes, room)
        values, n = fetched(_within(x, np.array(-1 << dropped_bits, whole), membership, room))
        if np.isnan(values[-1]):
            break
    return values, n


@kernel
def _within(x: Array, mask: Array, membership: Membership, room: int) -> tuple[Any, Any]:
    """The values end in gaps, unless the room was too small."""
    kept = jnp.where(x == x, jax.lax.bitcast_convert_type(x.view(mask.dtype) & mask, x.dtype), np.nan)
    values, codes = jnp.unique(kept, return_inverse=True, size=room, fill_value=np.nan)
    place = jnp.where(x == x, codes, room - 1) * membership.n_classes + membership.outcome
    return values, sum_at(place, membership.weight, room * membership.n_classes)


def _check_histograms(n_classes: int, n_values: int) -> None:
    check_array_size("The histograms", "Merge rare classes.", classes=n_classes, values=n_values)


def _factorised(keys: Array) -> tuple[Array, Array]:
    """Each key's index among the distinct ones, and those. Keys in a narrow range need no hashing."""
    lowest, highest = int(keys.min(initial=0)), int(keys.max(initial=0))
    if highest - lowest > 32 * len(keys):
        encoded = pa.array(keys).dictionary_encode()
        return encoded.indices.to_numpy(), encoded.dictionary.to_numpy()
    is_seen, index = np.zeros(highest - lowest + 1, dtype=bool), np.empty(highest - lowest + 1, dtype=np.int32)
    # A negative key counts from the end.
    is_seen[keys] = True
    seen = np.flatnonzero(is_seen)
    index[seen] = np.arange(len(seen))
    return index.take(keys), np.where(seen > highest, seen - len(index), seen)
