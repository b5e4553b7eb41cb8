"""Probability tables of different sizes, laid end to end along one axis of cells."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from bayesnb.backend.arrays import Array, append_zero, log, namespace, ratio


class Tables(NamedTuple):
    sizes: Array  # (table)
    owner: Array  # (cell): the table that holds it
    sticks: Array  # (stick): every cell but the last of its table

    @classmethod
    def of(cls, sizes: ArrayLike) -> Self:
        sizes = np.asarray(sizes, dtype=np.intp)
        owner = np.repeat(np.arange(len(sizes)), sizes)
        return cls(sizes, owner, np.flatnonzero(owner[1:] == owner[:-1]))

    @property
    def starts(self) -> Array:
        return self.sizes.cumsum() - self.sizes

    def cells(self, table: int) -> slice:
        start = int(self.sizes[:table].sum())
        return slice(start, start + int(self.sizes[table]))

    def sum(self, values: Array) -> Array:
        """From (..., cell) to (..., table)."""
        xp = namespace(values, self.owner)
        if xp is np:
            return self._reduce(np.add, values)
        return xp.zeros((*values.shape[:-1], len(self.sizes))).at[..., self.owner].add(values)

    def spread(self, values: Array) -> Array:
        """From (..., table) to something that broadcasts against (..., cell)."""
        if len(self.sizes) == 1 and len(self.owner):
            return values
        return namespace(values, self.owner).take(values, self.owner, axis=-1)

    def normalise(self, weights: Array) -> Array:
        """Shares within each table. A table with no weight at all is uniform."""
        totals = self.spread(self.sum(weights))
        if (totals > 0).all():
            return weights / totals
        return ratio(weights, totals, 1 / self.sizes[self.owner])

    def log_normalise(self, logs: Array) -> Array:
        logs = logs - self.spread(self._reduce(np.maximum, logs))
        return logs - log(self.spread(self.sum(np.exp(logs))))

    def split(self, weights: Array) -> tuple[Array, Array]:
        """For each stick, the weight of its own cell and that of the later cells in its table."""
        xp = namespace(weights, self.owner)
        running = xp.cumsum(weights, axis=-1)
        last = (self.starts + self.sizes - 1)[self.owner[self.sticks]]
        return weights[..., self.sticks], running[..., last] - running[..., self.sticks]

    def break_sticks(self, logit: Array) -> Array:
        """Log probabilities of the cells, when each takes the share σ(logit) of what its table has left."""
        xp = namespace(logit, self.owner)
        is_stick = xp.diff(self.owner, append=-1) == 0
        stick = xp.where(is_stick, xp.cumsum(is_stick) - 1, -1)
        log_taken = -xp.logaddexp(0.0, -logit)
        log_left = append_zero(log_taken - logit)[..., stick]
        left_before = xp.cumsum(log_left, axis=-1) - log_left
        return append_zero(log_taken)[..., stick] + left_before - left_before[..., self.starts[self.owner]]

    def _reduce(self, operation: np.ufunc, values: Array) -> Array:
        result = np.zeros((*values.shape[:-1], len(self.sizes)))
        filled = self.sizes > 0
        if filled.any():
            result[..., filled] = operation.reduceat(values, self.starts[filled], axis=-1)
        return result
