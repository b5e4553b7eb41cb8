"""Arrays whose rows lie on one or several devices. All work on them is done shard by shard, where the rows are."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesnb.backend.arrays import Array, next_power_of_two
from bayesnb.backend.deferred import is_of_jax, jax, jnp
from bayesnb.backend.kernels import kernel

_DLPACK_CPU = 1


class Shard(NamedTuple):
    start: int
    data: Any

    @property
    def stop(self) -> int:
        return self.start + len(self.data)


def imported(given: Any) -> Any:
    """Another library's array, such as Torch's or CuPy's, as NumPy's or JAX's without a copy. All else stays."""
    if isinstance(given, np.ndarray) or is_of_jax(given) or not hasattr(type(given), "__dlpack_device__"):
        return given
    if given.__dlpack_device__()[0] == _DLPACK_CPU:
        return np.from_dlpack(given)
    with jax.enable_x64(True):
        return jax.dlpack.from_dlpack(given)


def in_whole_rows(array: Any) -> Any:
    """An array that is sharded by columns goes to one of its devices."""
    is_whole = array.sharding.shard_shape(array.shape)[1:] == array.shape[1:]
    return array if is_whole else jax.device_put(array, array.addressable_shards[0].device)


def shards(array: Any) -> list[Shard]:
    if not is_of_jax(array):
        return [Shard(0, array)]
    own = (shard for shard in array.addressable_shards if shard.replica_id == 0)
    return sorted((Shard(shard.index[0].start or 0, shard.data) for shard in own), key=lambda shard: shard.start)


def assembled(parts: Sequence[Any], like: Any) -> Any:
    """From a part for each shard of `like`, one array whose rows lie as those do."""
    if len(like.devices()) == 1:
        return parts[0]
    whole = parts[0]
    if len(parts) > 1:
        mesh = jax.sharding.Mesh(np.array([part.device for part in parts]), "row")
        shape = (len(like), *whole.shape[1:])
        whole = jax.make_array_from_single_device_arrays(shape, jax.NamedSharding(mesh, jax.P("row")), list(parts))
    return jax.device_put(whole, jax.NamedSharding(like.sharding.mesh, jax.P(*like.sharding.spec[:1])))


def by_shard(work: Callable[[Any], Any], array: Any) -> Any:
    """For work that maps each row to a row."""
    return assembled([work(shard.data) for shard in shards(array)], array) if is_of_jax(array) else work(array)


def rows_of(array: Any, rows: slice | Array) -> Any:
    """`array[rows]`, for indices that rise. JAX's rows come to the processor on which this thread works."""
    if not is_of_jax(array):
        return array[rows]
    if isinstance(rows, slice):
        first, stop, _ = rows.indices(len(array))
        parts = [data[max(first - start, 0) : max(stop - start, 0)] for start, data in shards(array)]
    else:
        parts = [own.data[rows[(own.start <= rows) & (rows < own.stop)] - own.start] for own in shards(array)]
    here = jax.config.jax_default_device or parts[0].device
    moved = jax.device_put([part for part in parts if len(part)] or parts[:1], here)
    return moved[0] if len(moved) == 1 else jnp.concatenate(moved)


def fetched[T](tree: T) -> T:
    """With JAX's arrays as NumPy's, and single precision as double."""

    def on_host(leaf: Any) -> Any:
        return np.array(leaf, float if leaf.dtype.kind == "f" else None) if is_of_jax(leaf) else leaf

    return jax.tree.map(on_host, tree)


def distinct(column: Any) -> Array:
    """The distinct values in the order in which they first occur, without gaps."""
    found = []
    for start, data in shards(column):
        n_distinct = int(_n_distinct(data))
        values, first = jax.device_get(_distinct(data, max(next_power_of_two(n_distinct), 16)))
        found.append((values[:n_distinct], start + first[:n_distinct].astype(np.intp)))
    values, first = map(np.concatenate, zip(*found, strict=True))
    values, earliest = np.unique(values, return_index=True)
    values = values[np.argsort(first[earliest])]
    return values[values == values]


@kernel
def _n_distinct(column: Any) -> Any:
    ordered = jnp.sort(column)
    return 1 + ((ordered[1:] != ordered[:-1]) & (ordered[:-1] == ordered[:-1])).sum()


@kernel
def _distinct(column: Any, room: int) -> Any:
    return jnp.unique(column, return_index=True, size=room)


@kernel
def places(column: Any, values: Array) -> Any:
    """Each entry's index among the values, and −1 for a gap."""
    if not len(values):
        return jnp.full(len(column), -1, np.int32)
    order = jnp.argsort(values)
    return jnp.where(column == column, order[jnp.searchsorted(values[order], column)], -1).astype(np.int32)
