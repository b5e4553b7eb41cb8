"""Work in blocks on every core. NumPy, SciPy, Arrow and XLA all release the interpreter's lock."""

import functools
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

# Cells in one thread's share of a table: 8 MB of float64.
CHUNK_CELLS = 2**20
# Cells in a temporary array that should stay in the processor's cache.
CACHE_CELLS = 2**17

# Until it has freed a larger block, glibc hands each temporary array back to the system, and the next must be paged
# in afresh. That made a first call up to four times as slow. This block is never touched.
np.empty(2 * CHUNK_CELLS)

core_count = functools.cache(joblib.cpu_count)
_is_worker = ContextVar("is_worker", default=False)


@contextmanager
def one_thread() -> Iterator[None]:
    """For work that something else, such as Dask, already spreads over the cores."""
    token = _is_worker.set(True)
    try:
        yield
    finally:
        _is_worker.reset(token)


class _SerialBlas:
    """While any of our pools runs, BLAS keeps to one thread: its own on top of ours would be three times as slow.

    The setting belongs to the process, so only the last pool to finish restores it.
    """

    def __init__(self) -> None:
        self._lock, self._pools = threading.Lock(), 0
        self._limit: Any = None

    @functools.cached_property
    def _libraries(self) -> ThreadpoolController:
        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._pools:
                self._limit = self._libraries.limit(limits=1, user_api="blas")
            self._pools += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._pools -= 1
            if not self._pools:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()


def workers_for(cells: int) -> int | None:
    """One worker for a job that starting threads would only slow down."""
    return 1 if cells < 2**17 else None


def row_blocks(n_rows: int, width: float, cells: int = CHUNK_CELLS) -> list[slice]:
    """Slices of equal length that cover the rows, each with at most about `cells` cells."""
    longest = max(1, int(cells / max(width, 1)))
    count = max(1, -(-n_rows // longest))
    return [slice(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count)]


def blocks_within(rows: slice, width: float, cells: int = CHUNK_CELLS) -> list[slice]:
    """`row_blocks` of a slice of rows."""
    parts = row_blocks(rows.stop - rows.start, width, cells)
    return [slice(rows.start + part.start, rows.start + part.stop) for part in parts]


def in_cache(work: Callable[[Any], Any], rows: Any, width: float) -> Any:
    """`work(rows)` for an array, a few rows at a time, so that its temporary arrays stay in the processor's cache."""
    parts = [work(rows[block]) for block in row_blocks(len(rows), width, CACHE_CELLS)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def in_threads[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], *, workers: int | None = None
) -> list[Result]:
    """Like `map`, on all cores."""
    results: list[Result] = []
    _feed(work, items, results.append, workers)
    return results


def merge_in_threads[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], merge: Callable[[Result, Result], Result]
) -> Result:
    """Like `reduce` of `map`. The work runs only a little ahead, so that results never pile up."""
    total: list[Result] = []
    _feed(work, items, lambda part: total.append(merge(total.pop(), part) if total else part), None)
    return total[0]


def _feed[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], receive: Callable[[Result], None], workers: int | None
) -> None:
    """This is no generator: one that an interrupt left suspended would keep the user's BLAS on one thread."""
    workers = min(len(items), workers or core_count())
    if workers < 2 or _is_worker.get():
        for item in items:
            receive(work(item))
        return
    pool = ThreadPoolExecutor(workers, initializer=_is_worker.set, initargs=(True,))
    pending: deque[Future[Result]] = deque()
    try:
        with serial_blas:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > workers + 1:
                    receive(pending.popleft().result())
            while pending:
                receive(pending.popleft().result())
    finally:
        # After Ctrl-C or an error, the caller need not wait for work in flight.
        pool.shutdown(wait=False, cancel_futures=True)
