"""How work on rows is carried out: in which chunks, on how many threads, and on which processor."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from bayesnb.backend.arrays import Array
from bayesnb.backend.deferred import jax, jnp
from bayesnb.backend.device import HOST, Device
from bayesnb.backend.resident import assembled, fetched, shards
from bayesnb.backend.sparse import Entries
from bayesnb.backend.threads import CACHE_CELLS, CHUNK_CELLS, core_count, in_threads, merge_in_threads, row_blocks

# The host finishes fewer operations than this sooner than a device could be started and a kernel compiled.
WORTH_A_DEVICE = 2 * 10**9
# Cells in a chunk on an accelerator: 512 MB of float64.
DEVICE_CELLS = 2**26
# With fewer rows than this in a chunk, the time would go into passing over the draws themselves.
_LEAST_ROWS = 16


class Window(NamedTuple):
    """A device's chunk. Its length is a power of two, so that few shapes are ever compiled."""

    rows: slice
    # The last window of a shard reaches back, so its first rows are those of the window before.
    n_repeated: int
    processor: Any


class Executor(NamedTuple):
    """A `width` is how many cells a row takes up in the work's temporary arrays."""

    device: Device = HOST
    # The user's array, if its rows lie on devices already. Results then lie there too.
    home: Any = None

    @classmethod
    def for_work(cls, device: Device, operations: float) -> Self:
        return cls(device.for_work(is_large=operations >= WORTH_A_DEVICE))

    @classmethod
    def at(cls, home: Any, dtype: str | None) -> Self:
        return cls(replace(Device.of(shards(home)[0].data.device), dtype=dtype), home)

    @property
    def on_device(self) -> bool:
        return self.device.accelerated

    def scope(self, part: int = 0, n_parts: int = 1) -> AbstractContextManager[None]:
        """For one of so many equal parts of the rows."""
        if not self.on_device:
            return nullcontext()
        processors = self.device.processors() if self.home is None else [own.data.device for own in shards(self.home)]
        return self.device.scope(processors[part * len(processors) // n_parts])

    def for_raw_numbers(self) -> "Executor":
        """Single precision cannot hold the host's numbers until a model has centred them."""
        return ON_HOST if self.home is None and self.on_device and self.device.precision == "float32" else self

    def place(self, cells: Any) -> Any:
        """Encoded rows, where this executor works."""
        if not self.on_device:
            return cells
        cells = jax.tree.map(lambda part: Entries.of(part) if sparse.issparse(part) else part, cells)
        return jax.device_put(cells, jax.config.jax_default_device)

    def repeated(self, row: Array, n_rows: int, order: Any = "C") -> Array:
        """The start of a sum over blocks."""
        if self.on_device:
            return jnp.tile(row, (n_rows, 1))
        result = np.empty((n_rows, len(row)), order=order)
        result[:] = row
        return result

    def reduce[Result](
        self,
        work: Callable[[slice, int], Result],
        merge: Callable[[Result, Result], Result],
        n_rows: int,
        width: int,
        overhead: int,
    ) -> Result:
        """The merged results of chunks, each of which costs as much as `overhead` cells whatever its length.

        `work` is also told how many of its first rows another chunk has had.
        """
        if self.on_device:
            on_device = self._scoped(lambda window: fetched(work(window.rows, window.n_repeated)))
            return merge_in_threads(on_device, list(self.windows(n_rows, width)), merge)
        # A large overhead calls for few chunks, though still one for each core.
        share = -(-n_rows // core_count()) * width
        cells = max(5 * CACHE_CELLS // 2, overhead, min(share, 4 * overhead))
        return merge_in_threads(lambda rows: work(rows, 0), row_blocks(n_rows, width, cells), merge)

    def fill(self, shape: tuple[int, ...], work: Callable[[slice], Array], width: int) -> Array:
        """A result, chunk by chunk. A wide table still gets enough rows to outweigh its parameters."""
        return self._filled(shape, work, width, min(max(CHUNK_CELLS, 256 * width), 4 * CHUNK_CELLS))

    def fill_under_draws(self, shape: tuple[int, ...], work: Callable[[slice], Array], width: int) -> Array:
        """`fill` for rows that are scored under many draws, a few rows at a time."""
        return self._filled(shape, work, width, min(max(CACHE_CELLS, _LEAST_ROWS * width), _LEAST_ROWS * CACHE_CELLS))

    def windows(self, n_rows: int, width: int) -> Iterator[Window]:
        """Rows that lie on a device are worked on there. The host's go to the processors in turn."""
        cells = 4 * CHUNK_CELLS if self.device.kind == "cpu" else DEVICE_CELLS
        processors = itertools.cycle(self.device.processors())
        spans = (
            [(0, n_rows, None)] if self.home is None else [(s.start, s.stop, s.data.device) for s in shards(self.home)]
        )
        for start, stop, processor in spans:
            length = 1 << max(min(cells // max(width, 1), stop - start), 1).bit_length() - 1
            for first in range(start, stop, length):
                begin = min(first, stop - length)
                yield Window(slice(begin, begin + length), first - begin, processor or next(processors))

    def _scoped[Result](self, work: Callable[[Window], Result]) -> Callable[[Window], Result]:
        def scoped(window: Window) -> Result:
            with self.device.scope(window.processor):
                return work(window)

        return scoped

    def _filled(self, shape: tuple[int, ...], work: Callable[[slice], Array], width: int, cells: int) -> Array:
        if self.home is not None:
            return self._at_home(work, list(self.windows(shape[0], width)))
        result = np.empty(shape)

        def fill(rows: slice, n_repeated: int = 0) -> None:
            result[rows.start + n_repeated : rows.stop] = np.asarray(work(rows))[n_repeated:]

        if self.on_device:
            in_threads(self._scoped(lambda window: fill(*window[:2])), list(self.windows(shape[0], width)))
        else:
            in_threads(fill, row_blocks(shape[0], width, cells))
        return result

    def _at_home(self, work: Callable[[slice], Array], windows: list[Window]) -> Array:
        def of_shard(own: list[Window]) -> Array:
            with self.device.scope(own[0].processor):
                parts = [jnp.asarray(work(window.rows))[window.n_repeated :] for window in own]
                return jax.device_put(jnp.concatenate(parts), own[0].processor)

        by_shard = [list(own) for _, own in itertools.groupby(windows, lambda window: window.processor)]
        parts = in_threads(of_shard, by_shard, workers=len(by_shard))
        with self.scope():
            return assembled(parts, self.home)


ON_HOST = Executor()
