"""Scoring rows under many draws, a small block on each core."""

from bayesnb.backend.threads import CACHE_CELLS, row_blocks
from bayesnb.inference.predictor import Predictor

# With fewer rows than this in a block, the time would go into passing over the draws themselves.
_LEAST_ROWS = 16


def blocks_under_draws(predictor: Predictor, n_rows: int, count: int) -> list[slice]:
    width = count * len(predictor.classes) + predictor.width
    return row_blocks(n_rows, width, min(max(CACHE_CELLS, _LEAST_ROWS * width), _LEAST_ROWS * CACHE_CELLS))
