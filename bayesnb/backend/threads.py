"""Work in blocks on every core. NumPy, SciPy, Arrow and XLA all release the interpreter's lock."""

import functools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

import joblib

# Cells in one thread's share of a table: 8 MB of float64.
CHUNK_CELLS = 2**20
# Cells in a temporary array that should stay in the processor's cache.
CACHE_CELLS = 2**17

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


def workers_for(cells: int) -> int | None:
    """One worker for a job that starting threads would only slow down."""
    return 1 if cells < 2**17 else None


def row_blocks(n_rows: int, width: float, cells: int = CHUNK_CELLS) -> list[slice]:
    """Slices of equal length that cover the rows, each with at most about `cells` cells."""
    longest = max(1, int(cells / max(width, 1)))
    count = max(1, -(-n_rows // longest))
    return [slice(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count)]


def chunks(n_rows: int, width: int) -> list[slice]:
    """Each thread's share of a table. A wide one still gets enough rows to outweigh its parameters."""
    return row_blocks(n_rows, width, min(max(CHUNK_CELLS, 256 * width), 4 * CHUNK_CELLS))


def in_threads[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], *, workers: int | None = None
) -> Iterator[Result]:
    """Like `map`, on all cores. It runs only a little ahead, so that results never pile up."""
    workers = min(len(items), workers or core_count())
    if workers < 2 or _is_worker.get():
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(workers, initializer=_is_worker.set, initargs=(True,))
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > workers + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        # After Ctrl-C or an error, the caller need not wait for work in flight.
        pool.shutdown(wait=False, cancel_futures=True)
