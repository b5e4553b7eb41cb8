"""How work on rows is carried out: in which chunks, on how many threads, and on which processor."""

import functools
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from bayesnb.backend.arrays import Array, next_power_of_two, pad_rows
from bayesnb.backend.deferred import jax
from bayesnb.backend.device import HOST, Device
from bayesnb.backend.threads import (
    CACHE_CELLS,
    CHUNK_CELLS,
    blocks_within,
    core_count,
    in_threads,
    merge_in_threads,
    row_blocks,
)

# The host finishes fewer operations than this sooner than a compiler would.
_WORTH_COMPILING = 10**8
# With fewer rows than this in a chunk, the time would go into passing over the draws themselves.
_LEAST_ROWS = 16


class Executor(NamedTuple):
    """A `width` is how many cells a row takes up in the work's temporary arrays."""

    device: Device = HOST

    @classmethod
    def for_work(cls, device: Device, operations: float) -> Self:
        """On this device, or on the host for a job too small to repay a compilation."""
        return cls(device if device.dtype or operations >= _WORTH_COMPILING else HOST)

    def reduce[Result](
        self,
        work: Callable[[slice], Result],
        merge: Callable[[Result, Result], Result],
        n_rows: int,
        width: int,
        overhead: int,
    ) -> Result:
        """The merged results of chunks, each of which costs as much as `overhead` cells whatever its length."""
        # A large overhead calls for few chunks, though still one for each core.
        share = -(-n_rows // core_count()) * width
        cells = max(5 * CACHE_CELLS // 2, overhead, min(share, 4 * overhead))
        return merge_in_threads(work, row_blocks(n_rows, width, cells), merge)

    def fill(self, result: Array, work: Callable[[slice], Array], width: int) -> Array:
        """The result with its rows filled in. A wide table still gets enough rows to outweigh its parameters."""
        cells = min(max(CHUNK_CELLS, 256 * width), 4 * CHUNK_CELLS)
        return _filled(result, work, row_blocks(len(result), width, cells))

    def fill_under_draws(self, result: Array, work: Callable[[slice], Array], width: int) -> Array:
        """`fill` for rows that are scored under many draws, a few rows at a time."""
        cells = min(max(CACHE_CELLS, _LEAST_ROWS * width), _LEAST_ROWS * CACHE_CELLS)
        return _filled(result, work, row_blocks(len(result), width, cells))

    def in_cache(self, work: Callable[[slice], Array], rows: slice, width: int, overhead: int) -> Array:
        """The rows of a result, from parts that stay in the processor's cache unless `overhead` needs more."""
        return np.concatenate(in_threads(work, blocks_within(rows, width, max(CACHE_CELLS // 2, overhead))))

    def run(self, kernel: Callable[..., Array], rows: Array, *constants: object, width: int) -> Array:
        """`kernel(rows, *constants)`, a pure function of arrays, in NumPy or compiled for the device."""
        if self.device.accelerated:
            with self.device.scope():
                padded = pad_rows(rows, next_power_of_two(max(len(rows), 1024)))
                return np.asarray(_compiled(kernel)(padded, *constants), dtype=float)[: len(rows)]
        parts = [kernel(rows[block], *constants) for block in row_blocks(len(rows), width, CACHE_CELLS)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


ON_HOST = Executor()


def _filled(result: Array, work: Callable[[slice], Array], chunks: list[slice]) -> Array:
    def fill(rows: slice) -> None:
        result[rows] = work(rows)

    in_threads(fill, chunks)
    return result


@functools.cache
def _compiled(kernel: Callable[..., Array]) -> Callable[..., Array]:
    return jax.jit(kernel)
