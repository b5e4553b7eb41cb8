"""Scoring rows under many draws, a small block on each core."""

import functools
from collections.abc import Callable, Sequence

from threadpoolctl import ThreadpoolController

from bayesnb.backend.threads import CACHE_CELLS, in_threads, row_blocks
from bayesnb.inference.predictor import Predictor

# With fewer rows than this in a block, the time would go into passing over the draws themselves.
_LEAST_ROWS = 16

_libraries = functools.cache(ThreadpoolController)


def blocks_under_draws(predictor: Predictor, n_rows: int, count: int) -> list[slice]:
    width = count * len(predictor.classes) + predictor.width
    return row_blocks(n_rows, width, min(max(CACHE_CELLS, _LEAST_ROWS * width), _LEAST_ROWS * CACHE_CELLS))


def for_each[Item](work: Callable[[Item], None], items: Sequence[Item]) -> None:
    """Every core is busy already, and BLAS's own threads on top would make this about three times as slow."""
    with _libraries().limit(limits=1, user_api="blas"):
        list(in_threads(work, items))
