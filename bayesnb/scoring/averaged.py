"""Likelihoods averaged over posterior draws."""

from dataclasses import dataclass

import numpy as np

from bayesnb.backend.arrays import Array, Scores, Terms, Values, log, namespace
from bayesnb.backend.executor import Executor
from bayesnb.backend.sparse import on_host
from bayesnb.backend.threads import row_blocks
from bayesnb.errors import FewDrawsNotice, warn
from bayesnb.scoring.base import Scorer

# An average over draws is trusted when it rests on this many of them in effect, or on a tenth of them.
_ENOUGH_DRAWS = 100


def average_over_draws(logs: Array, axis: int) -> tuple[Array, Array]:
    """log mean exp along the axis of draws, and whether enough of them contribute to trust it."""
    xp = namespace(logs)
    peak = xp.maximum(logs.max(axis=axis, keepdims=True), np.finfo(logs.dtype).min)
    weights = xp.exp(logs - peak)
    total, n_draws = weights.sum(axis=axis), logs.shape[axis]
    weights *= weights
    sound = total**2 >= min(_ENOUGH_DRAWS, n_draws / 10) * weights.sum(axis=axis)
    return peak.squeeze(axis) + log(total / n_draws), sound


def warn_of_few_draws() -> None:
    warn(
        "Some rows are so unusual, or so long, that their probabilities rest on a few posterior draws. "
        "Treat those as rough, or raise draws=, or use method='map'.",
        FewDrawsNotice,
    )


@dataclass(frozen=True)
class Averaged(Scorer):
    """Each cell's likelihood averaged over draws. Far out, where few draws count, `tails` takes over."""

    likelihood: Scorer
    n_draws: int
    n_classes: int
    tails: Scorer | None = None

    def terms(self, cells: Values) -> Terms:
        # Each column's distinct values are scored once, side by side.
        distinct, places = zip(*(np.unique(column, return_inverse=True) for column in cells.T), strict=True)
        longest = max(map(len, distinct))
        grid = np.stack([np.resize(values, longest) for values in distinct], axis=1)
        blocks = row_blocks(longest, cells.shape[1] * self.n_draws * self.n_classes)
        terms = np.concatenate([self._average(grid[rows]) for rows in blocks])
        return terms[np.transpose(places), np.arange(cells.shape[1])]

    def on_device(self, cells: Values, executor: Executor) -> Scores:
        return self.total(on_host(cells))

    def _average(self, cells: Values) -> Terms:
        logs = self.likelihood.terms(cells).reshape(*cells.shape, self.n_draws, self.n_classes)
        mean, sound = average_over_draws(logs, axis=2)
        if self.tails is not None:
            return np.where(sound, mean, self.tails.terms(cells))
        if not np.take_along_axis(sound, mean.argmax(axis=-1, keepdims=True), axis=-1).all():
            warn_of_few_draws()
        return mean
